-- +goose Up
CREATE TABLE users (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    email           text NOT NULL UNIQUE,
    role            text NOT NULL CHECK (role IN ('support', 'finance', 'admin')),
    -- A user with neither a password nor a single sign-on subject is still invited.
    password_hash   text,
    sso_subject     text,
    disabled        boolean NOT NULL DEFAULT false,
    totp_secret     bytea,
    totp_enabled    boolean NOT NULL DEFAULT false,
    -- The last time step whose code was accepted, so that no code works twice.
    totp_step       bigint NOT NULL DEFAULT 0,
    created_at      timestamptz NOT NULL DEFAULT now(),
    last_sign_in_at timestamptz,
    CHECK (totp_secret IS NOT NULL OR NOT totp_enabled)
);

CREATE TABLE sign_ins (
    secret_hash bytea PRIMARY KEY,
    user_id     bigint NOT NULL REFERENCES users,
    awaits_code boolean NOT NULL,
    expires_at  timestamptz NOT NULL
);
CREATE INDEX sign_ins_by_user ON sign_ins (user_id);

-- An invitation with no user is a set-up link for the first admin.
CREATE TABLE invitations (
    secret_hash bytea PRIMARY KEY,
    user_id     bigint UNIQUE REFERENCES users,
    expires_at  timestamptz NOT NULL
);

CREATE TABLE recovery_codes (
    user_id   bigint NOT NULL REFERENCES users,
    code_hash bytea NOT NULL,
    PRIMARY KEY (user_id, code_hash)
);

CREATE TABLE sign_in_attempts (
    key_hash   bytea PRIMARY KEY,
    attempts   integer NOT NULL,
    expires_at timestamptz NOT NULL
);

CREATE TABLE api_tokens (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name         text NOT NULL,
    role         text NOT NULL CHECK (role IN ('orders', 'support', 'finance', 'admin')),
    secret_hash  bytea NOT NULL UNIQUE,
    ending       text NOT NULL,
    created_by   text NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT now(),
    last_used_at timestamptz,
    revoked_at   timestamptz
);
CREATE UNIQUE INDEX api_tokens_by_name ON api_tokens (name) WHERE revoked_at IS NULL;

-- The forms that were sent lately, so that a double click acts once.
CREATE TABLE submissions (
    form_hash  bytea PRIMARY KEY,
    -- What the first click was answered, sealed; NULL while it is being handled.
    outcome    bytea,
    expires_at timestamptz NOT NULL
);
