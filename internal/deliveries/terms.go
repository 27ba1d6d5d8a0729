package deliveries

import (
	"slices"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/provider"
)

// A delivery's terms are listed in its row, and indexed in two tables. An ordinary webhook has those of its event, payment and
// order in one row of delivery_keys, which is cheap to write however long the history is. Every other term is a row of
// delivery_terms, which takes one look-up to search, as processing and erasure need.

// searchTerms returns the terms under which search finds an event, and how many of the first ones may go in delivery_keys.
func searchTerms(event provider.Event) (terms []int64, keys int) {
	report := event.Report
	// Other related ids are left to the payment's own terms, since each is one more index entry for every webhook.
	related := report.Details.All(payment.InvoiceID)
	if report.PaymentID == "" {
		related = report.RelatedIDs()
	}
	if event.Payout != nil {
		related = append(related, event.Payout.ID)
	}
	terms = listing.Terms(event.Key, report.PaymentID, report.OrderID)
	if event.Ignored == "" && event.Key != "" && report.PaymentID != "" && terms[0] != listing.Term(report.PaymentID) {
		keys = len(terms)
	}
	for _, term := range listing.Terms(slices.Concat([]string{report.Customer, report.TxHash, report.Address}, report.Details.All(payment.Email), related)...) {
		if slices.Contains(terms, term) {
			keys = 0
		} else {
			terms = append(terms, term)
		}
	}
	return terms, keys
}

// withTerms is a query for the ids of the deliveries that have any of an array of terms.
func withTerms(terms string) string {
	dated := listing.DatedTerms(terms, "deliveries", "0")
	return `SELECT delivery_id FROM delivery_terms WHERE term = ANY (` + terms + `)
		UNION SELECT delivery_id FROM unnest(` + dated + `) dated, LATERAL (
			SELECT delivery_id FROM delivery_keys WHERE event_key = dated OR payment_key = dated OR order_key = dated OFFSET 0) keyed`
}

// withPaymentTerm is a query for the ids of the deliveries that may be about the payment with a term. It can leave out those before the id since.
func withPaymentTerm(term, since string) string {
	return `SELECT delivery_id FROM delivery_terms WHERE term = ` + term + `
		UNION SELECT delivery_id FROM delivery_keys WHERE payment_key = ANY (` + listing.DatedTerms("ARRAY["+term+"]", "deliveries", since) + `)`
}

// deleteKeys is a statement that deletes the delivery_keys of some rows, which have a delivery's id and terms.
func deleteKeys(rows string) string {
	return `DELETE FROM delivery_keys WHERE (event_key, delivery_id) IN (SELECT dated_term(unnest(terms), id), id FROM ` + rows + `)`
}
