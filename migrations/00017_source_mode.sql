-- +goose Up
ALTER TABLE sources ADD mode text NOT NULL DEFAULT 'both' CHECK (mode IN ('live', 'test', 'both'));
