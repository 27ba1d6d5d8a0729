package payment

import (
	"cmp"
	"maps"
	"slices"
)

// Facts is everything that the reports on one payment add up to. Merging the
// same reports in any order, any number of times, gives the same Facts.
type Facts struct {
	Report
	// Expired is remembered after the state has moved on, to mark a late payment.
	Expired bool `json:"expired,omitempty"`
}

// Movement says how a report relates to what was known before it.
type Movement int

// The movements.
const (
	Behind Movement = iota - 1
	Level
	Forward
)

// IsPaid reports whether the payment was ever paid in full. Nothing undoes it.
func (f Facts) IsPaid() bool { return f.State == Paid }

// PaidLate reports whether the payment was paid after it had expired.
func (f Facts) PaidLate() bool { return f.IsPaid() && (f.Late || f.Expired) }

// RefundedAmount is the total refunded, or unknown if the report mentions no refund.
func (r Report) RefundedAmount() Amount {
	var sum Amount
	for _, amount := range r.Refunds {
		sum = sum.Add(amount)
	}
	total := r.RefundedTotal.Max(sum)
	if r.FullyRefunded && r.State == Paid {
		return total.Max(r.Price.Amount)
	}
	return total
}

// Shown is the state that people see: Refunded once nothing of the price is left.
func (r Report) Shown() State {
	refunded := r.RefundedAmount()
	if r.FullyRefunded || (refunded.Sign() > 0 && r.Price.Amount.Known() && refunded.Cmp(r.Price.Amount) >= 0) {
		return Refunded
	}
	return cmp.Or(r.State, Pending)
}

// Merge adds a report of unknown age, such as a webhook. It moves only forward.
func (f Facts) Merge(report Report) (Facts, Movement) {
	return f.merge(report, rank(report.State) > rank(f.State))
}

// MergeCurrent adds the state that the provider holds now. It replaces what
// webhooks said, except that a paid payment stays paid.
func (f Facts) MergeCurrent(report Report) (Facts, Movement) {
	return f.merge(report, report.State == Paid || (!f.IsPaid() && report.State != ""))
}

func (f Facts) merge(report Report, leads bool) (Facts, Movement) {
	next := Facts{Expired: f.Expired || report.State == Expired}
	if leads {
		next.Report = describe(report, f.Report)
	} else {
		next.Report = describe(f.Report, report)
	}
	// The first order id stands: an admin may have linked the payment to it.
	next.OrderID = cmp.Or(f.OrderID, report.OrderID)
	next.accumulate(f.Report, report)
	return next, movement(f, next, report)
}

// describe takes the lead's description and fills its gaps from the other.
func describe(lead, other Report) Report {
	merged := lead
	merged.PaymentID = cmp.Or(lead.PaymentID, other.PaymentID)
	merged.Kind = cmp.Or(lead.Kind, other.Kind)
	merged.Customer = cmp.Or(lead.Customer, other.Customer)
	merged.TxHash = cmp.Or(lead.TxHash, other.TxHash)
	merged.Address = cmp.Or(lead.Address, other.Address)
	merged.Store = cmp.Or(lead.Store, other.Store)
	merged.Status = cmp.Or(lead.Status, other.Status)
	merged.Coin = cmp.Or(lead.Coin, other.Coin)
	merged.RequestedCoin = cmp.Or(lead.RequestedCoin, other.RequestedCoin)
	merged.Review = cmp.Or(lead.Review, other.Review)
	merged.Price = lead.Price.or(other.Price)
	merged.ProviderFee = lead.ProviderFee.or(other.ProviderFee)
	if other.Coin == "" || other.Coin == merged.Coin {
		merged.Due = lead.Due.Or(other.Due)
		merged.NetworkFee = lead.NetworkFee.Or(other.NetworkFee)
		merged.Received = lead.Received.Max(other.Received)
		merged.Overpaid = lead.Overpaid.Max(other.Overpaid)
	}
	if merged.CreatedAt.IsZero() {
		merged.CreatedAt = other.CreatedAt
	}
	if merged.PaidAt.IsZero() {
		merged.PaidAt = other.PaidAt
	}
	return merged
}

// accumulate sets the facts that only ever grow.
func (r *Report) accumulate(a, b Report) {
	r.RefundedTotal = a.RefundedTotal.Max(b.RefundedTotal)
	r.Refunds = a.Refunds
	if len(b.Refunds) > 0 {
		r.Refunds = maps.Clone(b.Refunds)
		for id, amount := range a.Refunds {
			r.Refunds[id] = amount.Max(b.Refunds[id])
		}
	}
	r.FullyRefunded = a.FullyRefunded || b.FullyRefunded
	r.Dispute = a.Dispute
	if disputeRank(b.Dispute) > disputeRank(a.Dispute) {
		r.Dispute = b.Dispute
	}
	r.Late = a.Late || b.Late
	r.Manual = a.Manual || b.Manual
	r.Test = a.Test || b.Test
}

func (m Money) or(fallback Money) Money {
	if !m.Amount.Known() && fallback.Amount.Known() {
		m, fallback = fallback, m
	}
	m.Currency = cmp.Or(m.Currency, fallback.Currency)
	return m
}

func movement(before, after Facts, report Report) Movement {
	switch {
	case after.State != before.State, after.Dispute != before.Dispute, after.FullyRefunded != before.FullyRefunded,
		after.RefundedAmount().Cmp(before.RefundedAmount()) > 0:
		return Forward
	case report.State != "" && rank(report.State) < rank(before.State):
		return Behind
	case after.OrderID != before.OrderID, !before.IsPaid() && after.Received.Cmp(before.Received) > 0:
		return Forward
	case report.RefundedTotal.Known() && report.RefundedTotal.Cmp(before.RefundedTotal) < 0,
		report.Dispute != "" && report.Dispute != before.Dispute,
		!before.IsPaid() && report.Received.Known() && report.Received.Cmp(before.Received) < 0:
		return Behind
	}
	return Level
}

func rank(state State) int { return slices.Index(States(), state) }

func disputeRank(dispute Dispute) int {
	return slices.Index([]Dispute{DisputeOpen, DisputeLost, DisputeWon}, dispute)
}
