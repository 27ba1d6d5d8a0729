package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/postgres"
)

// Entries commit in the order of their ids, so a source's deadlines are found by following the entries at a distance.
// Each is read once, and an open order that nobody paid is never read at all.

const (
	// watchBatch is the most entries that one step reads.
	watchBatch = 5000
	// maxClockSkew keeps an entry from a server with a wrong clock from holding up all that follow it.
	maxClockSkew = time.Hour
)

// watch is a row of fulfilment_watches.
type watch struct {
	Minutes      int
	LiveFrom     time.Time
	CheckedEntry int64
}

// CheckFulfilment takes one step, for each source that has a time limit, in finding the credited orders that are still
// open after it. more is set if further entries are due already.
func (s *Service) CheckFulfilment(ctx context.Context) (more bool, err error) {
	set, err := s.sources.Current(ctx)
	if err != nil {
		return false, err
	}
	names, err := postgres.Collect(ctx, s.pool, pgx.RowTo[string], `SELECT source FROM fulfilment_watches`)
	if err != nil {
		return false, err
	}
	for _, source := range set.All() {
		if source.FulfilWithinMinutes > 0 && !slices.Contains(names, source.Name) {
			names = append(names, source.Name)
		}
	}
	for _, name := range names {
		err = errors.Join(err, pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
			behind, err := s.checkSource(ctx, tx, name)
			more = more || behind
			return err
		}))
	}
	return more, err
}

// checkSource does nothing while another server is at the same source.
func (s *Service) checkSource(ctx context.Context, tx pgx.Tx, name string) (more bool, err error) {
	var mine bool
	err = tx.QueryRow(ctx, `
		SELECT pg_try_advisory_xact_lock(hashtext('fulfilment'), hashtext($1))
		FROM set_config('idle_in_transaction_session_timeout', '30s', true) timeout, set_config('enable_seqscan', 'off', true) plans`, name).Scan(&mine)
	if err != nil || !mine {
		return false, err
	}
	set, err := s.sources.CurrentIn(ctx, tx)
	if err != nil {
		return false, err
	}
	var wanted, stored watch
	if source := set.Find(name); source != nil {
		wanted = watch{Minutes: source.FulfilWithinMinutes, LiveFrom: source.HistoryEnd()}
	}
	err = tx.QueryRow(ctx, `SELECT minutes, live_from, checked_entry FROM fulfilment_watches WHERE source = $1`, name).
		Scan(&stored.Minutes, &stored.LiveFrom, &stored.CheckedEntry)
	switch {
	case err != nil && !errors.Is(err, pgx.ErrNoRows):
		return false, err
	case wanted.Minutes == 0 && stored.Minutes == 0:
		return false, nil
	case wanted.Minutes != stored.Minutes || !wanted.LiveFrom.Equal(stored.LiveFrom):
		return true, restartWatch(ctx, tx, name, wanted)
	}
	return s.followEntries(ctx, tx, name, stored)
}

// restartWatch has the source's credits and its open mismatches held against its new settings.
func restartWatch(ctx context.Context, tx pgx.Tx, source string, w watch) error {
	// Under the lock, a change that went by the former settings has committed.
	if err := lockShared(ctx, tx); err != nil {
		return err
	}
	var batch pgx.Batch
	batch.Queue(`DELETE FROM fulfilment_watches WHERE source = $1`, source)
	if w.Minutes > 0 {
		batch.Queue(`INSERT INTO fulfilment_watches (source, minutes, live_from) VALUES ($1, $2, $3)`, source, w.Minutes, w.LiveFrom)
	}
	batch.Queue(`
		INSERT INTO payments_to_settle (source, payment_id)
		SELECT source, payment_id FROM mismatches WHERE state = 'open' AND source = $1 AND kind = 'not_fulfilled'`, source)
	return tx.SendBatch(ctx, &batch).Close()
}

// followEntries settles the payments of the next credits that are due, if their orders are open.
// Whatever makes an order owed again later, such as a failed refund, settles its payment anyway.
func (s *Service) followEntries(ctx context.Context, tx pgx.Tx, source string, w watch) (more bool, err error) {
	now := s.options.Now()
	var last, read int64
	err = tx.QueryRow(ctx, `
		SELECT coalesce(max(id), $1), count(*) FROM (
			SELECT id FROM entries WHERE id > $1 AND id < coalesce((
				SELECT id FROM (SELECT id, booked_at FROM entries WHERE id > $1 ORDER BY id LIMIT $2) next
				WHERE booked_at > $3 AND booked_at < $4 ORDER BY id LIMIT 1), 9223372036854775807)
			ORDER BY id LIMIT $2) due`,
		w.CheckedEntry, watchBatch, now.Add(-time.Duration(w.Minutes)*time.Minute), now.Add(maxClockSkew)).Scan(&last, &read)
	if err != nil || read == 0 {
		return false, err
	}
	overdue, err := postgres.Collect(ctx, tx, pgx.RowToStructByName[struct {
		Entry int64
		rules.Key
	}], `
		SELECT due.id AS entry, p.source, p.payment_id
		FROM (SELECT id, payment, source, kind FROM entries WHERE id > $1 AND id <= $2 ORDER BY id OFFSET 0) due,
		LATERAL (SELECT source, payment_id, order_id FROM payments
			WHERE id = due.payment AND standing = 'credited' AND via <> 'history' AND credited_at >= $4 OFFSET 0) p
		WHERE due.source = $3 AND due.kind = 'credit' AND EXISTS (
			SELECT FROM orders WHERE status = 'open' AND order_id = ANY (
				p.order_id || ARRAY(SELECT order_id FROM order_links WHERE payment_id = p.payment_id AND source = p.source)) OFFSET 0)
		ORDER BY due.id LIMIT $5`, w.CheckedEntry, last, source, w.LiveFrom, SettleBatch)
	if err != nil {
		return false, fmt.Errorf("find overdue orders: %w", err)
	}
	if len(overdue) == SettleBatch {
		last = overdue[SettleBatch-1].Entry
	}
	if _, err := tx.Exec(ctx, `UPDATE fulfilment_watches SET checked_entry = $2 WHERE source = $1`, source, last); err != nil || len(overdue) == 0 {
		return read == watchBatch, err
	}
	settling := rules.Settling{Via: rules.ViaDeadline}
	for _, row := range overdue {
		settling.Keys = append(settling.Keys, row.Key)
	}
	return read == watchBatch || len(overdue) == SettleBatch, s.settle(ctx, tx, settling)
}
