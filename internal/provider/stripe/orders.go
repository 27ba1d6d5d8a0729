package stripe

import (
	"cmp"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
)

// The choices of order_id_from.
const (
	fromEither    = "either"
	fromReference = "client_reference_id"
	fromMetadata  = "metadata"
)

func orderSettings() []provider.Setting {
	return []provider.Setting{{
		Name: "order_id_from", Label: "Read the order id from", Group: "Orders", Default: fromEither,
		Choices: []string{fromEither, fromMetadata, fromReference},
		Help: "Choose metadata if client_reference_id holds a customer's id, or their second purchase will be held. " +
			"With either, the id of a registered order is preferred, and otherwise client_reference_id.",
	}, {
		Name: "order_metadata_key", Label: "Metadata key of the order id", Group: "Orders", Default: "order_id",
		Help: "Read on PaymentIntents, Checkout Sessions, invoices and subscriptions.",
	}}
}

// withReference adds an id that may be the order's. The best one so far becomes the report's order id.
func withReference(report payment.Report, id string, rank payment.DetailRank) payment.Report {
	report.Details = report.Details.Merge(payment.Details{}.With(payment.OrderReference, id).Ranked(rank))
	report.OrderID = report.Details.Best(payment.OrderReference)
	return report
}

// withMetadata adds an object's order id, and its metadata once it is paid: until then the merchant may still be changing it.
func (a *adapter) withMetadata(report payment.Report, object payload.Value, rank payment.DetailRank, paid bool) payment.Report {
	if paid {
		report.Metadata = report.Metadata.Merge(object.Metadata("metadata"))
	}
	if a.orderFrom == fromReference {
		return report
	}
	return withReference(report, object.ID(a.orderPath), rank)
}

// joined returns a payment with what its session or its invoice says of it.
func joined(report, companion payment.Report) payment.Report {
	report = report.WithDetailsOf(companion)
	report.OrderID = cmp.Or(report.OrderID, report.Details.Best(payment.OrderReference))
	if companion.Quoted.Amount.Known() {
		report.Quoted = companion.Quoted
	}
	return report
}
