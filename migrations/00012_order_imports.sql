-- +goose Up
-- Imported orders whose payments have yet to be looked up, a few thousand to a row.
CREATE TABLE orders_to_follow (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    order_ids text[] NOT NULL
);
