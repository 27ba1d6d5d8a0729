package reconcile

import (
	"context"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/reconcile/layout"
	"tallyhook/internal/reconcile/statement"
)

const (
	maxCurrencies = 500
	previewRows   = 8
)

// Preview is a statement as a run would read it.
type Preview struct {
	// Rows are the first few.
	Rows []statement.Line
	// Paid counts payments. Unpaid counts rows, and Repeated the further rows of a paid payment.
	Paid, Unpaid, Repeated int64
	// AfterSale counts the refunds, disputes and the like that are compared, and LeftOut the rows that are not.
	AfterSale, LeftOut statement.Counts
	// Totals hold the paid sums.
	Totals []Total
	// First and Last are the earliest and latest dates, in the statement's zone; zero if it has none.
	First, Last time.Time
	// Balance is what the file brings beside its payments: movements, payouts and stated balances.
	Balance statement.Balance

	// listed holds every payment's id, with a checksum of its price if it is paid.
	listed *statement.Digests[string]
	sample sample
}

func (p Preview) dates() string {
	return p.First.Format(time.DateOnly) + " to " + p.Last.Format(time.DateOnly)
}

func midnight(at time.Time) time.Time {
	return listing.StartOfDay(at.Year(), at.Month(), at.Day(), at.Location())
}

// Period returns the whole days that the rows fall in; zero if they have no dates.
func (p Preview) Period() (since, until time.Time) {
	if p.First.IsZero() {
		return time.Time{}, time.Time{}
	}
	return midnight(p.First), listing.StartOfDay(p.Last.Year(), p.Last.Month(), p.Last.Day()+1, p.Last.Location())
}

// span is the period when nobody confirms one. It ends with the last row, since the file may have been exported just after it.
func (p Preview) span() (since, until time.Time) {
	if since, until = p.Period(); !p.Last.Equal(midnight(p.Last)) {
		until = p.Last.Add(time.Second)
	}
	return since, until
}

// Preview reads every row, and fails on the first that a run could not use.
func (d *Draft) Preview(ctx context.Context) (Preview, error) {
	reader, err := statement.NewReader(d.file, d.Format, d.Source)
	if err != nil {
		return Preview{}, err
	}
	preview, known := Preview{listed: statement.NewDigests[string]()}, d.Format.Known()
	zone, _ := d.Format.Location() // The reader has checked it.
	var tally Tally
	err = reader.Walk(ctx, func(line statement.Line) error {
		if !d.Format.Has(layout.Zone) {
			line.CreatedAt = line.CreatedAt.In(zone)
		}
		preview.note(line)
		switch {
		case line.LeftOut:
			preview.LeftOut.Add(line.Kind)
		case line.Repeat:
			preview.Repeated++
		case line.Kind != layout.Payment:
			preview.AfterSale.Add(line.Kind)
		case !line.IsPaid():
			if !preview.listed.Has(line.PaymentID) {
				preview.listed.Set(line.PaymentID, 0)
			}
			preview.Unpaid++
		default:
			return preview.countSale(line, &tally, known.AddsUp)
		}
		return nil
	})
	if err != nil {
		return preview, err
	}
	preview.Totals, preview.Balance = tally.Totals, reader.Balance()
	// A batch or a month may hold nothing but fees and payouts. Any other such file was filtered, and would make every payment look missing.
	mayLackPayments := preview.Balance.Movements > 0 && (known.ByPayout || known.OnlyPayouts || preview.Balance.Holds == statement.Everything)
	if preview.Paid+preview.Unpaid+preview.AfterSale.Total() == 0 && !mayLackPayments {
		return preview, fault.New(fault.Invalid, "The statement holds no payments, refunds or disputes.")
	}
	return preview, nil
}

func (p *Preview) countSale(line statement.Line, tally *Tally, addsUp bool) error {
	price := line.Price
	if addsUp {
		price.Amount = payment.Amount{}
	}
	checksum := statement.Checksum(price.Currency, price.Amount)
	switch earlier := p.listed.Get(line.PaymentID); {
	case earlier == 0:
		p.listed.Set(line.PaymentID, checksum)
		p.Paid++
		p.sample.offer(line)
		tally.countReport(&line.Report)
	case earlier != checksum:
		return line.Row.Invalid(layout.Amount, "differs from an earlier row of payment %.60q. A statement needs one price for each payment: "+
			"check the id column, pick the column that tells refunds from payments, or mark this row's status as not paid.", line.PaymentID)
	case addsUp:
		paid := &tally.totalOf(line.Price).Paid
		paid.Amount = paid.Amount.Add(line.Price.Amount)
		fallthrough
	default:
		p.Repeated++
	}
	if len(tally.Totals) > maxCurrencies {
		return line.Row.Invalid(layout.Currency, "makes more than %d currencies. Check that this is the currency column.", maxCurrencies)
	}
	return nil
}

func (p *Preview) note(line statement.Line) {
	if len(p.Rows) < previewRows {
		p.Rows = append(p.Rows, line)
	}
	if at := line.CreatedAt; !at.IsZero() {
		if p.First.IsZero() || at.Before(p.First) {
			p.First = at
		}
		if at.After(p.Last) {
			p.Last = at
		}
	}
}
