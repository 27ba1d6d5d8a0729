package journal

import (
	"tallyhook/internal/ledger"
)

// booked posts the entries, each until the time at which it was superseded. A connected account's money is not the merchant's, and posts nothing.
const booked = `
	candidates AS NOT MATERIALIZED (` + candidates + `),
	booked AS (
		SELECT 'E' || entries.id || part.suffix AS id, entries.id AS number, ` + ledger.EffectiveAt + ` AS at, source, part.currency, '' AS bank,
		       (SELECT ` + roleOfKind + ` FROM (SELECT answer.kind) movement) AS role, part.gross, 'fees' AS fee_role, part.fee,
		       'entry' AS origin, CASE WHEN part.suffix = '' THEN entries.kind ELSE 'fee' END AS kind, coalesce(adjusts, '') AS adjusts,
		       payment, '' AS payout_id, '' AS note, dated.moved_at, booked_at AS begins, superseded.at AS ends
		FROM candidates entries,
		     LATERAL (SELECT ` + ledger.MovementKind + ` AS kind OFFSET 0) answer,
		     LATERAL (SELECT ` + movedAt + ` AS moved_at OFFSET 0) dated,
		     LATERAL (SELECT CASE WHEN source IN (SELECT source FROM with_movements) THEN least((` + bySpan + `), ` + byMovement + `) END AS at OFFSET 0) superseded,
		     LATERAL (VALUES ('', entries.currency, coalesce(amount, 0), CASE WHEN provider_fee_currency = entries.currency THEN coalesce(provider_fee, 0) ELSE 0 END),
		                     ('F', nullif(provider_fee_currency, entries.currency), 0, provider_fee)) part (suffix, currency, gross, fee)
		WHERE NOT connected AND part.currency <> '' AND @currency IN ('', part.currency) AND (part.gross <> 0 OR part.fee <> 0))`

// candidates are the live entries that can post something in the period: its own, those of closed months that it may reverse,
// and those before a takeover that it may carry forward. It leaves out the spans that superseded their entries before any
// close could hold them, so that a source whose movements are read has next to no entries to look at.
// An adjustment is superseded by another date than its own, so those are all taken.
const candidates = `
	SELECT found.* FROM facets, LATERAL (
		SELECT CASE WHEN facets.source NOT IN (SELECT source FROM with_movements) THEN CASE WHEN facets.kind = 'credit' THEN ` + unsummed + ` ELSE ` + period + ` END
		ELSE ` + period + `
			+ (SELECT coalesce(range_agg(tstzrange(starts_at, ends_at)), '{}') FROM frozen WHERE closed_at < @to)
			+ (SELECT coalesce(range_agg(tstzrange('-infinity', starts_at)), '{}') FROM takeovers WHERE source = facets.source AND starts_at < @to
			   AND (starts_at >= @from OR frozen_month(starts_at) IS NOT NULL))
			- (SELECT coalesce(range_agg(tstzrange(least(ends_at, greatest(starts_at, (
			       SELECT max(ends_at) FROM frozen WHERE closed_at < span.recorded_at AND span.recorded_at >= @from))), ends_at)), '{}')
			   FROM movement_spans span WHERE source = facets.source AND (NOT only_payments OR facets.kind IN ('credit', 'correction')))
		END AS times OFFSET 0) wanted, unnest(times) part, LATERAL (
		SELECT * FROM entries WHERE (source, kind, currency, test) = (facets.source, facets.kind, facets.currency, facets.test) AND adjusts IS NULL
		AND ` + ledger.EffectiveAt + ` >= lower(part) AND ` + ledger.EffectiveAt + ` < upper(part) OFFSET 0) found
	WHERE NOT facets.test AND @source IN ('', facets.source)
	UNION ALL
	SELECT found.* FROM (SELECT * FROM entries WHERE adjusts IS NOT NULL AND NOT test AND ` + ledger.EffectiveAt + ` < @to OFFSET 0) found
	WHERE @source IN ('', source)
	  AND NOT (kind = 'credit' AND source NOT IN (SELECT source FROM with_movements) AND found.effective_at >= @summed_from AND found.effective_at < @summed_to)`

