package rules

import (
	"cmp"
	"fmt"

	"tallyhook/internal/payment"
)

// Where an admin has described a provider's events, the description may not fit one of them.
// What cannot be told from the event alone is judged here, beside the payment.

// admit returns an event's report ready to be merged, or an outcome whose Reason says why the books cannot take it.
func (b *Book) admit(seen Observation) (report payment.Report, refusal Outcome) {
	report = seen.Report
	p := cmp.Or(b.payments[Key{seen.Source, report.PaymentID}], &Payment{})
	if seen.Doubt != "" && p.Facts.State == "" {
		return report, Outcome{Refused: true, Reason: fmt.Sprintf("There is no payment %s. %s", report.PaymentID, seen.Doubt)}
	}
	if !report.InMinorUnits {
		return report, Outcome{}
	}
	places, known := payment.MinorPlaces(p.Worth().Currency)
	switch {
	case !known && !p.Facts.IsPaid():
		return report, Outcome{TooSoon: true, Reason: "The amount is in minor units and names no currency, so it waits for its payment."}
	case !known:
		return report, Outcome{Refused: true, Reason: "The amount is in minor units and names no currency, and its payment does not show how many " +
			"decimal places they have. State the currency or minor_places in the source's settings, and replay it."}
	}
	return report.InWholeUnits(places), Outcome{}
}

// lacksScale reports whether the price is known only as a number of minor units. An order cannot say what that is worth.
func (p *Payment) lacksScale() bool { return p.Facts.Unscaled.Known() && !p.Worth().Amount.Known() }

// review says why a person must approve the credit, if one must.
func (p *Payment) review() string {
	if !p.lacksScale() {
		return p.Facts.Review
	}
	return fmt.Sprintf("The amount is unknown: it is %s minor units of %s, and their decimal places are not known. "+
		"State them in the source's setting minor_places, and replay the delivery.",
		p.Facts.Unscaled, cmp.Or(p.Facts.Price.Currency, "a currency that the event does not name"))
}
