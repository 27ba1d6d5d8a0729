package bank

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/payouts"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// Statement is what one uploaded file holds in one currency. It vouches for the days from FirstDay to LastDay.
type Statement struct {
	ID                          int64
	Account, Currency, FileName string
	FirstDay, LastDay           time.Time
	UploadedBy                  audit.Actor
	UploadedAt                  time.Time
	// Lines counts its lines, OwnLines those that no other statement has, and OwnMatches the payouts matched to these.
	Lines, OwnLines, OwnMatches int64
}

// onlyThere is the condition that no other statement has the line of a row of bank_statement_lines called had.
const onlyThere = `NOT EXISTS (SELECT FROM bank_statement_lines other WHERE other.line = had.line AND other.statement <> had.statement)`

// selectStatements looks for shared lines only on the days that another statement covers too, and for matches
// from the side of the matches. Both are few, while a page of statements may have every line of a year.
const selectStatements = `
	WITH page AS (SELECT * FROM bank_statements %s),
	matched AS (
		SELECT statement, count(*) FROM bank_matches m, LATERAL (
			SELECT min(statement) AS statement FROM bank_statement_lines WHERE line = m.line HAVING count(*) = 1) own
		WHERE m.unmatched_at IS NULL GROUP BY 1)
	SELECT id, account, currency, file_name, first_day, last_day, uploaded_by, uploaded_at,
	       lines, lines - shared AS own_lines, coalesce(matched.count, 0) AS own_matches
	FROM page s LEFT JOIN matched ON matched.statement = s.id,
	LATERAL (SELECT count(*) AS lines FROM bank_statement_lines WHERE statement = s.id) counted,
	LATERAL (
		SELECT count(*) AS shared FROM unnest((
			SELECT range_agg(daterange(greatest(other.first_day, s.first_day), least(other.last_day, s.last_day), '[]')) FROM bank_statements other
			WHERE (other.account, other.currency) = (s.account, s.currency) AND other.id <> s.id
			  AND other.first_day <= s.last_day AND other.last_day >= s.first_day)) days,
		LATERAL (SELECT id FROM bank_lines WHERE booked_on >= lower(days) AND booked_on < upper(days) OFFSET 0) l,
		LATERAL (SELECT FROM bank_statement_lines WHERE line = l.id HAVING count(*) > 1 AND bool_or(statement = s.id)) had) overlap
	ORDER BY uploaded_at DESC, id DESC`

// ReadStatementFilter reads the account parameter.
func ReadStatementFilter(params *listing.Params) (account string) { return params.Text("account") }

// ListStatements returns a page of the statements of one account or of all, the last uploaded first.
func ListStatements(ctx context.Context, db postgres.Querier, account string, request listing.Request) (listing.Page[Statement], error) {
	var where listing.Where
	where.Equal("account", account)
	query := fmt.Sprintf(selectStatements, where.Paged("uploaded_at", "id", request))
	rows, err := postgres.Collect(ctx, db, pgx.RowToStructByName[Statement], query, where.Args()...)
	return listing.NewPage(rows, request, func(s Statement) listing.Cursor { return listing.Cursor{Time: s.UploadedAt, ID: s.ID} }), err
}

// RemovalEffect stands for what removing the statement would do.
func (s Statement) RemovalEffect() string { return fmt.Sprint(s.OwnLines, "/", s.OwnMatches) }

// Removal asks to remove a statement.
type Removal struct {
	ID     int64
	Reason string
	// Shown, if set, is the RemovalEffect that a person confirmed.
	Shown string
}

// Remove takes back a statement with the lines that only it has, and their matches. An account goes with its last statement.
func (im *Importer) Remove(ctx context.Context, actor audit.Actor, removal Removal) (removed Statement, err error) {
	id, reason := removal.ID, removal.Reason
	if err := fault.At("reason", fault.CheckText("The reason", reason, 500)); err != nil {
		return removed, err
	}
	err = pgx.BeginFunc(ctx, im.service.options.Pool, func(tx pgx.Tx) error {
		if err := lockStatements(ctx, tx); err != nil {
			return err
		}
		if err := payouts.Lock(ctx, tx); err != nil {
			return err
		}
		missing := fault.New(fault.NotFound, "There is no bank statement %d. It may have been removed already.", id)
		if removed, err = postgres.One(ctx, tx, pgx.RowToStructByName[Statement], missing, fmt.Sprintf(selectStatements, "WHERE id = $1"), postgres.FreshPlan, id); err != nil {
			return err
		}
		if removal.Shown != "" && removal.Shown != removed.RemovalEffect() {
			return fault.New(fault.Conflict, "Nothing was removed, because the statement's lines or matches have changed since you opened the page. Review it and try again.")
		}
		unmatched, err := removeStatement(ctx, tx, removed)
		if err != nil {
			return err
		}
		return audit.Record(ctx, tx, audit.Action{Actor: actor, Name: "bank_statement.remove", Subject: "bank account " + removed.Account, Reason: reason, Before: struct {
			Statement int64    `json:"statement"`
			File      string   `json:"file"`
			Days      string   `json:"days"`
			Lines     int64    `json:"lines_removed"`
			Payouts   []string `json:"payouts_unmatched"`
		}{id, removed.FileName, removed.FirstDay.Format(time.DateOnly) + " to " + removed.LastDay.Format(time.DateOnly), removed.OwnLines, unmatched}})
	})
	if err != nil {
		return removed, err
	}
	return removed, im.service.Review(ctx)
}

// removeStatement returns the payouts that lose their match.
func removeStatement(ctx context.Context, tx pgx.Tx, statement Statement) (unmatched []string, err error) {
	const ownLines = `SELECT line FROM bank_statement_lines had WHERE statement = $1 AND ` + onlyThere
	var closedMonth *string
	err = tx.QueryRow(ctx, `
		SELECT min(coalesce(frozen_month(m.effective_at), frozen_month(m.unmatched_at))),
		       array_agg(p.source || ' ' || p.payout_id ORDER BY p.id) FILTER (WHERE m.unmatched_at IS NULL)
		FROM bank_matches m JOIN payouts p ON p.id = m.payout WHERE m.line IN (`+ownLines+`)`, postgres.FreshPlan, statement.ID).Scan(&closedMonth, &unmatched)
	if err != nil {
		return nil, err
	}
	if closedMonth != nil {
		return nil, fault.New(fault.Conflict, "This statement cannot be removed, because one of its lines was matched to a payout in the closed month %s.", *closedMonth)
	}
	if _, err := tx.Exec(ctx, `DELETE FROM bank_matches WHERE line IN (`+ownLines+`)`, postgres.FreshPlan, statement.ID); err != nil {
		return nil, err
	}
	if _, err := tx.Exec(ctx, `DELETE FROM bank_lines WHERE id IN (`+ownLines+`)`, postgres.FreshPlan, statement.ID); err != nil {
		return nil, err
	}
	shared, err := postgres.Collect(ctx, tx, pgx.RowTo[int64], `DELETE FROM bank_statement_lines WHERE statement = $1 RETURNING line`, postgres.FreshPlan, statement.ID)
	if err != nil {
		return nil, err
	}
	batch := &pgx.Batch{}
	batch.Queue(fmt.Sprintf(rewordLines, `SELECT unnest($1::bigint[])`), shared)
	batch.Queue(`DELETE FROM bank_statements WHERE id = $1`, statement.ID)
	batch.Queue(`DELETE FROM bank_accounts WHERE name = $1 AND NOT EXISTS (SELECT FROM bank_statements WHERE account = $1)`, statement.Account)
	return unmatched, tx.SendBatch(ctx, batch).Close()
}
