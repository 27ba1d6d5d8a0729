-- +goose Up
-- A known value sealed by the secret key, so that a server with another key refuses to start.
CREATE TABLE key_check (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    sealed   bytea NOT NULL
);
