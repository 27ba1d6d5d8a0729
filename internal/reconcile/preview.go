package reconcile

import (
	"context"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/sheet"
	"tallyhook/internal/sources"
)

// Limits on a statement.
const (
	MaxStatementRows = 1_000_000
	maxCurrencies    = 500
	maxStatuses      = 50
	previewRows      = 8
)

// Preview is a statement as a run would read it.
type Preview struct {
	// Rows are the first few.
	Rows []payment.Report
	// Unpaid and Repeated count rows; Skipped rows have a negative amount, or are unpaid and have no id.
	Paid, Unpaid, Repeated, Skipped int64
	// Totals hold the paid sums.
	Totals []Total
	// First and Last are the earliest and latest dates, in the statement's zone; zero if it has none.
	First, Last time.Time
}

func (p Preview) dates() string {
	return p.First.Format(time.DateOnly) + " to " + p.Last.Format(time.DateOnly)
}

// Period returns the whole days that the rows fall in; zero if they have no dates.
func (p Preview) Period() (since, until time.Time) {
	if p.First.IsZero() {
		return time.Time{}, time.Time{}
	}
	midnight := func(at time.Time) time.Time {
		return time.Date(at.Year(), at.Month(), at.Day(), 0, 0, 0, 0, at.Location())
	}
	return midnight(p.First), midnight(p.Last).AddDate(0, 0, 1)
}

// walk visits the payments of a statement, and counts the rows that hold none.
func (f Format) walk(ctx context.Context, file *sheet.File, source *sources.Source, visit func(sheet.Row, *payment.Report) error) (skipped int64, err error) {
	table, err := f.table(file, source)
	if err != nil {
		return 0, err
	}
	rows := 0
	for row, err := range table.Rows() {
		if err != nil {
			return 0, err
		}
		if rows++; rows > MaxStatementRows {
			return 0, fault.New(fault.TooLarge, "The statement has more than %d rows. Export a shorter period.", MaxStatementRows)
		}
		report, err := f.report(row, source)
		switch {
		case err != nil:
		case report == nil || report.PaymentID == "":
			skipped++
		default:
			err = visit(row, report)
		}
		if err != nil {
			return 0, err
		}
		if err := ctx.Err(); err != nil {
			return 0, err
		}
	}
	return skipped, nil
}

// Preview reads every row, and fails on the first that a run could not use.
func (d *Draft) Preview(ctx context.Context) (preview Preview, err error) {
	zone, err := d.Format.Location()
	if err != nil {
		return Preview{}, err
	}
	var tally Tally
	// Digests of each paid id and its price keep a million rows within a few tens of megabytes.
	seed, prices := maphash.MakeSeed(), map[uint64]uint64{}
	preview.Skipped, err = d.Format.walk(ctx, d.file, d.Source, func(row sheet.Row, report *payment.Report) error {
		preview.note(*report, zone)
		if report.State != payment.Paid {
			preview.Unpaid++
			return nil
		}
		id, price := maphash.String(seed, report.PaymentID), maphash.String(seed, report.Price.Amount.Decimal().String()+" "+report.Price.Currency)
		if earlier, repeated := prices[id]; repeated && earlier != price {
			return row.Invalid(columnAmount, "differs from an earlier row of payment %.60q. A statement needs one price for each payment: check the id column, or mark this row's status as not paid.", report.PaymentID)
		} else if repeated {
			preview.Repeated++
			return nil
		}
		prices[id] = price
		preview.Paid++
		if tally.countReport(report); len(tally.Totals) > maxCurrencies {
			return row.Invalid(columnCurrency, "makes more than %d currencies. Check that this is the currency column.", maxCurrencies)
		}
		return nil
	})
	if err == nil && len(preview.Rows) == 0 {
		err = fault.New(fault.Invalid, "The statement holds no payments.")
	}
	preview.Totals = tally.Totals
	return preview, err
}

func (p *Preview) note(report payment.Report, zone *time.Location) {
	if len(p.Rows) < previewRows {
		p.Rows = append(p.Rows, report)
	}
	if at := report.CreatedAt.In(zone); !at.IsZero() {
		if p.First.IsZero() || at.Before(p.First) {
			p.First = at
		}
		if at.After(p.Last) {
			p.Last = at
		}
	}
}

// Statuses returns every status of the rows that are not left out, in the order met.
func (d *Draft) Statuses() (statuses []string, err error) {
	if d.Format.StatusColumn() == "" {
		return nil, nil
	}
	table, err := d.Format.table(d.file, d.Source)
	if err != nil {
		return nil, err
	}
	for row, err := range table.Rows() {
		if err != nil {
			return nil, err
		}
		status := row.Text(columnStatus)
		if status == "" || slices.ContainsFunc(statuses, func(known string) bool { return strings.EqualFold(known, status) }) {
			continue
		}
		if amount, _ := row.Amount(columnAmount); amount.Sign() < 0 {
			continue
		}
		if statuses = append(statuses, status); len(statuses) > maxStatuses {
			return nil, row.Invalid(columnStatus, "makes more than %d statuses. Check that this is the status column.", maxStatuses)
		}
	}
	return statuses, nil
}
