-- +goose Up
-- What a page has counted and asked about. It is kept while it can be confirmed, and then until its task ends.
CREATE TABLE confirmations (
    id         text PRIMARY KEY,
    kind       text NOT NULL,
    actor      text NOT NULL,
    params     json NOT NULL,
    total      bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- The ids of the counted rows in the order of work, a thousand to a row.
CREATE TABLE confirmation_rows (
    confirmation_id text NOT NULL REFERENCES confirmations ON DELETE CASCADE,
    number          bigint NOT NULL,
    row_ids         bigint[] NOT NULL,
    PRIMARY KEY (confirmation_id, number)
);

-- The confirmation or preview that started the task. It outlives both, so that a second use is always noticed.
ALTER TABLE tasks ADD confirmation_id text;
CREATE UNIQUE INDEX tasks_by_confirmation ON tasks (confirmation_id) WHERE confirmation_id IS NOT NULL;
