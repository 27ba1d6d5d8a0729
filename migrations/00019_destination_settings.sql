-- +goose Up
ALTER TABLE destinations
    ADD signature    text NOT NULL DEFAULT 'standard' CHECK (signature IN ('standard', 'provider')),
    ADD header_names text[] NOT NULL DEFAULT '{}',
    -- Sealed: the names with their values.
    ADD headers      bytea;

-- The provider's own headers of a forwarded event, as HTTP writes them.
ALTER TABLE notifications ADD headers bytea;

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
