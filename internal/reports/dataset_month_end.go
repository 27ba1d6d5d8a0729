package reports

import (
	"fmt"
	"strings"
	"time"

	"tallyhook/internal/export"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/plural"
)

// monthEndTables carry the month-end page. The report of a month that an earlier release closed stays as it was, without them.
func (r Report) monthEndTables() (tables []export.Table) {
	if r.MonthEnd == nil || (r.Closing != nil && !r.IsFrozen()) {
		return nil
	}
	if balances := r.MonthEnd.Balances; len(balances) > 0 {
		tables = append(tables, balanceTable(balances, r.Zone))
	}
	if books := r.MonthEnd.Books; len(books) > 0 {
		tables = append(tables, bookTable(books))
	}
	if payouts := r.MonthEnd.Payouts; len(payouts) > 0 {
		tables = append(tables, payoutTable(payouts))
	}
	return append(tables, checklistTable(r.Checklist()))
}

// The verdicts that balances and totals share.
const (
	agreed     = "Agreed"
	incomplete = "Incomplete"
)

func differsBy(difference payment.Amount) string {
	return "Differs by " + plural.GroupThousands(difference.String())
}

// Verdict is the balance's status in a word or two, or else its difference.
func (b Balance) Verdict() string {
	if b.Status == BalanceDiffers {
		return differsBy(b.Confirmation.Difference)
	}
	return map[BalanceStatus]string{
		BalanceAgreed: agreed, BalanceUnconfirmed: "Not confirmed", BalanceUnread: incomplete, BalancePartial: "Payments only",
	}[b.Status]
}

// Shown is the balance without the figures that its provider does not publish.
func (b Balance) Shown() Balance {
	if b.Status == BalancePartial {
		var unknown payment.Amount
		b.Opening, b.Refunds, b.Disputes, b.Other, b.Payouts, b.Closing = unknown, unknown, unknown, unknown, unknown, unknown
	}
	return b
}

// Evidence says in a sentence what the balance was checked against. It is empty if there is nothing to add to its Verdict.
func (b Balance) Evidence(zone *time.Location) string {
	c := b.Confirmation
	if c == nil {
		// A month that has not been read may still open with a balance that was stated earlier.
		if b.Status == BalancePartial || b.Status == BalanceUnread {
			return ""
		}
		return "The provider's own balance is not known, so the balance starts at zero before the first movement."
	}
	by, found := map[string]string{"api": "The provider's API reported", "file": "A statement reported"}[c.StatedBy]
	if !found {
		by = c.StatedBy + " entered"
	}
	sentence := fmt.Sprintf("%s %s %s for %s", by, plural.GroupThousands(c.Stated.String()), b.Currency, c.At.In(zone).Format("2 Jan 2006 at 15:04"))
	switch {
	case b.Status == BalancePartial:
		return sentence + "."
	case c.First && c.Difference.Sign() == 0:
		return sentence + ", and the opening balance was calculated from it."
	case c.Difference.Sign() == 0:
		return sentence + ", and the movements until then add up to the same amount."
	}
	return sentence + ", and the movements until then add up to " + plural.GroupThousands(c.Stated.Sub(c.Difference).String()) + "."
}

func balanceTable(balances []Balance, zone *time.Location) export.Table {
	notes := []string{"The amounts add up to the closing balance. Fees include those of disputes and payouts."}
	for _, b := range balances {
		if evidence := b.Evidence(zone); evidence != "" {
			notes = append(notes, b.Source+", "+b.Currency+": "+evidence)
		}
	}
	figure := func(title string, of func(Balance) payment.Amount) export.Field[Balance] {
		return export.AmountField(strings.ToLower(title), title, "", func(b Balance) payment.Amount { return of(b.Shown()) })
	}
	return export.Fields[Balance]{
		export.TextField("source", "Source", func(b Balance) string { return b.Source }),
		export.TextField("currency", "Currency", func(b Balance) string { return b.Currency }),
		figure("Opening", func(b Balance) payment.Amount { return b.Opening }),
		figure("Payments", func(b Balance) payment.Amount { return b.Payments }),
		figure("Refunds", func(b Balance) payment.Amount { return b.Refunds }),
		figure("Disputes", func(b Balance) payment.Amount { return b.Disputes }),
		figure("Fees", func(b Balance) payment.Amount { return b.Fees }),
		figure("Other", func(b Balance) payment.Amount { return b.Other }),
		figure("Payouts", func(b Balance) payment.Amount { return b.Payouts }),
		figure("Closing", func(b Balance) payment.Amount { return b.Closing }),
		export.TextField("status", "Status", Balance.Verdict),
	}.Table("Balances", strings.Join(notes, "\n"), balances)
}

