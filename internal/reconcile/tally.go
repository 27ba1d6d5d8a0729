package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/plural"
	"tallyhook/internal/reconcile/layout"
	"tallyhook/internal/reconcile/statement"
)

// Tally is what a run has found so far. In a dry run it is what a real one would have done.
type Tally struct {
	// Compared counts the provider's answers held against the books, LookedUp those asked for by id.
	Compared int64 `json:"compared"`
	LookedUp int64 `json:"looked_up"`
	// The findings, by Outcome.
	Open      int64 `json:"open"`
	Repaired  int64 `json:"repaired"`
	Cleared   int64 `json:"cleared"`
	Resend    int64 `json:"resend"`
	Unchecked int64 `json:"unchecked"`
	Dismissed int64 `json:"dismissed"`
	// InFlight payments were left to a webhook that was still being processed.
	InFlight int64 `json:"in_flight"`
	LeftOut  int64 `json:"left_out" doc:"The rows of a statement that were not compared, such as fees and payouts."`
	// OtherTypes are the first few values of the type column whose rows were left out as "other".
	LeftOutByKind statement.Counts `json:"left_out_by_kind,omitempty" doc:"The same rows by kind."`
	OtherTypes    []string         `json:"other_types,omitempty" doc:"Up to 10 values of the type column whose rows were left out as other."`
	// RefundsListed is set once refunds and disputes have been read by their own dates. Recheck is what was done instead, if anything.
	RefundsListed bool      `json:"refunds_listed" doc:"Whether refunds and disputes were listed by their own dates."`
	Recheck       *Recheck  `json:"recheck,omitempty" doc:"Only when older payments were asked for again instead."`
	ListedUntil   time.Time `json:"listed_until,omitzero" doc:"Where the provider's lists ended. Present only if they lag, and ended before the window did."`
	// Imported payments were booked without a word to the merchant's app.
	Imported      int64  `json:"imported" doc:"The payments booked as history."`
	Recovered     int64  `json:"recovered" doc:"The events that no webhook had brought, and that were read from the provider's API."`
	EventsRefused bool   `json:"events_refused" doc:"Whether the provider keeps events that the API key is not allowed to read."`
	PassedOver    int64  `json:"passed_over" doc:"The listed payments that could not be read, or are of the other mode."`
	Waiting       string `json:"waiting,omitempty" doc:"Why an import is waiting for the provider. Present only while it waits."`
	InDays        bool   `json:"in_days,omitempty" doc:"Only for an import whose done and total count the days of its span."`
	// Each of the UnreadAccounts is also a finding that is Unchecked.
	ConnectedAccounts int64 `json:"connected_accounts,omitempty" doc:"Only for a source with connected accounts: how many the run set out to read."`
	UnreadAccounts    int64 `json:"unread_accounts,omitempty" doc:"How many connected accounts refused the API key, if any did."`
	// The provider's side of the money, from its API or from a statement.
	Movements           int64  `json:"movements" doc:"The lines of the provider's balance that were read."`
	NewMovements        int64  `json:"new_movements" doc:"The movements that had not been read before."`
	Payouts             int64  `json:"payouts" doc:"The payouts that were read."`
	MovementNote        string `json:"movement_note,omitempty" doc:"Only when a part of the provider's balance was not read: which, and why. It is also among the notes."`
	WithoutMovement     int64  `json:"without_movement,omitempty" doc:"Only where movements are derived from payments: the paid ones that gave none."`
	MovementsIncomplete bool   `json:"movements_incomplete,omitempty" doc:"Only when reading movements or payouts broke off, or passed one over."`
	// Holds lets a later run find the other half of Stripe's balance report.
	Holds statement.Extent `json:"holds,omitempty" doc:"Only for a statement that lacks none of its period's movements: everything, or activity or payouts for one half of Stripe's balance report."`
	// Totals are in order of currency.
	Totals []Total `json:"totals"`
}

// Count returns the number of findings with an outcome.
func (t Tally) Count(outcome Outcome) int64 {
	return map[Outcome]int64{
		LeftOpen: t.Open, Repaired: t.Repaired, Cleared: t.Cleared, ToResend: t.Resend, Unchecked: t.Unchecked, Dismissed: t.Dismissed,
	}[outcome]
}

