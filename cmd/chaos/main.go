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
	Payments     int           `default:"100000" help:"Payments to play."`
	Faults       int           `default:"100" help:"Faults to inject."`
	Seed         uint64        `help:"Fixes the payments, the faults and what befalls each webhook. Without it, one is drawn."`
	FaultEvery   time.Duration `default:"3s" help:"Time from the start of one fault to the next."`
	LongestFault time.Duration `default:"6s" help:"How long most faults may last."`
	Parts        int           `default:"1" help:"Share the payments and faults among this many trials, each with its own database and the next seed."`
	AtOnce       int           `default:"1" help:"Parts to run side by side."`
	Upgrades     int           `help:"Parts that start on a build of the release, and replace their servers under load."`
	Sabotage     string        `placeholder:"NAME" help:"Break the product on purpose: ${sabotages}. With all, try each and succeed only if each is caught."`
	Keep         bool          `help:"Keep the databases and the logs."`
	KeepFailed   bool          `help:"Keep the databases and the logs of each part that violates an invariant."`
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
		Payments: f.Payments, Faults: f.Faults, Seed: f.Seed, FaultEvery: f.FaultEvery, LongestFault: f.LongestFault,
		Sabotage: f.Sabotage, Keep: f.Keep, KeepFailed: f.KeepFailed, Progress: os.Stdout,
	}
	if f.Sabotage == "all" {
		return tryEverySabotage(ctx, options)
	}
	started := time.Now()
	report, err := chaos.RunParts(ctx, options, chaos.Parts{Count: f.Parts, AtOnce: f.AtOnce, Upgrades: f.Upgrades})
	if err != nil {
		return err
	}
	fmt.Printf("\nfinished in %s\n\n", time.Since(started).Round(time.Second))
	report.Print(os.Stdout)
	if len(report.Violations) > 0 {
		return errors.New("an invariant was violated")
	}
	return nil
}

func tryEverySabotage(ctx context.Context, options chaos.Options) (missed error) {
	if !options.Keep && !options.KeepFailed {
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
