package ledger

import (
	"cmp"
	"context"
	"errors"
	"time"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/postgres"
	"tallyhook/internal/provider"
	"tallyhook/internal/sources"
)

// FetchTimeout bounds one look-up at a provider, its retries included.
const FetchTimeout = 20 * time.Second

// ProviderError is a Fetch that failed at the provider, not here. Its text is fit to show.
type ProviderError struct{ error }

func (e ProviderError) Unwrap() error { return e.error }

// CompleteLookups adds what the registered orders know to each look-up.
func CompleteLookups(ctx context.Context, db postgres.Querier, source string, lookups []provider.Lookup) error {
	ids := make([]string, len(lookups))
	for i, lookup := range lookups {
		ids[i] = cmp.Or(lookup.OrderID, lookup.PaymentID)
	}
	orders, err := FindOrders(ctx, db, ids)
	for i, id := range ids {
		if order, found := orders[id]; found && cmp.Or(order.Source, source) == source {
			lookups[i].OrderID, lookups[i].OrderPaymentID = order.ID, order.PaymentID
		}
	}
	return err
}

// Fetch asks the provider for one payment, on record here or not. It fails with
// provider.ErrCannotLookUp when the source has no way to ask.
func (s *Service) Fetch(ctx context.Context, source *sources.Source, lookup provider.Lookup) (rules.Record, error) {
	fetcher := source.Fetcher()
	if fetcher == nil {
		return rules.Record{}, provider.ErrCannotLookUp
	}
	known, err := FindPayments(ctx, s.pool, []rules.Key{{Source: source.Name, PaymentID: lookup.PaymentID}})
	if err != nil {
		return rules.Record{}, err
	}
	for _, p := range known {
		lookup.Kind, lookup.Store, lookup.OrderID = p.Kind(), p.Facts.Store, p.Facts.OrderID
	}
	lookups := []provider.Lookup{lookup}
	if err := CompleteLookups(ctx, s.pool, source.Name, lookups); err != nil {
		return rules.Record{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, FetchTimeout)
	defer cancel()
	record := rules.Record{PaymentID: lookup.PaymentID, ReadAt: s.options.Now()}
	report, err := fetcher.Fetch(ctx, lookups[0])
	if errors.Is(err, provider.ErrNotFound) {
		return record, nil
	}
	if err != nil {
		return rules.Record{}, ProviderError{err}
	}
	record.PaymentID, record.Report = cmp.Or(report.PaymentID, lookup.PaymentID), &report
	return record, nil
}
