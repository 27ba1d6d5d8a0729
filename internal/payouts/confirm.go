package payouts

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// Confirmation sets a balance that the provider stated beside what the movements add up to at that time.
type Confirmation struct {
	At       time.Time      `json:"at"`
	StatedBy string         `json:"stated_by" doc:"api, file, or the person who entered it."`
	Stated   payment.Amount `json:"stated"`
	// Difference is Stated less the movements.
	Difference payment.Amount `json:"difference" doc:"The stated balance less what the movements add up to at that time."`
	// First is set for the balance from which the opening balance was worked out, which therefore cannot differ.
	First bool `json:"first" doc:"Whether the opening balance was worked back from this one."`
}

// The balance that proves most is the earliest one from the end on, unless that is the first of its stretch.
// Without one, the latest before the end shows whether anything was wrong by then.
var selectConfirmation = `
	WITH stated AS NOT MATERIALIZED (SELECT * FROM stated_balances WHERE source = $1 AND currency = $2 AND at BETWEEN $3 AND $4),
	chosen AS (
		SELECT *, at = (SELECT min(at) FROM stated) AS first FROM (
			(SELECT * FROM stated WHERE at >= $5 ORDER BY at LIMIT 2) UNION ALL (SELECT * FROM stated WHERE at < $5 ORDER BY at DESC LIMIT 1)) near
		ORDER BY at < $5, first, at LIMIT 1)
	SELECT at, stated_by, amount AS stated, amount - ` + heldAt("$1", "$2", "chosen.at") + ` AS difference, first FROM chosen`

// Confirm checks a balance as it stood at end, by the balances that were stated within a stretch of time. It returns nil if there are none.
func Confirm(ctx context.Context, db postgres.Querier, balance Balance, stretch listing.Range, end time.Time) (*Confirmation, error) {
	found, err := postgres.Collect(ctx, db, pgx.RowToAddrOfStructByName[Confirmation], selectConfirmation,
		postgres.FreshPlan, balance.Source, balance.Currency, stretch.From, stretch.To, end)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	found[0].At = found[0].At.UTC()
	payment.Align(&found[0].Stated, &found[0].Difference, &balance.Closing)
	return found[0], nil
}

// StatedBalance is what a person read in the provider's own records.
type StatedBalance struct {
	Source string    `json:"source"`
	At     time.Time `json:"at"`
	payment.Money
}

// EnterBalance records a balance for a provider whose API or files give none. A second one for the same time replaces the first.
func EnterBalance(ctx context.Context, tx pgx.Tx, actor audit.Actor, balance StatedBalance, now time.Time) error {
	if !balance.Amount.Known() {
		return fault.At("amount", fault.New(fault.Invalid, "Enter the balance as a number, such as 1250.00."))
	}
	if err := Lock(ctx, tx); err != nil {
		return err
	}
	var moves, read, byAPI bool
	err := tx.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM movement_sums WHERE source = $1 AND currency = $2),
		       EXISTS (SELECT FROM movement_spans WHERE source = $1 AND NOT only_payments AND $3 BETWEEN starts_at AND ends_at),
		       EXISTS (SELECT FROM stated_balances WHERE source = $1 AND currency = $2 AND at = $3 AND stated_by = 'api')`,
		balance.Source, balance.Currency, balance.At).Scan(&moves, &read, &byAPI)
	switch {
	case err != nil:
		return fmt.Errorf("check the balance: %w", err)
	case !moves:
		return fault.New(fault.Invalid, "Source %.100q has no movements in %.40q, so there is no balance to check.", balance.Source, balance.Currency)
	case !read:
		return fault.New(fault.Conflict, "The movements of %s are incomplete for that time, so a balance cannot be checked. Start a run or upload a statement that covers it.", balance.Source)
	case byAPI:
		return fault.New(fault.Conflict, "The provider's API has already reported the balance for that time.")
	}
	if err := saveBalances(ctx, tx, Reading{Source: balance.Source, Now: now}, string(actor), balance.At, []payment.Money{balance.Money}); err != nil {
		return err
	}
	if err := BringForward(ctx, tx, balance.Source, now); err != nil {
		return err
	}
	return audit.Record(ctx, tx, audit.Action{Actor: actor, Name: "balance.enter", Subject: "source " + balance.Source, After: balance})
}
