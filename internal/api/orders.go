package api

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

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
	id := []Param{{Name: "id", Doc: "The id that your app gave the order."}}
	return []Route{
		{
			Pattern: "GET /orders", Permission: auth.Read, ID: "listOrders",
			Summary: "List orders, newest first",
			Params:  []Param{{Name: "status", Doc: "The order's status in your shop."}},
			Handler: lists(o.DB, orders.ReadFilter, orders.List, orderInUTC),
		},
		{
			Pattern: "GET /orders/{id}", Permission: auth.Read, ID: "getOrder",
			Summary: "Get an order",
			Params:  id,
			Handler: Returns(http.StatusOK, "The order.", o.get),
		},
		{
			Pattern: "PUT /orders/{id}", Permission: auth.RegisterOrders, ID: "putOrder",
			Summary: "Register or replace an order; its payments are checked against it a moment later",
			Params:  id, Required: []string{"amount", "currency"},
			Handler: Accepts(http.StatusOK, "The order.", o.put),
		},
		{
			Pattern: "POST /orders/import", Permission: auth.RegisterOrders, ID: "importOrders",
			Summary: "Register a file of orders: all of them, or none",
			Params:  orderImportParams(),
			Upload:  "A Shopify or WooCommerce export, or a file with the columns order_id, amount and currency, and optionally status, source, payment_id and customer.",
			MaxBody: sheet.MaxBytes,
			Handler: Returns(http.StatusOK, "The result of the import. A 422 names the row and the cause.", o.importFile),
		},
	}
}

func orderImportParams() []Param {
	params := []Param{
		{Name: "dry_run", Doc: "Preview the import, and change nothing.", Schema: huma.Schema{Type: huma.TypeBoolean}},
		{Name: "decimal", Doc: "The decimal mark, if the file's amounts are ambiguous.", Schema: oneOf(sheet.DecimalPoint, sheet.DecimalComma)},
		{Name: "worksheet", Doc: "The worksheet to read, if several contain orders."},
		{Name: "currency", Doc: "The currency of rows that have none."},
		{Name: "coins", Doc: "Extra coin codes to accept, separated by commas."},
	}
	for _, meaning := range orders.Meanings() {
		params = append(params, Param{
			Name: meaning.Field(), Doc: "A status in the file whose orders are " + strings.ReplaceAll(string(meaning), "_", " ") + ".",
			Schema: huma.Schema{Type: huma.TypeArray, Items: &huma.Schema{Type: huma.TypeString}},
		})
	}
	for _, column := range orders.Columns() {
		params = append(params, Param{Name: column.Field(), Doc: "The column's header. An empty value skips this field."})
	}
	return params
}

func orderInUTC(order rules.Order) rules.Order {
	order.CreatedAt, order.UpdatedAt = order.CreatedAt.UTC(), order.UpdatedAt.UTC()
	return order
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

func (o Orders) get(r *Request) (rules.Order, error) {
	order, err := orders.Get(r.Context(), o.DB, r.PathValue("id"))
	return orderInUTC(order), err
}

type orderBody struct {
	rules.Order
	ID        idText `json:"id" doc:"Optional. If given, it must equal the id in the path."`
	OrderID   idText `json:"order_id" doc:"Another name for id."`
	PaymentID idText `json:"payment_id"`
	Customer  idText `json:"customer"`
}

func (o Orders) put(r *Request, decode Decoder[orderBody]) (rules.Order, error) {
	var body orderBody
	if err := decode(&body); err != nil {
		return rules.Order{}, err
	}
	order := body.Order
	order.ID, order.PaymentID, order.Customer = cmp.Or(string(body.ID), string(body.OrderID), r.PathValue("id")), string(body.PaymentID), string(body.Customer)
	if order.ID != r.PathValue("id") {
		return rules.Order{}, fault.New(fault.Invalid, "The body's id %.100q differs from the id in the address. Make them equal, or leave it out of the body.", order.ID)
	}
	order, err := o.Orders.Put(r.Context(), r.Actor(), order)
	return orderInUTC(order), err
}

func (o Orders) importFile(r *Request) (orders.ImportSummary, error) {
	if err := r.refuseForm("orders.csv"); err != nil {
		return orders.ImportSummary{}, err
	}
	params := listing.NewParams(r.URL.Query(), r.Zone)
	file := orders.File{Content: r.Body, Choices: r.URL.Query(), Format: orders.Format{Options: sheet.Options{
		Decimal:   listing.Choice(params, "decimal", []sheet.Decimal{sheet.DecimalPoint, sheet.DecimalComma}),
		Worksheet: params.Text("worksheet"),
	}}}
	dryRun := isTrue(params, "dry_run")
	if err := params.Err(); err != nil {
		return orders.ImportSummary{}, err
	}
	if dryRun {
		return o.Importer.Preview(r.Context(), file)
	}
	return o.Importer.Import(r.Context(), r.Actor(), file)
}
