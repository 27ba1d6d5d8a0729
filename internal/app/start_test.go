package app_test

import (
	"context"
	"log/slog"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/app"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/platform/keyring"
)

func TestAStartOutlastsALossOfTheDatabase(t *testing.T) {
	t.Parallel()
	address, elsewhere := pgtest.URL(t), pgtest.Open(t, pgtest.EmptyURL(t))
	name := strings.TrimPrefix(apptest.Must(url.Parse(address))(t).Path, "/")
	allow := func(allowed string) {
		pgtest.Exec(t, elsewhere, "ALTER DATABASE "+pgx.Identifier{name}.Sanitize()+" ALLOW_CONNECTIONS "+allowed)
	}
	disconnect := func(which string) bool {
		return apptest.Must(elsewhere.Exec(t.Context(), `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1 AND `+which, name))(t).RowsAffected() > 0
	}

	// The first loss comes while the start reads which migrations have been applied.
	stall := apptest.Must(pgtest.Open(t, address).Begin(t.Context()))(t)
	defer stall.Rollback(t.Context())
	pgtest.Exec(t, stall, `LOCK goose_db_version`)
	config := apptest.Must(app.DefaultConfig())(t)
	config.Listen = "127.0.0.1:0"
	environment := app.Environment{DatabaseURL: address, Keys: apptest.Must(keyring.New(strings.Repeat("5e", 32)))(t), Logger: slog.New(slog.DiscardHandler)}
	var server *app.App
	outcome := make(chan error, 1)
	go func() {
		var err error
		server, err = app.New(t.Context(), config, environment)
		outcome <- err
	}()
	expect.Eventually(t, "the start is cut off", func() bool { return disconnect(`wait_event = 'relation'`) })
	expect.NoError(t, stall.Rollback(t.Context()))
	expect.NoError(t, <-outcome)
	defer server.Close()

	// The second comes before the job queue starts.
	allow("false")
	expect.Eventually(t, "its connections are gone", func() bool { return !disconnect("true") })
	listeners := apptest.Must(app.Listen(t.Context(), config))(t)
	ctx, stop := context.WithCancel(t.Context())
	go func() { outcome <- server.Serve(ctx, listeners) }()
	defer func() {
		stop()
		expect.NoError(t, <-outcome)
	}()
	if body := dashboardtest.NewVisitor(t, listeners.URL()).Get("/readyz").Body; !strings.Contains(body, "cannot be reached") {
		t.Errorf("/readyz says %q", body)
	}
	allow("true")
	expect.Eventually(t, "a job runs", func() (ran bool) {
		return server.Pool.QueryRow(t.Context(), `SELECT EXISTS (SELECT FROM river_job WHERE attempt > 0)`).Scan(&ran) == nil && ran
	})
}
