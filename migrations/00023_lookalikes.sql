-- +goose Up
-- Finds the doubted payments of one amount, which a missing credit may repeat under another id.
CREATE INDEX mismatches_by_amount ON mismatches (amount, source, kind, state) WHERE kind IN ('not_paid', 'missing_credit');
