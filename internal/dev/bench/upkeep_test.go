package bench

import (
	"flag"
	"log/slog"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/app"
	"tallyhook/internal/audit"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/platform/keyring"
	"tallyhook/internal/sources"
	"tallyhook/internal/verify"
)

var upkeepDeliveries = flag.Int("deliveries", 400_000, "the size of BenchmarkUpkeep's history")

// BenchmarkUpkeep times alerts, verify and retention on a year of history. Each purge deletes 1,000 rows, so use -benchtime 10x.
func BenchmarkUpkeep(b *testing.B) {
	ctx, url := b.Context(), pgtest.URL(b)
	check := func(b *testing.B, err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	check(b, fill(ctx, url, history{deliveries: *upkeepDeliveries, end: time.Now()}))
	keys := apptest.Must(keyring.New(strings.Repeat("5e", 32)))(b)
	server := apptest.Must(app.New(ctx, apptest.Must(app.DefaultConfig())(b), app.Environment{DatabaseURL: url, Keys: keys, Logger: slog.New(slog.DiscardHandler)}))(b)
	defer server.Close()
	for _, name := range historySources {
		spec := sources.NewSpec()
		spec.Provider, spec.Secrets, spec.APIBaseURL = "stripe", []string{"whsec_1"}, "http://127.0.0.1:1"
		apptest.Must(server.Sources.Put(ctx, audit.System, name, spec))(b)
	}
	before := time.Now().Add(-historySpan / 2)
	for _, step := range []struct {
		name string
		do   func() error
	}{
		{"alerts", func() error { return server.Alerts.Evaluate(ctx) }},
		{"verify", func() error { _, err := verify.Run(ctx, server.Pool); return err }},
		{"purge bodies", func() error { _, err := deliveries.PurgeBodies(ctx, server.Pool, before, 1000); return err }},
		{"purge deliveries", func() error { _, err := deliveries.Purge(ctx, server.Pool, before, 1000); return err }},
	} {
		b.Run(step.name, func(b *testing.B) {
			for b.Loop() {
				check(b, step.do())
			}
		})
	}
}
