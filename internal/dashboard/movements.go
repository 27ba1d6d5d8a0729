package dashboard

import (
	"fmt"
	"net/url"

	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payouts"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/route"
	"tallyhook/internal/postgres"
	"tallyhook/web/templates"
	"tallyhook/web/templates/kit"
)

func (p MonthEndPages) movements(r *Request) error {
	page, err := route.List(r.Request, r.Zone, p.DB, payouts.ReadMovementFilter, payouts.ListMovements)
	if err != nil {
		return err
	}
	return r.Render(templates.MovementsPage(page))
}

// paymentOfMovements answers a movement's link to a payment that is not on record under that id. It leads to the payment
// that has it as another id, such as its charge's, or else to the movements. If no movement names it, it returns notFound.
func paymentOfMovements(r *Request, db postgres.Querier, key rules.Key, notFound error) error {
	named, err := payouts.MovementsOfPayment(r.Context(), db, key.Source, []string{key.PaymentID})
	if err != nil {
		return err
	} else if len(named) == 0 {
		return notFound
	}
	owners, err := ledger.Identify(r.Context(), db, key.Source, []string{key.PaymentID})
	if err != nil {
		return err
	} else if owner := owners[key.PaymentID]; owner != nil && owner.Key != key {
		return r.Redirect(templates.PaymentAddress(owner.Source, owner.PaymentID))
	}
	return r.Inform(kit.Address("/movements", url.Values{"source": {key.Source}, "q": {key.PaymentID}}),
		fmt.Sprintf("No payment %s is on record: only these movements name it. A run or an import of history over its date may bring it in.", kit.Shortened(key.PaymentID, 70)))
}

// payoutOfMovements answers a movement's link to a payout that has not been read. If no movement names it, it returns notFound.
func payoutOfMovements(r *Request, db postgres.Querier, source, id string, notFound error) error {
	for _, by := range []struct {
		parameter string
		filter    payouts.MovementFilter
	}{{"payout_id", payouts.MovementFilter{Source: source, PayoutID: id}}, {"q", payouts.MovementFilter{Source: source, Search: id}}} {
		named, err := payouts.ListMovements(r.Context(), db, by.filter, listing.Request{Limit: 1})
		if err != nil {
			return err
		}
		if id != "" && len(named.Rows) > 0 {
			return r.Inform(kit.Address("/movements", url.Values{"source": {source}, by.parameter: {id}}),
				fmt.Sprintf("No payout %s is on record: only these movements name it. A run over its date, or a statement that lists it, brings it in.", kit.Shortened(id, 70)))
		}
	}
	return notFound
}
