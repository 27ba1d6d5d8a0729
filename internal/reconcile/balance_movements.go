package reconcile

import (
	"context"
	"fmt"
	"iter"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/payouts"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/plural"
	"tallyhook/internal/provider"
)

// movementBatch bounds memory, and how long the movements are locked.
const movementBatch = 500

func (r *balanceReader) readMovements(ctx context.Context) (failure, err error) {
	switch {
	case r.source.HasOnlyTests():
		return provider.ErrTestAccount, nil
	case r.api == nil:
		return nil, r.saveDerivedSpan(ctx)
	case !r.checkedLive:
		if failure := r.api.CheckLive(ctx); failure != nil {
			return failure, nil
		}
		r.checkedLive = true
	}
	spans := []listing.Range{r.window}
	if r.Until.Equal(r.CreatedAt) && !r.History {
		saved, err := payouts.Spans(ctx, r.Pool, r.Source)
		if err != nil {
			return nil, err
		}
		// The gap is a span of its own, so that an unreadable line in it does not hold up every later run.
		if len(saved) > 0 && saved[len(saved)-1].To.Before(r.window.From) {
			gap := listing.Range{From: saved[len(saved)-1].To, To: r.window.From}
			spans, r.window.From = []listing.Range{gap, r.window}, gap.From
		}
	}
	for _, span := range spans {
		if failure, err = r.readSpan(ctx, span); failure != nil || err != nil {
			break
		}
	}
	return failure, err
}

func (r *balanceReader) readSpan(ctx context.Context, span listing.Range) (failure, err error) {
	list, unreadable := r.api.ListMovements(ctx, span.From, r.listEnd(span)), r.unreadable
	span.To, r.unsettled = r.listedBy(span.To), false
	failure, err = r.saveMovements(ctx, list, func(m payment.Movement) {
		if r.movementsRead++; m.Kind == payment.MovementPayout && m.RecordID != "" {
			r.namedPayouts[m.RecordID] = true
		}
	})
	if failure != nil || err != nil || r.unreadable > unreadable || r.unsettled {
		return failure, err
	}
	if r.movementsRead == 0 {
		if elsewhere, err := r.soldElsewhere(ctx, span); elsewhere || err != nil {
			return nil, err
		}
	}
	return nil, r.saveSpan(ctx, span, false)
}

// soldElsewhere reports, with a note, that a span has credits although the source has never had a movement. Its money then does not pass
// through the balance that the key sees, as with a platform's connected accounts. To vouch for the span would take those sales out of the journal.
func (r *balanceReader) soldElsewhere(ctx context.Context, span listing.Range) (bool, error) {
	if moved, err := payouts.HasMovements(ctx, r.Pool, r.Source); moved || err != nil {
		return false, err
	}
	credits, err := ledger.ListEntries(ctx, r.Pool,
		ledger.EntryFilter{Source: r.Source, Kind: rules.EntryCredit, Mode: ledger.Live, By: ledger.ByEffect, Range: span}, listing.Request{Limit: 1})
	if err != nil || len(credits.Rows) == 0 {
		return false, err
	}
	r.addMovementNote("The provider lists no movements, although payments were credited in this window. Their fees are not known, and the journal uses the credits and refunds in the books instead.")
	return true, nil
}

// saveMovements saves a list in batches. What was read before a failure is kept.
func (r *balanceReader) saveMovements(ctx context.Context, list iter.Seq2[provider.Listed[payment.Movement], error], visit func(payment.Movement)) (failure, err error) {
	var batch []payment.Movement
	flush := func() error {
		if len(batch) == 0 {
			return nil
		}
		return r.step(ctx, func(tx pgx.Tx) error {
			r.Done += int64(len(batch))
			return r.keepMovements(ctx, tx, batch)
		})
	}
	for page, failure := range list {
		if failure != nil {
			return failure, flush()
		}
		r.passOver(page.Unreadable...)
		r.addMovementNote(page.Note)
		r.unsettled = r.unsettled || page.Unsettled
		for _, movement := range page.Items {
			visit(movement)
		}
		if batch = append(batch, page.Items...); len(batch) >= movementBatch {
			if err := flush(); err != nil {
				return nil, err
			}
			batch = batch[:0]
		}
	}
	return nil, flush()
}

// keepMovements saves a batch and counts those that are new. A dry run only counts.
func (j *job) keepMovements(ctx context.Context, tx pgx.Tx, movements []payment.Movement) (err error) {
	var added int64
	if j.DryRun {
		added, err = payouts.CountUnsaved(ctx, tx, j.Source, movements)
	} else {
		added, err = payouts.SaveMovements(ctx, tx, j.reading(), movements)
	}
	j.NewMovements += added
	return err
}

// deriveMovements serves a provider that lists no lines, but whose payments say what they added to the balance.
// It comes before the records are compared, because the movements are locked before the books.
func (j *job) deriveMovements(ctx context.Context, tx pgx.Tx, records []record) error {
	deriver := j.source.MovementDeriver()
	if deriver == nil || j.Method == ByStatement || j.source.HasOnlyTests() {
		return nil
	}
	var movements []payment.Movement
	for _, r := range records {
		if r.Verdict < paid {
			continue
		}
		if movement, known := deriver.MovementOf(*r.Report); known {
			movements = append(movements, movement)
		} else {
			j.WithoutMovement++
		}
	}
	j.Movements += int64(len(movements))
	return j.keepMovements(ctx, tx, movements)
}

// saveDerivedSpan vouches for the window if every payment in it was read and gave a movement.
func (r *balanceReader) saveDerivedSpan(ctx context.Context) error {
	if r.Cause != "" || r.WithoutMovement > 0 || r.Method != ByList {
		return nil
	}
	return r.saveSpan(ctx, listing.Range{From: r.window.From, To: r.listedBy(r.window.To)}, true)
}

func (r *balanceReader) saveSpan(ctx context.Context, span listing.Range, onlyPayments bool) error {
	if !span.From.Before(span.To) {
		return nil
	}
	r.readUntil = span.To
	return r.save(ctx, func(tx pgx.Tx) error { return payouts.SaveSpan(ctx, tx, r.reading(), span, onlyPayments) })
}

func (t Tally) movementNotes() (notes []string) {
	if t.WithoutMovement > 0 {
		notes = append(notes, fmt.Sprintf("The provider did not say what %s added to its balance, so not every fee in this window is known.",
			plural.Count(t.WithoutMovement, "payment", "payments")))
	}
	if t.MovementNote != "" {
		notes = append(notes, t.MovementNote)
	}
	return notes
}
