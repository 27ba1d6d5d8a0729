package deliveries

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sources"
)

// OfPayment returns, oldest first, the newest limit deliveries of a payment: those that name it, those that name no payment and one
// of its aliases, and rejected batches that claim it. Verified ones are kept first, so that forgeries cannot push them out.
func OfPayment(ctx context.Context, db postgres.Querier, key rules.Key, aliases []string, limit int) ([]Delivery, error) {
	found, err := postgres.Collect(ctx, db, pgx.RowToStructByName[Delivery], `
		SELECT * FROM (
			SELECT `+deliveryColumns+` FROM (
				SELECT * FROM deliveries WHERE id = ANY (ARRAY(`+withTerms("$3::bigint[] || $4::bigint")+`)) OFFSET 0) named
			WHERE source = $1 AND (payment_id = $2 OR payment_id = '' AND (terms && $3 OR status = 'rejected' AND event_id = ''))
			ORDER BY status = 'rejected', received_at DESC, id DESC LIMIT $5) newest
		ORDER BY received_at, id`, postgres.FreshPlan, key.Source, key.PaymentID, listing.Terms(aliases...), listing.Term(key.PaymentID), limit)
	if err != nil {
		return nil, fmt.Errorf("read the payment's deliveries: %w", err)
	}
	return found, nil
}

// Topic is what an event tells whoever it is forwarded to.
type Topic int

// The topics.
const (
	OtherTopic Topic = iota
	PaidTopic
	RefundTopic
)

// Topics reads verified deliveries again, and returns their topics by event key. It leaves out an event whose
// body or source is gone, and a thin one, of which only the provider's API can say what it was about.
func Topics(ctx context.Context, db postgres.Querier, set *sources.Set, ids []int64) (map[string]Topic, error) {
	topics := map[string]Topic{}
	if len(ids) == 0 {
		return topics, nil
	}
	err := readStored(ctx, db, set, func(d stored) {
		switch event := d.event; {
		case !d.trusted || event.Thin:
		case event.Ignored == "" && event.Report.TellsOfRefund():
			topics[event.Key] = RefundTopic
		case event.Ignored == "" && event.Report.State == payment.Paid && !event.Report.TellsOfDispute():
			topics[event.Key] = PaidTopic
		default:
			topics[event.Key] = OtherTopic
		}
	}, `SELECT unnest($1::bigint[])`, ids)
	return topics, err
}