// movedAt is when an entry's money moved at the provider. An adjustment keeps only the month, so its day is looked up.
const movedAt = `CASE WHEN adjusts IS NULL THEN ` + ledger.EffectiveAt + ` ELSE (
	SELECT coalesce((
		SELECT at FROM (
			SELECT paid_on, credited_amount FROM payments WHERE id = entries.payment AND answer.kind = 'payment'
			UNION ALL SELECT CASE WHEN entries.amount < 0 THEN created_at ELSE failed_at END, amount FROM refunds WHERE payment = entries.payment AND answer.kind = 'refund'
			UNION ALL SELECT created_at, amount FROM disputes WHERE payment = entries.payment AND answer.kind = 'dispute') records (at, amount)
		WHERE at >= starts_at AND at < ends_at ORDER BY records.amount IS DISTINCT FROM abs(entries.amount), at DESC LIMIT 1), ends_at - interval '1 microsecond')
	FROM closed_periods WHERE month = entries.adjusts) END`

// bySpan is when the span was read that holds the entry's date.
const bySpan = `
	SELECT recorded_at FROM (SELECT * FROM movement_spans WHERE source = entries.source AND starts_at <= moved_at ORDER BY starts_at DESC LIMIT 1) span
	WHERE moved_at < ends_at AND (NOT only_payments OR answer.kind = 'payment')`

// byMovement is when a movement was first known to be the entry's own.
// One that only undoes a sale or a dispute says nothing about the entry for the sale or dispute itself.
const byMovement = `
	CASE WHEN answer.kind = 'refund' THEN (` + byRefund + `) ELSE (
		SELECT min(coalesce(tied_at, recorded_at)) FROM ` + ownMovements + `
		AND CASE answer.kind WHEN 'payment' THEN gross > 0 OR entries.amount < 0 ELSE gross < 0 OR entries.amount > 0 END) END`

const ownMovements = `movements WHERE payment_id = (SELECT payment_id FROM payments WHERE id = entries.payment) AND payment_id <> ''
	AND source || '' = entries.source AND kind || '' = answer.kind`

// byRefund is byMovement for a refund, of which a payment may have many. The movement has the entry's amount, and no other entry
// of that amount is nearer to it in time. The books join the refunds of one day, so their movements may also add up to the entry,
// with or without those of the refunds that failed. They also split a refund whose running total came first, so it is enough
// that the entries and the movements of a day either side have the same sum.
const byRefund = `
	SELECT min(coalesce(tied_at, recorded_at)) FROM (
		SELECT *, sum(asked) FILTER (WHERE near) OVER (ORDER BY id) AS that_day,
		       sum(asked) FILTER (WHERE near AND sign(asked) = sign(entries.amount)) OVER (ORDER BY id) AS one_way,
		       sum(asked) FILTER (WHERE occurred_at BETWEEN moved_at - interval '1 day' AND moved_at + interval '1 day') OVER (ORDER BY id) AS around
		FROM (SELECT *, coalesce(charged, gross) AS asked, occurred_at BETWEEN moved_at - interval '1 day' AND moved_at + interval '1 minute' AS near
		      FROM ` + ownMovements + `) found) own
	WHERE (entries.amount IN (that_day, one_way) AND entries.amount <> asked) OR (entries.amount IN (own.gross, asked) AND NOT EXISTS (
		SELECT FROM ` + ownRefundEntries + ` AND rival.amount = entries.amount
		  AND abs(extract(epoch FROM rival.effective_at - own.occurred_at)) < abs(extract(epoch FROM moved_at - own.occurred_at))))
	OR (entries.adjusts IS NULL AND around = (
		SELECT sum(rival.amount) FROM ` + ownRefundEntries + ` AND rival.effective_at BETWEEN moved_at - interval '1 day' AND moved_at + interval '1 day'))`

// ownRefundEntries are those of the entry's payment, itself included. One booked after its month was closed must not change that month.
const ownRefundEntries = `(SELECT * FROM entries rival WHERE rival.payment = entries.payment OFFSET 0) rival
	WHERE rival.kind = 'refund' AND rival.adjusts IS NULL
	AND NOT EXISTS (SELECT FROM frozen WHERE starts_at <= moved_at AND moved_at < ends_at AND closed_at < rival.booked_at)`
