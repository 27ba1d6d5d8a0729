package rules

import (
	"time"

	"tallyhook/internal/payment"
)

// OrderStatus is what the merchant's app holds an order to be.
type OrderStatus string

// The statuses of an order.
const (
	OrderOpen      OrderStatus = "open"
	OrderPaid      OrderStatus = "paid"
	OrderFulfilled OrderStatus = "fulfilled"
	OrderCancelled OrderStatus = "cancelled"
)

// OrderStatuses lists every status.
func OrderStatuses() []OrderStatus {
	return []OrderStatus{OrderOpen, OrderPaid, OrderFulfilled, OrderCancelled}
}

// IsPaid reports whether the merchant's app takes the order for paid, as it must to fulfil it.
func (s OrderStatus) IsPaid() bool { return s == OrderPaid || s == OrderFulfilled }

// Order is what the merchant expects to be paid.
type Order struct {
	ID string `json:"id" db:"order_id"`
	payment.Money
	Status OrderStatus `json:"status" default:"open"`
	// Source and PaymentID say where it is to be paid, when the app knows.
	Source    string    `json:"source"`
	PaymentID string    `json:"payment_id"`
	Customer  string    `json:"customer"`
	CreatedAt time.Time `json:"created_at" readOnly:"true"`
	UpdatedAt time.Time `json:"updated_at" readOnly:"true"`

	// Row is the number of the stored row, by which lists page.
	Row int64 `json:"-" db:"id"`
}

func (o Order) allowsSource(source string) bool { return o.Source == "" || o.Source == source }

func (o Order) side() Side { return Side{State: string(o.Status), OrderID: o.ID, Price: o.Money} }
