-- +goose Up
ALTER TABLE sources
    ADD live_from timestamptz,
    ADD fulfil_within_minutes integer NOT NULL DEFAULT 0;
