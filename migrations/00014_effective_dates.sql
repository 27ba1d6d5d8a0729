-- +goose Up
-- The lock on the books (ledger.Lock), so that no change to them by a running server is halfway through these tables.
SELECT pg_advisory_xact_lock(x'74616c6c7901'::bigint);

-- When the money moved at the provider. An entry of the first release has none, and takes effect when it was booked.
ALTER TABLE entries ADD effective_at timestamptz,
    ADD adjusts text COLLATE "C"; -- the month in which it would have taken effect, had that been open

ALTER TABLE late_entries ADD effective_at timestamptz;
DROP INDEX late_entries_by_time;
CREATE INDEX late_entries_by_effect ON late_entries (coalesce(effective_at, booked_at));

-- Both are null where the first release credited the payment, and credited_at stands in for them.
ALTER TABLE payments ADD effective_at timestamptz, ADD paid_on timestamptz;

-- It has no default, so that a server of the first release, which adds a month up by booking time, can close none.
ALTER TABLE closed_periods ADD format integer NOT NULL DEFAULT 1;
ALTER TABLE closed_periods ALTER format DROP DEFAULT;

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION sum_entries() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    closed text;
BEGIN
    INSERT INTO entry_sum_changes
    SELECT date_bin('15 minutes', coalesce(added.effective_at, added.booked_at), 'epoch'), added.source, f.figure, f.currency, count(*), sum(f.amount)
    FROM added, figures_of(added) f GROUP BY 1, 2, 3, 4;

    SELECT month INTO closed FROM closed_periods p
    WHERE p.ends_at > (SELECT min(least(effective_at, booked_at)) FROM added)
      AND EXISTS (SELECT FROM added WHERE tstzrange(p.starts_at, p.ends_at) @> ANY (ARRAY[effective_at, booked_at])) LIMIT 1;
    IF FOUND THEN
        RAISE EXCEPTION 'the month % is closed', closed;
    END IF;

    IF EXISTS (SELECT FROM added WHERE kind <> 'credit' OR adjusts IS NOT NULL) THEN
        INSERT INTO late_entries (entry, booked_at, effective_at, month)
        SELECT * FROM (
            SELECT id, booked_at, effective_at, coalesce(adjusts, (
                SELECT p.month FROM closed_periods p, LATERAL (
                    SELECT coalesce(effective_at, booked_at) AS at FROM entries WHERE payment = added.payment AND NULLIF(kind = 'credit', false) OFFSET 0) credit
                WHERE credit.at >= p.starts_at AND credit.at < p.ends_at)) AS month
            FROM added WHERE NOT test AND (kind <> 'credit' OR adjusts IS NOT NULL)) late
        WHERE month IS NOT NULL;
    END IF;
    RETURN NULL;
END
$$;
-- +goose StatementEnd

-- The order id that an entry had when its month was closed, for the few whose payment has another since.
CREATE TABLE closed_order_ids (
    entry    bigint PRIMARY KEY,
    order_id text COLLATE "C" NOT NULL
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON closed_order_ids
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

-- +goose StatementBegin
CREATE FUNCTION keep_closed_order_ids() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO closed_order_ids
    SELECT id, OLD.order_id FROM entries
    WHERE payment = OLD.id AND EXISTS (SELECT FROM closed_periods WHERE tstzrange(starts_at, ends_at) @> ANY (ARRAY[effective_at, booked_at]))
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER keep_closed_order_ids AFTER UPDATE OF order_id ON payments
    FOR EACH ROW WHEN (OLD.order_id <> NEW.order_id AND OLD.credited_at IS NOT NULL) EXECUTE FUNCTION keep_closed_order_ids();
