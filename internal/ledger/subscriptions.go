package ledger

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// subscription is a subscription's id at a source.
type subscription struct{ source, id string }

func subscriptionOf(source string, report payment.Report) subscription {
	return subscription{source, report.Details.Best(payment.SubscriptionID)}
}

var subscriptionSet = postgres.Set[subscription]{
	postgres.Col("of_source", "text", func(s subscription) string { return s.source }),
	postgres.Col("term", "bigint", func(s subscription) int64 { return listing.Term(s.id) }),
}

// ofSubscriptions returns the payments of those subscriptions that are not yet among the known ones, and adds them there.
func (s *sampler) ofSubscriptions(ctx context.Context, wanted []subscription, known map[subscription]bool) ([]*rules.Payment, error) {
	wanted = slices.DeleteFunc(slices.Clone(wanted), func(one subscription) bool {
		wasKnown := known[one]
		known[one] = true
		return wasKnown || one.id == ""
	})
	if len(wanted) == 0 {
		return nil, nil
	}
	var sampled []*rules.Payment
	if s.limit != nil {
		long, err := postgres.Collect(ctx, s.db, pgx.RowTo[int], `
			SELECT input.place - 1 FROM unnest($1::bigint[]) WITH ORDINALITY input (term, place)
			WHERE EXISTS (SELECT FROM payment_terms WHERE term = input.term OFFSET $2) ORDER BY 1 DESC`, termsOf(wanted), sampleSize)
		if err != nil {
			return nil, err
		}
		for _, i := range long {
			sample, stands, err := s.sampleSubscription(ctx, wanted[i])
			if err != nil {
				return nil, err
			}
			if stands {
				sampled, wanted = append(sampled, sample...), slices.Delete(wanted, i, i+1)
			}
		}
	}
	whole, err := postgres.Collect(ctx, s.db, scanPayment, `
		SELECT found.* FROM `+subscriptionSet.From()+`,
		LATERAL (SELECT payment FROM payment_terms WHERE term = input.term OFFSET 0) sharer,
		LATERAL (SELECT `+paymentColumns+` FROM payments WHERE id = sharer.payment AND source || '' = input.of_source OFFSET 0) found
		ORDER BY found.id`, subscriptionSet.Args(wanted)...)
	return append(whole, sampled...), err
}

func termsOf(subscriptions []subscription) (terms []int64) {
	for _, one := range subscriptions {
		terms = append(terms, listing.Term(one.id))
	}
	return terms
}
