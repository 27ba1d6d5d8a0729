package reports

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/ledger"
	"tallyhook/internal/payouts"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

const (
	closeAttempts  = 3
	maxSignerRunes = 200
	// formatKnownLater is the first Format whose count of unknown amounts leaves out those that became known before the close.
	formatKnownLater = 3
)

var errBooksMoved = errors.New("the month changed while it was being added up")

// Closing is the record of a closed month. The database refuses to change it.
type Closing struct {
	Month Month
	listing.Range
	// ZoneName is the business time zone that the month was closed in.
	ZoneName string
	ClosedAt time.Time
	ClosedBy audit.Actor
	// Signer is the name that ClosedBy signed with.
	Signer  string
	Entries int64
	// Digest is the SHA-256 of the month's live entries, in hex.
	Digest string
	// Format numbers the rules by which the month was added up, which it keeps.
	Format int

	sums     []sum
	checks   Checks
	monthEnd *MonthEnd
}

// SignedBy names the signer and the account.
func (c *Closing) SignedBy() string {
	if c.Signer == string(c.ClosedBy) {
		return c.Signer
	}
	return fmt.Sprintf("%s (%s)", c.Signer, c.ClosedBy)
}

func (c *Closing) period() (Period, error) {
	zone, err := time.LoadLocation(c.ZoneName)
	if err != nil {
		return Period{}, fmt.Errorf("the time zone of %s: %w", c.Month, err)
	}
	return Period{Month: c.Month, Range: c.Range, Zone: zone, Closing: c}, nil
}

// Closings returns every closed month, newest first.
func Closings(ctx context.Context, db postgres.Querier) ([]*Closing, error) {
	return readClosings(ctx, db, "0000-00", "9999-99")
}

func readClosings(ctx context.Context, db postgres.Querier, first, last Month) ([]*Closing, error) {
	return postgres.Collect(ctx, db, func(row pgx.CollectableRow) (*Closing, error) {
		stored, err := pgx.RowToStructByName[struct {
			Closing
			Sums     []sum
			Checks   Checks
			MonthEnd *MonthEnd
		}](row)
		stored.sums, stored.checks, stored.monthEnd = stored.Sums, stored.Checks, stored.MonthEnd
		return &stored.Closing, err
	}, `SELECT month, starts_at AS "from", ends_at AS "to", zone AS zone_name, closed_at, closed_by, signer, entries, digest, sums, checks, month_end, format
		FROM closed_periods WHERE month BETWEEN $1 AND $2 ORDER BY month DESC`, first, last)
}

// Close freezes a month that has ended. signer is the actor if empty.
//
// The month is added up without the lock on the books, so that crediting goes on. The
// lock is then held only to see that nothing has been added, and to write the record.
func (s *Service) Close(ctx context.Context, actor audit.Actor, month Month, signer string) (*Closing, error) {
	if signer == "" {
		signer = string(actor)
	} else if len([]rune(signer)) > maxSignerRunes {
		return nil, fault.At("signer", fault.New(fault.Invalid, "The signer's name may have at most %d characters.", maxSignerRunes))
	}
	for range closeAttempts {
		closing := &Closing{Month: month, ZoneName: s.options.Zone.String(), ClosedBy: actor, Signer: signer, Format: formatKnownLater}
		var lastEntry int64
		err := s.longSnapshot(ctx, func(tx pgx.Tx) error {
			// Entries are numbered under the lock, so any that this snapshot lacks has a higher id.
			if err := tx.QueryRow(ctx, `SELECT coalesce(max(id), 0) FROM entries`, freshPlan()...).Scan(&lastEntry); err != nil {
				return err
			}
			return s.draft(ctx, tx, closing)
		})
		if err != nil {
			return nil, err
		}
		err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error { return s.seal(ctx, tx, closing, lastEntry) })
		if !errors.Is(err, errBooksMoved) {
			return closing, err
		}
	}
	return nil, fault.New(fault.Conflict,
		"Entries are still being booked into %s, so it was not closed. Wait for any run to end, check that every server's clock is right, and try again.", month.Name())
}

func (s *Service) closable(ctx context.Context, db postgres.Querier, month Month) (Period, error) {
	period, err := monthPeriod(ctx, db, month, s.options.Zone)
	switch {
	case err != nil:
		return period, err
	case period.Closing != nil:
		return period, fault.New(fault.Conflict, "%s is already closed, by %s.", month.Name(), period.Closing.SignedBy())
	case s.options.Now().Before(period.To):
		return period, fault.New(fault.Conflict, "%s has not ended yet in the time zone %s, so it cannot be closed.", month.Name(), period.Zone)
	}
	return period, nil
}

func (s *Service) draft(ctx context.Context, db postgres.Querier, closing *Closing) error {
	period, err := s.closable(ctx, db, closing.Month)
	if err != nil {
		return err
	}
	closing.Range = period.Range
	if closing.sums, err = sumEntries(ctx, db, period.Range); err != nil {
		return err
	}
	if closing.checks, err = s.readChecks(ctx, db, period, closing.sums, true); err != nil {
		return err
	}
	closing.Digest, closing.Entries, err = digest(ctx, db, period.Range)
	return err
}

func (s *Service) seal(ctx context.Context, tx pgx.Tx, c *Closing, lastEntry int64) error {
	// The month end is quick to read, so it is read while movements and matches are held still. Crediting goes on meanwhile.
	if err := payouts.Lock(ctx, tx); err != nil {
		return err
	}
	var err error
	if c.monthEnd, err = s.readMonthEnd(ctx, tx, Period{Month: c.Month, Range: c.Range, Zone: s.options.Zone}, c.sums, c.checks); err != nil {
		return err
	}
	if err := ledger.Lock(ctx, tx); err != nil {
		return err
	}
	period, err := s.closable(ctx, tx, c.Month)
	if err != nil {
		return err
	}
	var added bool
	err = tx.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM (SELECT effective_at, booked_at FROM entries WHERE id > $1 OFFSET 0) newer WHERE `+takesEffect("$2", "$3")+`)`,
		freshPlan(lastEntry, c.From, c.To)...).Scan(&added)
	if err != nil {
		return err
	}
	if added || !period.From.Equal(c.From) || !period.To.Equal(c.To) {
		return errBooksMoved
	}
	c.ClosedAt = s.options.Now().Truncate(time.Microsecond)
	_, err = tx.Exec(ctx, `
		INSERT INTO closed_periods (month, starts_at, ends_at, zone, closed_at, closed_by, signer, entries, digest, sums, checks, month_end, format)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)`,
		c.Month, c.From, c.To, c.ZoneName, c.ClosedAt, c.ClosedBy, c.Signer, c.Entries, c.Digest, append([]sum{}, c.sums...), append(Checks{}, c.checks...), c.monthEnd, c.Format)
	if err != nil {
		return fmt.Errorf("close %s: %w", c.Month, err)
	}
	return audit.Record(ctx, tx, audit.Action{Actor: c.ClosedBy, Name: "period.close", Subject: c.Month.subject(), After: struct {
		Signer  string `json:"signer"`
		Entries int64  `json:"entries"`
		Digest  string `json:"digest"`
	}{c.Signer, c.Entries, c.Digest}})
}

func (m Month) subject() string { return "period " + string(m) }
