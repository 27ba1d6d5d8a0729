package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"golang.org/x/sync/errgroup"

	"tallyhook/internal/app"
	"tallyhook/internal/demo"
	"tallyhook/internal/platform/keyring"
	"tallyhook/internal/postgres/private"
)

type demoCommand struct {
	Listen     string `default:"127.0.0.1:8080" placeholder:"ADDR" help:"Address to serve on."`
	TimeZone   string `default:"UTC" placeholder:"ZONE" help:"The business time zone, such as Europe/Istanbul."`
	AdminToken string `placeholder:"TEXT" help:"An admin API token of 32 characters or more, to try the API with."`
	Days       uint8  `default:"42" help:"Days of sample history to generate."`
}

func (c *demoCommand) Run(ctx context.Context, logger *slog.Logger) (err error) {
	if !logger.Enabled(ctx, slog.LevelDebug) {
		// The demo's shop fails on purpose, and the warnings would bury the sign-ins.
		logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	}
	config, err := app.DefaultConfig()
	if err != nil {
		return err
	}
	config.Listen, config.TimeZone, config.AdminToken, config.NotifyRetries = c.Listen, c.TimeZone, c.AdminToken, demo.NotifyRetries()
	keys, err := keyring.New(newSecretKey())
	if err = errors.Join(err, config.Check()); err != nil {
		return err
	}
	listeners, err := app.Listen(ctx, config)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	dir, err := os.MkdirTemp("", "tallyhook-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	return storage{DataDir: dir}.withDatabase(ctx, private.Start, logger, func(url string) error {
		clock := new(demo.Clock)
		server, err := app.New(ctx, config, app.Environment{
			DatabaseURL: url, Keys: keys, Logger: logger, Version: version, Now: clock.Now, DemoSignIns: demo.SignIns(),
		})
		if err != nil {
			return err
		}
		defer server.Close()
		return c.play(ctx, server, clock, listeners)
	})
}

// play makes the history on an address of its own, so that no visitor meets a clock that is wound back.
func (c *demoCommand) play(ctx context.Context, server *app.App, clock *demo.Clock, public app.Listeners) error {
	backstage, err := app.Listen(ctx, app.Config{Listen: "127.0.0.1:0"})
	if err != nil {
		return err
	}
	world, err := demo.New(ctx, server, clock, backstage.URL())
	if err != nil {
		return err
	}
	defer world.Close()
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return server.Serve(running, backstage) })
	group.Go(func() error {
		fmt.Printf("Making %d days of history...\n", c.Days)
		if err := world.MakeHistory(running, int(c.Days)); err != nil {
			return err
		}
		group.Go(func() error { return server.Answer(running, public) })
		welcome(public.URL())
		world.Live(running)
		return nil
	})
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

func welcome(address string) {
	fmt.Printf("\nTallyhook is running at %s\nIts data is thrown away when it stops. Sign in as:\n\n", address)
	for _, user := range demo.SignIns() {
		fmt.Printf("  %-8s %-20s %s\n", user.Role, user.Email, user.Password)
	}
	fmt.Printf(`
Post a payment of your own, and find it under Deliveries:

  body='{"id":"evt_1","type":"invoice.paid","data":{"id":"inv_1","order_id":"MY-1","amount":"25.00","currency":"USD"}}'
  t=$(date +%%s); v1=$(printf %%s "$t.$body" | openssl dgst -sha256 -hmac %s -r | cut -c1-64)
  curl %s/webhooks/%s -H "CM-Signature: t=$t,v1=$v1" -d "$body"

`, demo.PlaygroundSecret, address, demo.PlaygroundSource)
}
