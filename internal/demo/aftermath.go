package demo

import (
	"context"
	"time"

	"tallyhook/internal/payment"
)

// aftermathDays is how far back the stories reach. A shorter history tells them faster.
const aftermathDays = 36

// planAftermath adds the refunds and disputes that every history must have, so none is left to chance.
func (w *World) planAftermath(start, end time.Time) {
	ago := func(days float64) time.Time {
		return end.Add(-time.Duration(days * float64(min(day, end.Sub(start)/aftermathDays))))
	}
	story := func(at time.Time, price string, then func(sale)) {
		w.schedule(at, func(ctx context.Context) error {
			s := w.newSale(w.clock.Now(), w.account("cards"), price)
			then(s)
			if err := w.register(ctx, s); err != nil {
				return err
			}
			return w.tell(ctx, s.account, s.paid)
		})
	}

	// The customer's card was closed, so the refund comes back and is made again.
	story(ago(20), "120.00", func(s sale) {
		first := w.newRefund(s, "0.5")
		w.refund(ago(18), s, first, payment.RefundSucceeded)
		w.refund(ago(14), s, first, payment.RefundFailed)
		w.refund(ago(11), s, w.newRefund(s, "0.5"), payment.RefundSucceeded)
	})
	// Nobody has made this one again.
	story(ago(9), "79.90", func(s sale) {
		refund := w.newRefund(s, "1")
		w.refund(ago(6), s, refund, payment.RefundSucceeded)
		w.refund(ago(2), s, refund, payment.RefundFailed)
	})
	story(ago(5), "49.00", func(s sale) { w.refund(ago(1), s, w.newRefund(s, "1"), payment.RefundPending) })

	story(ago(35), "120.00", func(s sale) {
		dispute := w.newDispute(s, "1", ago(21))
		w.dispute(ago(30), s, dispute, payment.DisputeOpen)
		w.dispute(ago(11), s, dispute, payment.DisputeWon)
	})
	story(ago(28), "249.00", func(s sale) {
		dispute := w.newDispute(s, "0.4", ago(15))
		w.dispute(ago(24), s, dispute, payment.DisputeOpen)
		w.dispute(ago(8), s, dispute, payment.DisputeLost)
		w.approveAt(ago(7), s, "The bank found for the customer over one item that never arrived.")
	})
	story(ago(16), "249.00", func(s sale) { w.dispute(ago(3), s, w.newDispute(s, "1", end.Add(4*day)), payment.DisputeOpen) })
}

func (w *World) newRefund(s sale, part string) payment.Refund {
	return payment.Refund{ID: "re_" + w.hex(16), Money: s.part(part), Status: payment.RefundSucceeded}
}

func (w *World) newDispute(s sale, part string, due time.Time) payment.Dispute {
	return payment.Dispute{ID: "dp_" + w.hex(16), Money: s.part(part), DueAt: due.Truncate(time.Hour)}
}

// refund puts a new status of a refund on the agenda.
func (w *World) refund(at time.Time, s sale, refund payment.Refund, status payment.RefundStatus) {
	refund.Status = status
	s.paid.Refunds = payment.Refunds{refund}
	w.schedule(at, func(ctx context.Context) error { return w.tell(ctx, s.account, s.paid) })
}

// dispute puts a new status of a dispute on the agenda.
func (w *World) dispute(at time.Time, s sale, dispute payment.Dispute, status payment.DisputeStatus) {
	dispute.Status = status
	s.paid.Disputes = payment.Disputes{dispute}
	w.schedule(at, func(ctx context.Context) error { return w.tell(ctx, s.account, s.paid) })
}
