package ledger

import (
	"time"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

func numeric(amount payment.Amount) *string { return postgres.Null(amount.String()) }

var paymentSet = postgres.Set[*rules.Payment]{
	postgres.Col("source", "text", func(p *rules.Payment) string { return p.Source }),
	postgres.Col("payment_id", "text", func(p *rules.Payment) string { return p.PaymentID }),
	postgres.Col("facts", "json", func(p *rules.Payment) *string { return postgres.JSONText(&p.Facts) }),
	postgres.Col("standing", "text", func(p *rules.Payment) string { return string(p.Standing) }),
	postgres.Col("credited_amount", "numeric", func(p *rules.Payment) *string { return numeric(p.Credit.Amount) }),
	postgres.Col("credited_currency", "text", func(p *rules.Payment) string { return p.Credit.Currency }),
	postgres.Col("booked_refund", "numeric", func(p *rules.Payment) *string { return numeric(p.BookedRefund) }),
	postgres.Col("credited_at", "timestamptz", func(p *rules.Payment) *time.Time { return postgres.Null(p.CreditedAt) }),
	postgres.Col("via", "text", func(p *rules.Payment) string { return string(p.Via) }),
	postgres.Col("event_key", "text", func(p *rules.Payment) string { return p.EventKey }),
	postgres.Col("confirmed", "boolean", func(p *rules.Payment) bool { return p.Confirmed }),
	postgres.Col("holds_order", "boolean", func(p *rules.Payment) bool { return p.HoldsOrder }),
	postgres.Col("version", "integer", func(p *rules.Payment) int { return p.Version }),
	postgres.Col("first_seen_at", "timestamptz", func(p *rules.Payment) time.Time { return p.FirstSeenAt }),
	postgres.Col("changed_at", "timestamptz", func(p *rules.Payment) time.Time { return p.ChangedAt }),
	postgres.Col("order_id", "text", func(p *rules.Payment) string { return p.Facts.OrderID }),
	postgres.Col("state", "text", func(p *rules.Payment) string { return string(p.State()) }),
	postgres.Col("test", "boolean", func(p *rules.Payment) bool { return p.Facts.Test }),
	postgres.Col("amount", "numeric", func(p *rules.Payment) *string { return numeric(p.Worth().Amount) }),
	postgres.Col("currency", "text", func(p *rules.Payment) string { return p.Worth().Currency }),
	postgres.Col("refunded_amount", "numeric", func(p *rules.Payment) *string { return numeric(p.Refunded()) }),
	postgres.Col("created_at", "timestamptz", func(p *rules.Payment) *time.Time { return postgres.Null(p.Facts.CreatedAt) }),
	postgres.Col("payment_term", "bigint", func(p *rules.Payment) int64 { return listing.Term(p.PaymentID) }),
	postgres.Col("order_term", "bigint", func(p *rules.Payment) *int64 { return listing.OptionalTerm(p.Facts.OrderID) }),
	postgres.Col("customer_term", "bigint", func(p *rules.Payment) *int64 { return listing.OptionalTerm(p.Facts.Customer) }),
	postgres.Col("tx_term", "bigint", func(p *rules.Payment) *int64 { return listing.OptionalTerm(p.Facts.TxHash) }),
	postgres.Col("address_term", "bigint", func(p *rules.Payment) *int64 { return listing.OptionalTerm(p.Facts.Address) }),
}

var entrySet = postgres.Set[*rules.Entry]{
	postgres.Col("source", "text", func(e *rules.Entry) string { return e.Source }),
	postgres.Col("kind", "text", func(e *rules.Entry) string { return string(e.Kind) }),
	postgres.Col("amount", "numeric", func(e *rules.Entry) *string { return numeric(e.Money.Amount) }),
	postgres.Col("currency", "text", func(e *rules.Entry) string { return e.Money.Currency }),
	postgres.Col("test", "boolean", func(e *rules.Entry) bool { return e.Test }),
	postgres.Col("booked_at", "timestamptz", func(e *rules.Entry) time.Time { return e.BookedAt }),
	postgres.Col("via", "text", func(e *rules.Entry) string { return string(e.Via) }),
	postgres.Col("event_key", "text", func(e *rules.Entry) string { return e.EventKey }),
	postgres.Col("confirmed", "boolean", func(e *rules.Entry) bool { return e.Confirmed }),
	postgres.Col("run_id", "bigint", func(e *rules.Entry) *int64 { return postgres.Null(e.RunID) }),
	postgres.Col("mismatch_id", "bigint", func(e *rules.Entry) *int64 { return postgres.Null(e.MismatchID) }),
	postgres.Col("coin", "text", func(e *rules.Entry) string { return e.Coin }),
	postgres.Col("network_fee", "numeric", func(e *rules.Entry) *string { return numeric(e.NetworkFee) }),
	postgres.Col("overpaid", "numeric", func(e *rules.Entry) *string { return numeric(e.Overpaid) }),
	postgres.Col("provider_fee", "numeric", func(e *rules.Entry) *string { return numeric(e.ProviderFee.Amount) }),
	postgres.Col("provider_fee_currency", "text", func(e *rules.Entry) string { return e.ProviderFee.Currency }),
	postgres.Col("notifications", "integer", func(e *rules.Entry) int { return e.Notifications }),
}

var mismatchSet = postgres.Set[*rules.Mismatch]{
	postgres.Col("kind", "text", func(m *rules.Mismatch) string { return string(m.Kind) }),
	postgres.Col("subject", "text", func(m *rules.Mismatch) string { return m.Subject }),
	postgres.Col("against", "text", func(m *rules.Mismatch) string { return string(m.Against) }),
	postgres.Col("state", "text", func(m *rules.Mismatch) string { return string(m.State) }),
	postgres.Col("source", "text", func(m *rules.Mismatch) string { return m.Source }),
	postgres.Col("payment_id", "text", func(m *rules.Mismatch) string { return m.PaymentID }),
	postgres.Col("order_id", "text", func(m *rules.Mismatch) string { return m.OrderID }),
	postgres.Col("summary", "text", func(m *rules.Mismatch) string { return m.Summary }),
	postgres.Col("amount", "numeric", func(m *rules.Mismatch) *string { return numeric(m.Money.Amount) }),
	postgres.Col("currency", "text", func(m *rules.Mismatch) string { return m.Money.Currency }),
	postgres.Col("ours", "json", func(m *rules.Mismatch) *string { return postgres.JSONText(&m.Ours) }),
	postgres.Col("theirs", "json", func(m *rules.Mismatch) *string { return postgres.JSONText(&m.Theirs) }),
	postgres.Col("report", "json", func(m *rules.Mismatch) *string { return postgres.JSONText(m.Report) }),
	postgres.Col("fingerprint", "text", func(m *rules.Mismatch) string { return m.Fingerprint }),
	postgres.Col("cause", "text", func(m *rules.Mismatch) string { return string(m.Cause) }),
	postgres.Col("via", "text", func(m *rules.Mismatch) string { return string(m.Via) }),
	postgres.Col("run_id", "bigint", func(m *rules.Mismatch) *int64 { return postgres.Null(m.RunID) }),
	postgres.Col("opened_at", "timestamptz", func(m *rules.Mismatch) time.Time { return m.OpenedAt }),
	postgres.Col("closed_at", "timestamptz", func(m *rules.Mismatch) *time.Time { return postgres.Null(m.ClosedAt) }),
	postgres.Col("closed_by", "text", func(m *rules.Mismatch) string { return m.ClosedBy }),
	postgres.Col("reason", "text", func(m *rules.Mismatch) string { return m.Reason }),
	postgres.Col("first_approver", "text", func(m *rules.Mismatch) string { return m.FirstApprover }),
	postgres.Col("agreed_plan", "text", func(m *rules.Mismatch) string { return m.AgreedPlan }),
	postgres.Col("linked_order", "text", func(m *rules.Mismatch) string { return m.LinkedOrder }),
	postgres.Col("payment_term", "bigint", func(m *rules.Mismatch) *int64 { return listing.OptionalTerm(m.PaymentID) }),
	postgres.Col("order_term", "bigint", func(m *rules.Mismatch) *int64 { return listing.OptionalTerm(m.OrderID) }),
}