// Findings returns the number of findings with any outcome.
func (t Tally) Findings() (count int64) {
	for _, outcome := range Outcomes() {
		count += t.Count(outcome)
	}
	return count
}

// Total is a run's sums in one currency. Currency is empty for amounts that nobody told us.
type Total struct {
	Currency string `json:"currency"`
	// Paid is what the provider holds as paid; Credited and Refunded are what the run
	// booked; Open is what is at stake in the mismatches that wait for a decision.
	Paid     Sum `json:"paid"`
	Credited Sum `json:"credited"`
	Refunded Sum `json:"refunded"`
	Open     Sum `json:"open"`
}

// Sum is a number of payments and their amount.
type Sum struct {
	Count  int64          `json:"count"`
	Amount payment.Amount `json:"amount"`
}

func (s *Sum) add(amount payment.Amount) { s.Count, s.Amount = s.Count+1, s.Amount.Add(amount) }

func (t *Tally) totalOf(money payment.Money) *Total {
	currency := money.Currency
	if !money.Amount.Known() {
		currency = ""
	}
	i, found := slices.BinarySearchFunc(t.Totals, currency, func(total Total, wanted string) int { return cmp.Compare(total.Currency, wanted) })
	if !found {
		t.Totals = slices.Insert(t.Totals, i, Total{Currency: currency})
	}
	return &t.Totals[i]
}

func (t *Tally) countReport(report *payment.Report) {
	t.Compared++
	if report != nil && report.State == payment.Paid {
		t.totalOf(report.Price).Paid.add(report.Price.Amount)
	}
}

func (t *Tally) countFindings(found rules.Findings) {
	t.Cleared += int64(len(found.Cleared))
	t.Dismissed += int64(len(found.Dismissed))
	t.Unchecked += int64(len(found.Skipped))
	for _, m := range found.Mismatches {
		if m.State == rules.Repaired {
			t.Repaired++
			continue
		}
		t.Open++
		t.totalOf(m.Money).Open.add(m.Money.Amount)
	}
	for _, entry := range found.Entries {
		switch entry.Kind {
		case rules.EntryCredit:
			t.totalOf(entry.Money).Credited.add(entry.Money.Amount)
			if entry.Via == rules.ViaHistory {
				t.Imported++
			}
		case rules.EntryRefund:
			t.totalOf(entry.Money).Refunded.add(entry.Money.Amount.Neg())
		}
	}
}

// Summary says how the run stands, in a sentence or two. Only a complete run says that it found nothing.
func (r Run) Summary() string {
	found := r.describeFindings()
	switch r.Status {
	case Queued:
		return "Waiting to start."
	case Running:
		if r.InDays {
			return cmp.Or(r.Waiting, fmt.Sprintf("Importing %s, oldest first.", plural.Count(r.Total, "day", "days")))
		}
		return cmp.Or(r.Waiting, r.Stage.describe(r.Method))
	case Cancelled:
		return strings.TrimSpace("Cancelled before the end. " + found)
	case Incomplete:
		return strings.TrimSpace(r.Cause + " " + found)
	default:
		compared := plural.Count(r.Compared, "record", "records")
		if r.LeftOut > 0 {
			compared += ", and left out " + plural.Count(r.LeftOut, "row", "rows")
		}
		return fmt.Sprintf("Compared %s. %s", compared, cmp.Or(found, "No mismatch was found."))
	}
}

func (s Stage) describe(method Method) string {
	switch {
	case s == Comparing:
		return "Comparing the records with the books."
	case s == Asking:
		return "Looking up payments by id."
	case s == CheckingOrders:
		return "Checking the orders."
	case s == Recovering:
		return "Looking for events that never arrived."
	case s == ReadingBalance:
		return "Reading fees, payouts and the balance."
	case method == ByStatement:
		return "Reading the statement."
	}
	return "Reading the provider's list."
}

