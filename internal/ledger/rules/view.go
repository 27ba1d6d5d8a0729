package rules

import (
	"time"

	"tallyhook/internal/payment"
)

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
	PaidAt           *time.Time            `json:"paid_at" doc:"When it was paid, as precisely as the provider reports it."`
	EffectiveAt      *time.Time            `json:"effective_at" doc:"When the credit took effect. In a notification that announces another entry, when that one did."`
	CustomerEmail    string                `json:"customer_email"`
	CustomerName     string                `json:"customer_name"`
	Last4            string                `json:"last4" doc:"The last 4 characters of the card or bank account number."`
	SubscriptionID   string                `json:"subscription_id"`
	InvoiceID        string                `json:"invoice_id" doc:"The provider's invoice that the payment pays, where it has one beside the payment."`
	Renewal          bool                  `json:"renewal" doc:"The provider says that it is a later payment of its subscription."`
	Instalment       bool                  `json:"instalment" doc:"It is one of several payments that together pay its order."`
	Metadata         payment.Metadata      `json:"metadata" doc:"What the merchant attached to the payment, its checkout, its invoice or its subscription."`
	QuotedAmount     payment.Amount        `json:"quoted_amount" doc:"The price as the merchant set it, where the customer was charged in another currency."`
	QuotedCurrency   string                `json:"quoted_currency"`
	ConnectedAccount string                `json:"connected_account" doc:"The connected account that took the payment, as with a direct charge in Stripe Connect."`
}

// View describes the payment. provider is the name of its source's provider.
func (p *Payment) View(provider string) View {
	view := View{
		Source: p.Source, Provider: provider, PaymentID: p.PaymentID, Kind: p.Kind(), OrderID: p.Facts.OrderID,
		State: p.State(), Standing: p.Standing, Amount: p.Worth().Amount, Currency: p.Worth().Currency,
		RefundedAmount: p.Refunded(), Credited: p.Standing == Credited, Via: p.Via, Late: p.Facts.PaidLate(), Manual: p.Facts.Manual,
		Test: p.Facts.Test, Coin: p.Facts.Coin, ReceivedAmount: p.Facts.Received, NetworkFeeAmount: p.Facts.NetworkFee,
		OverpaidAmount: p.Facts.Overpaid, TxHash: p.Facts.TxHash, Dispute: p.Facts.Disputes.Status(), FirstSeenAt: p.FirstSeenAt.UTC(), Version: p.Version,
		DisputedAmount: p.Disputed(), ReversedAmount: p.Reversed(), InvoiceID: p.invoice(), Renewal: p.Facts.Renewal, Instalment: p.Facts.Instalment,
		Metadata: payment.Metadata{}.Merge(p.Facts.Metadata), QuotedAmount: p.Facts.Quoted.Amount, QuotedCurrency: p.Facts.Quoted.Currency,
		ConnectedAccount: p.Facts.ConnectedAccount(),
	}
	view.describePayer(p.Facts.Report)
	if !p.CreditedAt.IsZero() {
		view.CreditedAt, view.EffectiveAt = new(p.CreditedAt.UTC()), new(p.EffectiveAt.UTC())
	}
	if paid := p.PaidAt(); !paid.IsZero() {
		view.PaidAt = new(paid.UTC())
	}
	return view
}

// PayerFields are the names in JSON of the fields of a View that say who paid, or may.
func PayerFields() []string {
	return []string{"customer", "customer_email", "customer_name", "last4", "metadata"}
}

// ForgetPayer empties the PayerFields.
func (v *View) ForgetPayer() {
	v.Customer, v.CustomerEmail, v.CustomerName, v.Last4, v.Metadata = "", "", "", "", payment.Metadata{}
}

func (v *View) describePayer(report payment.Report) {
	v.Customer, v.CustomerEmail, v.CustomerName = report.Customer, report.Email(), report.Details.Best(payment.Name)
	v.Last4, v.SubscriptionID = report.Details.Best(payment.Last4), report.Details.Best(payment.SubscriptionID)
}
