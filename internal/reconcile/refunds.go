package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/postgres"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/remote"
)

// refundFailureDelay is how long after it was made a refund can still fail. Stripe gives 30 days.
const refundFailureDelay = 31 * day

// readRefundsAndDisputes lists them by their own dates, whatever the age of their payments.
// Where one is news, it stages the whole payment, since only that says what is left of it.
func (j *job) readRefundsAndDisputes(ctx context.Context) error {
	if j.Cause != "" {
		return nil
	}
	failure, err := j.stageRecords(ctx, j.Since.Add(-refundFailureDelay), j.listUntil())
	if failure != nil {
		j.Cause = sentence("The refunds and disputes could not be read in full", failure)
	}
	return err
}

// stageRecords stages the payments of the refunds and disputes made in a span. failure is the provider's, and err our own.
func (j *job) stageRecords(ctx context.Context, since, until time.Time) (failure, err error) {
	lister := j.source.RecordLister()
	if lister == nil {
		return nil, nil
	}
	listers, err := withConnected(ctx, j, lister)
	if err != nil {
		return nil, err
	}
	var failures atomic.Int32
	allListed := true
	for _, lister := range listers {
		failure, err := j.readRecords(ctx, lister.ListRecords(ctx, since, until), &failures)
		if refusal, refused := errors.AsType[*provider.NoAccessError](failure); refused {
			failure, err = nil, j.passOver(ctx, refusal.Account)
		} else if errors.Is(failure, provider.ErrCannotList) {
			failure, allListed = nil, false
		}
		if failure != nil || err != nil || failures.Load() >= maxFailedAsks {
			return failure, err
		}
	}
	j.RefundsListed = allListed
	return nil, nil
}

// readRecords reads one account's list.
func (j *job) readRecords(ctx context.Context, list remote.Pages, failures *atomic.Int32) (failure, err error) {
	for reports, failure := range list {
		if failure != nil {
			return failure, ctx.Err()
		}
		var questions []record
		err = j.step(ctx, func(tx pgx.Tx) (err error) {
			questions, err = j.questionsOn(ctx, tx, j.usable(reports))
			return err
		})
		if err == nil {
			err = j.askAll(ctx, questions, failures)
		}
		if err != nil || failures.Load() >= maxFailedAsks {
			return nil, err
		}
	}
	return nil, nil
}

// questionsOn picks the payments of the refunds and disputes that neither the books nor the run's own records hold as listed.
func (j *job) questionsOn(ctx context.Context, tx pgx.Tx, reports []payment.Report) ([]record, error) {
	ids := make([]string, len(reports))
	for i, report := range reports {
		ids[i] = report.PaymentID
	}
	known, err := ledger.PaymentsByID(ctx, tx, j.Source, ids)
	if err != nil {
		return nil, err
	}
	staged, err := postgres.Collect(ctx, tx, pgx.RowTo[payment.Report], `
		SELECT report FROM run_records WHERE run_id = $1 AND payment_id = ANY ($2) AND report IS NOT NULL`, j.ID, ids)
	if err != nil {
		return nil, err
	}
	var questions []record
	var found rules.Findings
	for _, report := range reports {
		p, i := known[report.PaymentID], slices.IndexFunc(staged, func(r payment.Report) bool { return r.PaymentID == report.PaymentID })
		switch {
		case p != nil && covers(p.Facts.Report, report), i >= 0 && covers(staged[i], report), slices.Contains(paymentIDs(questions), report.PaymentID):
		case p != nil || i >= 0, j.source.LiveFrom != nil && !report.CreatedAt.Before(j.Since):
			questions = append(questions, record{
				PaymentID: report.PaymentID, Store: report.Store, HappenedAt: report.CreatedAt, ReadAt: j.CreatedAt, Recheck: true,
				listed: about(report.PaymentID, staged, reports),
			})
		case !report.CreatedAt.Before(j.Since):
			// Without a live_from, crediting it would tell the merchant's app of an old sale as if it were new.
			found.Skipped = append(found.Skipped, ofUnknownPayment(report))
		}
	}
	return questions, j.keep(ctx, tx, found)
}

// about returns the reports on one payment.
func about(paymentID string, lists ...[]payment.Report) []payment.Report {
	return slices.DeleteFunc(slices.Concat(lists...), func(report payment.Report) bool { return report.PaymentID != paymentID })
}

func covers(whole, part payment.Report) bool {
	return whole.CoversRefunds(part.Refunds) && whole.Disputes.Covers(part.Disputes)
}

func ofUnknownPayment(report payment.Report) rules.Skipped {
	skipped := rules.Skipped{PaymentID: report.PaymentID}
	const reason = "%s %s is for a payment that is not on record here. To book both, set the source's live_from, or start a run whose window includes the payment."
	for _, refund := range report.Refunds {
		skipped.Money, skipped.Reason = refund.Money, fmt.Sprintf(reason, "Refund", refund.ID)
	}
	for _, dispute := range report.Disputes {
		skipped.Money, skipped.Reason = dispute.Money, fmt.Sprintf(reason, "Dispute", dispute.ID)
	}
	return skipped
}
