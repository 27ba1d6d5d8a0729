package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	"tallyhook/internal/app"
	"tallyhook/internal/postgres"
	"tallyhook/internal/postgres/private"
)

type serveCommand struct {
	Config  app.Config `embed:""`
	Storage storage    `embed:""`
	Keys    secretKeys `embed:""`
}

func (c *serveCommand) Run(ctx context.Context, logger *slog.Logger) error {
	if err := c.Config.Check(); err != nil {
		return err
	}
	return c.Storage.withDatabase(ctx, private.Start, logger, func(url string) error {
		keys, err := c.Keys.ring(c.Storage.DataDir)
		if err != nil {
			return err
		}
		environment := app.Environment{DatabaseURL: url, Keys: keys, Logger: logger, Version: version}
		environment.OnOverload = thriftyUnderOverload(c.Config.MaxBodyBytes)
		if c.Storage.DatabaseURL == "" {
			environment.DatabaseDir = private.Dir(c.Storage.DataDir)
		}
		server, err := app.New(ctx, c.Config, environment)
		if err != nil {
			return err
		}
		defer server.Close()
		var setUpLink string
		err = postgres.RetryOutages(ctx, logger, func() (err error) {
			setUpLink, err = server.Accounts.EnsureAdmin(ctx, c.Config.AdminEmail, c.Config.AdminPassword)
			return err
		})
		if err != nil {
			return err
		}
		listeners, err := app.Listen(ctx, c.Config)
		if err != nil {
			return err
		}
		address := cmp.Or(server.Config.PublicURL, listeners.URL())
		fmt.Printf("Tallyhook is running at %s\n", address)
		if setUpLink != "" {
			fmt.Printf("Create the first admin with this one-time link:\n  %s%s\n", address, setUpLink)
		}
		return server.Serve(ctx, listeners)
	})
}