func (r Run) describeFindings() string {
	would := ""
	if r.DryRun {
		would = "would be "
	}
	var parts []string
	for _, part := range []struct {
		count int64
		words string
	}{
		{r.Imported, would + "booked as history"}, {r.Repaired, would + "repaired"}, {r.Open, "to decide"}, {r.Cleared, would + "cleared"}, {r.Resend, "to resend"},
		{r.Unchecked, "not checked"}, {r.Dismissed, "dismissed earlier"}, {r.InFlight, "left to a webhook"},
	} {
		if part.count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", part.count, part.words))
		}
	}
	if r.Recovered > 0 {
		parts = append(parts, plural.Count(r.Recovered, "event", "events")+" "+would+"recovered")
	}
	if len(parts) == 0 {
		return ""
	}
	return strings.Join(parts, ", ") + "."
}

// Notes say what a finished run could not vouch for.
func (r Run) Notes() []string {
	notes := []string{}
	if r.Method == ByLookup {
		notes = append(notes, "The provider gave no list, so only payments and orders known here were looked up. A statement file also finds the others.")
	}
	if !r.ListedUntil.IsZero() {
		notes = append(notes, fmt.Sprintf("The provider's lists ended at %s UTC. Later payments were checked only if they are known here; a later run finds the others, and their fees.",
			r.ListedUntil.UTC().Format("2 Jan 2006 15:04")))
	}
	if r.Resend > 0 {
		notes = append(notes, fmt.Sprintf("%s could not be looked up without the provider's payment id. If the provider's dashboard shows one as paid, resend its webhook from there.",
			plural.Count(r.Resend, "unpaid order", "unpaid orders")))
	}
	notes = append(notes, r.connectedNotes()...)
	if unchecked := r.Unchecked - r.UnreadAccounts; unchecked > 0 {
		notes = append(notes, fmt.Sprintf("%s could not be checked, so this run does not cover everything in its window.",
			plural.Count(unchecked, "order, payment, refund or dispute", "orders, payments, refunds or disputes")))
	}
	notes = append(notes, r.statementNotes()...)
	if r.Recheck != nil && r.Recheck.InTurn > 0 {
		notes = append(notes, r.Recheck.note())
	}
	if r.EventsRefused {
		notes = append(notes, "Missed events were not looked for, because the API key is not allowed to read this source's events. Payments were still compared.")
	}
	notes = append(notes, r.movementNotes()...)
	if r.History {
		notes = append(notes, "An import books and compares what it reads. It does not look for payments or orders that only Tallyhook has; an ordinary run does.")
	}
	if r.InFlight > 0 {
		notes = append(notes, fmt.Sprintf("%s had a webhook still being processed, so the run skipped the comparison.", plural.Count(r.InFlight, "payment", "payments")))
	}
	return notes
}

func (r Run) statementNotes() (notes []string) {
	if r.Statement == nil {
		return nil
	}
	format := r.Statement.Format
	switch {
	case r.LeftOut == 0:
	case r.LeftOutByKind.Total() == 0 || !format.Has(layout.Type):
		notes = append(notes, fmt.Sprintf("The run left out %s with a negative amount or no id. Refunds and disputes in such rows were not compared. "+
			"If a column says what each row is, pick it as the type.", plural.Count(r.LeftOut, "row", "rows")))
	case len(r.OtherTypes) > 0:
		notes = append(notes, fmt.Sprintf("The run left out %s. Types among the other rows: %s.", r.LeftOutByKind, strings.Join(r.OtherTypes, ", ")))
	default:
		notes = append(notes, fmt.Sprintf("The run left out %s.", r.LeftOutByKind))
	}
	if len(notes) > 0 && r.Movements > 0 {
		notes[0] += " Such rows are not compared with a payment, but they count in the balance if they moved it."
	}
	if ignored := format.Ignored(); format.Layout == "" && !format.Has(layout.Status) && !format.Has(layout.Type) && len(ignored) > 0 {
		notes = append(notes, fmt.Sprintf("With no status column, every row counted as paid. These columns were not read: %.300s.", strings.Join(ignored, ", ")))
	}
	return notes
}
