package reports

import (
	"cmp"
	"slices"

	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
)

// Totals are the figures of a stretch of time. Nothing in them is added across currencies.
type Totals struct {
	Currencies []CurrencyTotal `json:"currencies"`
	// UnknownPayments and UnknownChanges count the credits and the other entries that are in no total,
	// because nobody has told us their amount or its currency.
	UnknownPayments int64 `json:"unknown_payments" doc:"Credits of unknown amount, which are in no total."`
	UnknownChanges  int64 `json:"unknown_changes" doc:"Other entries of unknown amount."`
	// PaymentsKnownLater were credited without an amount, so their money is under Corrected and they are in no currency's count.
	PaymentsKnownLater int64 `json:"payments_known_later" doc:"Credits whose amount was unknown, and has since been booked as a correction."`
	// Beside is what stood beside the credits, and is no part of them.
	Beside []BesideTotal `json:"fees"`
	// Late is the part of the figures that changed payments of closed months.
	Late []LateTotal `json:"adjustments" doc:"The part of the totals that changed payments of closed months."`
}

// CurrencyTotal is signed like the entries, so Net is the sum of the other amounts.
type CurrencyTotal struct {
	Currency   string         `json:"currency"`
	Payments   int64          `json:"payments"`
	Credited   payment.Amount `json:"credited"`
	Refunded   payment.Amount `json:"refunded"`
	Reversed   payment.Amount `json:"reversed"`
	Corrected  payment.Amount `json:"corrected"`
	Reinstated payment.Amount `json:"reinstated"`
	Net        payment.Amount `json:"net" doc:"Amounts are signed, so this is the sum of the others."`
}

// Of is the sum of one kind of entry.
func (t CurrencyTotal) Of(kind rules.EntryKind) payment.Amount { return *t.field(kind) }

func (t *CurrencyTotal) field(kind rules.EntryKind) *payment.Amount {
	switch kind {
	case rules.EntryCredit:
		return &t.Credited
	case rules.EntryRefund:
		return &t.Refunded
	case rules.EntryReversal:
		return &t.Reversed
	case rules.EntryReinstatement:
		return &t.Reinstated
	default:
		return &t.Corrected
	}
}

// FigureName is what a report calls the sum of a kind of entry.
func FigureName(kind rules.EntryKind) string {
	return map[rules.EntryKind]string{
		rules.EntryCredit: "Credited", rules.EntryRefund: "Refunded", rules.EntryReversal: "Reversed",
		rules.EntryCorrection: "Corrected", rules.EntryReinstatement: "Reinstated",
	}[kind]
}

// BesideTotal holds fees and overpayments in one coin or currency. An amount that no provider named is unknown.
type BesideTotal struct {
	Currency     string         `json:"currency"`
	NetworkFees  payment.Amount `json:"network_fees"`
	Overpaid     payment.Amount `json:"overpaid"`
	ProviderFees payment.Amount `json:"provider_fees"`
}

// LateTotal is the late changes to one closed month. Those of unknown amount have no Currency.
type LateTotal struct {
	Month    Month          `json:"month"`
	Currency string         `json:"currency"`
	Entries  int64          `json:"entries"`
	Amount   payment.Amount `json:"amount"`
}

// IsEmpty reports whether nothing was booked.
func (t Totals) IsEmpty() bool {
	return len(t.Currencies) == 0 && t.UnknownPayments+t.UnknownChanges+t.PaymentsKnownLater == 0
}

// In returns the figures of one currency, which are unknown if it has no entries.
func (t Totals) In(currency string) CurrencyTotal {
	if i := slices.IndexFunc(t.Currencies, func(c CurrencyTotal) bool { return c.Currency == currency }); i >= 0 {
		return t.Currencies[i]
	}
	return CurrencyTotal{Currency: currency}
}

// Kinds are the kinds of entry worth a column: the rare ones only if they moved money.
func (t Totals) Kinds() []rules.EntryKind {
	return slices.DeleteFunc(rules.EntryKinds(), func(kind rules.EntryKind) bool {
		rare := kind == rules.EntryCorrection || kind == rules.EntryReinstatement
		return rare && !slices.ContainsFunc(t.Currencies, func(c CurrencyTotal) bool { return c.Of(kind).Sign() != 0 })
	})
}

// total adds up the sums of a source, or of all if source is empty.
func total(sums []sum, source string) Totals {
	totals := Totals{Currencies: []CurrencyTotal{}, Beside: []BesideTotal{}, Late: []LateTotal{}}
	for _, s := range sums {
		if source == "" || s.Source == source {
			totals.add(s)
		}
	}
	for i := range totals.Currencies {
		c := &totals.Currencies[i]
		payment.Align(&c.Credited, &c.Refunded, &c.Reversed, &c.Corrected, &c.Reinstated, &c.Net)
	}
	slices.SortFunc(totals.Currencies, func(a, b CurrencyTotal) int { return cmp.Compare(a.Currency, b.Currency) })
	slices.SortFunc(totals.Beside, func(a, b BesideTotal) int { return cmp.Compare(a.Currency, b.Currency) })
	slices.SortFunc(totals.Late, func(a, b LateTotal) int {
		return cmp.Or(cmp.Compare(a.Month, b.Month), cmp.Compare(a.Currency, b.Currency))
	})
	return totals
}

func (t *Totals) add(s sum) {
	switch trait := ledger.EntryTrait(s.Figure); trait {
	case ledger.LateChange:
		late := rowOf(&t.Late, LateTotal{Month: s.Adjusts, Currency: s.Currency},
			func(l LateTotal) bool { return l.Month == s.Adjusts && l.Currency == s.Currency })
		if late.Entries += s.Entries; s.Currency != "" {
			late.Amount = late.Amount.Add(s.Amount)
		}
	case ledger.HasNetworkFee, ledger.HasOverpayment, ledger.HasProviderFee:
		beside := rowOf(&t.Beside, BesideTotal{Currency: s.Currency}, func(b BesideTotal) bool { return b.Currency == s.Currency })
		field := map[ledger.EntryTrait]*payment.Amount{
			ledger.HasNetworkFee: &beside.NetworkFees, ledger.HasOverpayment: &beside.Overpaid, ledger.HasProviderFee: &beside.ProviderFees,
		}[trait]
		*field = field.Add(s.Amount)
	case creditsKnownLater:
		t.UnknownPayments, t.PaymentsKnownLater = t.UnknownPayments-s.Entries, t.PaymentsKnownLater+s.Entries
	case changesKnownLater:
		t.UnknownChanges -= s.Entries
	default:
		t.addEntries(rules.EntryKind(s.Figure), s)
	}
}

func (t *Totals) addEntries(kind rules.EntryKind, s sum) {
	switch {
	case s.Currency == "" && kind == rules.EntryCredit:
		t.UnknownPayments += s.Entries
	case s.Currency == "":
		t.UnknownChanges += s.Entries
	default:
		c := rowOf(&t.Currencies, CurrencyTotal{Currency: s.Currency}, func(c CurrencyTotal) bool { return c.Currency == s.Currency })
		*c.field(kind), c.Net = c.Of(kind).Add(s.Amount), c.Net.Add(s.Amount)
		if kind == rules.EntryCredit {
			c.Payments += s.Entries
		}
	}
}

// rowOf returns the row that matches, after appending blank if none does.
func rowOf[T any](rows *[]T, blank T, matches func(T) bool) *T {
	i := slices.IndexFunc(*rows, matches)
	if i < 0 {
		i, *rows = len(*rows), append(*rows, blank)
	}
	return &(*rows)[i]
}
