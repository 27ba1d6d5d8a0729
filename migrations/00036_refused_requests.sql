-- +goose Up
-- Requests to webhook URLs that were refused before they could become deliveries, per quarter of an
-- hour. No number of them adds more rows: unknown sources share one name, and the reasons are a fixed list.
CREATE TABLE refused_requests (
    bucket   timestamptz NOT NULL,
    source   text COLLATE "C" NOT NULL,
    reason   text COLLATE "C" NOT NULL,
    requests bigint NOT NULL,
    last_at  timestamptz NOT NULL,
    PRIMARY KEY (bucket, source, reason)
);
