-- +goose Up
-- The history. It is narrow because processing rewrites each row once.
CREATE TABLE deliveries (
    id                bigint PRIMARY KEY,
    received_at       timestamptz NOT NULL,
    source            text COLLATE "C" NOT NULL,
    type              text COLLATE "C" NOT NULL,
    status            text COLLATE "C" NOT NULL,
    decision          text COLLATE "C" NOT NULL, -- empty until there is one
    code              smallint NOT NULL,
    secret            integer NOT NULL,          -- the number of the secret that passed, or 0
    latency_us        integer NOT NULL,
    size              integer NOT NULL,          -- headers and body, as stored
    reason            text NOT NULL,
    event_id          text COLLATE "C" NOT NULL,
    payment_id        text COLLATE "C" NOT NULL,
    order_id          text COLLATE "C" NOT NULL,
    reported_state    text NOT NULL,
    terms             bigint[] NOT NULL,         -- its rows in delivery_terms
    original_decision text,                      -- the rejection that a re-check overturned
    original_reason   text,
    replayed_at       timestamptz,
    replay_reason     text
);
CREATE SEQUENCE delivery_ids OWNED BY deliveries.id;
CREATE INDEX deliveries_by_facets ON deliveries (source, type, status, decision, code, received_at, id);
CREATE INDEX deliveries_rejected ON deliveries (id) INCLUDE (size) WHERE status = 'rejected';

-- The exact bytes. Retention may delete these before their deliveries.
CREATE TABLE delivery_requests (
    delivery_id bigint PRIMARY KEY,
    remote_addr text NOT NULL,
    headers     bytea NOT NULL,
    body        bytea NOT NULL
);

-- Search keys; see listing.Term.
CREATE TABLE delivery_terms (
    term        bigint NOT NULL,
    delivery_id bigint NOT NULL,
    PRIMARY KEY (term, delivery_id)
);

-- Event keys are claimed by verified deliveries only, and kept for ever.
CREATE TABLE events (
    delivery_id bigint NOT NULL, -- the first
    key         text COLLATE "C" NOT NULL,
    source      text COLLATE "C" NOT NULL,
    PRIMARY KEY (key, source)
);

-- Events still to process. Deleting the row is the done-mark.
CREATE TABLE event_queue (
    delivery_id bigint PRIMARY KEY,
    due_at      timestamptz NOT NULL, -- infinity once the retries have run out
    attempts    integer NOT NULL DEFAULT 0,
    forward     boolean NOT NULL,     -- its body has yet to go to the destinations
    replay      boolean NOT NULL,
    lane        text COLLATE "C" NOT NULL -- the source whose API must be asked first, or empty
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, autovacuum_vacuum_cost_delay = 0, vacuum_truncate = off);
CREATE INDEX event_queue_due ON event_queue (lane, due_at, delivery_id);

-- Deliveries per quarter of an hour, so that charts never count the history. Writers only
-- append changes, which makes them wait for nobody; the changes are folded in later.
CREATE TABLE delivery_count_changes (
    bucket   timestamptz NOT NULL,
    source   text COLLATE "C" NOT NULL,
    decision text COLLATE "C" NOT NULL,
    stored   integer NOT NULL,
    unstored integer NOT NULL DEFAULT 0
) WITH (vacuum_truncate = off);
CREATE TABLE delivery_count_totals (
    bucket   timestamptz NOT NULL,
    source   text COLLATE "C" NOT NULL,
    decision text COLLATE "C" NOT NULL,
    stored   bigint NOT NULL,
    unstored bigint NOT NULL,
    PRIMARY KEY (bucket, source, decision)
);
CREATE VIEW delivery_counts AS
    SELECT * FROM delivery_count_totals
    UNION ALL
    SELECT bucket, source, decision, stored::bigint, unstored::bigint FROM delivery_count_changes;

-- +goose StatementBegin
CREATE FUNCTION count_deliveries() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO delivery_count_changes (bucket, source, decision, stored)
    SELECT date_bin('15 minutes', received_at, 'epoch'), source, decision, count(*) * TG_ARGV[0]::integer
    FROM counted WHERE decision <> '' GROUP BY 1, 2, 3;
    RETURN NULL;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER count_inserted AFTER INSERT ON deliveries REFERENCING NEW TABLE AS counted
    FOR EACH STATEMENT EXECUTE FUNCTION count_deliveries('1');
CREATE TRIGGER count_updated AFTER UPDATE ON deliveries REFERENCING NEW TABLE AS counted
    FOR EACH STATEMENT EXECUTE FUNCTION count_deliveries('1');
CREATE TRIGGER uncount_updated AFTER UPDATE ON deliveries REFERENCING OLD TABLE AS counted
    FOR EACH STATEMENT EXECUTE FUNCTION count_deliveries('-1');
