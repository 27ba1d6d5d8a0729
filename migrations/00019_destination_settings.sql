-- +goose Up
ALTER TABLE destinations
    ADD signature    text NOT NULL DEFAULT 'standard' CHECK (signature IN ('standard', 'provider')),
    ADD header_names text[] NOT NULL DEFAULT '{}',
    -- Sealed: the names with their values.
    ADD headers      bytea,
    -- When the app answered 410, if that is why the destination is paused.
    ADD gone_at      timestamptz,
    ADD auto_resend  boolean NOT NULL DEFAULT false,
    -- The oldest notification that has failed an attempt since the destination last recovered.
    ADD missed_from  bigint,
    -- When a failing destination that resends by itself is next tried.
    ADD probe_at     timestamptz,
    -- The task of its latest resend in order, or 0.
    ADD resend_task  bigint NOT NULL DEFAULT 0;

ALTER TABLE notifications
    -- The provider's own headers of a forwarded event, as HTTP writes them.
    ADD headers  bytea,
    -- Whether its next attempt waits for the answer to the one before it.
    ADD in_order boolean NOT NULL DEFAULT false;

-- Headers can say as much as a body, so whatever drops the body drops them.
-- +goose StatementBegin
CREATE FUNCTION drop_notification_headers() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.headers := NULL;
    RETURN NEW;
END $$;
-- +goose StatementEnd
CREATE TRIGGER drop_headers_with_body BEFORE UPDATE OF body ON notifications
    FOR EACH ROW WHEN (NEW.body IS NULL AND NEW.headers IS NOT NULL) EXECUTE FUNCTION drop_notification_headers();
