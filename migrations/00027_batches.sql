-- +goose Up
-- Each event of a batch is a delivery of its own. All three are null for an event that came alone.
ALTER TABLE deliveries
    ADD batch_id       bigint,  -- the batch's first delivery
    ADD batch_position integer, -- from 1; 0 for the events past the limit, which wait together for a replay
    ADD batch_size     integer;

-- With a batch_id, the body is the batch with only this delivery's event in it.
ALTER TABLE delivery_requests ADD batch_id bigint;

-- The exact bytes of a batch.
CREATE TABLE delivery_batches (
    id   bigint PRIMARY KEY,
    body bytea NOT NULL
);

-- They repeat every event, so they go with the first body that retention or an erasure deletes.
-- +goose StatementBegin
CREATE FUNCTION delete_delivery_batches() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    DELETE FROM delivery_batches WHERE id = ANY (ARRAY(SELECT DISTINCT batch_id FROM gone WHERE batch_id IS NOT NULL));
    RETURN NULL;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER delete_batches AFTER DELETE ON delivery_requests REFERENCING OLD TABLE AS gone
    FOR EACH STATEMENT EXECUTE FUNCTION delete_delivery_batches();
