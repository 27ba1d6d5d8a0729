package api

import (
	"net/http"

	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/auth"
	"tallyhook/internal/fault"
	"tallyhook/internal/ledger"
)

// Orders serves /orders.
type Orders struct {
	Pool   *pgxpool.Pool
	Ledger *ledger.Service
}

// Routes lists the operations.
func (o Orders) Routes() []Route {
	return []Route{
		{Pattern: "GET /orders", Permission: auth.Read, Handler: o.list},
		{Pattern: "GET /orders/{id}", Permission: auth.Read, Handler: o.get},
		{Pattern: "PUT /orders/{id}", Permission: auth.RegisterOrders, Handler: o.put},
	}
}

func shapeOrder(order ledger.Order) ledger.Order {
	order.CreatedAt, order.UpdatedAt = order.CreatedAt.UTC(), order.UpdatedAt.UTC()
	return order
}

func (o Orders) list(r *Request) error {
	return serveList(r, o.Pool, ledger.ParseOrderFilter, ledger.ListOrders, shapeOrder)
}

func (o Orders) get(r *Request) error {
	order, err := ledger.GetOrder(r.Context(), o.Pool, r.PathValue("id"))
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, shapeOrder(order))
}

func (o Orders) put(r *Request) error {
	order := ledger.Order{ID: r.PathValue("id")}
	if err := r.ReadJSON(&order); err != nil {
		return err
	}
	if order.ID != r.PathValue("id") {
		return fault.New(fault.Invalid, "The body's id %.100q differs from the id in the address. Make them equal, or leave it out of the body.", order.ID)
	}
	order, err := o.Ledger.PutOrder(r.Context(), r.Actor(), order)
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, shapeOrder(order))
}
