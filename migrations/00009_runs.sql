-- +goose Up
CREATE TABLE runs (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source      text COLLATE "C" NOT NULL,
    method      text NOT NULL CHECK (method IN ('list', 'lookup', 'statement')),
    since       timestamptz NOT NULL,
    until       timestamptz NOT NULL CHECK (until > since),
    dry_run     boolean NOT NULL,
    actor       text NOT NULL,
    due_at      timestamptz, -- the turn of the schedule that it serves
    statement   json,        -- reconcile.Statement
    status      text NOT NULL DEFAULT 'queued' CHECK (status IN ('queued', 'running', 'complete', 'incomplete', 'cancelled')),
    stage       text NOT NULL DEFAULT 'reading',
    done        bigint NOT NULL DEFAULT 0,
    total       bigint NOT NULL DEFAULT 0,
    cause       text NOT NULL DEFAULT '',
    tally       json NOT NULL DEFAULT '{}', -- reconcile.Tally
    -- Rises each time a server takes the run, which shuts out the one before.
    turn        integer NOT NULL DEFAULT 0,
    lease_until timestamptz NOT NULL DEFAULT '-infinity',
    created_at  timestamptz NOT NULL,
    finished_at timestamptz,
    UNIQUE (source, due_at)
);
CREATE UNIQUE INDEX runs_unfinished ON runs (source) WHERE status IN ('queued', 'running');
CREATE INDEX runs_by_time ON runs (created_at, id);
CREATE INDEX runs_by_source ON runs (source, created_at, id);

-- The provider's side of an unfinished run. It is logged: a crash that emptied
-- it would make every payment look absent.
CREATE TABLE run_records (
    payment_id  text COLLATE "C" NOT NULL,
    run_id      bigint NOT NULL,
    step        text NOT NULL CHECK (step IN ('ask', 'compare', 'done')),
    order_id    text COLLATE "C" NOT NULL,
    kind        text NOT NULL,
    happened_at timestamptz NOT NULL,
    verdict     smallint NOT NULL, -- reconcile.verdict
    report      json,
    read_at     timestamptz NOT NULL,
    PRIMARY KEY (payment_id, run_id)
);
-- No other index starts with run_id, whose statistics are always out of date.
CREATE INDEX run_records_waiting ON run_records (run_id, step, happened_at, payment_id) WHERE step <> 'done';
CREATE INDEX run_records_by_order ON run_records (order_id, run_id) WHERE order_id <> '';

-- Orders that an unfinished run has yet to check.
CREATE TABLE run_orders (
    run_id   bigint NOT NULL,
    order_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (run_id, order_id)
);

CREATE TABLE run_findings (
    run_id      bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    id          bigint GENERATED ALWAYS AS IDENTITY,
    outcome     text NOT NULL CHECK (outcome IN ('open', 'repaired', 'cleared', 'resend')),
    kind        text NOT NULL,
    mismatch_id bigint,
    payment_id  text NOT NULL,
    order_id    text NOT NULL,
    summary     text NOT NULL,
    amount      numeric,
    currency    text NOT NULL,
    cause       text NOT NULL,
    PRIMARY KEY (run_id, outcome, id)
);

-- How each source's statement files were last confirmed to read.
CREATE TABLE statement_formats (
    source text COLLATE "C" PRIMARY KEY,
    format json NOT NULL, -- reconcile.Format
    until  timestamptz NOT NULL
);
