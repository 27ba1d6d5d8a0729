-- +goose Up
-- When a re-check overturned a rejection. Earlier releases recorded that as a replay.
ALTER TABLE deliveries ADD COLUMN rechecked_at timestamptz;
-- Whether a check found the payment at the provider. It is null for a check that got no usable answer, and for a note.
ALTER TABLE notes ADD COLUMN found boolean;
