package reports

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/payouts"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// BookTotal sets our entries beside the provider's movements of one kind, in the customer's currency.
// Both leave out adjustments to closed months. Closed months store it as JSON.
type BookTotal struct {
	Source   string               `json:"source"`
	Currency string               `json:"currency"`
	Kind     payment.MovementKind `json:"kind"`
	// BySales is set for a source without movements. Provider is then its ProviderTotal, and may be unknown.
	BySales  bool           `json:"by_sales,omitempty"`
	Ours     payment.Amount `json:"ours"`
	Provider payment.Amount `json:"provider"`
	// Timing is the part of the provider's disputes that the books take in another month, or not at all if they are won.
	Timing payment.Amount `json:"timing"`
	// Difference is Provider less Ours and Timing.
	Difference payment.Amount `json:"difference"`
	// Unread is set while a part of the provider's side has yet to be read, so that Difference proves nothing.
	Unread bool `json:"unread,omitempty"`
}

// Agreed reports whether both sides are whole, and equal.
func (t BookTotal) Agreed() bool { return !t.Unread && t.Difference.Sign() == 0 }

func (t BookTotal) compare(other BookTotal) int {
	kinds := ledger.ComparedKinds()
	return cmp.Or(cmp.Compare(t.Source, other.Source), cmp.Compare(t.Currency, other.Currency), slices.Index(kinds, t.Kind)-slices.Index(kinds, other.Kind))
}

// The stored sums cannot tell a chargeback from another reversal, or an adjustment from an entry on its own date.
// Both are rare, so they are read one by one: reversals to be added, and adjustments of the other kinds to be taken off.
// The sums also hold connected accounts' money, which is taken off too.
// The kinds are named twice, so that the planner knows how few rows they have.
var selectBookCorrections = ledger.EntryFacets().With() + `
	SELECT source, currency, kind, sum(amount) AS ours FROM (
		SELECT hit.* FROM facets, LATERAL (
			SELECT source, currency, ` + ledger.MovementKind + ` AS kind, amount FROM entries
			WHERE ` + ledger.EntryFacets().Same() + ` AND ` + takesEffect("$1", "$2") + ` AND adjusts IS NULL AND NOT connected
			AND kind IN ('reversal', 'reinstatement') OFFSET 0) hit
		WHERE facets.kind IN ('reversal', 'reinstatement') AND NOT facets.test
		UNION ALL
		SELECT source, currency, CASE kind WHEN 'refund' THEN 'refund' ELSE 'payment' END, -amount FROM entries
		WHERE connected AND NOT test AND ` + takesEffect("$1", "$2") + ` AND adjusts IS NULL AND kind NOT IN ('reversal', 'reinstatement')
		UNION ALL
		SELECT entry_source, entry_currency, CASE entry_kind WHEN 'refund' THEN 'refund' ELSE 'payment' END, -entry_amount FROM late_entries
		WHERE entry_adjusts IS NOT NULL AND entry_kind NOT IN ('reversal', 'reinstatement') AND ` + takesEffect("$1", "$2") + `) found
	WHERE currency <> '' AND amount IS NOT NULL GROUP BY 1, 2, 3`

// readBookTotals covers the sources that have movements.
func readBookTotals(ctx context.Context, db postgres.Querier, span listing.Range, sources []MovementCoverage, entries []sum, movements []payouts.Sum) ([]BookTotal, error) {
	parts, err := postgres.Collect(ctx, db, pgx.RowToStructByNameLax[BookTotal], selectBookCorrections, freshPlan(span.From, span.To)...)
	if err != nil {
		return nil, fmt.Errorf("read the reversals and adjustments: %w", err)
	}
	kinds := map[rules.EntryKind]payment.MovementKind{
		rules.EntryCredit: payment.MovementPayment, rules.EntryCorrection: payment.MovementPayment, rules.EntryRefund: payment.MovementRefund,
	}
	for _, s := range entries {
		if kind := kinds[rules.EntryKind(s.Figure)]; kind != "" && s.Currency != "" {
			parts = append(parts, BookTotal{Source: s.Source, Currency: s.Currency, Kind: kind, Ours: s.Amount})
		}
	}
	for _, s := range movements {
		if !s.Before && !s.Late && slices.Contains(ledger.ComparedKinds(), s.Kind) {
			parts = append(parts, BookTotal{Source: s.Source, Currency: s.ChargedCurrency, Kind: s.Kind, Provider: s.Charged})
		}
	}
	var totals []BookTotal
	for _, part := range parts {
		published := func(c MovementCoverage) bool {
			return c.Source == part.Source && c.Any && (!c.OnlyPayments || part.Kind == payment.MovementPayment)
		}
		if slices.ContainsFunc(sources, published) {
			t := rowOf(&totals, BookTotal{Source: part.Source, Currency: part.Currency, Kind: part.Kind}, func(t BookTotal) bool { return t.compare(part) == 0 })
			t.Ours, t.Provider = t.Ours.Add(part.Ours), t.Provider.Add(part.Provider)
		}
	}
	totals = slices.DeleteFunc(totals, func(t BookTotal) bool { return t.Ours.Sign() == 0 && t.Provider.Sign() == 0 })
	for i := range totals {
		t := &totals[i]
		if err := t.settle(ctx, db, span); err != nil {
			return nil, err
		}
		// While a month lasts, the books are ahead of the last run.
		read := sources[slices.IndexFunc(sources, func(c MovementCoverage) bool { return c.Source == t.Source })]
		t.Unread = len(read.Uncovered) > 0 || (t.Difference.Sign() != 0 && read.stretch.To.Before(span.To))
	}
	return totals, nil
}

// settle works out the difference. A provider takes a dispute's money when it opens, and the books when it is lost.
func (t *BookTotal) settle(ctx context.Context, db postgres.Querier, span listing.Range) error {
	payment.Align(&t.Ours, &t.Provider)
	t.Difference = t.Provider.Sub(t.Ours)
	if t.Kind != payment.MovementDispute || t.Difference.Sign() == 0 {
		return nil
	}
	err := db.QueryRow(ctx, `SELECT sum(provider - ours) FROM (`+selectDifferences+`) found, `+differenceCause+` WHERE `+isTiming,
		t.args(span)...).Scan(&t.Timing)
	if err != nil {
		return fmt.Errorf("compare the disputes of %s: %w", t.Source, err)
	}
	t.Difference = t.Difference.Sub(t.Timing)
	return nil
}

// args are those of selectDifferences.
func (t BookTotal) args(span listing.Range) []any {
	return freshPlan(t.Source, t.Currency, t.Kind, span.From, span.To, ledger.EntryKindsOf(t.Kind))
}
