package pgtest

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/dev/expect"
	"tallyhook/internal/postgres"
)

// Exec runs a statement, and ends the test if it fails.
func Exec(t testing.TB, db postgres.Querier, sql string) {
	t.Helper()
	_, err := db.Exec(t.Context(), sql)
	expect.NoError(t, err)
}

// Expect ends the test unless a query gives one text.
func Expect(t testing.TB, db postgres.Querier, sql, want string) {
	t.Helper()
	got, err := postgres.One(t.Context(), db, pgx.RowTo[string], pgx.ErrNoRows, sql)
	if err != nil || got != want {
		t.Fatalf("%s gave %q, %v; want %q", sql, got, err, want)
	}
}