// KindName is the total's kind as a heading, such as Refunds.
func (t BookTotal) KindName() string {
	return strings.ToUpper(string(t.Kind[:1])) + string(t.Kind[1:]) + "s"
}

// Verdict is the total's status in a word or two, or else its difference.
func (t BookTotal) Verdict() string {
	switch {
	case t.Unread:
		return incomplete
	case t.Agreed():
		return agreed
	}
	return differsBy(t.Difference)
}

func bookTable(totals []BookTotal) export.Table {
	return export.Fields[BookTotal]{
		export.TextField("source", "Source", func(t BookTotal) string { return t.Source }),
		export.TextField("currency", "Currency", func(t BookTotal) string { return t.Currency }),
		export.TextField("kind", "Kind", BookTotal.KindName),
		export.AmountField("ours", "Our books", "", func(t BookTotal) payment.Amount { return t.Ours }),
		export.AmountField("provider", "Provider", "", func(t BookTotal) payment.Amount { return t.Provider }),
		export.OptionalAmountField("timing", "Timing", "", func(t BookTotal) payment.Amount { return t.Timing }),
		export.AmountField("difference", "Difference", "", func(t BookTotal) payment.Amount { return t.Difference }),
		export.TextField("status", "Status", BookTotal.Verdict),
	}.Table("Books compared with the provider", "In the customer's currency, without adjustments to closed months. "+
		"Timing is the amount of disputes that are still open, or that were booked in another month.", totals)
}

// Verdict is the total's status in a few words.
func (t PayoutTotal) Verdict() string {
	switch {
	case t.UnmatchedCount > 0:
		return plural.GroupThousands(fmt.Sprint(t.UnmatchedCount)) + " not matched"
	case t.Agreed():
		return agreed
	}
	return "Pending"
}

func payoutTable(totals []PayoutTotal) export.Table {
	return export.Fields[PayoutTotal]{
		export.TextField("source", "Source", func(t PayoutTotal) string { return t.Source }),
		export.TextField("currency", "Currency", func(t PayoutTotal) string { return t.Currency }),
		export.IntegerField("payouts", "Paid", func(t PayoutTotal) int64 { return t.PaidCount }),
		export.AmountField("paid", "Paid out", "", func(t PayoutTotal) payment.Amount { return t.Paid }),
		export.AmountField("received", "At the bank", "", func(t PayoutTotal) payment.Amount { return t.Received }),
		export.AmountField("explained", "Explained", "", func(t PayoutTotal) payment.Amount { return t.Explained }),
		export.AmountField("unmatched", "Not matched", "", func(t PayoutTotal) payment.Amount { return t.Unmatched }),
		export.IntegerField("pending", "Pending", func(t PayoutTotal) int64 { return t.Pending }),
		export.IntegerField("failed", "Failed", func(t PayoutTotal) int64 { return t.Failed }),
		export.TextField("status", "Status", PayoutTotal.Verdict),
	}.Table("Payouts compared with the bank", "By expected arrival date. Explained is the difference between payouts and their matched bank lines, such as a bank fee.", totals)
}

func checklistTable(steps []Step) export.Table {
	type line struct{ step, result, problem string }
	var lines []line
	for _, step := range steps {
		if len(step.Problems) == 0 {
			lines = append(lines, line{string(step.Kind), "Yes", ""})
		}
		for _, problem := range step.Problems {
			lines = append(lines, line{string(step.Kind), "No", problem.Sentence})
		}
	}
	return export.Fields[line]{
		export.TextField("step", "Check", func(l line) string { return l.step }),
		export.TextField("result", "Result", func(l line) string { return l.result }),
		export.TextField("problem", "Open item", func(l line) string { return l.problem }),
	}.Table("Checklist", "Sources that were added after this month and have no activity in it are left out.", lines)
}
