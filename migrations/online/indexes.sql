-- Changes to the indexes of tables that a release may already have filled. In a numbered migration, each would
-- stop webhooks while it read the whole table. Here it runs at start if its table is small, and otherwise
-- CONCURRENTLY once the server is answering. So a query must be right without its index, if slower.
--
-- A statement is CREATE [UNIQUE] INDEX name ON table, or DROP INDEX name, and they run in order. The catalog tells what
-- is done, by name alone: to change an index, replace its statement with one for a new name, and drop the old name after it.

-- Dated, so that a new payment does not touch a random page of each. They come first, because every search needs them.
CREATE INDEX payments_by_dated_payment_term ON payments (dated_term(payment_term, id));
CREATE INDEX payments_by_dated_order_term ON payments (dated_term(order_term, id)) WHERE order_term IS NOT NULL;

-- Entries by their effective date.
CREATE INDEX entries_by_effect ON entries (source, kind, currency, test, coalesce(effective_at, booked_at), id);
CREATE INDEX entries_that_adjust ON entries (coalesce(effective_at, booked_at)) WHERE adjusts IS NOT NULL AND NOT test;
CREATE INDEX entries_of_connected_accounts ON entries (coalesce(effective_at, booked_at))
    INCLUDE (effective_at, booked_at, source, kind, currency, amount, adjusts) WHERE connected AND NOT test;

-- What a destination missed, for a resend in order.
CREATE INDEX notifications_missed ON notifications (destination, seq)
    WHERE (status = 'failed' OR status = 'pending' AND tries > 0) AND body IS NOT NULL;
-- Finds the forwarded copy of an event that names no payment.
CREATE INDEX notifications_by_event ON notifications (event_id) WHERE forwarded AND payment_id = '';

CREATE INDEX deliveries_recovered ON deliveries (recovered_by) WHERE recovered_by IS NOT NULL;
CREATE INDEX deliveries_recovered_by_time ON deliveries (received_at, id) WHERE recovered_by IS NOT NULL;
CREATE INDEX deliveries_by_batch ON deliveries (batch_id) WHERE batch_id IS NOT NULL;

CREATE INDEX payments_by_paid_date ON payments (source, standing, state, test, paid_at, id) WHERE paid_at IS NOT NULL;
CREATE INDEX payments_by_amount ON payments (amount, source, standing, state, test, first_seen_at, id) WHERE amount IS NOT NULL;

-- The dated indexes replace these. They go last, because a copy of the first release searches by them.
DROP INDEX payments_by_payment_term;
DROP INDEX payments_by_order_term;
