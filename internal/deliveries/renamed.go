package deliveries

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/sources"
)

// checkRenamed refuses a replay that would book money again. The books know a payment and a refund by
// their ids, and where settings say which fields those are, a change makes the same money look new.
func (r *review) checkRenamed(ctx context.Context) error {
	if r.PaymentID == "" || !sources.NeedsTrial(r.source.Definition) {
		return nil
	}
	switch report := r.presentReport(r.request); {
	case report.State == payment.Paid && report.PaymentID != r.PaymentID:
		return r.checkRenamedPayment(ctx, report.PaymentID)
	case len(report.Refunds) == 1 && report.PaymentID == r.PaymentID:
		return r.checkRenamedRefund(ctx, report.Refunds[0].ID)
	}
	return nil
}

// checkRenamedPayment goes by the event that made the former payment paid, since a wrong setting may have given several payments one id.
func (r *review) checkRenamedPayment(ctx context.Context, presentID string) error {
	var paidBy int64
	err := r.tx.QueryRow(ctx, `
		SELECT coalesce((SELECT delivery_id FROM events WHERE key = event_key AND source = $1), 0)
		FROM payments WHERE source = $1 AND payment_id = $2 AND standing = 'credited'`, r.Source, r.PaymentID).Scan(&paidBy)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	request, err := getOwnRequest(ctx, r.tx, paidBy, "")
	if err != nil && fault.KindOf(err) != fault.NotFound {
		return err
	}
	if id := r.presentReport(request).PaymentID; id != "" && id != presentID {
		return nil
	}
	return fault.New(fault.Conflict, "Delivery %d was credited as payment %s. The source's current settings call it %s, so a replay would credit it again.",
		r.ID, r.PaymentID, presentID)
}

// checkRenamedRefund lets a refund get an id if it was known only from a running total.
func (r *review) checkRenamedRefund(ctx context.Context, presentID string) error {
	var booked bool
	err := r.tx.QueryRow(ctx, `
		SELECT EXISTS (
			SELECT FROM payments JOIN entries ON payment = payments.id
			WHERE payments.source = $1 AND payment_id = $2 AND entries.kind = 'refund' AND entries.event_key = $3
			AND NOT EXISTS (SELECT FROM refunds WHERE payment = payments.id AND provider_id IN ('', $4)))`,
		r.Source, r.PaymentID, r.EventID, presentID).Scan(&booked)
	if err != nil || !booked {
		return err
	}
	return fault.New(fault.Conflict, "The refund of delivery %d is booked under another id. The source's current settings call it %s, so a replay would book it again.",
		r.ID, presentID)
}

// presentReport is what a delivery, or the first event of one that holds a whole batch, says under the present settings.
func (r *review) presentReport(request Request) payment.Report {
	for one := range eachEvent(r.source, request.stored.Unzipped()) {
		if event, err := r.source.Parse(one); err == nil {
			return event.Report
		}
		break
	}
	return payment.Report{}
}
