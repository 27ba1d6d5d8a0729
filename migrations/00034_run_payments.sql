-- +goose Up
-- The payments that an unfinished import has counted. It meets one again in each later week that holds a refund or dispute of it.
CREATE TABLE run_payments (
    run_id     bigint NOT NULL,
    payment_id text COLLATE "C" NOT NULL,
    -- It was asked for by id, so its refunds and disputes have been counted too.
    from_api   boolean NOT NULL,
    PRIMARY KEY (run_id, payment_id)
);
