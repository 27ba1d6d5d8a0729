-- +goose Up
CREATE TABLE tasks (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind         text NOT NULL,
    title        text NOT NULL,
    actor        text NOT NULL,
    params       json NOT NULL,
    -- A hash of kind, actor and params: equal for the two halves of a double click.
    fingerprint  bytea NOT NULL,
    status       text NOT NULL DEFAULT 'queued' CHECK (status IN ('queued', 'running', 'done', 'failed', 'cancelled')),
    done         bigint NOT NULL DEFAULT 0,
    total        bigint NOT NULL DEFAULT 0,
    cursor       json,
    result       text NOT NULL DEFAULT '',
    link         text NOT NULL DEFAULT '',
    error        text NOT NULL DEFAULT '',
    -- Rises each time a server takes the task, which shuts out the one before.
    turn         integer NOT NULL DEFAULT 0,
    -- Turns taken since the task last made progress.
    tries        integer NOT NULL DEFAULT 0,
    heartbeat_at timestamptz NOT NULL DEFAULT now(),
    created_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    finished_at  timestamptz
);
CREATE INDEX tasks_by_time ON tasks (created_at, id);
CREATE INDEX tasks_by_actor ON tasks (actor, created_at, id);
CREATE UNIQUE INDEX tasks_unfinished ON tasks (fingerprint) WHERE status IN ('queued', 'running');

CREATE TABLE files (
    id           text PRIMARY KEY,
    name         text NOT NULL,
    content_type text NOT NULL,
    owner        text NOT NULL,
    -- Null until the last chunk is written.
    size         bigint,
    expires_at   timestamptz NOT NULL
);

CREATE TABLE file_chunks (
    file_id text NOT NULL REFERENCES files ON DELETE CASCADE,
    number  bigint NOT NULL,
    bytes   bytea NOT NULL,
    PRIMARY KEY (file_id, number)
);
-- Most files are compressed already, and none is kept for long.
ALTER TABLE file_chunks ALTER bytes SET STORAGE EXTERNAL;
