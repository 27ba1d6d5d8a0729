package provider

import (
	"cmp"
	"crypto/rand"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
)

// Filled returns the sample with what every webhook needs: ids, a time, a refund
// total and a state, which is paid unless it says otherwise.
func (s Sample) Filled(now time.Time) Sample {
	if s.EventID == "" {
		s.EventID = "evt_" + rand.Text()
	}
	if s.Report.PaymentID == "" {
		s.Report.PaymentID = "pay_" + rand.Text()
	}
	switch s.Report.State {
	case payment.Refunded:
		s.Report.State, s.Report.FullyRefunded = payment.Paid, true
	case payment.Reversed:
		s.Report.State, s.Report.Dispute = payment.Paid, payment.DisputeLost
	default:
		s.Report.State = cmp.Or(s.Report.State, payment.Paid)
	}
	s.Report.RefundedTotal = Refunded(s.Report)
	if s.Report.CreatedAt.IsZero() {
		s.Report.CreatedAt = now.Truncate(time.Second)
	}
	return s
}

// EventType returns the sample's own type, else ping for a ping, else the first
// of the types that the provider sends for its report.
func (s Sample) EventType(ping string, types []string) (string, error) {
	switch {
	case s.Type != "":
		return s.Type, nil
	case s.Ping:
		return ping, nil
	case len(types) > 0:
		return types[0], nil
	case s.Report.Dispute != "":
		return "", fault.New(fault.Invalid, "This provider sends no webhook for a dispute.")
	case HasRefund(s.Report):
		return "", fault.New(fault.Invalid, "This provider sends no webhook for such a refund.")
	}
	return "", fault.New(fault.Invalid, "This provider sends no webhook for a payment that is %s.", s.Report.State)
}

// Refunded is the refund total of a report, whichever way the report tells it.
func Refunded(report payment.Report) payment.Amount {
	var sum payment.Amount
	for _, amount := range report.Refunds {
		sum = sum.Add(amount)
	}
	if report.FullyRefunded {
		sum = sum.Max(report.Price.Amount)
	}
	return sum.Max(report.RefundedTotal)
}

// HasRefund reports whether any money went back.
func HasRefund(report payment.Report) bool {
	return report.FullyRefunded || len(report.Refunds) > 0 || report.RefundedTotal.Sign() > 0
}

// LatestRefund returns the single refund that a sample's webhook tells of: the
// one with the greatest id, or else the whole total under an id of its own.
func (s Sample) LatestRefund() (id string, amount payment.Amount) {
	for refundID := range s.Report.Refunds {
		id = max(id, refundID)
	}
	if id == "" {
		return "re_" + s.Report.PaymentID, s.Report.RefundedTotal
	}
	return id, s.Report.Refunds[id]
}
