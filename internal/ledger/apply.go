package ledger

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger/rules"
)

// Apply records events in tx, in order, and credits what has become paid.
func (s *Service) Apply(ctx context.Context, tx pgx.Tx, observations []rules.Observation) ([]rules.Outcome, error) {
	if len(observations) == 0 {
		return nil, nil
	}
	scope := Scope{ownIDs: true, sampled: true}
	for _, seen := range observations {
		scope.AddRecord(seen.Source, rules.Record{PaymentID: seen.Report.PaymentID, Report: &seen.Report})
		scope.AddReport(seen.Source, seen.Current)
	}
	outcomes := make([]rules.Outcome, len(observations))
	return outcomes, s.change(ctx, tx, scope, func(book *rules.Book) {
		for i, seen := range observations {
			outcomes[i] = book.Observe(seen)
		}
	})
}

// Compare repairs, raises and clears in tx. It is safe to repeat, and safe beside live webhooks.
func (s *Service) Compare(ctx context.Context, tx pgx.Tx, comparison rules.Comparison) (rules.Findings, error) {
	scope := Scope{OrderIDs: slices.Clone(comparison.UnpaidOrders)}
	for _, record := range comparison.Records {
		scope.AddRecord(comparison.Source, record)
	}
	book, err := s.LockBook(ctx, tx, scope)
	if err != nil {
		return rules.Findings{}, err
	}
	findings, err := book.Compare(comparison)
	if err != nil || comparison.DryRun {
		return findings, err
	}
	return findings, s.Save(ctx, tx, book)
}
