-- +goose Up
LOCK runs, run_records, run_findings, mismatches;

-- The rank and date of the record that a mismatch rests on. The rank is empty when it follows from what is on record here.
ALTER TABLE mismatches ADD evidence_rank text NOT NULL DEFAULT '' CHECK (evidence_rank IN ('', 'file', 'webhook', 'api')), ADD evidence_at timestamptz;
UPDATE mismatches SET
    evidence_rank = CASE WHEN via = 'statement' THEN 'file' WHEN via IN ('webhook', 'replay') THEN 'webhook' ELSE 'api' END,
    evidence_at = coalesce((SELECT until FROM runs WHERE id = run_id AND via = 'statement'), opened_at)
WHERE against = 'provider' AND kind <> 'dispute_lost' AND state IN ('open', 'dismissed');

-- A first approval counts only while the person who gave it is an admin.
UPDATE mismatches SET first_approver = '', agreed_plan = '', linked_order = '', reason = ''
WHERE state = 'open' AND first_approver IN (SELECT email FROM users WHERE disabled OR role <> 'admin');

-- The provider's best word on each live payment that a run or a check has met. Added up, it is the provider's total for a month.
CREATE TABLE provider_sales (
    payment_id text COLLATE "C" NOT NULL,
    source     text COLLATE "C" NOT NULL,
    paid_on    timestamptz, -- null if it was not paid
    amount     numeric,
    currency   text COLLATE "C" NOT NULL,
    from_api   boolean NOT NULL,
    stated_at  timestamptz NOT NULL,
    PRIMARY KEY (payment_id, source)
);
CREATE INDEX provider_sales_by_time ON provider_sales (source, paid_on) INCLUDE (amount, currency);

ALTER TABLE runs
    ADD kept_sales boolean NOT NULL DEFAULT false, -- false for a run of the first release, which wrote none
    ADD recheck_cursor text;                       -- where the next run goes on with older payments; null if this one did not

ALTER TABLE run_records
    ADD from_api boolean NOT NULL DEFAULT false, -- it was asked for by id
    ADD recheck boolean NOT NULL DEFAULT false;  -- it is asked for only to find refunds and disputes

ALTER TABLE run_findings DROP CONSTRAINT run_findings_outcome_check,
    ADD CHECK (outcome IN ('open', 'repaired', 'cleared', 'resend', 'unchecked', 'dismissed')) NOT VALID;
