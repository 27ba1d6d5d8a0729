-- +goose Up
-- A report adds up late entries several times, and each lies on a different page of entries. So they carry what it needs.
-- The names are prefixed because the first release joins the two tables without qualifying its columns.
ALTER TABLE late_entries ADD entry_source text COLLATE "C", ADD entry_kind text COLLATE "C",
    ADD entry_currency text COLLATE "C", ADD entry_amount numeric, ADD entry_adjusts text COLLATE "C";

-- +goose StatementBegin
CREATE FUNCTION copy_late_entry() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    SELECT e.source, e.kind, f.currency, f.amount, e.adjusts
    INTO NEW.entry_source, NEW.entry_kind, NEW.entry_currency, NEW.entry_amount, NEW.entry_adjusts
    FROM entries e, figures_of(e) f WHERE e.id = NEW.entry AND f.figure = e.kind;
    RETURN NEW;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER copy_entry BEFORE INSERT OR UPDATE ON late_entries FOR EACH ROW EXECUTE FUNCTION copy_late_entry();

ALTER TABLE late_entries DISABLE TRIGGER append_only;
UPDATE late_entries SET entry = entry;
ALTER TABLE late_entries ENABLE TRIGGER append_only;
