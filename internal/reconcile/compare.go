package reconcile

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/platform/wait"
)

const (
	// compareBatch bounds memory, and how long live webhooks wait for the books.
	compareBatch = 500
	inFlightPoll = 200 * time.Millisecond
)

// compareStaged holds every staged record against the books. A payment whose webhook
// is being processed is passed over, and met again until the grace period ends.
func (j *job) compareStaged(ctx context.Context) error {
	var giveUp time.Time
	for {
		last := !giveUp.IsZero() && time.Now().After(giveUp)
		passedOver, err := j.comparePass(ctx, last)
		if err != nil || passedOver == 0 {
			return err
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(j.Grace)
		}
		if err := wait.For(ctx, inFlightPoll); err != nil {
			return err
		}
	}
}

func (j *job) comparePass(ctx context.Context, last bool) (passedOver int, err error) {
	var after record
	for more := true; more && err == nil; {
		err = j.step(ctx, func(tx pgx.Tx) error {
			batch, err := j.waiting(ctx, tx, stepCompare, after, compareBatch)
			if more = len(batch) == compareBatch; err != nil || len(batch) == 0 {
				return err
			}
			after = batch[len(batch)-1]
			inFlight, err := deliveries.InFlight(ctx, tx, j.Source, paymentIDs(batch))
			if err != nil {
				return err
			}
			ready := slices.DeleteFunc(slices.Clone(batch), func(r record) bool { return inFlight[r.PaymentID] })
			if last {
				j.InFlight += int64(len(batch) - len(ready))
			} else {
				passedOver, batch = passedOver+len(batch)-len(ready), ready
			}
			if j.Stage == Comparing {
				j.Done += int64(len(batch))
			}
			_, err = tx.Exec(ctx, `UPDATE run_records SET step = 'done' WHERE run_id = $1 AND payment_id = ANY ($2)`, j.ID, paymentIDs(batch))
			if err != nil {
				return err
			}
			if err := j.deriveMovements(ctx, tx, batch); err != nil {
				return err
			}
			return j.compareRecords(ctx, tx, ready)
		})
	}
	return passedOver, err
}

func (j *job) compareRecords(ctx context.Context, tx pgx.Tx, records []record) error {
	causes, err := deliveries.Causes(ctx, tx, j.Source, paymentIDs(records))
	if err != nil {
		return err
	}
	met, err := j.noteCounted(ctx, tx, records)
	if err != nil {
		return err
	}
	var comparison rules.Comparison
	for _, r := range records {
		if (r.Verdict == absent && j.Cause != "") || (j.DryRun && met[r.PaymentID]) {
			continue
		}
		report := r.collected()
		if !met.has(r.PaymentID) {
			j.countReport(report)
		}
		comparison.Records = append(comparison.Records, rules.Record{
			PaymentID: r.PaymentID, Report: report, AfterSale: r.AfterSale, ReadAt: r.ReadAt, FromAPI: r.FromAPI, Cause: causes[r.PaymentID],
		})
	}
	return j.compare(ctx, tx, comparison, met)
}

func (j *job) compare(ctx context.Context, tx pgx.Tx, comparison rules.Comparison, met repeats) error {
	if len(comparison.Records)+len(comparison.UnpaidOrders) == 0 {
		return nil
	}
	comparison.Source, comparison.RunID, comparison.DryRun, comparison.Via = j.Source, j.ID, j.DryRun, rules.ViaRun
	comparison.Import = j.History
	if j.Method == ByStatement {
		comparison.Via, comparison.Statement = rules.ViaStatement, j.file()
	}
	found, err := j.Ledger.Compare(ctx, tx, comparison)
	if err == nil {
		found, err = j.withoutCounted(ctx, tx, found, met)
	}
	if err != nil {
		return err
	}
	return j.keep(ctx, tx, found)
}

func paymentIDs(records []record) []string {
	ids := make([]string, len(records))
	for i, r := range records {
		ids[i] = r.PaymentID
	}
	return ids
}
