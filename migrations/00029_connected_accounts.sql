-- +goose Up
-- The connected accounts that a source's payments have named, which its runs then read.
CREATE TABLE connected_accounts (
    source  text COLLATE "C" NOT NULL,
    account text COLLATE "C" NOT NULL,
    PRIMARY KEY (source, account)
);

-- Marks the entries whose money is a connected account's, and so is in neither the source's balance nor the journal.
ALTER TABLE entries ADD COLUMN connected boolean NOT NULL DEFAULT false;
