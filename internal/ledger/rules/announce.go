package rules

import (
	"slices"
	"time"

	"tallyhook/internal/payment"
)

// The types of payment notification.
const (
	PaymentCredited     = "payment.credited"
	PaymentRefunded     = "payment.refunded"
	PaymentRefundFailed = "payment.refund_failed"
	PaymentReversed     = "payment.reversed"
	PaymentCorrected    = "payment.corrected"
	PaymentHeld         = "payment.held"
	PaymentDisputed     = "payment.disputed"
	PaymentUpdated      = "payment.updated"
	PaymentPending      = "payment.pending"
	PaymentConfirming   = "payment.confirming"
	PaymentUnderpaid    = "payment.underpaid"
	PaymentExpired      = "payment.expired"
	PaymentFailed       = "payment.failed"
	PaymentCancelled    = "payment.cancelled"
)

// MessageTypes lists the types of payment notification.
func MessageTypes() []string {
	return []string{
		PaymentCredited, PaymentRefunded, PaymentRefundFailed, PaymentReversed, PaymentCorrected, PaymentHeld, PaymentDisputed, PaymentUpdated,
		PaymentPending, PaymentConfirming, PaymentUnderpaid, PaymentExpired, PaymentFailed, PaymentCancelled,
	}
}

// Message is a notification for the merchant's app.
type Message struct {
	// Type is one of MessageTypes.
	Type    string
	Payment View
	// Credit is the entry that the message announces, if it announces a credit.
	Credit *Entry
}

// View is a payment as the merchant's app sees it, in notifications and in the
// API. Its fields are a promise: add to them, and never change one.
type View struct {
	Source           string                `json:"source"`
	Provider         string                `json:"provider"`
	PaymentID        string                `json:"payment_id"`
	Kind             payment.Kind          `json:"kind"`
	OrderID          string                `json:"order_id"`
	Customer         string                `json:"customer"`
	State            payment.State         `json:"state"`
	Standing         Standing              `json:"standing"`
	Amount           payment.Amount        `json:"amount"`
	Currency         string                `json:"currency"`
	RefundedAmount   payment.Amount        `json:"refunded_amount"`
	Credited         bool                  `json:"credited"`
	CreditedAt       *time.Time            `json:"credited_at"`
	Via              Via                   `json:"via"`
	Late             bool                  `json:"late"`
	Manual           bool                  `json:"manual"`
	Test             bool                  `json:"test"`
	Coin             string                `json:"coin"`
	ReceivedAmount   payment.Amount        `json:"received_amount"`
	NetworkFeeAmount payment.Amount        `json:"network_fee_amount"`
	OverpaidAmount   payment.Amount        `json:"overpaid_amount"`
	TxHash           string                `json:"tx_hash"`
	Dispute          payment.DisputeStatus `json:"dispute" doc:"Open if any dispute is, or else lost if any is, or else won."`
	FirstSeenAt      time.Time             `json:"first_seen_at"`
	Version          int                   `json:"version"`
	DisputedAmount   payment.Amount        `json:"disputed_amount" doc:"What open and lost disputes have withheld."`
	ReversedAmount   payment.Amount        `json:"reversed_amount" doc:"What reversals have taken from the credit."`
	PaidAt           *time.Time            `json:"paid_at" doc:"When it was paid, as nearly as the provider tells."`
	EffectiveAt      *time.Time            `json:"effective_at" doc:"When the credit took effect. In a notification that announces another entry, when that one did."`
}

