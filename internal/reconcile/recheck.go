package reconcile

import (
	"context"
	"fmt"
	"net/url"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/plural"
)

const (
	// recheckDays covers the 120 days that card schemes usually allow for a chargeback, and its time to be decided.
	recheckDays = 180
	// recheckBatch keeps a run within a provider's rate limit.
	recheckBatch = 500
	// maxRecheckCounted bounds the count that says how long a turn takes.
	maxRecheckCounted = 1_000_000
)

// Recheck is the older payments that a run asked for again, because their provider cannot list refunds and disputes.
type Recheck struct {
	Payments int64 `json:"payments"`
	// From and To are the effective dates of the oldest and the newest of them.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	// InTurn counts the credits of the last Days that are older than the window. Runs take them in turn.
	InTurn int64 `json:"in_turn"`
	Days   int   `json:"days"`
}

func (r Recheck) note() string {
	const lead = "The provider gave no list of refunds and disputes, so older payments are looked up again"
	if r.Payments == r.InTurn {
		return fmt.Sprintf("%s. This run checked all of them (%d) back to %d days ago. A refund or dispute of an earlier one is found only by its webhook or a statement.", lead, r.Payments, r.Days)
	}
	return fmt.Sprintf("%s in turn, back to %d days ago. This run checked %d of %d, paid from %s to %s (UTC); checking all of them takes %s.", lead, r.Days, r.Payments, r.InTurn,
		r.From.UTC().Format("2 Jan 2006"), r.To.UTC().Format("2 Jan 2006"), plural.Count((r.InTurn+recheckBatch-1)/recheckBatch, "run", "runs"))
}

// undecided are the payments with a refund or a dispute whose outcome is still to come.
const undecided = `
	SELECT payment_id, order_id, '', first_seen_at FROM payments WHERE id = ANY (ARRAY(
		SELECT payment FROM disputes WHERE source = @source AND status = 'open' AND test = ANY (@modes) AND created_at >= @undecided_since
		UNION SELECT payment FROM refunds WHERE source = @source AND status = 'pending' AND test = ANY (@modes) AND created_at >= @undecided_since))`

const inTurn = `
	SELECT payment_id, order_id, '', first_seen_at FROM payments WHERE source = @source AND payment_id = ANY (@ids) AND standing = 'credited'`

// stageRechecks adds the questions that only look for refunds and disputes.
func (j *job) stageRechecks(ctx context.Context, tx pgx.Tx) error {
	if !j.source.Definition.FetchesRefunds {
		return nil
	}
	arguments := j.arguments()
	arguments["undecided_since"] = j.CreatedAt.Add(-recheckDays * day)
	queries := []string{undecided}
	// A run over a past window is about that window alone.
	if !j.RefundsListed && j.CreatedAt.Sub(j.Until) < day {
		ids, err := j.takeTurn(ctx, tx)
		if err != nil {
			return fmt.Errorf("find older payments to ask for: %w", err)
		}
		arguments["ids"], queries = ids, append(queries, inTurn)
	}
	return j.stageAll(ctx, tx, queries, arguments, true)
}

// takeTurn goes on from where the last complete run left off, towards older credits, and starts again at the end.
func (j *job) takeTurn(ctx context.Context, tx pgx.Tx) (ids []string, err error) {
	var cursor string
	err = tx.QueryRow(ctx, `
		SELECT coalesce((SELECT recheck_cursor FROM runs WHERE source = $1 AND status = 'complete' AND NOT dry_run AND recheck_cursor IS NOT NULL
		                 ORDER BY created_at DESC, id DESC LIMIT 1), '')`, j.Source).Scan(&cursor)
	if err != nil {
		return nil, err
	}
	request, err := listing.ParseRequest(url.Values{"cursor": {cursor}})
	if err != nil {
		return nil, err
	}
	filter := ledger.EntryFilter{Source: j.Source, Kind: rules.EntryCredit, By: ledger.ByEffect, Range: listing.Range{From: j.CreatedAt.Add(-recheckDays * day), To: j.Since}}
	if request.Limit = recheckBatch; !request.After.Time.After(filter.From) {
		request.After = listing.Cursor{}
	}
	page, err := ledger.ListEntries(ctx, tx, filter, request)
	if err != nil {
		return nil, err
	}
	j.Recheck = &Recheck{Payments: int64(len(page.Rows)), Days: recheckDays}
	for _, credit := range page.Rows {
		ids, j.Recheck.From, j.Recheck.To = append(ids, credit.PaymentID), credit.EffectiveAt.UTC(), page.Rows[0].EffectiveAt.UTC()
	}
	if j.Recheck.InTurn, err = ledger.CountEntries(ctx, tx, filter, maxRecheckCounted); err != nil {
		return nil, err
	}
	_, err = tx.Exec(ctx, `UPDATE runs SET recheck_cursor = $2 WHERE id = $1`, j.ID, page.Next.String())
	return ids, err
}
