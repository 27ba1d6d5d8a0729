-- +goose Up
-- A closed month. Its bounds are instants, so a later change of the business time zone does not move it.
CREATE TABLE closed_periods (
    month     text COLLATE "C" PRIMARY KEY, -- 2026-11
    starts_at timestamptz NOT NULL,
    ends_at   timestamptz NOT NULL CHECK (ends_at > starts_at),
    zone      text NOT NULL,
    closed_at timestamptz NOT NULL,
    closed_by text NOT NULL,
    signer    text NOT NULL,
    entries   bigint NOT NULL,
    digest    text NOT NULL,
    sums      json NOT NULL, -- the totals of each source
    checks    json NOT NULL, -- run coverage and open mismatches, as they stood
    EXCLUDE USING gist (tstzrange(starts_at, ends_at) WITH &&)
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON closed_periods
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

-- Entries that changed a payment after the month of its credit was closed.
CREATE TABLE late_entries (
    entry     bigint PRIMARY KEY,
    booked_at timestamptz NOT NULL,
    month     text COLLATE "C" NOT NULL
);
CREATE INDEX late_entries_by_time ON late_entries (booked_at);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON late_entries
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

CREATE INDEX entries_of_unknown_amount ON entries (booked_at, id) WHERE amount IS NULL OR currency = '';

-- What an entry adds to a report: its kind's figure, and those that stand beside a credit.
-- An amount that is unknown, or has no currency, is counted under the empty currency and adds nothing.
-- +goose StatementBegin
CREATE FUNCTION figures_of(e entries) RETURNS TABLE (figure text, currency text, amount numeric) LANGUAGE sql IMMUTABLE AS $$
    SELECT * FROM (VALUES
        (e.kind, CASE WHEN e.amount IS NULL THEN '' ELSE e.currency END, CASE WHEN e.currency = '' THEN 0 ELSE coalesce(e.amount, 0) END),
        ('network_fee', e.coin, e.network_fee),
        ('overpaid', e.coin, e.overpaid),
        ('provider_fee', e.provider_fee_currency, e.provider_fee)) f (figure, currency, amount)
    WHERE NOT e.test AND (f.figure = e.kind OR (f.currency <> '' AND f.amount <> 0))
$$;
-- +goose StatementEnd

-- Sums of live entries, so that reports never add up the books. Writers only append changes by the quarter
-- of an hour, which suits every time zone; the changes are folded into quarters, hours and UTC days later.
CREATE TABLE entry_sum_changes (
    bucket   timestamptz NOT NULL,
    source   text COLLATE "C" NOT NULL,
    figure   text COLLATE "C" NOT NULL,
    currency text COLLATE "C" NOT NULL,
    entries  bigint NOT NULL,
    amount   numeric NOT NULL
) WITH (vacuum_truncate = off);
CREATE INDEX entry_sum_changes_by_time ON entry_sum_changes (bucket);
CREATE TABLE entry_sums (
    minutes  integer NOT NULL, -- the length of the bucket
    bucket   timestamptz NOT NULL,
    source   text COLLATE "C" NOT NULL,
    figure   text COLLATE "C" NOT NULL,
    currency text COLLATE "C" NOT NULL,
    entries  bigint NOT NULL,
    amount   numeric NOT NULL,
    PRIMARY KEY (minutes, bucket, source, figure, currency)
);

-- +goose StatementBegin
CREATE FUNCTION sum_entries() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    closed text;
BEGIN
    INSERT INTO entry_sum_changes
    SELECT date_bin('15 minutes', added.booked_at, 'epoch'), added.source, f.figure, f.currency, count(*), sum(f.amount)
    FROM added, figures_of(added) f GROUP BY 1, 2, 3, 4;

    SELECT month INTO closed FROM closed_periods p
    WHERE p.ends_at > (SELECT min(booked_at) FROM added)
      AND EXISTS (SELECT FROM added WHERE booked_at >= p.starts_at AND booked_at < p.ends_at) LIMIT 1;
    IF FOUND THEN
        RAISE EXCEPTION 'the month % is closed', closed;
    END IF;

    IF EXISTS (SELECT FROM added WHERE kind <> 'credit') THEN
        INSERT INTO late_entries
        SELECT added.id, added.booked_at, p.month
        FROM added, closed_periods p,
             LATERAL (SELECT booked_at FROM entries WHERE payment = added.payment AND NULLIF(kind = 'credit', false) OFFSET 0) credit
        WHERE added.kind <> 'credit' AND NOT added.test AND credit.booked_at >= p.starts_at AND credit.booked_at < p.ends_at;
    END IF;
    RETURN NULL;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER sum_inserted AFTER INSERT ON entries REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION sum_entries();
