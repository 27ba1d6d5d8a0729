package api

import (
	"net/http"

	"tallyhook/internal/auth"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sources"
	"tallyhook/internal/support"
	"tallyhook/internal/views"
)

// Payments serves /payments, and their /refunds and /disputes.
type Payments struct {
	DB      postgres.Querier
	Sources *sources.Store
	Support *support.Service
}

// Routes lists the operations.
func (p Payments) Routes() []Route {
	return []Route{
		{
			Pattern: "GET /payments", Permission: auth.Read, ID: "listPayments",
			Summary: "List payments",
			Params: []Param{
				{Name: "q", Doc: "A whole id, related id, e-mail address or name, or a link that contains one. If none matches, it is tried as a card's last 4 digits or an amount."},
				{Name: "amount", Doc: "The exact amount, in any currency."},
				{Name: "last4", Doc: "The last 4 characters of the card or bank account number."},
				{Name: "paid_from", Doc: "Like from, for paid_at. With either bound, the list is in order of paid_at."},
				{Name: "paid_to", Doc: "Like to, for paid_at."},
			},
			Handler: lists(p.DB, ledger.ReadPaymentFilter, ledger.ListPayments, p.present),
		},
		{
			Pattern: "GET /refunds", Permission: auth.Read, ID: "listRefunds",
			Summary: "List refunds by the provider's date",
			Handler: lists(p.DB, ledger.ReadRefundFilter, ledger.ListRefunds, views.RefundOf),
		},
		{
			Pattern: "GET /disputes", Permission: auth.Read, ID: "listDisputes",
			Summary: "List disputes by the provider's date",
			Handler: lists(p.DB, ledger.ReadDisputeFilter, ledger.ListDisputes, views.DisputeOf),
		},
		{
			Pattern: "GET /payments/{source}/{payment_id}", Permission: auth.Read, ID: "getPayment",
			Summary: "Get a payment",
			Handler: Returns(http.StatusOK, "The payment.", p.get),
		},
		{
			Pattern: "POST /payments/{source}/{payment_id}/check", Permission: auth.Replay, ID: "checkPayment",
			Summary: "Fetch a payment from its provider and apply the result, even if the id is not known here",
			Handler: Returns(http.StatusOK, "What the provider said. 409 when it cannot be asked, 503 when it does not answer.", p.check),
		},
	}
}

// PaymentCheck is what a check with the provider found.
type PaymentCheck struct {
	Found   bool            `json:"found" doc:"Whether the provider has the payment."`
	Result  string          `json:"result"`
	Verdict support.Verdict `json:"verdict"`
	Payment *rules.View     `json:"payment"`
}

func paymentKey(r *Request) rules.Key {
	return rules.Key{Source: r.PathValue("source"), PaymentID: r.PathValue("payment_id")}
}

func (p Payments) present(found *rules.Payment) rules.View {
	return found.View(p.Sources.Cached().ProviderOf(found.Source))
}

// PaymentSettlement is what a payment added to the provider's balance, before any refund or dispute.
type PaymentSettlement struct {
	Gross     payment.Amount `json:"gross"`
	Fee       payment.Amount `json:"fee" doc:"Positive when it was charged."`
	Net       payment.Amount `json:"net"`
	Currency  string         `json:"currency" doc:"The currency of the provider's balance."`
	Rate      payment.Amount `json:"rate" doc:"Null unless the provider converted the payment, and states the rate."`
	Estimated bool           `json:"estimated" doc:"Whether the fee is estimated from the provider's published rate."`
	PayoutID  string         `json:"payout_id" doc:"Empty until the payout that includes it is known."`
	Tax       payment.Amount `json:"tax,omitzero" doc:"Present only if the provider withholds and remits the tax. It is not in net."`
}

// PaymentRefund is one refund of a payment.
type PaymentRefund struct {
	RefundID string `json:"refund_id" doc:"Empty when the provider gives only a running total."`
	payment.Money
	Status payment.RefundStatus `json:"status"`
}

// PaymentDetail is a payment with its fee, its payout and its refunds.
type PaymentDetail struct {
	rules.View
	Settlement *PaymentSettlement `json:"settlement" doc:"Null until the payment's movement has been read."`
	Refunds    []PaymentRefund    `json:"refunds" doc:"A refund whose amount is null is not booked, and is not part of refunded_amount."`
}

func (p Payments) get(r *Request) (PaymentDetail, error) {
	found, err := ledger.GetPayment(r.Context(), p.DB, paymentKey(r))
	if err != nil {
		return PaymentDetail{}, err
	}
	movements, err := support.MovementsOf(r.Context(), p.DB, found)
	detail := PaymentDetail{View: p.present(found), Settlement: (*PaymentSettlement)(movements.Settlement()), Refunds: []PaymentRefund{}}
	for _, refund := range found.Refunds() {
		detail.Refunds = append(detail.Refunds, PaymentRefund{RefundID: refund.ID, Money: refund.Money, Status: refund.Status})
	}
	return detail, err
}

func (p Payments) check(r *Request) (PaymentCheck, error) {
	checked, err := p.Support.Check(r.Context(), r.Actor(), paymentKey(r))
	if err != nil {
		return PaymentCheck{}, err
	}
	history, err := p.Support.History(r.Context(), checked.Key)
	if err != nil {
		return PaymentCheck{}, err
	}
	reply := PaymentCheck{Found: checked.Found, Result: checked.Sentence, Verdict: history.Verdict()}
	if history.Payment != nil {
		reply.Payment = new(p.present(history.Payment))
	}
	return reply, nil
}
