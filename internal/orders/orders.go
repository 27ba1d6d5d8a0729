// Package orders registers what the merchant expects to be paid, one order at a time or from a file.
package orders

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"tallyhook/internal/audit"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/etag"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/wait"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sources"
)

// Options are the Service's settings.
type Options struct {
	Logger *slog.Logger
	Now    func() time.Time
}

// Service writes orders.
type Service struct {
	pool    *pgxpool.Pool
	sources *sources.Store
	ledger  *ledger.Service
	options Options
	// ordersChanged wakes Run.
	ordersChanged wait.Signal
	// retrying is held by the one write that is trying again for an order that an import holds.
	retrying *semaphore.Weighted
}

// New returns a Service. Call Run to have payments follow their orders.
func New(pool *pgxpool.Pool, store *sources.Store, books *ledger.Service, options Options) *Service {
	return &Service{pool: pool, sources: store, ledger: books, options: options, ordersChanged: wait.NewSignal(), retrying: semaphore.NewWeighted(1)}
}

func normalStatus(text string) rules.OrderStatus {
	return rules.OrderStatus(strings.Replace(strings.ToLower(strings.TrimSpace(text)), "canceled", string(rules.OrderCancelled), 1))
}

// normalize returns the order in its stored form, or says what is wrong with it.
func normalize(o rules.Order) (rules.Order, error) {
	o.Currency = payment.NormalCurrency(o.Currency)
	o.Status = cmp.Or(normalStatus(string(o.Status)), rules.OrderOpen)
	switch {
	case strings.TrimSpace(o.ID) == "":
		return o, fault.At("id", fault.New(fault.Invalid, "The order id is missing."))
	case !o.Amount.Known():
		return o, fault.At("amount", fault.New(fault.Invalid, "The amount is missing."))
	case o.Amount.Sign() < 0:
		return o, fault.At("amount", fault.New(fault.Invalid, "The amount %s is negative.", o.Amount))
	case o.Currency == "":
		return o, fault.At("currency", fault.New(fault.Invalid, "The currency is missing."))
	case !slices.Contains(rules.OrderStatuses(), o.Status):
		return o, fault.At("status", fault.New(fault.Invalid, "The status must be open, paid, fulfilled or cancelled, not %.40q.", o.Status))
	}
	return o, cmp.Or(
		fault.At("id", fault.CheckText("The order id", o.ID, payment.MaxIDBytes)),
		fault.At("currency", fault.CheckText("The currency", o.Currency, payment.MaxCurrencyBytes)),
		fault.At("source", fault.CheckText("The source", o.Source, payment.MaxIDBytes)),
		fault.At("payment_id", fault.CheckText("The payment id", o.PaymentID, payment.MaxIDBytes)),
		fault.At("customer", fault.CheckText("The customer", o.Customer, payment.MaxIDBytes)))
}

// orderSet is the columns that a registration states.
var orderSet = postgres.Set[rules.Order]{
	postgres.Col("order_id", "text", func(o rules.Order) string { return o.ID }),
	postgres.Col("amount", "numeric", func(o rules.Order) *string { return postgres.Null(o.Amount.String()) }),
	postgres.Col("currency", "text", func(o rules.Order) string { return o.Currency }),
	postgres.Col("status", "text", func(o rules.Order) string { return string(o.Status) }),
	postgres.Col("source", "text", func(o rules.Order) string { return o.Source }),
	postgres.Col("payment_id", "text", func(o rules.Order) string { return o.PaymentID }),
	postgres.Col("customer", "text", func(o rules.Order) string { return o.Customer }),
	postgres.Col("order_term", "bigint", func(o rules.Order) int64 { return listing.Term(o.ID) }),
	postgres.Col("payment_term", "bigint", func(o rules.Order) *int64 { return listing.OptionalTerm(o.PaymentID) }),
	postgres.Col("customer_term", "bigint", func(o rules.Order) *int64 { return listing.OptionalTerm(o.Customer) }),
}

