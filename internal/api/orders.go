package api

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"tallyhook/internal/auth"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/orders"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sheet"
)

// Orders serves /orders.
type Orders struct {
	DB       postgres.Querier
	Orders   *orders.Service
	Importer *orders.Importer
}

// Routes lists the operations.
func (o Orders) Routes() []Route {
	return []Route{
		{Pattern: "GET /orders", Permission: auth.Read, Handler: o.list},
		{Pattern: "GET /orders/{id}", Permission: auth.Read, Handler: o.get},
		{Pattern: "PUT /orders/{id}", Permission: auth.RegisterOrders, Handler: o.put},
		{Pattern: "POST /orders/import", Permission: auth.RegisterOrders, Handler: o.importFile, MaxBody: sheet.MaxBytes},
	}
}

func shapeOrder(order rules.Order) rules.Order {
	order.CreatedAt, order.UpdatedAt = order.CreatedAt.UTC(), order.UpdatedAt.UTC()
	return order
}

func (o Orders) list(r *Request) error {
	return serveList(r, o.DB, orders.ParseFilter, orders.List, shapeOrder)
}

func (o Orders) get(r *Request) error {
	order, err := orders.Get(r.Context(), o.DB, r.PathValue("id"))
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, shapeOrder(order))
}

// idText is an id sent as a string, or as a number, whose digits are kept.
type idText string

func (t *idText) UnmarshalJSON(data []byte) error {
	if data[0] >= '0' && data[0] <= '9' {
		*t = idText(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(t))
}

func (o Orders) put(r *Request) error {
	var body struct {
		rules.Order
		ID        idText `json:"id"`
		OrderID   idText `json:"order_id"`
		PaymentID idText `json:"payment_id"`
		Customer  idText `json:"customer"`
	}
	if err := r.ReadJSON(&body); err != nil {
		return err
	}
	order := body.Order
	order.ID, order.PaymentID, order.Customer = cmp.Or(string(body.ID), string(body.OrderID), r.PathValue("id")), string(body.PaymentID), string(body.Customer)
	if order.ID != r.PathValue("id") {
		return fault.New(fault.Invalid, "The body's id %.100q differs from the id in the address. Make them equal, or leave it out of the body.", order.ID)
	}
	order, err := o.Orders.Put(r.Context(), r.Actor(), order)
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, shapeOrder(order))
}

func (o Orders) importFile(r *Request) error {
	if strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/") {
		return fault.New(fault.Invalid, "Send the file itself as the body, not a form: with curl, --data-binary @orders.csv.")
	}
	params := listing.NewParams(r.URL.Query(), r.Zone)
	file := orders.File{Content: r.Body, Options: sheet.Options{
		Decimal:   listing.Choice(params, "decimal", []sheet.Decimal{sheet.DecimalPoint, sheet.DecimalComma}),
		Worksheet: params.Text("worksheet"),
	}}
	dryRun := isDryRun(params)
	err := params.Err()
	if err != nil {
		return err
	}
	var summary orders.ImportSummary
	if dryRun {
		summary, err = o.Importer.Preview(r.Context(), file)
	} else {
		summary, err = o.Importer.Import(r.Context(), r.Actor(), file)
	}
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, summary)
}
