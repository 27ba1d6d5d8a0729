// Command server is Tallyhook: the server, its demo and its maintenance commands.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // A lone binary must know every zone.

	"github.com/alecthomas/kong"
)

// version is set by the linker in a release.
var version = "development"

type commands struct {
	LogLevel  slog.Level `default:"info" placeholder:"LEVEL" help:"debug, info, warn or error. debug logs every request."`
	LogFormat string     `default:"text" enum:"text,json" help:"text or json."`

	Serve      serveCommand      `cmd:"" help:"Run the server."`
	Demo       demoCommand       `cmd:"" help:"Run on throwaway data, with simulated providers and a simulated shop."`
	Send       sendCommand       `cmd:"" help:"Post a correctly signed sample event, to try a source."`
	Verify     verifyCommand     `cmd:"" help:"Check the books against their evidence."`
	Backup     backupCommand     `cmd:"" help:"Back up the database to a file."`
	Restore    restoreCommand    `cmd:"" help:"Restore a backup into an empty database."`
	ResetAdmin resetAdminCommand `cmd:"" help:"Give a locked-out admin a new password."`
	Health     healthCommand     `cmd:"" help:"Exit with 0 if the server on this machine is ready."`
	Version    versionCommand    `cmd:"" help:"Print the version."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var cli commands
	parsed := kong.Parse(&cli, append(parserOptions(), kong.BindTo(ctx, (*context.Context)(nil)))...)
	err := parsed.Run(cli.logger())
	stop()
	parsed.FatalIfErrorf(err)
}

func parserOptions() []kong.Option {
	return []kong.Option{
		kong.Name("tallyhook"), kong.DefaultEnvars("TALLYHOOK"), kong.ShortUsageOnError(),
		kong.Description("An inbox for payment webhooks that credits each payment exactly once."),
	}
}

func (c *commands) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: c.LogLevel}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

type versionCommand struct{}

func (versionCommand) Run() error {
	fmt.Println("tallyhook", version)
	return nil
}
