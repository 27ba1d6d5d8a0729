-- +goose Up
-- What a posted form was answered, kept for a short while so that the browser can fetch it with a GET.
CREATE TABLE kept_forms (
    key_hash   bytea PRIMARY KEY,
    user_id    bigint NOT NULL,
    -- The page that the form was on.
    path       text NOT NULL,
    sealed     bytea NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX kept_forms_of_user ON kept_forms (user_id, expires_at);
