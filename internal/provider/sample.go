package provider

import (
	"cmp"
	"crypto/rand"
	"slices"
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
		s.Report.State, s.Report.Disputes = payment.Paid, payment.Disputes{{Status: payment.DisputeLost}}
	default:
		s.Report.State = cmp.Or(s.Report.State, payment.Paid)
	}
	s.Report.RefundedTotal = Refunded(s.Report)
	if s.Report.CreatedAt.IsZero() {
		s.Report.CreatedAt = now.Truncate(time.Second)
	}
	s.Report.At = cmp.Or(s.Report.At, now)
	s.Report.Disputes = slices.Clone(s.Report.Disputes)
	for i := range s.Report.Disputes {
		dispute := &s.Report.Disputes[i]
		dispute.ID, dispute.Amount = cmp.Or(dispute.ID, "dp_"+s.Report.PaymentID), dispute.Amount.Or(s.Report.Price.Amount)
	}
	return s
}

// EventTime is when the provider made the sample's event. One that says paid is made when the payment was.
func (s Sample) EventTime() time.Time {
	if report := s.Report; report.State == payment.Paid && !report.TellsOfRefund() && len(report.Disputes) == 0 {
		return cmp.Or(report.PaidAt, report.CreatedAt)
	}
	return s.Report.At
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
	case len(s.Report.Disputes) > 0:
		return "", fault.New(fault.Invalid, "This provider sends no webhook for a dispute.")
	case s.Report.TellsOfRefund():
		return "", fault.New(fault.Invalid, "This provider sends no webhook for such a refund.")
	}
	return "", fault.New(fault.Invalid, "This provider sends no webhook for a payment that is %s.", s.Report.State)
}

// Refunded is the refund total of a report, whichever way the report tells it.
func Refunded(report payment.Report) payment.Amount {
	sum := report.Refunds.Sum(payment.RefundPending, payment.RefundSucceeded)
	if report.FullyRefunded {
		sum = sum.Max(report.Price.Amount)
	}
	return sum.Max(report.RefundedTotal)
}

// LatestRefund returns the single refund that a sample's webhook tells of: the
// last one, or else the whole total under an id of its own.
func (s Sample) LatestRefund() payment.Refund {
	if refunds := s.Report.Refunds; len(refunds) > 0 {
		return refunds[len(refunds)-1]
	}
	return payment.Refund{ID: "re_" + s.Report.PaymentID, Money: payment.Money{Amount: s.Report.RefundedTotal}, Status: payment.RefundSucceeded}
}

// LatestDispute returns the dispute that a sample's webhook tells of. It is zero if there is none.
func (s Sample) LatestDispute() (dispute payment.Dispute) {
	if disputes := s.Report.Disputes; len(disputes) > 0 {
		dispute = disputes[len(disputes)-1]
	}
	return dispute
}
