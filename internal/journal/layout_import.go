package journal

import (
	"fmt"
	"strings"

	"tallyhook/internal/export"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
)

// importPlaces is how many decimal places Xero and QuickBooks keep.
const importPlaces = 2

func (i Import) fields() export.Fields[line] {
	settings := i.journal.Settings
	describe := func(l line) string { return l.Source + ": " + l.Description }
	if i.Layout == Xero {
		fields := export.Fields[line]{
			// Xero joins the rows that share a narration and a date, so the narration holds the transaction's id.
			export.TextField("*Narration", "", func(l line) string { return l.ID + " " + describe(l) }),
			export.TextField("*Date", "", func(l line) string { return l.Date.Format("02 Jan 2006") }),
			export.TextField("Description", "", func(l line) string { return l.Name }),
			export.TextField("*AccountCode", "", func(l line) string { return l.Code }),
			export.TextField("*TaxRate", "", func(line) string { return settings.XeroTaxRate }),
			export.AmountField("*Amount", "", "", func(l line) payment.Amount { return l.Amount }),
		}
		for _, name := range []string{"TrackingName1", "TrackingOption1", "TrackingName2", "TrackingOption2"} {
			fields = append(fields, export.TextField(name, "", func(line) string { return "" }))
		}
		return fields
	}
	dates := "01/02/2006"
	if settings.QuickBooksDates == DayFirst {
		dates = "02/01/2006"
	}
	return export.Fields[line]{
		export.TextField("Journal No.", "", func(l line) string { return l.ID }),
		export.TextField("Journal Date", "", func(l line) string { return l.Date.Format(dates) }),
		export.TextField("Account Name", "", func(l line) string { return l.Name }),
		export.TextField("Description", "", describe),
		export.OptionalAmountField("Debits", "", "", func(l line) payment.Amount { return l.Debit() }),
		export.OptionalAmountField("Credits", "", "", func(l line) payment.Amount { return l.Credit() }),
	}
}

// adapt makes a transaction into one that the program accepts, and reports whether an amount had to be rounded.
func (i Import) adapt(t Transaction) (adapted Transaction, rounded bool, err error) {
	if i.Layout == Xero {
		t.Postings = t.Postings.withoutBanks(i.journal.Settings)
	}
	// Both programs count a file's lines.
	t.Description = strings.Join(strings.Fields(t.Description), " ")
	exact := Total{Postings: t.Postings}.Debits()
	if t.Postings, rounded = t.Postings.rounded(); !rounded {
		return t, false, nil
	}
	if len(t.Postings) == 0 {
		return t, true, fault.New(fault.Invalid, "Transaction %s is for %s %s, which rounds to zero at the %d decimal places that %s keeps. Sum by day with by=day, or use the plain or hledger layout, which keep every digit.",
			t.ID, exact, t.Currency, importPlaces, i.Layout.Program())
	}
	t.Description += fmt.Sprintf(" (rounded; the exact debits are %s)", exact)
	return t, true, nil
}

// withoutBanks leaves in transit what reached a bank. Xero refuses a journal on a bank account, and its own bank feed makes
// that step. What remains of a match is its difference, after which the account holds exactly the bank line's amount.
func (all Postings) withoutBanks(settings Settings) (kept Postings) {
	for _, posting := range all {
		if posting.Role == Bank {
			posting.Account = settings.Account(AccountKey{Role: InTransit})
		}
		kept = kept.add(posting.Account, posting.Amount)
	}
	return kept.withoutZeros()
}

// rounded gives every amount importPlaces. The first posting, which is on the account that holds the money, takes what keeps the balance.
func (all Postings) rounded() (_ Postings, changed bool) {
	rest := payment.Zero()
	for i := len(all) - 1; i >= 0; i-- {
		amount := payment.AmountOf(all[i].Amount.Decimal().RoundBank(importPlaces))
		if i == 0 {
			amount = rest.Neg()
		}
		changed = changed || !amount.Equal(all[i].Amount)
		all[i].Amount, rest = amount, rest.Add(amount)
	}
	return all.withoutZeros(), changed
}
