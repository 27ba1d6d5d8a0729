package api

import (
	"go/token"
	"reflect"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"tallyhook/internal/alerts"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/notify"
	"tallyhook/internal/orders"
	"tallyhook/internal/payment"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/reports"
	"tallyhook/internal/tasks"
	"tallyhook/internal/views"
)

// registry has huma make schemas from Go types, and adds what the types cannot say by
// themselves: which of them are named, which values they may have, and that replies may gain fields.
type registry struct {
	huma.Registry
	// names are those of the named schemas that are not the exported structs of this package and of views.
	names map[reflect.Type]string
	fixed map[reflect.Type]huma.Schema
}

func newRegistry() registry {
	r := registry{
		Registry: huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer),
		names: map[reflect.Type]string{
			reflect.TypeFor[payment.Amount]():        "Amount",
			reflect.TypeFor[*NextCursor]():           "NextCursor",
			reflect.TypeFor[alerts.Outcome]():        "AlertOutcome",
			reflect.TypeFor[alerts.Kind]():           "AlertKind",
			reflect.TypeFor[rules.View]():            "Payment",
			reflect.TypeFor[rules.Order]():           "Order",
			reflect.TypeFor[rules.MismatchKind]():    "MismatchKind",
			reflect.TypeFor[rules.MismatchState]():   "MismatchState",
			reflect.TypeFor[orders.ImportSummary]():  "OrderImport",
			reflect.TypeFor[reconcile.Sum]():         "RunSum",
			reflect.TypeFor[reports.CurrencyTotal](): "CurrencyTotal",
		},
		fixed: map[reflect.Type]huma.Schema{
			reflect.TypeFor[payment.Amount](): {
				Type: huma.TypeString, Nullable: true, Pattern: `^-?[0-9]+(\.[0-9]+)?$`, Examples: []any{"12.50"},
				Description: "An exact decimal. Null means unknown, not zero.",
			},
			reflect.TypeFor[*NextCursor](): {Type: huma.TypeString, Nullable: true, Description: "Null on the last page."},
		},
	}
	addEnum(r, alerts.Kinds()...)
	addEnum(r, alerts.Open, alerts.Resolved)
	addEnum(r, alerts.Fixed, alerts.Closed)
	addEnum(r, deliveries.Statuses()...)
	addEnum(r, deliveries.Decisions()...)
	addEnum(r, notify.Statuses()...)
	addEnum(r, payment.States()...)
	addEnum(r, payment.MovementKinds()...)
	addEnum(r, reports.BalanceStatuses()...)
	addEnum(r, payment.Invoice, payment.Deposit)
	addEnum(r, "", payment.DisputeOpen, payment.DisputeLost, payment.DisputeWon)
	addEnum(r, payment.RefundStatuses()...)
	addEnum(r, payment.PayoutStatuses()...)
	addEnum(r, rules.ByFile, rules.ByWebhook, rules.ByAPI)
	addEnum(r, rules.Standings()...)
	addEnum(r, rules.EntryKinds()...)
	addEnum(r, rules.OrderStatuses()...)
	addEnum(r, rules.MismatchKinds()...)
	addEnum(r, rules.MismatchStates()...)
	addEnum(r, rules.AgainstProvider, rules.AgainstOrder, rules.AgainstStaff, rules.AgainstPayout)
	addEnum(r, rules.NeverArrived, rules.WasRejected, rules.FailedHere)
	addEnum(r, reconcile.Statuses()...)
	addEnum(r, reconcile.Outcomes()...)
	addEnum(r, reconcile.ByList, reconcile.ByLookup, reconcile.ByStatement)
	addEnum(r, reconcile.Reading, reconcile.Comparing, reconcile.Asking, reconcile.CheckingOrders, reconcile.Recovering)
	addEnum(r, tasks.Queued, tasks.Running, tasks.Done, tasks.Failed, tasks.Cancelled)
	return r
}

func addEnum[T ~string](r registry, values ...T) { r.fixed[reflect.TypeFor[T]()] = oneOf(values...) }

func oneOf[T ~string](values ...T) huma.Schema {
	schema := huma.Schema{Type: huma.TypeString}
	for _, value := range values {
		schema.Enum = append(schema.Enum, string(value))
	}
	return schema
}

// Schema is how huma asks for the schema of a field or an item.
func (r registry) Schema(t reflect.Type, _ bool, _ string) *huma.Schema {
	name := r.nameOf(t)
	switch {
	case name != "":
		if r.Map()[name] == nil {
			r.Map()[name] = r.inline(t)
		}
		return &huma.Schema{Ref: "#/components/schemas/" + name}
	case t.Kind() == reflect.Pointer:
		return orNull(r.Schema(t.Elem(), true, ""))
	}
	return r.inline(t)
}

func (r registry) nameOf(t reflect.Type) string {
	ours := t.PkgPath() == reflect.TypeFor[Problem]().PkgPath() || t.PkgPath() == reflect.TypeFor[views.Delivery]().PkgPath()
	// The name of a generic type, such as a Page, holds brackets and so is no identifier.
	if ours && t.Kind() == reflect.Struct && token.IsIdentifier(t.Name()) && token.IsExported(t.Name()) {
		return t.Name()
	}
	return r.names[t]
}

func (r registry) inline(t reflect.Type) *huma.Schema {
	if schema, isFixed := r.fixed[t]; isFixed {
		return &schema
	}
	schema := huma.SchemaFromType(r, t)
	switch t.Kind() {
	case reflect.Struct:
		schema.AdditionalProperties = nil
	case reflect.Slice:
		schema.Nullable = false
	default:
	}
	return schema
}

func orNull(schema *huma.Schema) *huma.Schema {
	if schema.Ref != "" {
		return &huma.Schema{OneOf: []*huma.Schema{schema, {Type: "null"}}}
	}
	if schema.Nullable = true; schema.Enum != nil {
		schema.Enum = append(slices.Clone(schema.Enum), nil)
	}
	return schema
}