// upsertOrder takes orderSet's arguments, the time, and whether it may replace an order. It leaves an unchanged one alone.
var upsertOrder = fmt.Sprintf(`
	INSERT INTO orders (%[1]s, created_at, updated_at) SELECT *, $11::timestamptz, $11 FROM %[2]s
	ON CONFLICT (order_id) DO UPDATE SET (%[1]s, updated_at) = (%[3]s, $11)
	WHERE $12 AND (%[4]s) IS DISTINCT FROM (%[3]s)`,
	orderSet.Names(""), orderSet.From(), orderSet.Names("excluded."), orderSet.Names("orders."))

// Put registers an order or replaces it. Its payments are settled a moment later.
func (s *Service) Put(ctx context.Context, actor audit.Actor, order rules.Order) (rules.Order, error) {
	return s.write(ctx, actor, order, etag.Any)
}

// Save is Put for a person's form. It replaces a registered order only if that has the given ETag,
// and otherwise returns a fault.Stale. With an empty one it can only add.
func (s *Service) Save(ctx context.Context, actor audit.Actor, order rules.Order, ifMatch string) (rules.Order, error) {
	return s.write(ctx, actor, order, ifMatch)
}

// ETag changes whenever something that a registration states does.
func ETag(o rules.Order) string {
	return etag.Of(nil, fmt.Appendf(nil, "%q", []string{o.ID, o.Amount.String(), o.Currency, string(o.Status), o.Source, o.PaymentID, o.Customer}))
}

func (s *Service) write(ctx context.Context, actor audit.Actor, order rules.Order, ifMatch string) (rules.Order, error) {
	order, err := normalize(order)
	if err != nil {
		return rules.Order{}, err
	}
	defer s.ordersChanged.Send()
	var stored rules.Order
	err = s.afterImport(ctx, func(tx pgx.Tx) error {
		var before *rules.Order
		var written bool
		err := unlessImporting(ctx, tx, func() (err error) {
			before, written, err = s.upsert(ctx, tx, order, ifMatch)
			return err
		})
		if err != nil {
			return err
		}
		if stored, err = Get(ctx, tx, order.ID); err != nil || !written {
			return err
		}
		action := audit.Action{Actor: actor, Name: "order.register", Subject: "order " + order.ID, After: audited(stored)}
		if before != nil {
			action.Name, action.Before = "order.update", audited(*before)
		}
		if err := audit.Record(ctx, tx, action); err != nil {
			return err
		}
		return ledger.OrdersChanged(ctx, tx, s.options.Now(), order.ID)
	})
	return stored, err
}

// upsert returns the order that was registered before, if any, and whether it wrote anything.
func (s *Service) upsert(ctx context.Context, tx pgx.Tx, order rules.Order, ifMatch string) (before *rules.Order, written bool, err error) {
	if ifMatch != etag.Any {
		if err := lockRow(ctx, tx, order.ID); err != nil {
			return nil, false, err
		}
	}
	known, err := ledger.FindOrders(ctx, tx, []string{order.ID})
	if err != nil {
		return nil, false, err
	}
	if found, ok := known[order.ID]; ok {
		before = &found
	}
	replace := ifMatch == etag.Any || (before != nil && ifMatch == ETag(*before))
	tag, err := tx.Exec(ctx, upsertOrder, append(orderSet.Args([]rules.Order{order}), s.options.Now(), replace)...)
	if err == nil && tag.RowsAffected() == 0 && !replace {
		err = fault.New(fault.Stale, "Order %q is already registered, and was left as it is.", order.ID)
	}
	return before, tag.RowsAffected() > 0, err
}

// Reopen marks an order as open again, once an admin has agreed that nothing paid it.
func Reopen(ctx context.Context, tx pgx.Tx, id string, now time.Time) error {
	_, err := tx.Exec(ctx, `UPDATE orders SET status = 'open', updated_at = $2 WHERE order_id = $1`, id, now)
	return err
}
