-- +goose Up
CREATE TABLE sources (
    name                  text COLLATE "C" PRIMARY KEY,
    provider              text NOT NULL,
    credentials           bytea NOT NULL, -- sealed: webhook secrets, API key, secret settings
    api_base_url          text NOT NULL,
    orders                text NOT NULL CHECK (orders IN ('optional', 'required')),
    repair                text NOT NULL CHECK (repair IN ('auto', 'review')),
    settings              jsonb NOT NULL,
    reconcile_every_hours integer NOT NULL,
    lookback_days         integer NOT NULL,
    silence_minutes       integer NOT NULL,
    created_at            timestamptz NOT NULL
);

-- Rises with every change to sources. Each server caches them, and intake stores
-- a delivery only if it was judged under the version that is still current.
CREATE TABLE sources_version (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    version  bigint NOT NULL
);
INSERT INTO sources_version (version) VALUES (1);
