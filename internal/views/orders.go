package views

import (
	"time"

	"tallyhook/internal/export"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
)

// OrderColumns are the columns of an export of orders. The order import reads all but the two times, under their names and their titles.
// In the API an order is a rules.Order.
func OrderColumns() export.Fields[rules.Order] {
	type row = rules.Order
	return export.Fields[row]{
		export.IDField("order_id", "Order id", func(o row) string { return o.ID }),
		export.AmountField("amount", "Amount", "currency", func(o row) payment.Amount { return o.Amount }),
		export.TextField("currency", "Currency", func(o row) string { return o.Currency }),
		export.TextField("status", "Status", func(o row) rules.OrderStatus { return o.Status }).
			TotalOnly("The totals include only orders whose status is paid or fulfilled.", func(o row) bool { return o.Status == rules.OrderPaid || o.Status == rules.OrderFulfilled }),
		export.TextField("source", "Source", func(o row) string { return o.Source }),
		export.IDField("payment_id", "Payment id", func(o row) string { return o.PaymentID }),
		export.IDField("customer", "Customer", func(o row) string { return o.Customer }),
		export.TimeField("created_at", "Registered", func(o row) time.Time { return o.CreatedAt }),
		export.TimeField("updated_at", "Updated", func(o row) time.Time { return o.UpdatedAt }).NotPrinted(),
	}
}
