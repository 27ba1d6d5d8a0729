-- +goose Up
-- What each short run of ids holds, for the filters that have no index; see listing.Blocks. They are filled in the background.
CREATE TABLE delivery_blocks (
    first_id bigint PRIMARY KEY,
    last_id  bigint NOT NULL,
    received tstzrange NOT NULL,
    holds    integer[] NOT NULL -- latency_us
);
CREATE INDEX delivery_blocks_by_value ON delivery_blocks USING gin (holds) WITH (gin_pending_list_limit = 1024);

CREATE TABLE entry_blocks (
    first_id  bigint PRIMARY KEY,
    last_id   bigint NOT NULL,
    booked    tstzrange NOT NULL,
    effective tstzrange NOT NULL,
    holds     bigint[] NOT NULL -- a hash for each fee and overpayment, with its facet
);

-- Each goes on as movements_by_facets does, so that a filter on its first column or its condition reads one page of each facet.
CREATE INDEX movements_by_charged_currency ON movements (coalesce(charged_currency, currency), source, currency, kind, effective_at, id);
CREATE INDEX movements_with_fee ON movements (source, currency, kind, effective_at, id) WHERE fee <> 0 OR kind = 'fee';
