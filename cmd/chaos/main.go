// Command chaos runs Tallyhook under injected faults, on loopback, and checks the outcome. See docs/faults.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"tallyhook/internal/dev/chaos"
)

type flags struct {
	Payments   int           `default:"100000" help:"Payments to play."`
	Faults     int           `default:"100" help:"Faults to inject."`
	Seed       uint64        `help:"Fixes the payments, the faults and what befalls each webhook. Without it, one is drawn."`
	FaultEvery time.Duration `default:"3s" help:"Time from the start of one fault to the next."`
	Sabotage   string        `placeholder:"NAME" help:"Break the product on purpose: ${sabotages}. With all, try each and succeed only if each is caught."`
	Keep       bool          `help:"Keep the database and the servers' log."`
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var cli flags
	parsed := kong.Parse(&cli, kong.Name("chaos"), kong.Vars{"sabotages": strings.Join(chaos.Sabotages(), ", ")})
	err := cli.run(ctx)
	stop()
	parsed.FatalIfErrorf(err)
}

func (f flags) run(ctx context.Context) error {
	if f.Seed == 0 {
		f.Seed = 1 + rand.Uint64N(1_000_000)
	}
	fmt.Printf("%d payments, %d faults, seed %d\n", f.Payments, f.Faults, f.Seed)
	options := chaos.Options{
		Payments: f.Payments, Faults: f.Faults, Seed: f.Seed, FaultEvery: f.FaultEvery, Sabotage: f.Sabotage, Keep: f.Keep, Progress: os.Stdout,
	}
	if f.Sabotage == "all" {
		return tryEverySabotage(ctx, options)
	}
	report, err := chaos.Run(ctx, options)
	if err != nil {
		return err
	}
	fmt.Println()
	report.Print(os.Stdout)
	if len(report.Violations) > 0 {
		return errors.New("an invariant was violated")
	}
	return nil
}

func tryEverySabotage(ctx context.Context, options chaos.Options) (missed error) {
	if !options.Keep {
		options.Progress = io.Discard
	}
	for _, options.Sabotage = range chaos.Sabotages() {
		report, err := chaos.Run(ctx, options)
		if err != nil {
			return fmt.Errorf("%s: %w", options.Sabotage, err)
		}
		verdict := "caught"
		if !report.Caught(options.Sabotage) {
			verdict, missed = "MISSED", errors.New("a sabotage went unnoticed")
		}
		fmt.Printf("%s  %s\n", verdict, options.Sabotage)
		for invariant, breaches := range report.Violations {
			fmt.Printf("          %s (%d)\n", invariant, len(breaches))
		}
	}
	return missed
}
