package reports

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger"
	"tallyhook/internal/payment"
	"tallyhook/internal/postgres"
)

// MaxDifferences is how many of a total's differences are listed.
const MaxDifferences = 500

// Cause says why the books and the movements of one month differ for a payment.
type Cause string

// The causes. With the first two, the sides differ only in when they count the money.
const (
	OpenDispute  Cause = "open_dispute"
	OtherMonth   Cause = "other_month"
	NotInBooks   Cause = "not_in_books"
	NoMovement   Cause = "no_movement"
	OtherAmounts Cause = "other_amounts"
)

// Difference is one payment's part in the difference of a BookTotal.
type Difference struct {
	// PaymentID is empty for a movement that names no payment. MovementID then names it.
	PaymentID, MovementID string
	Ours, Provider        payment.Amount
	Cause                 Cause
}

// DifferencePart is one of the two figures into which the month end splits the differences of disputes.
type DifferencePart string

// The parts. An empty one stands for both.
const (
	TimingPart      DifferencePart = "timing"
	UnexplainedPart DifferencePart = "difference"
)

// isTiming is the condition that a row of differenceCause belongs to TimingPart.
const isTiming = `cause IN ('open_dispute', 'other_month')`

// Differences explain a BookTotal, by the books and the movements as they are now.
type Differences struct {
	Period
	Of   BookTotal
	Part DifferencePart
	// Rows are the largest of Count, which add up to Total.
	Rows  []Difference
	Count int64
	Total payment.Amount
}

// selectDifferences gives each payment for which the two sides of a BookTotal differ. It takes that total's args.
var selectDifferences = `
	SELECT payment_id, movement_id, sum(ours) AS ours, sum(provider) AS provider FROM (
		SELECT (SELECT payment_id FROM payments WHERE id = hit.payment) AS payment_id, '' AS movement_id, amount AS ours, 0 AS provider
		FROM (
			SELECT payment, amount FROM entries WHERE source = $1 AND kind = ANY ($6) AND currency = $2 AND NOT test AND ` + takesEffect("$4", "$5") + `
			AND adjusts IS NULL AND NOT connected AND amount IS NOT NULL AND ` + ledger.MovementKind + ` = $3 OFFSET 0) hit
		UNION ALL
		SELECT payment_id, CASE WHEN payment_id = '' THEN movement_id ELSE '' END, 0, amount
		FROM (SELECT DISTINCT currency FROM movement_sums WHERE source = $1 AND charged_currency = $2) balances, LATERAL (
			SELECT payment_id, movement_id, coalesce(charged, gross) AS amount FROM movements
			WHERE source = $1 AND currency = balances.currency AND kind = $3 AND effective_at >= $4 AND effective_at < $5
			AND adjusts = '' AND coalesce(charged_currency, currency) = $2 OFFSET 0) hit) sides
	GROUP BY 1, 2 HAVING sum(ours) <> sum(provider)`

// differenceCause is a FROM item that gives the cause of each row of "found", by the payment's entries and movements of any date.
var differenceCause = `LATERAL (
	SELECT CASE WHEN $3 = 'dispute' AND EXISTS (SELECT FROM disputes WHERE payment = known.id AND status || '' = 'open' OFFSET 0) THEN 'open_dispute' ELSE (
		SELECT CASE WHEN found.payment_id = '' THEN 'not_in_books' WHEN coalesce(booked, 0) = coalesce(moved, 0) THEN 'other_month'
		            WHEN booked IS NULL THEN 'not_in_books' WHEN moved IS NULL THEN 'no_movement' ELSE 'other_amounts' END
		FROM (SELECT sum(amount) AS booked FROM (SELECT * FROM entries WHERE payment = known.id OFFSET 0) entries
		      WHERE currency = $2 AND NOT test AND ` + ledger.MovementKind + ` = $3) books,
		     (SELECT sum(coalesce(charged, gross)) AS moved FROM (SELECT * FROM movements WHERE payment_id = found.payment_id AND payment_id <> '' OFFSET 0) movements
		      WHERE source = $1 AND kind = $3 AND coalesce(charged_currency, currency) = $2) balance) END AS cause
	FROM (SELECT (SELECT id FROM payments WHERE payment_id = found.payment_id AND source || '' = $1) AS id OFFSET 0) known OFFSET 0) why`

// Differences compares a month's entries and movements payment by payment, for the source, currency and kind of one total.
func (s *Service) Differences(ctx context.Context, month Month, of BookTotal, part DifferencePart) (found Differences, err error) {
	found.Of, found.Part = of, part
	err = s.longSnapshot(ctx, func(tx pgx.Tx) error {
		if found.Period, err = monthPeriod(ctx, tx, month, s.options.Zone); err != nil {
			return err
		}
		return found.read(ctx, tx)
	})
	return found, err
}

func (d *Differences) read(ctx context.Context, db postgres.Querier) error {
	differing := selectDifferences
	if d.Part != "" {
		differing = fmt.Sprintf(`SELECT found.* FROM (%s) found, %s WHERE (%s) = %t`, selectDifferences, differenceCause, isTiming, d.Part == TimingPart)
	}
	rows, err := postgres.Collect(ctx, db, pgx.RowToStructByName[struct {
		Difference
		Count int64
		Total payment.Amount
	}], `
		SELECT found.*, cause FROM (
			SELECT *, count(*) OVER (), sum(provider - ours) OVER () AS total FROM (`+differing+`) differing
			ORDER BY abs(provider - ours) DESC, payment_id, movement_id LIMIT $7) found, `+differenceCause+`
		ORDER BY abs(provider - ours) DESC, payment_id, movement_id`, append(d.Of.args(d.Range), MaxDifferences)...)
	if err != nil {
		return fmt.Errorf("compare the books with the movements: %w", err)
	}
	for _, row := range rows {
		payment.Align(&row.Ours, &row.Provider, &row.Total)
		d.Rows, d.Count, d.Total = append(d.Rows, row.Difference), row.Count, row.Total
	}
	return nil
}
