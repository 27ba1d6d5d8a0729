// Command bench measures Tallyhook on this machine, over loopback. See docs/performance.md.
package main

import (
	"context"
	"os"
	"os/signal"
	"regexp"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"tallyhook/internal/dev/bench"
)

type commands struct {
	DataDir string `placeholder:"DIR" help:"Keep the databases here, so that large ones are filled only once. Without it they are thrown away."`

	Speed struct {
		Duration time.Duration `default:"10s" help:"Length of each run."`
	} `cmd:"" default:"withargs" help:"Deliveries and credits a second, beside the release."`
	Full struct {
		Deliveries int           `default:"10000000" help:"Deliveries stored beforehand."`
		Duration   time.Duration `default:"10s" help:"Length of each run."`
	} `cmd:"" help:"The rate on a full database from cold, beside an empty one."`
	Pages struct {
		Deliveries []int          `default:"1000000,10000000" help:"Sizes to compare."`
		Only       *regexp.Regexp `default:"." help:"Time only the addresses that match this regular expression."`
		Samples    int            `default:"20" help:"Requests for each address."`
	} `cmd:"" help:"Page times at each size."`
	Upgrade struct {
		Deliveries int      `default:"10000000" help:"Deliveries stored by the release."`
		Way        []string `default:"beside,restart" enum:"beside,restart" help:"Start this build beside the release, or stop the release and PostgreSQL first. Each way fills the database anew."`
	} `cmd:"" help:"The pause and the background work of an upgrade from the release. It replaces the stored database of that size."`
	Soak struct {
		Duration time.Duration `default:"10m" help:"Length of the load."`
	} `cmd:"" help:"The server's memory under steady load."`
	Import struct {
		Payments int `default:"720000" help:"Payments in the history."`
	} `cmd:"" help:"Time and memory of an import of history, and how long live sales wait meanwhile."`
	Month struct {
		Movements int      `default:"1000000" help:"Movements in the month."`
		From      []string `default:"file,api" enum:"file,api" help:"Where they are read from: file, api or both."`
	} `cmd:"" help:"Time and memory of reading a month of movements, and the time of its month-end page."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var cli commands
	parsed := kong.Parse(&cli, kong.Name("bench"))
	err := cli.run(ctx, parsed.Command())
	stop()
	parsed.FatalIfErrorf(err)
}

func (c *commands) run(ctx context.Context, command string) error {
	return bench.WithRig(ctx, c.DataDir, os.Stdout, func(rig *bench.Rig) error {
		switch command {
		case "full":
			return rig.Full(ctx, c.Full.Deliveries, c.Full.Duration)
		case "pages":
			return rig.Pages(ctx, c.Pages.Deliveries, c.Pages.Only, c.Pages.Samples)
		case "upgrade":
			return rig.Upgrade(ctx, c.Upgrade.Deliveries, c.Upgrade.Way)
		case "import":
			return rig.Import(ctx, c.Import.Payments)
		case "month":
			return rig.Month(ctx, c.Month.Movements, c.Month.From)
		case "soak":
			return rig.Soak(ctx, c.Soak.Duration)
		}
		return rig.Speed(ctx, c.Speed.Duration)
	})
}
