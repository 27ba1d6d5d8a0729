-- +goose Up
CREATE TABLE alerts (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind        text NOT NULL,
    source      text NOT NULL,
    destination text NOT NULL,
    title       text NOT NULL,
    detail      text NOT NULL,
    cause       text NOT NULL,
    link        text NOT NULL,
    opened_at   timestamptz NOT NULL,
    resolved_at timestamptz,
    -- When the channels were last told. Rows that are newer are news.
    told_at     timestamptz NOT NULL
);
CREATE UNIQUE INDEX alerts_open ON alerts (kind, source, destination) WHERE resolved_at IS NULL;
CREATE INDEX alerts_by_time ON alerts (opened_at, id);

-- The latest attempt on each channel.
CREATE TABLE alert_channels (
    name         text PRIMARY KEY,
    attempted_at timestamptz NOT NULL,
    error        text NOT NULL
);
