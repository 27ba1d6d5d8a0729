package reports

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/reconcile"
)

// ProviderTotal sets a month's sales as a provider states them beside ours, in one currency and before refunds and disputes.
type ProviderTotal struct {
	Currency string `json:"currency"`
	// Provider is unknown unless complete runs have read the provider's records of the whole month.
	Provider   payment.Amount `json:"provider" doc:"Null unless complete runs have taken in the whole month."`
	Ours       payment.Amount `json:"ours"`
	Difference payment.Amount `json:"difference" doc:"The provider's total less ours."`
}

// Ours is the credits and corrections that take effect in the month. It leaves out those that belong to
// a closed month, and the credits that were reversed because the provider has no such sale.
// The provider's is whole UTC days, less the part of a day before the start, plus the part before the end.
var selectProviderTotals = `
	SELECT currency, sum(provider) AS provider, sum(ours) AS ours FROM (
		SELECT currency, sum(amount) AS provider, 0 AS ours FROM (
			SELECT currency, sales, amount FROM provider_sale_sums
			WHERE source = $1 AND day >= date_bin('1 day', $2::timestamptz, 'epoch') AND day < date_bin('1 day', $3::timestamptz, 'epoch')
			UNION ALL
			SELECT currency, sign * sales, sign * amount FROM (VALUES (-1, $2), (1, $3)) edge (sign, at), LATERAL (
				SELECT currency, count(*) AS sales, sum(amount) AS amount FROM provider_sales
				WHERE source = $1 AND paid_on >= date_bin('1 day', edge.at, 'epoch') AND paid_on < edge.at AND amount IS NOT NULL GROUP BY 1) part
		) parts GROUP BY 1 HAVING sum(sales) > 0
		UNION ALL
		SELECT currency, 0, amount FROM unnest($4::text[], $5::text[]::numeric[]) credited (currency, amount)
		UNION ALL
		SELECT entry_currency, 0, -entry_amount FROM late_entries
		WHERE entry_source = $1 AND entry_kind IN ('credit', 'correction') AND ` + takesEffect("$2", "$3") + `
		UNION ALL
		SELECT credited_currency, 0, -credited_amount FROM provider_sales sale, LATERAL (
			SELECT * FROM payments WHERE payment_id = sale.payment_id AND source || '' = sale.source OFFSET 0) p
		WHERE sale.source = $1 AND sale.paid_on IS NULL AND standing = 'reversed' AND NOT test
		  AND coalesce(p.paid_on, credited_at) >= $2 AND coalesce(p.paid_on, credited_at) < $3
	) sides WHERE currency <> '' GROUP BY 1 ORDER BY 1`

func readProviderTotals(ctx context.Context, db postgres.Querier, source string, span listing.Range, sums []sum) ([]ProviderTotal, error) {
	var currencies, amounts []string
	for _, c := range total(sums, source).Currencies {
		currencies, amounts = append(currencies, c.Currency), append(amounts, c.Credited.Add(c.Corrected).String())
	}
	totals, err := postgres.Collect(ctx, db, pgx.RowToStructByNameLax[ProviderTotal], selectProviderTotals, freshPlan(source, span.From, span.To, currencies, amounts)...)
	if err != nil {
		return nil, fmt.Errorf("add up the sales of %s: %w", source, err)
	}
	whole, err := reconcile.KnowsSales(ctx, db, source, span)
	for i := range totals {
		if t := &totals[i]; whole {
			t.Difference = t.Provider.Sub(t.Ours)
		} else {
			t.Provider = payment.Amount{}
		}
	}
	return totals, err
}

// SourceTotal is a ProviderTotal with its source.
type SourceTotal struct {
	Source string
	ProviderTotal
}

// ProviderTotals lists those of every source.
func (c Checks) ProviderTotals() (totals []SourceTotal) {
	for _, check := range c {
		for _, t := range check.Totals {
			totals = append(totals, SourceTotal{check.Source, t})
		}
	}
	return totals
}
