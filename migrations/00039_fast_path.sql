-- +goose Up
-- The headers and body of a verified webhook, compressed together; see deliveries.Pack. The two columns are then null,
-- which a server of the first release takes for a body that it cannot read yet, so it leaves the event in the queue.
ALTER TABLE delivery_requests ADD packed bytea, ALTER packed SET STORAGE EXTERNAL, ALTER headers DROP NOT NULL, ALTER body DROP NOT NULL;

-- A copy of the delivery's size, where intake has set it, which saves reading the delivery to fill a batch.
ALTER TABLE event_queue ADD size integer;

-- A search key that starts with its row's generation, which is a run of 524,288 ids. New keys then fall in one
-- small part of an index however large it is, and a search asks each generation. See listing.DatedTerms.
CREATE FUNCTION dated_term(term bigint, id bigint) RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS 'SELECT (id >> 19 << 44) | (term >> 19)';

-- The dated terms of the three ids that an ordinary webhook has. All other terms are in delivery_terms.
CREATE TABLE delivery_keys (
    delivery_id bigint NOT NULL,
    event_key   bigint NOT NULL,
    payment_key bigint NOT NULL,
    order_key   bigint
);
CREATE INDEX delivery_keys_by_event ON delivery_keys (event_key);
CREATE INDEX delivery_keys_by_payment ON delivery_keys (payment_key);
CREATE INDEX delivery_keys_by_order ON delivery_keys (order_key) WHERE order_key IS NOT NULL;
