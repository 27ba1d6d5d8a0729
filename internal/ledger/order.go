package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// OrderStatus is what the merchant's app holds an order to be.
type OrderStatus string

// The statuses of an order.
const (
	OrderOpen      OrderStatus = "open"
	OrderPaid      OrderStatus = "paid"
	OrderCancelled OrderStatus = "cancelled"
)

// OrderStatuses lists every status.
func OrderStatuses() []OrderStatus { return []OrderStatus{OrderOpen, OrderPaid, OrderCancelled} }

// Order is what the merchant expects to be paid.
type Order struct {
	ID string `json:"id"`
	payment.Money
	Status OrderStatus `json:"status"`
	// Source and PaymentID say where it is to be paid, when the app knows.
	Source    string    `json:"source"`
	PaymentID string    `json:"payment_id"`
	Customer  string    `json:"customer"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`

	row int64
}

func (o Order) side() Side { return Side{State: string(o.Status), OrderID: o.ID, Price: o.Money} }

func normalCurrency(code string) string { return strings.ToUpper(strings.TrimSpace(code)) }

func normalStatus(text string) OrderStatus {
	return OrderStatus(strings.Replace(strings.ToLower(strings.TrimSpace(text)), "canceled", string(OrderCancelled), 1))
}

// Checked returns the order in its stored form, or says what is wrong with it.
func (o Order) Checked() (Order, error) {
	o.Currency = normalCurrency(o.Currency)
	o.Status = cmp.Or(normalStatus(string(o.Status)), OrderOpen)
	switch {
	case strings.TrimSpace(o.ID) == "":
		return o, fault.New(fault.Invalid, "The order id is missing.")
	case !o.Amount.Known():
		return o, fault.New(fault.Invalid, "The amount is missing.")
	case o.Amount.Sign() < 0:
		return o, fault.New(fault.Invalid, "The amount %s is negative.", o.Amount)
	case o.Currency == "":
		return o, fault.New(fault.Invalid, "The currency is missing.")
	case !slices.Contains(OrderStatuses(), o.Status):
		return o, fault.New(fault.Invalid, "The status must be open, paid or cancelled, not %.40q.", o.Status)
	}
	return o, cmp.Or(
		checkText("The order id", o.ID, payment.MaxIDBytes),
		checkText("The currency", o.Currency, payment.MaxCurrencyBytes),
		checkText("The source", o.Source, payment.MaxIDBytes),
		checkText("The payment id", o.PaymentID, payment.MaxIDBytes),
		checkText("The customer", o.Customer, payment.MaxIDBytes))
}

func checkText(what, text string, maxBytes int) error {
	if len(text) > maxBytes {
		return fault.New(fault.Invalid, "%s is %d bytes long; the limit is %d.", what, len(text), maxBytes)
	}
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return fault.New(fault.Invalid, "%s holds bytes that are not text.", what)
	}
	return nil
}

// orderSet is the columns that a registration states.
var orderSet = postgres.Set[Order]{
	postgres.Col("order_id", "text", func(o Order) string { return o.ID }),
	postgres.Col("amount", "numeric", func(o Order) *string { return numeric(o.Amount) }),
	postgres.Col("currency", "text", func(o Order) string { return o.Currency }),
	postgres.Col("status", "text", func(o Order) string { return string(o.Status) }),
	postgres.Col("source", "text", func(o Order) string { return o.Source }),
	postgres.Col("payment_id", "text", func(o Order) string { return o.PaymentID }),
	postgres.Col("customer", "text", func(o Order) string { return o.Customer }),
	postgres.Col("order_term", "bigint", func(o Order) int64 { return listing.Term(o.ID) }),
	postgres.Col("payment_term", "bigint", func(o Order) *int64 { return listing.OptionalTerm(o.PaymentID) }),
	postgres.Col("customer_term", "bigint", func(o Order) *int64 { return listing.OptionalTerm(o.Customer) }),
}

// upsertOrder takes orderSet's arguments, the time, and whether it may replace an order. It leaves an unchanged one alone.
var upsertOrder = fmt.Sprintf(`
	INSERT INTO orders (%[1]s, created_at, updated_at) SELECT *, $11::timestamptz, $11 FROM %[2]s
	ON CONFLICT (order_id) DO UPDATE SET (%[1]s, updated_at) = (%[3]s, $11)
	WHERE $12 AND (%[4]s) IS DISTINCT FROM (%[3]s)`,
	orderSet.Names(""), orderSet.From(), orderSet.Names("excluded."), orderSet.Names("orders."))

// PutOrder registers an order or replaces it. Its payments are settled a moment later.
func (s *Service) PutOrder(ctx context.Context, actor audit.Actor, order Order) (Order, error) {
	return s.writeOrder(ctx, actor, order, true)
}

// AddOrder is PutOrder, but refuses an id that is already registered.
func (s *Service) AddOrder(ctx context.Context, actor audit.Actor, order Order) (Order, error) {
	return s.writeOrder(ctx, actor, order, false)
}

func (s *Service) writeOrder(ctx context.Context, actor audit.Actor, order Order, replace bool) (Order, error) {
	order, err := order.Checked()
	if err != nil {
		return Order{}, err
	}
	defer s.ordersChanged.Send()
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		known, err := FindOrders(ctx, tx, []string{order.ID})
		if err != nil {
			return err
		}
		written, err := tx.Exec(ctx, upsertOrder, append(orderSet.Args([]Order{order}), s.options.Now(), replace)...)
		if err != nil {
			return err
		}
		if written.RowsAffected() == 0 && !replace {
			return fault.New(fault.Conflict, "Order %q is already registered. Open it to change it.", order.ID)
		}
		if order, err = GetOrder(ctx, tx, order.ID); err != nil || written.RowsAffected() == 0 {
			return err
		}
		action := audit.Action{Actor: actor, Name: "order.register", Subject: "order " + order.ID, After: order}
		if before, found := known[order.ID]; found {
			action.Name, action.Before = "order.update", before
		}
		if err := audit.Record(ctx, tx, action); err != nil {
			return err
		}
		return s.followOrders(ctx, tx, "SELECT $1::text", order.ID)
	})
	return order, err
}
