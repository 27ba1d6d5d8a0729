-- +goose Up
ALTER TABLE payments
    ADD booked json,            -- rules.Booked
    ADD booked_dispute numeric, -- what lost disputes of a stated amount have taken back
    ADD charged_back boolean NOT NULL DEFAULT false; -- reversed only because those leave nothing

-- These two tables repeat what a payment's facts hold, so that refunds and disputes can be listed by their own dates.
CREATE TABLE refunds (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    payment     bigint NOT NULL,           -- payments.id
    provider_id text COLLATE "C" NOT NULL, -- empty for a refund that is known only from a rise in the running total
    number      integer NOT NULL,          -- counts a payment's refunds that have no id, and is 0 for the others
    source      text COLLATE "C" NOT NULL,
    status      text COLLATE "C" NOT NULL CHECK (status IN ('pending', 'succeeded', 'failed')),
    test        boolean NOT NULL,
    amount      numeric,
    currency    text COLLATE "C" NOT NULL,
    created_at  timestamptz NOT NULL,
    failed_at   timestamptz,
    UNIQUE (payment, provider_id, number)
);
CREATE INDEX refunds_by_facets ON refunds (source, status, test, created_at, id);
CREATE INDEX refunds_by_provider_id ON refunds (provider_id);

CREATE TABLE disputes (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    payment     bigint NOT NULL,
    provider_id text COLLATE "C" NOT NULL,
    number      integer NOT NULL,
    source      text COLLATE "C" NOT NULL,
    status      text COLLATE "C" NOT NULL CHECK (status IN ('open', 'won', 'lost')),
    test        boolean NOT NULL,
    amount      numeric, -- null when it is for the whole payment
    currency    text COLLATE "C" NOT NULL,
    created_at  timestamptz NOT NULL,
    due_at      timestamptz,
    recorded_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (payment, provider_id, number)
);
CREATE INDEX disputes_by_facets ON disputes (source, status, test, created_at, id);
CREATE INDEX disputes_open ON disputes (source) WHERE status = 'open';
CREATE INDEX disputes_by_provider_id ON disputes (provider_id);

-- The first release kept the amounts of successful refunds by id, a running total, and the status of one dispute.
-- It kept no dates, so the first entry that they caused stands in, or else the payment's last change.
-- No index finds these payments, so all are read, but only once and without parsing their facts.
CREATE TEMPORARY TABLE after_sale ON COMMIT DROP AS
SELECT id, source, test, currency, refunded_amount, changed_at, facts FROM payments
WHERE refunded_amount > 0 OR facts::text LIKE '%"refunds"%' OR facts::text LIKE '%"dispute"%';

INSERT INTO refunds (payment, provider_id, number, source, status, test, amount, currency, created_at)
SELECT p.id, refund.id, refund.number, source, 'succeeded', test, refund.amount, currency,
       coalesce((SELECT min(booked_at) FROM entries WHERE payment = p.id AND kind = 'refund'), changed_at)
FROM after_sale p, LATERAL (
    SELECT key, 0, value::numeric FROM json_each_text(facts->'refunds')
    UNION ALL
    SELECT '', 1, rest FROM (SELECT refunded_amount - coalesce(sum(value::numeric), 0) AS rest FROM json_each_text(facts->'refunds')) total WHERE rest > 0
) refund (id, number, amount)
ORDER BY p.id;

INSERT INTO disputes (payment, provider_id, number, source, status, test, currency, created_at)
SELECT id, '', 1, source, facts->>'dispute', test, currency,
       coalesce((SELECT min(booked_at) FROM entries WHERE payment = p.id AND kind = 'reversal'), changed_at)
FROM after_sale p WHERE facts->>'dispute' IS NOT NULL ORDER BY id;

-- A copy of the first release may go on running after this migration, and knows nothing of the two tables.
-- The trigger lists what it stores, in the same way. Later versions set tallyhook.lists_records and keep the tables themselves.
-- +goose StatementBegin
CREATE FUNCTION list_first_release_records() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF json_typeof(NEW.facts->'refunds') = 'array' THEN
        RETURN NULL;
    END IF;
    DELETE FROM refunds WHERE payment = NEW.id AND provider_id = '' AND (
        number > 1 OR NEW.refunded_amount <= (SELECT coalesce(sum(value::numeric), 0) FROM json_each_text(NEW.facts->'refunds')));
    INSERT INTO refunds (payment, provider_id, number, source, status, test, amount, currency, created_at)
    SELECT NEW.id, id, number, NEW.source, 'succeeded', NEW.test, amount, NEW.currency, NEW.changed_at FROM (
        SELECT key, 0, value::numeric FROM json_each_text(NEW.facts->'refunds')
        UNION ALL
        SELECT '', 1, rest FROM (SELECT NEW.refunded_amount - coalesce(sum(value::numeric), 0) AS rest FROM json_each_text(NEW.facts->'refunds')) total WHERE rest > 0
    ) refund (id, number, amount)
    ON CONFLICT (payment, provider_id, number) DO UPDATE SET amount = excluded.amount, currency = excluded.currency;
    INSERT INTO disputes (payment, provider_id, number, source, status, test, currency, created_at)
    SELECT NEW.id, '', 1, NEW.source, NEW.facts->>'dispute', NEW.test, NEW.currency, NEW.changed_at WHERE NEW.facts->>'dispute' IS NOT NULL
    ON CONFLICT (payment, provider_id, number) DO UPDATE SET status = excluded.status, currency = excluded.currency;
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER list_first_release_records AFTER INSERT OR UPDATE OF facts ON payments FOR EACH ROW
WHEN (current_setting('tallyhook.lists_records', true) IS NULL AND (NEW.refunded_amount > 0 OR NEW.facts::text LIKE '%"dispute"%'))
EXECUTE FUNCTION list_first_release_records();
