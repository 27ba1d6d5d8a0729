// Package verify checks the books against their evidence. It only reads, and so may look at any package's tables.
package verify

import (
	"context"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/postgres"
)

// maxExamples is how many of a check's problems are described.
const maxExamples = 20

// Result is the outcome of one check.
type Result struct {
	// Claim is what the check proves when it finds nothing.
	Claim    string
	Problems int64
	Examples []string
}

// Report is the outcome of every check.
type Report struct {
	Payments, Credits int64
	// Unannounced credits were made while no destination wanted them, which is no fault.
	Unannounced int64
	Results     []Result `db:"-"`
}

// Failed counts the checks that found a problem.
func (r Report) Failed() (count int) {
	for _, result := range r.Results {
		if result.Problems > 0 {
			count++
		}
	}
	return count
}

// Run makes every check in one snapshot, so a server may go on working meanwhile.
func Run(ctx context.Context, pool *pgxpool.Pool) (report Report, err error) {
	err = pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}, func(tx pgx.Tx) error {
		report, err = In(ctx, tx)
		return err
	})
	return report, err
}

// In makes every check within a transaction.
func In(ctx context.Context, tx pgx.Tx) (report Report, err error) {
	report, err = postgres.Row[Report](ctx, tx, `
		SELECT (SELECT count(*) FROM payments) AS payments, count(*) AS credits, count(*) FILTER (WHERE notifications = 0) AS unannounced
		FROM entries WHERE kind = 'credit'`)
	if err != nil {
		return report, fmt.Errorf("count the credits: %w", err)
	}
	for _, check := range checks() {
		result := Result{Claim: check.claim}
		if err := check.find(ctx, tx, &result); err != nil {
			return report, fmt.Errorf("check %q: %w", check.claim, err)
		}
		report.Results = append(report.Results, result)
	}
	return report, nil
}

// Print writes the report for a person.
func (r Report) Print(w io.Writer) {
	say := func(format string, args ...any) { _, _ = fmt.Fprintf(w, format+"\n", args...) }
	say("Payments: %d. Credits: %d.", r.Payments, r.Credits)
	for _, result := range r.Results {
		if result.Problems == 0 {
			say("ok      %s", result.Claim)
			continue
		}
		say("FAILED  %s", result.Claim)
		for _, example := range result.Examples {
			say("        - %s", example)
		}
		if more := result.Problems - int64(len(result.Examples)); more > 0 {
			say("        - and %d more", more)
		}
	}
	if r.Unannounced > 0 {
		say("Credits made while no destination wanted them: %d.", r.Unannounced)
	}
}