// View describes the payment. provider is the name of its source's provider.
func (p *Payment) View(provider string) View {
	view := View{
		Source: p.Source, Provider: provider, PaymentID: p.PaymentID, Kind: p.Kind(), OrderID: p.Facts.OrderID,
		Customer: p.Facts.Customer, State: p.State(), Standing: p.Standing, Amount: p.Worth().Amount, Currency: p.Worth().Currency,
		RefundedAmount: p.Refunded(), Credited: p.Standing == Credited, Via: p.Via, Late: p.Facts.PaidLate(), Manual: p.Facts.Manual,
		Test: p.Facts.Test, Coin: p.Facts.Coin, ReceivedAmount: p.Facts.Received, NetworkFeeAmount: p.Facts.NetworkFee,
		OverpaidAmount: p.Facts.Overpaid, TxHash: p.Facts.TxHash, Dispute: p.Facts.Disputes.Status(), FirstSeenAt: p.FirstSeenAt.UTC(), Version: p.Version,
		DisputedAmount: p.Disputed(), ReversedAmount: p.Reversed(),
	}
	if !p.CreditedAt.IsZero() {
		view.CreditedAt, view.EffectiveAt = new(p.CreditedAt.UTC()), new(p.EffectiveAt.UTC())
	}
	if paid := p.PaidAt(); !paid.IsZero() {
		view.PaidAt = new(paid.UTC())
	}
	return view
}

// announces reports whether a type of message tells of a kind of entry.
func announces(messageType string, kind EntryKind) bool {
	switch kind {
	case EntryCredit:
		return messageType == PaymentCredited
	case EntryRefund:
		return messageType == PaymentRefunded || messageType == PaymentRefundFailed
	case EntryReversal:
		return messageType == PaymentReversed || messageType == PaymentDisputed
	case EntryReinstatement:
		return messageType == PaymentCredited || messageType == PaymentDisputed
	default:
		return messageType == PaymentCorrected
	}
}

// announce queues a message for each thing that changed, and reports whether anything did.
func (b *Book) announce(before, after *Payment, entries []*Entry) bool {
	types := changeTypes(before, after)
	if len(types) == 0 {
		return false
	}
	after.Version++
	for _, messageType := range types {
		b.notify(messageType, after)
		message := &b.messages[len(b.messages)-1]
		for _, entry := range entries {
			if !announces(messageType, entry.Kind) {
				continue
			}
			if message.Payment.EffectiveAt = new(entry.EffectiveAt.UTC()); entry.Kind == EntryCredit {
				message.Credit = entry
			}
		}
	}
	return true
}

func (b *Book) notify(messageType string, p *Payment) {
	b.messages = append(b.messages, Message{Type: messageType, Payment: b.View(p)})
}

// View describes a payment of the book.
func (b *Book) View(p *Payment) View { return p.View(b.policies.Sources[p.Source].Provider) }

func changeTypes(before, after *Payment) []string {
	moved := after.Standing != before.Standing
	stillCredited := !moved && after.Standing == Credited
	var types []string
	add := func(changed bool, messageType string) {
		if changed {
			types = append(types, messageType)
		}
	}
	add(moved && after.Standing == Credited, PaymentCredited)
	add(moved && after.Standing == Reversed, PaymentReversed)
	add(moved && after.Standing == Held, PaymentHeld)
	add(after.Facts.State != before.Facts.State && !after.Facts.IsPaid(), "payment."+string(after.Facts.State))
	add(stillCredited && !after.Credit.Equal(before.Credit), PaymentCorrected)
	add(stillCredited && after.Facts.OrderID != before.Facts.OrderID, PaymentUpdated)
	add(!after.Refunded().Equal(before.Refunded()) || (after.Facts.FullyRefunded && !before.Facts.FullyRefunded && after.refundsFit()), PaymentRefunded)
	add(after.Facts.Refunds.Count(payment.RefundFailed) > before.Facts.Refunds.Count(payment.RefundFailed), PaymentRefundFailed)
	add(!sameStatuses(before.Facts.Disputes, after.Facts.Disputes) || (stillCredited && after.BookedDispute.Cmp(before.BookedDispute) != 0), PaymentDisputed)
	return types
}

// sameStatuses ignores ids, so that learning the id of a dispute is no news.
func sameStatuses(a, b payment.Disputes) bool {
	return slices.EqualFunc(a, b, func(a, b payment.Dispute) bool { return a.Status == b.Status })
}
