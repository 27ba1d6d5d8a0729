package ledger

import (
	"time"

	"tallyhook/internal/notify"
	"tallyhook/internal/payment"
)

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
func (b *book) announce(before, after *Payment, entries []*Entry) bool {
	types := changeTypes(before, after)
	if len(types) == 0 {
		return false
	}
	after.Version++
	// A credit is always the first entry of its change, and its message the first message.
	if len(entries) > 0 && entries[0].Kind == EntryCredit {
		b.announced[len(b.messages)] = entries[0]
	}
	for _, messageType := range types {
		b.tell(messageType, after)
	}
	return true
}

func (b *book) tell(messageType string, p *Payment) {
	b.messages = append(b.messages, notify.Message{
		Type: messageType, Source: p.Source, PaymentID: p.PaymentID, OrderID: p.Facts.OrderID,
		Data: p.View(b.sources.ProviderOf(p.Source)),
	})
}

func changeTypes(before, after *Payment) []string {
	moved := after.Standing != before.Standing
	stillCredited := !moved && after.Standing == Credited
	var types []string
	add := func(changed bool, messageType string) {
		if changed {
			types = append(types, messageType)
		}
	}
	add(moved && after.Standing == Credited, notify.PaymentCredited)
	add(moved && after.Standing == Reversed, notify.PaymentReversed)
	add(moved && after.Standing == Held, notify.PaymentHeld)
	add(after.Facts.State != before.Facts.State && !after.Facts.IsPaid(), "payment."+string(after.Facts.State))
	add(stillCredited && !after.Credit.Equal(before.Credit), notify.PaymentCorrected)
	add(stillCredited && after.Facts.OrderID != before.Facts.OrderID, notify.PaymentUpdated)
	add(!after.Refunded().Equal(before.Refunded()) || after.Facts.FullyRefunded != before.Facts.FullyRefunded, notify.PaymentRefunded)
	add(after.Facts.Dispute != before.Facts.Dispute, notify.PaymentDisputed)
	return types
}
