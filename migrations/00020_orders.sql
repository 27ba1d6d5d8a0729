-- +goose Up
-- Stored payments that are yet to be checked against an order that names them, or that is cancelled. They have their own queue,
-- so that they delay no live order and the previous release does not take them.
CREATE TABLE payments_to_upgrade (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    source     text COLLATE "C" NOT NULL,
    payment_id text COLLATE "C" NOT NULL
);
INSERT INTO payments_to_upgrade (source, payment_id)
SELECT payments.source, payments.payment_id FROM orders JOIN payments USING (order_id)
WHERE status = 'cancelled' AND standing = 'credited' AND state <> 'refunded'
UNION
SELECT payments.source, payment_id FROM orders JOIN payments USING (payment_id)
WHERE payment_id <> '' AND orders.source IN ('', payments.source) AND orders.order_id <> payments.order_id;

-- An order that names a payment, where neither the provider nor an admin has named that order.
CREATE TABLE order_links (
    payment_id text COLLATE "C" NOT NULL,
    source     text COLLATE "C" NOT NULL,
    order_id   text COLLATE "C" NOT NULL,
    PRIMARY KEY (payment_id, source, order_id)
);
CREATE INDEX order_links_by_order ON order_links (order_id);

-- One row for each source that has fulfil_within_minutes.
CREATE TABLE fulfilment_watches (
    source        text COLLATE "C" PRIMARY KEY,
    minutes       integer NOT NULL,         -- the source's two settings, as they were last seen
    live_from     timestamptz NOT NULL,
    checked_entry bigint NOT NULL DEFAULT 0 -- entries.id, up to which deadlines have been checked
);

-- Every stored order passed the narrower check, so none is read. This comes last, because it locks the table.
ALTER TABLE orders DROP CONSTRAINT orders_status_check,
    ADD CONSTRAINT orders_status_check CHECK (status IN ('open', 'paid', 'fulfilled', 'cancelled')) NOT VALID;
