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

-- Sums of provider_sales by UTC day, so that a month's report adds up no more than a day of sales at each end.
CREATE TABLE provider_sale_sums (
    source   text COLLATE "C" NOT NULL,
    day      timestamptz NOT NULL,
    currency text COLLATE "C" NOT NULL,
    sales    bigint NOT NULL,
    amount   numeric NOT NULL,
    PRIMARY KEY (source, day, currency)
);

-- The trigger's argument is 1 for rows that came, and -1 for rows that went. Sales are written under the lock on the books.
-- +goose StatementBegin
CREATE FUNCTION sum_provider_sales() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    sign integer := TG_ARGV[0];
BEGIN
    INSERT INTO provider_sale_sums AS sums
    SELECT source, date_bin('1 day', paid_on, 'epoch'), currency, sign * count(*), sign * sum(amount)
    FROM changed WHERE paid_on IS NOT NULL AND amount IS NOT NULL GROUP BY 1, 2, 3
    ON CONFLICT (source, day, currency) DO UPDATE SET sales = sums.sales + excluded.sales, amount = sums.amount + excluded.amount;
    RETURN NULL;
END
$$;
-- +goose StatementEnd
CREATE TRIGGER sum_inserted AFTER INSERT ON provider_sales REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION sum_provider_sales(1);
CREATE TRIGGER sum_updated_from AFTER UPDATE ON provider_sales REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION sum_provider_sales('-1');
CREATE TRIGGER sum_updated_to AFTER UPDATE ON provider_sales REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION sum_provider_sales(1);
CREATE TRIGGER sum_deleted AFTER DELETE ON provider_sales REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION sum_provider_sales('-1');
INSERT INTO provider_sale_sums
SELECT source, date_bin('1 day', paid_on, 'epoch'), currency, count(*), sum(amount)
FROM provider_sales WHERE paid_on IS NOT NULL AND amount IS NOT NULL GROUP BY 1, 2, 3;
