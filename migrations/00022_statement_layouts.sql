-- +goose Up
-- How a source's statements with one set of headings were confirmed to read. statement_formats still holds its last statement.
CREATE TABLE statement_mappings (
    source   text COLLATE "C" NOT NULL,
    headings bytea NOT NULL, -- their digest
    format   json NOT NULL,  -- statement.Format
    PRIMARY KEY (source, headings)
);

ALTER TABLE run_records ADD after_sale json; -- rules.AfterSale
