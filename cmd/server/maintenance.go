package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/app"
	"tallyhook/internal/auth"
	"tallyhook/internal/platform/keyring"
	"tallyhook/internal/postgres"
	"tallyhook/internal/postgres/private"
)

type backupCommand struct {
	File    string  `arg:"" help:"The file to write."`
	Storage storage `embed:""`
}

func (c *backupCommand) Run(ctx context.Context, logger *slog.Logger) error {
	return c.Storage.withDatabase(ctx, private.Attach, logger, func(url string) error {
		if err := postgres.Backup(ctx, url, c.File); err != nil {
			return err
		}
		fmt.Printf("Wrote %s. It does not hold the secret key: keep a copy of that too.\n", c.File)
		return nil
	})
}

type restoreCommand struct {
	File    string  `arg:"" type:"existingfile" help:"A file written by backup."`
	Storage storage `embed:""`
}

func (c *restoreCommand) Run(ctx context.Context, logger *slog.Logger) error {
	return c.Storage.withDatabase(ctx, private.Start, logger, func(url string) error {
		if err := postgres.Restore(ctx, url, c.File); err != nil {
			return err
		}
		fmt.Println("Restored. Start the server with the secret key that the backup was made under.")
		return nil
	})
}

type resetAdminCommand struct {
	Email   string  `arg:"" help:"The admin's e-mail address."`
	Storage storage `embed:""`
}

func (c *resetAdminCommand) Run(ctx context.Context, logger *slog.Logger) error {
	// A reset seals and opens nothing, so it works without the real key.
	keys, err := keyring.New(newSecretKey())
	if err != nil {
		return err
	}
	return c.Storage.withPool(ctx, logger, func(pool *pgxpool.Pool) error {
		accounts, err := auth.New(pool, keys, auth.Config{})
		if err != nil {
			return err
		}
		password, err := accounts.ResetAdmin(ctx, c.Email)
		if err != nil {
			return err
		}
		fmt.Printf("%s can now sign in as an admin with this password:\n  %s\n", c.Email, password)
		return nil
	})
}

type healthCommand struct {
	Listen  string `default:"127.0.0.1:8080" placeholder:"ADDR" help:"The address that the server listens on."`
	TLSCert string `name:"tls-cert" placeholder:"FILE" help:"Set when the server serves HTTPS."`
}

func (c *healthCommand) Run(ctx context.Context) error {
	// The certificate names the public host, not this address, and the probe sends and trusts no secret.
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	scheme := "http"
	if c.TLSCert != "" {
		scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+"://"+app.Dialable(c.Listen)+"/readyz", nil)
	if err != nil {
		return err
	}
	return exchange(&client, request)
}
