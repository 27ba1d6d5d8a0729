package deliveries

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger"
	"tallyhook/internal/platform/wait"
	"tallyhook/internal/postgres"
	"tallyhook/internal/tasks"
)

const (
	// fillKind is the task that reads details out of what an earlier release stored. A migration starts it.
	fillKind = "details.fill"
	// fillBatch is how many rows one turn at the lock on the books takes.
	fillBatch = 500
)

// Filling returns the task that is filling in stored payments' details, or nil if none is left.
func Filling(ctx context.Context, db postgres.Querier) (*tasks.Task, error) {
	return tasks.Unfinished(ctx, db, fillKind)
}

// idRange is the rows of a table that are still to do.
type idRange struct{ First, Last int64 }

func (r idRange) size() int64 { return max(0, r.Last-r.First+1) }

// fillCursor holds a range for each of the steps of the fill.
type fillCursor struct{ Mismatches, Deliveries, Payments idRange }

func (c fillCursor) size() int64 {
	return c.Mismatches.size() + c.Deliveries.size() + c.Payments.size()
}

// fill goes from the newest row back, because support is asked about recent payments. It rests after each
// batch for as long as the batch took, which leaves the books to webhooks half the time.
func (s *Service) fill(ctx context.Context, progress *tasks.Progress, _ int64) error {
	var left fillCursor
	if err := progress.Resume(&left); err != nil {
		return err
	}
	if progress.Total == 0 {
		err := s.deps.Pool.QueryRow(ctx, `
			SELECT * FROM (SELECT coalesce(min(id), 1), coalesce(max(id), 0) FROM mismatches) m,
			              (SELECT coalesce(min(delivery_id), 1), coalesce(max(delivery_id), 0) FROM delivery_requests) d,
			              (SELECT coalesce(min(id), 1), coalesce(max(id), 0) FROM payments) p`).
			Scan(&left.Mismatches.First, &left.Mismatches.Last, &left.Deliveries.First, &left.Deliveries.Last, &left.Payments.First, &left.Payments.Last)
		if progress.Total = left.size(); err != nil {
			return err
		}
	}
	// Payments come last: most have been rewritten for their details by then, and are not written twice.
	for _, step := range []struct {
		left *idRange
		do   func(ctx context.Context, tx pgx.Tx, first, last int64) error
	}{{&left.Mismatches, ledger.IndexMismatches}, {&left.Deliveries, s.fillFromBodies}, {&left.Payments, ledger.IndexPayments}} {
		for step.left.size() > 0 {
			started, first, last := time.Now(), max(step.left.First, step.left.Last-fillBatch+1), step.left.Last
			step.left.Last = first - 1
			err := pgx.BeginFunc(ctx, s.deps.Pool, func(tx pgx.Tx) error {
				if err := step.do(ctx, tx, first, last); err != nil {
					return err
				}
				return progress.Report(ctx, tx, progress.Total-left.size(), left)
			})
			if err != nil {
				return fmt.Errorf("fill in details: %w", err)
			}
			if err := wait.For(ctx, time.Since(started)); err != nil {
				return err
			}
		}
	}
	return nil
}

// fillFromBodies reads bodies again, for their own search keys and their payments' details. It applies no event.
func (s *Service) fillFromBodies(ctx context.Context, tx pgx.Tx, first, last int64) error {
	set, err := s.deps.Sources.CurrentIn(ctx, tx)
	if err != nil {
		return err
	}
	var events []Told
	var ids, terms []int64
	err = readStored(ctx, tx, set, func(d stored) {
		found, _ := searchTerms(d.event)
		for _, term := range found {
			ids, terms = append(ids, d.ID), append(terms, term)
		}
		if d.trusted {
			events = append(events, Told{Source: d.Source, Report: d.event.Report})
		}
	}, `SELECT delivery_id FROM delivery_requests WHERE delivery_id BETWEEN $1 AND $2`, postgres.FreshPlan, first, last)
	if err != nil {
		return err
	}
	// Processing takes the lock before it writes to deliveries, so this does too.
	if err := ledger.Lock(ctx, tx); err != nil {
		return err
	}
	_, err = tx.Exec(ctx, `
		WITH relabelled AS (
			UPDATE deliveries SET terms = ARRAY(SELECT DISTINCT unnest(terms || found))
			FROM (SELECT id, array_agg(term) AS found FROM unnest($1::bigint[], $2::bigint[]) input (id, term) GROUP BY id) input
			WHERE deliveries.id = input.id AND deliveries.id BETWEEN $3 AND $4 AND NOT terms @> found RETURNING deliveries.id, terms)
		INSERT INTO delivery_terms SELECT unnest(terms), id FROM relabelled ON CONFLICT DO NOTHING`, postgres.FreshPlan, ids, terms, first, last)
	if err != nil {
		return err
	}
	details, err := GatherDetails(ctx, tx, set, events)
	if err != nil {
		return err
	}
	return s.deps.Ledger.AddDetails(ctx, tx, details, true)
}
