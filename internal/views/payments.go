package views

import (
	"time"

	"tallyhook/internal/export"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
)

// PaymentColumns are the columns of an export of payments.
// In the API a payment is a rules.View, the same as in a notification.
func PaymentColumns() export.Fields[*rules.Payment] {
	type row = *rules.Payment
	return export.Fields[row]{
		export.TimeField("first_seen_at", "First seen", func(p row) time.Time { return p.FirstSeenAt }),
		export.TextField("source", "Source", func(p row) string { return p.Source }),
		export.IDField("payment_id", "Payment id", func(p row) string { return p.PaymentID }),
		export.IDField("order_id", "Order id", func(p row) string { return p.Facts.OrderID }),
		export.TextField("state", "State", row.State),
		export.TextField("standing", "Standing", func(p row) rules.Standing { return p.Standing }).
			TotalOnly("The totals include only payments that were credited, even if they were reversed later.", func(p row) bool { return !p.CreditedAt.IsZero() }),
		export.AmountField("amount", "Amount", "currency", func(p row) payment.Amount { return p.Worth().Amount }),
		export.TextField("currency", "Currency", func(p row) string { return p.Worth().Currency }),
		export.AmountFieldWhere("credited_amount", "Credited", "currency",
			func(p row) bool { return p.Standing == rules.Credited }, func(p row) payment.Amount { return p.Credit.Amount }),
		export.AmountField("refunded_amount", "Refunded", "currency", row.Refunded),
		export.TimeField("credited_at", "Credited at", func(p row) time.Time { return p.CreditedAt }).NotPrinted(),
		export.TextField("via", "Via", func(p row) rules.Via { return p.Via }).NotPrinted(),
		export.BoolField("test", "Test", func(p row) bool { return p.Facts.Test }),
		export.TextField("kind", "Kind", row.Kind).NotPrinted(),
		export.IDField("customer", "Customer", func(p row) string { return p.Facts.Customer }).NotPrinted(),
		export.TextField("coin", "Coin", func(p row) string { return p.Facts.Coin }).NotPrinted(),
		export.OptionalAmountField("received_amount", "Received", "", func(p row) payment.Amount { return p.Facts.Received }).NotPrinted(),
		export.IDField("tx_hash", "Transaction", func(p row) string { return p.Facts.TxHash }).NotPrinted(),
		export.TimeField("paid_at", "Paid at", row.PaidAt).NotPrinted(),
		export.TimeField("effective_at", "Effective", func(p row) time.Time { return p.EffectiveAt }).NotPrinted(),
		export.AmountField("disputed_amount", "Disputed", "currency", row.Disputed).NotPrinted(),
		export.AmountField("reversed_amount", "Reversed", "currency", row.Reversed).NotPrinted(),
		export.TextField("customer_email", "Customer's e-mail", func(p row) string { return p.Facts.Email() }).NotPrinted(),
		export.TextField("customer_name", "Customer's name", func(p row) string { return p.Facts.Details.Best(payment.Name) }).NotPrinted(),
		export.IDField("last4", "Last 4", func(p row) string { return p.Facts.Details.Best(payment.Last4) }).NotPrinted(),
		export.IDField("subscription_id", "Subscription id", func(p row) string { return p.Facts.Details.Best(payment.SubscriptionID) }).NotPrinted(),
		export.IDField("connected_account", "Connected account", func(p row) string { return p.Facts.ConnectedAccount() }).NotPrinted(),
	}
}
