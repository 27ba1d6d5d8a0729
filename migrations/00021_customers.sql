-- +goose Up
-- The lock on the books (ledger.Lock), so that no change to them by a running server is halfway through these tables.
SELECT pg_advisory_xact_lock(x'74616c6c7901'::bigint);

-- Null while the payment is unpaid, and until the task below has reached it.
ALTER TABLE payments ADD paid_at timestamptz;

-- Search keys of a payment's details; see listing.Term. They hold the order of the list, so a page of a common one reads no more than that page.
CREATE TABLE payment_terms (
    term          bigint NOT NULL,
    first_seen_at timestamptz NOT NULL,
    payment       bigint NOT NULL, -- payments.id
    PRIMARY KEY (term, first_seen_at, payment)
);

-- Search keys of the provider's record in a mismatch, which is all that is known of a payment that awaits approval.
CREATE TABLE mismatch_terms (
    term     bigint NOT NULL,
    mismatch bigint NOT NULL,
    PRIMARY KEY (term, mismatch)
);
CREATE INDEX mismatch_terms_by_mismatch ON mismatch_terms (mismatch);

-- Payments whose customer was erased, on record or not.
CREATE TABLE erased_payments (
    payment_id text COLLATE "C" NOT NULL,
    source     text COLLATE "C" NOT NULL,
    PRIMARY KEY (payment_id, source)
);

-- The search keys of event and invoice ids, which tell a later delivery that names no payment as one of an erased customer.
CREATE TABLE erased_terms (
    term   bigint NOT NULL,
    source text COLLATE "C" NOT NULL,
    PRIMARY KEY (term, source)
);

-- Deliveries whose bodies go as soon as they have been processed and forwarded.
CREATE TABLE deliveries_to_erase (
    delivery_id bigint PRIMARY KEY,
    queued_at   timestamptz NOT NULL DEFAULT now(),
    due_at      timestamptz NOT NULL DEFAULT now()
);

-- A trigger, because a repeat or a rejected delivery is stored and never processed.
-- +goose StatementBegin
CREATE FUNCTION queue_deliveries_to_erase() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    IF EXISTS (SELECT FROM erased_payments) OR EXISTS (SELECT FROM erased_terms) THEN
        INSERT INTO deliveries_to_erase (delivery_id)
        SELECT id FROM added WHERE CASE payment_id
            WHEN '' THEN EXISTS (SELECT FROM erased_terms WHERE term = ANY (added.terms) AND source = added.source OFFSET 0)
            ELSE EXISTS (SELECT FROM erased_payments WHERE payment_id = added.payment_id AND source = added.source OFFSET 0) END;
    END IF;
    RETURN NULL;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER queue_to_erase AFTER INSERT ON deliveries REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION queue_deliveries_to_erase();

-- What is already stored is read again in the background. With no heartbeat, the task is taken up as an abandoned one.
INSERT INTO tasks (internal, kind, title, actor, params, fingerprint, heartbeat_at)
SELECT true, 'details.fill', 'details.fill', 'system', '{}', 'details.fill', '-infinity'
WHERE EXISTS (SELECT FROM payments) OR EXISTS (SELECT FROM deliveries) OR EXISTS (SELECT FROM mismatches);
