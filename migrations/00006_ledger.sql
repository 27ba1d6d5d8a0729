-- +goose Up
-- Columns named *_term hold search keys; see listing.Term.

CREATE TABLE orders (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    order_id      text COLLATE "C" NOT NULL UNIQUE,
    amount        numeric NOT NULL CHECK (amount >= 0),
    currency      text COLLATE "C" NOT NULL,
    status        text COLLATE "C" NOT NULL CHECK (status IN ('open', 'paid', 'cancelled')),
    source        text COLLATE "C" NOT NULL,
    payment_id    text COLLATE "C" NOT NULL,
    customer      text NOT NULL,
    created_at    timestamptz NOT NULL,
    updated_at    timestamptz NOT NULL,
    order_term    bigint NOT NULL,
    payment_term  bigint,
    customer_term bigint
);
CREATE INDEX orders_by_facets ON orders (source, status, created_at, id);
CREATE INDEX orders_by_order_term ON orders (order_term);
CREATE INDEX orders_by_payment_term ON orders (payment_term) WHERE payment_term IS NOT NULL;
CREATE INDEX orders_by_customer_term ON orders (customer_term) WHERE customer_term IS NOT NULL;

CREATE TABLE payments (
    id                bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source            text COLLATE "C" NOT NULL,
    payment_id        text COLLATE "C" NOT NULL,
    facts             json NOT NULL, -- payment.Facts
    standing          text COLLATE "C" NOT NULL CHECK (standing IN ('unpaid', 'waiting', 'held', 'credited', 'reversed')),
    credited_amount   numeric,       -- after corrections
    credited_currency text COLLATE "C" NOT NULL,
    booked_refund     numeric,
    credited_at       timestamptz,
    via               text NOT NULL,
    event_key         text COLLATE "C" NOT NULL, -- the event that first said it was paid
    confirmed         boolean NOT NULL,          -- the provider's API said it was paid
    holds_order       boolean NOT NULL,
    version           integer NOT NULL,
    first_seen_at     timestamptz NOT NULL,
    changed_at        timestamptz NOT NULL,
    -- Derived from the columns above, for queries.
    order_id          text COLLATE "C" NOT NULL,
    state             text COLLATE "C" NOT NULL,
    test              boolean NOT NULL,
    amount            numeric,
    currency          text COLLATE "C" NOT NULL,
    refunded_amount   numeric NOT NULL,
    created_at        timestamptz,   -- at the provider
    payment_term      bigint NOT NULL,
    order_term        bigint,
    customer_term     bigint,
    tx_term           bigint,
    address_term      bigint,
    UNIQUE (payment_id, source),
    -- A payment that was reversed while it was held has no credit.
    CHECK (standing = 'reversed' OR (standing = 'credited') = (credited_at IS NOT NULL))
);
-- Finds an order's payments, and lets only one payment of a source settle it unasked.
CREATE UNIQUE INDEX payments_by_order ON payments (order_id, source, (NULLIF(holds_order, false))) WHERE order_id <> '';
CREATE INDEX payments_by_facets ON payments (source, standing, state, test, first_seen_at, id);
CREATE INDEX payments_by_payment_term ON payments (payment_term);
CREATE INDEX payments_by_order_term ON payments (order_term) WHERE order_term IS NOT NULL;
CREATE INDEX payments_by_customer_term ON payments (customer_term) WHERE customer_term IS NOT NULL;
CREATE INDEX payments_by_tx_term ON payments (tx_term) WHERE tx_term IS NOT NULL;
CREATE INDEX payments_by_address_term ON payments (address_term) WHERE address_term IS NOT NULL;

-- Payments whose order has just been registered or changed.
CREATE TABLE payments_to_settle (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source     text COLLATE "C" NOT NULL,
    payment_id text COLLATE "C" NOT NULL
);

