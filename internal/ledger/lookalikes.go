package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/postgres"
)

const (
	// maxLookalikes is how many are named for one missing credit.
	maxLookalikes = 5
	// lookalikesRead bounds the payments that are read for one stretch of time, however busy the source.
	lookalikesRead = 1000

	// checkoutTime is how far apart the times of beginning a payment, paying it and hearing of it commonly are.
	checkoutTime = 10 * time.Minute
	// widestZone is the furthest that a time is off if it was written in UTC and read in another zone, or the reverse.
	widestZone = 14 * time.Hour
	oneDay     = 24 * time.Hour
)

// Lookalikes returns the unmatched payments of a missing credit's amount and time, nearest first.
// Any of them may be the same payment under an id that nothing ties to it.
func Lookalikes(ctx context.Context, db postgres.Querier, m *rules.Mismatch) ([]*rules.Payment, error) {
	if m.Kind != rules.MissingCredit || m.Report == nil || !m.Money.Amount.Known() {
		return nil, nil
	}
	at := cmp.Or(m.Report.PaidAt, m.Report.CreatedAt)
	found, err := doubted(ctx, db, m, at)
	if err == nil && len(found) == 0 && m.Basis.Rank == rules.ByFile {
		found, err = neverListed(ctx, db, m, at)
	}
	if err != nil {
		return nil, fmt.Errorf("look for credits of the same amount and time: %w", err)
	}
	// One that the record itself names is a double, and the rules keep that from counting twice.
	aliases := rules.Aliases(*m.Report)
	found = slices.DeleteFunc(found, func(p *rules.Payment) bool { return p.MayBeAlias() && slices.Contains(aliases, p.PaymentID) })
	slices.SortStableFunc(found, func(a, b *rules.Payment) int { return cmp.Compare(a.PaidAt().Sub(at).Abs(), b.PaidAt().Sub(at).Abs()) })
	return found, nil
}

// alike is what every lookalike has in common with the mismatch, whose alikeArgs come first.
// A held or waiting payment counts, since it is yet to be credited.
const alike = `source || '' = $1 AND payment_id <> $2 AND amount + 0 = $3::text::numeric AND (currency IN ($4, '') OR $4 = '')
	AND standing || '' IN ('credited', 'held', 'waiting')`

func alikeArgs(m *rules.Mismatch, more ...any) []any {
	return append([]any{m.Source, m.PaymentID, m.Money.Amount.String(), m.Money.Currency, maxLookalikes}, more...)
}

// doubted finds the payments that there is reason to doubt. They are few, so any time that a bare date
// in a wrong zone could mean is the same time, and a record without a date matches them all.
func doubted(ctx context.Context, db postgres.Querier, m *rules.Mismatch, at time.Time) ([]*rules.Payment, error) {
	// For a file, they are those that the provider's records leave out.
	mismatches, payments := `kind = 'not_paid' AND state IN ('open', 'dismissed') AND subject NOT LIKE 'order/%'`, `true`
	if m.Basis.Rank != rules.ByFile {
		// The API and the webhooks name a payment alike, so only one that rests on a file can be the same.
		mismatches, payments = `kind = 'missing_credit' AND state = 'approved'`, `event_key = '' AND NOT confirmed`
	}
	return postgres.Collect(ctx, db, scanPayment, `
		SELECT found.* FROM (SELECT payment_id AS named FROM mismatches WHERE amount = $3::text::numeric AND source = $1 AND `+mismatches+` OFFSET 0) doubts,
		LATERAL (
			SELECT `+paymentColumns+` FROM payments WHERE payment_id = named AND `+alike+` AND `+payments+` AND ($6::timestamptz IS NULL
				OR tstzrange($6 - $7::interval, $6 + $7::interval) @> ANY (ARRAY[paid_at, created_at, first_seen_at])) OFFSET 0) found
		LIMIT $5`, alikeArgs(m, postgres.Null(at), oneDay+widestZone)...)
}

// neverListed finds the payments that no record of the provider has met yet, such as those just outside a
// statement's period. Every recent sale is among them, so the times must agree closely.
func neverListed(ctx context.Context, db postgres.Querier, m *rules.Mismatch, at time.Time) ([]*rules.Payment, error) {
	starts, ends := closeTo(at)
	const stretch = `SELECT id FROM payments
		WHERE (source, standing, state, test) = ($1, facet.standing, facet.state, false) AND `
	return postgres.Collect(ctx, db, scanPayment, `
		SELECT found.* FROM (
			SELECT DISTINCT near.id FROM unnest($6::timestamptz[], $7::timestamptz[]) span (starts, ends),
			(SELECT * FROM unnest('{credited,held,waiting}'::text[]) standing, unnest('{paid,refunded}'::text[]) state) facet, LATERAL (
				(`+stretch+`paid_at >= starts AND paid_at < ends ORDER BY paid_at LIMIT $8)
				UNION ALL (`+stretch+`amount = $3::text::numeric AND first_seen_at >= starts AND first_seen_at < ends ORDER BY first_seen_at LIMIT $8)) near) near,
		LATERAL (
			SELECT `+paymentColumns+` FROM payments WHERE id = near.id AND `+alike+` AND NOT confirmed AND NOT EXISTS (
				SELECT FROM provider_sales sale WHERE sale.payment_id = payments.payment_id AND sale.source || '' = $1 AND sale.paid_on + '0' IS NOT NULL OFFSET 0)
			OFFSET 0) found
		LIMIT $5`, alikeArgs(m, starts, ends, lookalikesRead)...)
}

// closeTo returns the stretches of time that a record's own can stand for: its day if it is a bare
// date, or else the minutes around it, and the same minute in every other zone.
func closeTo(at time.Time) (starts, ends []time.Time) {
	add := func(from time.Time, length time.Duration) {
		starts, ends = append(starts, from), append(ends, from.Add(length))
	}
	if at.IsZero() {
		return nil, nil
	}
	add(at.Add(-checkoutTime), 2*checkoutTime)
	if hour, minute, second := at.Clock(); hour+minute+second == 0 {
		add(at, oneDay)
		return starts, ends
	}
	for shift := -widestZone; shift <= widestZone; shift += 30 * time.Minute {
		// A file may leave out the seconds.
		add(at.Truncate(time.Minute).Add(shift), time.Minute)
	}
	return starts, ends
}
