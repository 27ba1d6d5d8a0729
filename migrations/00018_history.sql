-- +goose Up
LOCK runs, sources, deliveries;

ALTER TABLE sources
    ADD live_from timestamptz,
    ADD fulfil_within_minutes integer NOT NULL DEFAULT 0;

-- An import of history is a run.
ALTER TABLE runs
    ADD history boolean NOT NULL DEFAULT false,
    ADD requests_per_second integer NOT NULL DEFAULT 0,
    ADD reached timestamptz; -- an import from the API has booked what was created before this

-- The run that read the event from the provider's API, because no webhook had brought it.
ALTER TABLE deliveries ADD recovered_by bigint;