-- The books. Amounts are signed, so a payment's net worth is the sum of its entries.
CREATE TABLE entries (
    id                    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    payment               bigint NOT NULL, -- payments.id
    source                text COLLATE "C" NOT NULL,
    kind                  text COLLATE "C" NOT NULL CHECK (kind IN ('credit', 'refund', 'reversal', 'correction', 'reinstatement')),
    amount                numeric,         -- NULL when nobody told us
    currency              text COLLATE "C" NOT NULL,
    test                  boolean NOT NULL,
    booked_at             timestamptz NOT NULL,
    via                   text NOT NULL,
    -- Evidence.
    event_key             text COLLATE "C" NOT NULL,
    confirmed             boolean NOT NULL,
    run_id                bigint,
    mismatch_id           bigint,
    -- On a credit: what stood beside the price, and how many notifications announced it.
    coin                  text COLLATE "C" NOT NULL,
    network_fee           numeric,
    overpaid              numeric,
    provider_fee          numeric,
    provider_fee_currency text COLLATE "C" NOT NULL,
    notifications         integer NOT NULL
);
-- Finds a payment's entries, and allows it one credit.
CREATE UNIQUE INDEX entries_one_credit ON entries (payment, (NULLIF(kind = 'credit', false)));
CREATE INDEX entries_by_facets ON entries (source, kind, currency, test, booked_at, id);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON entries
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

CREATE TABLE mismatches (
    id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind           text COLLATE "C" NOT NULL,
    subject        text COLLATE "C" NOT NULL,
    against        text NOT NULL CHECK (against IN ('provider', 'order', 'staff')),
    state          text COLLATE "C" NOT NULL CHECK (state IN ('open', 'repaired', 'approved', 'dismissed', 'cleared')),
    source         text COLLATE "C" NOT NULL,
    payment_id     text COLLATE "C" NOT NULL,
    order_id       text COLLATE "C" NOT NULL,
    summary        text NOT NULL,
    amount         numeric,
    currency       text COLLATE "C" NOT NULL,
    ours           json NOT NULL,
    theirs         json NOT NULL,
    report         json,
    fingerprint    text NOT NULL, -- the disagreeing facts; a decision lasts as long as they do
    cause          text NOT NULL,
    via            text NOT NULL,
    run_id         bigint,
    opened_at      timestamptz NOT NULL,
    closed_at      timestamptz,
    closed_by      text NOT NULL,
    reason         text NOT NULL,
    first_approver text NOT NULL,
    agreed_plan    text NOT NULL DEFAULT '', -- the digest of what the first approver agreed to
    linked_order   text COLLATE "C" NOT NULL DEFAULT '',
    payment_term   bigint,
    order_term     bigint,
    UNIQUE (subject, kind),
    CHECK ((state = 'open') = (closed_at IS NULL))
);
CREATE INDEX mismatches_by_facets ON mismatches (state, source, kind, opened_at, id);
CREATE INDEX mismatches_by_payment_term ON mismatches (payment_term);
CREATE INDEX mismatches_by_order_term ON mismatches (order_term);
CREATE INDEX mismatches_by_run ON mismatches (run_id, opened_at, id) WHERE run_id IS NOT NULL;

-- What a bulk decision did with each mismatch.
CREATE TABLE mismatch_outcomes (
    task_id     bigint NOT NULL REFERENCES tasks ON DELETE CASCADE,
    mismatch_id bigint NOT NULL,
    outcome     text NOT NULL CHECK (outcome IN ('approved', 'dismissed', 'first_approval', 'refused')),
    sentence    text NOT NULL,
    PRIMARY KEY (task_id, mismatch_id)
);

CREATE TABLE notes (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source      text COLLATE "C" NOT NULL,
    payment_id  text COLLATE "C" NOT NULL,
    mismatch_id bigint REFERENCES mismatches,
    kind        text NOT NULL CHECK (kind IN ('note', 'check')),
    actor       text NOT NULL,
    text        text NOT NULL,
    at          timestamptz NOT NULL
);
CREATE INDEX notes_by_payment ON notes (payment_id, source);
CREATE INDEX notes_by_mismatch ON notes (mismatch_id) WHERE mismatch_id IS NOT NULL;
