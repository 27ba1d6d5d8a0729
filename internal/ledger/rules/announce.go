package rules

import (
	"time"

	"tallyhook/internal/payment"
)

// The types of payment notification.
const (
	PaymentCredited   = "payment.credited"
	PaymentRefunded   = "payment.refunded"
	PaymentReversed   = "payment.reversed"
	PaymentCorrected  = "payment.corrected"
	PaymentHeld       = "payment.held"
	PaymentDisputed   = "payment.disputed"
	PaymentUpdated    = "payment.updated"
	PaymentPending    = "payment.pending"
	PaymentConfirming = "payment.confirming"
	PaymentUnderpaid  = "payment.underpaid"
	PaymentExpired    = "payment.expired"
	PaymentFailed     = "payment.failed"
	PaymentCancelled  = "payment.cancelled"
)

// MessageTypes lists the types of payment notification.
func MessageTypes() []string {
	return []string{
		PaymentCredited, PaymentRefunded, PaymentReversed, PaymentCorrected, PaymentHeld, PaymentDisputed, PaymentUpdated,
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
	Source           string          `json:"source"`
	Provider         string          `json:"provider"`
	PaymentID        string          `json:"payment_id"`
	Kind             payment.Kind    `json:"kind"`
	OrderID          string          `json:"order_id"`
	Customer         string          `json:"customer"`
	State            payment.State   `json:"state"`
	Standing         Standing        `json:"standing"`
	Amount           payment.Amount  `json:"amount"`
	Currency         string          `json:"currency"`
	RefundedAmount   payment.Amount  `json:"refunded_amount"`
	Credited         bool            `json:"credited"`
	CreditedAt       *time.Time      `json:"credited_at"`
	Via              Via             `json:"via"`
	Late             bool            `json:"late"`
	Manual           bool            `json:"manual"`
	Test             bool            `json:"test"`
	Coin             string          `json:"coin"`
	ReceivedAmount   payment.Amount  `json:"received_amount"`
	NetworkFeeAmount payment.Amount  `json:"network_fee_amount"`
	OverpaidAmount   payment.Amount  `json:"overpaid_amount"`
	TxHash           string          `json:"tx_hash"`
	Dispute          payment.Dispute `json:"dispute"`
	FirstSeenAt      time.Time       `json:"first_seen_at"`
	Version          int             `json:"version"`
}

// View describes the payment. provider is the name of its source's provider.
func (p *Payment) View(provider string) View {
	view := View{
		Source: p.Source, Provider: provider, PaymentID: p.PaymentID, Kind: p.Kind(), OrderID: p.Facts.OrderID,
		Customer: p.Facts.Customer, State: p.State(), Standing: p.Standing, Amount: p.Worth().Amount, Currency: p.Worth().Currency,
		RefundedAmount: p.Refunded(), Credited: p.Standing == Credited, Via: p.Via, Late: p.Facts.PaidLate(), Manual: p.Facts.Manual,
		Test: p.Facts.Test, Coin: p.Facts.Coin, ReceivedAmount: p.Facts.Received, NetworkFeeAmount: p.Facts.NetworkFee,
		OverpaidAmount: p.Facts.Overpaid, TxHash: p.Facts.TxHash, Dispute: p.Facts.Dispute, FirstSeenAt: p.FirstSeenAt.UTC(), Version: p.Version,
	}
	if !p.CreditedAt.IsZero() {
		view.CreditedAt = new(p.CreditedAt.UTC())
	}
	return view
}

// announce queues a message for each thing that changed, and reports whether anything did.
func (b *Book) announce(before, after *Payment, entries []*Entry) bool {
	types := changeTypes(before, after)
	if len(types) == 0 {
		return false
	}
	after.Version++
	first := len(b.messages)
	for _, messageType := range types {
		b.notify(messageType, after)
	}
	// A credit is always the first entry of its change, and its message the first message.
	if len(entries) > 0 && entries[0].Kind == EntryCredit {
		b.messages[first].Credit = entries[0]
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
	add(!after.Refunded().Equal(before.Refunded()) || after.Facts.FullyRefunded != before.Facts.FullyRefunded, PaymentRefunded)
	add(after.Facts.Dispute != before.Facts.Dispute, PaymentDisputed)
	return types
}
