package journal

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"tallyhook/internal/export"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/plural"
)

// MaxImportLines is the most lines for Xero or QuickBooks, in all the parts of one journal together.
const MaxImportLines = 100_000

// Import is a journal in one currency, cut into files that Xero or QuickBooks accepts.
type Import struct {
	Layout   Layout
	Currency string
	// Others are the journal's other currencies. It is empty if the query chose the currency.
	Others []string
	// Limit is the most lines in a file, with its header.
	Limit int
	// Parts is empty if there is nothing to import.
	Parts []Part
	// Rounded counts the transactions that had more decimal places than the program keeps.
	Rounded int64
	// Version changes with anything that could move a transaction to another part, or change its figures.
	Version string

	journal Journal
}

// Part is one file of an Import. It holds whole transactions.
type Part struct {
	First, Last         time.Time
	Transactions, Lines int
}

// PlanImport works out the files for Xero or QuickBooks.
func (j Journal) PlanImport(ctx context.Context, layout Layout) (Import, error) {
	plan := Import{Layout: layout, Limit: j.Settings.QuickBooksLines, journal: j}
	if layout == Xero {
		plan.Limit = j.Settings.XeroLines
	}
	if err := plan.chooseCurrency(ctx); err != nil {
		return plan, err
	}
	// Counting stops at the limit and sorts nothing, so a long journal is refused at once. Days have to be summed before they can be counted.
	if !j.Daily {
		if lines, err := plan.journal.CountPostings(ctx, MaxImportLines+1); err != nil {
			return plan, err
		} else if lines > MaxImportLines {
			return plan, plan.tooLong()
		}
	}
	digest, lines := sha256.New(), 0
	err := plan.walk(ctx, func(t Transaction, rounded bool) error {
		if lines += len(t.Postings); lines > MaxImportLines {
			return plan.tooLong()
		}
		if len(plan.Parts) == 0 || plan.Parts[len(plan.Parts)-1].Lines+len(t.Postings) >= plan.Limit {
			plan.Parts = append(plan.Parts, Part{First: t.Date})
		}
		part := &plan.Parts[len(plan.Parts)-1]
		part.Last, part.Transactions, part.Lines = t.Date, part.Transactions+1, part.Lines+len(t.Postings)
		if rounded {
			plan.Rounded++
		}
		for _, posting := range t.Postings {
			_, _ = fmt.Fprintln(digest, len(plan.Parts), t.ID, posting.AccountKey, posting.Amount) // A hash takes every write.
		}
		return nil
	})
	plan.Version = fmt.Sprintf("%.6x", digest.Sum(nil))
	return plan, err
}

// chooseCurrency narrows the journal to one currency. Neither file names it, so a second would be booked at a rate of 1.
func (i *Import) chooseCurrency(ctx context.Context) error {
	asked, base := i.journal.Currency, i.journal.Settings.BaseCurrency
	if i.Currency = asked; asked != "" {
		if base != "" && asked != base {
			return fault.New(fault.Invalid, "%s takes journals in your base currency, %s, and Tallyhook has no exchange rate for %.20s. Use the plain or hledger layout for it.", i.Layout.Program(), base, asked)
		}
		return nil
	}
	totals, err := i.journal.Totals(ctx)
	if err != nil {
		return err
	}
	var currencies []string
	for _, total := range totals {
		currencies = append(currencies, total.Currency)
	}
	switch {
	case base != "":
		i.Currency, i.Others = base, slices.DeleteFunc(currencies, func(currency string) bool { return currency == base })
	case len(currencies) == 1:
		i.Currency = currencies[0]
	case len(currencies) > 1:
		i.Others = currencies
		return fault.New(fault.Invalid, "A file for %s holds one currency, and this journal has %s. Choose the base currency of your books, such as currency=%s, or set it in the journal's settings.",
			i.Layout.Program(), strings.Join(currencies, ", "), currencies[0])
	}
	i.journal.Currency = i.Currency
	return nil
}

func (i Import) walk(ctx context.Context, visit func(t Transaction, rounded bool) error) error {
	return i.journal.Walk(ctx, func(t Transaction) error {
		t, rounded, err := i.adapt(t)
		if err != nil || len(t.Postings) == 0 {
			return err
		}
		return visit(t, rounded)
	})
}

func (i Import) tooLong() error {
	return fault.New(fault.TooLarge, "This journal has more than %s, which is too many to import into %s. %s a shorter period.",
		plural.Grouped(MaxImportLines, "line", "lines"), i.Layout.Program(), i.sumOr("choose"))
}

// sumOr begins a piece of advice, with summing by day first if that has not been tried.
func (i Import) sumOr(verb string) string {
	if i.journal.Daily {
		return capitalised(verb)
	}
	return "Sum it by day with by=day, or " + verb
}

// Part returns the part with a number, from 1. The number may be zero if one file holds everything.
// A version that is not empty must be the Import's, so that parts fetched one after another neither drop nor repeat a transaction.
func (i Import) Part(number int, version string) (Part, error) {
	switch {
	case version != "" && version != i.Version:
		return Part{}, fault.New(fault.Conflict, "The journal has changed since its files were listed, so this file may no longer fit the others. Reload the list and download every part again.")
	case number == 0 && len(i.Parts) > 1:
		return Part{}, fault.New(fault.TooLarge, "A file for %s holds at most %s, and this journal needs %d files. %s for each of part=1 to part=%[3]d.",
			i.Layout.Program(), plural.Grouped(int64(i.Limit), "line", "lines"), len(i.Parts), i.sumOr("ask"))
	case number > max(1, len(i.Parts)):
		return Part{}, fault.New(fault.NotFound, "There is no part %d: this journal has %s.", number, plural.Count(int64(max(1, len(i.Parts))), "part", "parts"))
	case len(i.Parts) == 0:
		return Part{}, nil
	}
	return i.Parts[max(1, number)-1], nil
}

// Fill gives a document the rows of a part that Part has accepted. The rows are read when the document is written.
func (i Import) Fill(ctx context.Context, document *export.Document, number int) {
	fill(document, i.fields(), export.CSV, func(visit func(Transaction) error) error {
		part, left := 0, 0
		return i.walk(ctx, func(t Transaction, _ bool) error {
			if left == 0 {
				part, left = part+1, i.Parts[part].Transactions
			}
			if left--; part != max(1, number) {
				return nil
			}
			return visit(t)
		})
	})
}
