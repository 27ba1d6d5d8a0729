-- +goose Up
CREATE TABLE destinations (
    name                  text PRIMARY KEY,
    url                   text NOT NULL,
    secret                bytea,
    previous_secret       bytea,
    previous_secret_until timestamptz,
    payments              boolean NOT NULL,
    events                boolean NOT NULL,
    sources               text[] NOT NULL,
    types                 text[] NOT NULL,
    rate_limit            integer NOT NULL,
    paused                boolean NOT NULL DEFAULT false,
    -- The row outlives removal, so that what was pending can be failed in the background.
    removed               boolean NOT NULL DEFAULT false,
    created_at            timestamptz NOT NULL DEFAULT now(),
    -- Attempts that failed since the last one that succeeded.
    failures              bigint NOT NULL DEFAULT 0,
    failing_since         timestamptz,
    last_error            text NOT NULL DEFAULT '',
    delivered_at          timestamptz,
    -- One sender at a time holds a destination's lease; each new one raises turn.
    turn                  bigint NOT NULL DEFAULT 0,
    leased_until          timestamptz NOT NULL DEFAULT '-infinity'
) WITH (fillfactor = 20);

CREATE TABLE notifications (
    seq             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id              text COLLATE "C" NOT NULL UNIQUE,
    created_at      timestamptz NOT NULL DEFAULT now(),
    destination     text COLLATE "C" NOT NULL,
    source          text COLLATE "C" NOT NULL,
    type            text COLLATE "C" NOT NULL,
    payment_id      text NOT NULL,
    order_id        text NOT NULL,
    event_id        text NOT NULL,
    payment_term    bigint,
    order_term      bigint,
    -- True for a provider's event sent on with its original body.
    forwarded       boolean NOT NULL,
    body            bytea,
    status          text COLLATE "C" NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'delivered', 'failed')),
    next_attempt_at timestamptz DEFAULT now(),
    attempts        integer NOT NULL DEFAULT 0,
    -- The place in the retry schedule: attempts since the last resend.
    tries           integer NOT NULL DEFAULT 0,
    resends         integer NOT NULL DEFAULT 0,
    -- The rest repeats the latest attempt, for lists.
    url             text NOT NULL,
    attempted_at    timestamptz,
    code            integer NOT NULL DEFAULT 0,
    duration_us     bigint NOT NULL DEFAULT 0,
    error           text NOT NULL DEFAULT '',
    CHECK ((status = 'pending') = (next_attempt_at IS NOT NULL)),
    CHECK (status <> 'pending' OR body IS NOT NULL)
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX notifications_due ON notifications (destination, next_attempt_at, seq) WHERE next_attempt_at IS NOT NULL;
CREATE INDEX notifications_by_time ON notifications (created_at, seq);
CREATE INDEX notifications_by_group ON notifications (status, destination, source, type, created_at, seq);
CREATE INDEX notifications_by_payment ON notifications (payment_term) WHERE payment_term IS NOT NULL;
CREATE INDEX notifications_by_order ON notifications (order_term) WHERE order_term IS NOT NULL;
CREATE INDEX notifications_to_purge ON notifications (created_at) WHERE forwarded AND body IS NOT NULL AND status <> 'pending';

CREATE TABLE notification_attempts (
    notification_seq bigint NOT NULL,
    number           integer NOT NULL,
    at               timestamptz NOT NULL,
    url              text NOT NULL,
    code             integer NOT NULL,
    duration_us      bigint NOT NULL,
    error            text NOT NULL,
    reply            bytea,
    PRIMARY KEY (notification_seq, number)
);
CREATE INDEX notification_attempts_to_purge ON notification_attempts (at) WHERE reply IS NOT NULL;
