package bankfile

import (
	"fmt"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/sheet"
)

// longestLabel spares the search for a label in long descriptions.
const longestLabel = 60

// label is what a row that is no line calls its figure.
type label int

const (
	noLabel label = iota
	opening
	closing
	sum
)

// balanceLabel finds the label of a balance or a total. A row that is complete as a line
// needs a label that no payee has, and has it as its description or reference.
func balanceLabel(row sheet.Row, complete bool) label {
	texts := []string{row.Text(columnText), row.Text(columnReference)}
	if !complete {
		for _, text := range row.Cells() {
			texts = append(texts, text)
		}
	}
	for _, text := range texts {
		switch {
		case text == "" || len(text) > longestLabel:
		case openingLabels.find(text) >= 0:
			return opening
		case closingLabels.find(text) >= 0:
			return closing
		case sumLabels.find(text) >= 0 && (!complete || (hasDigit(text) && balanceWords.find(text) >= 0)):
			return sum
		}
	}
	// A row without a word or a date that fills both sides adds them up.
	if row.Text(columnDate)+row.Text(columnText)+row.Text(columnReference) == "" {
		debit, _ := signedAmount(row, columnDebit)
		if credit, _ := signedAmount(row, columnCredit); debit.Sign() != 0 && credit.Sign() != 0 {
			return sum
		}
	}
	// Where the date belongs, a text that only starts with such a word is no payee either.
	if words := splitWords(row.Text(columnDate)); !complete && len(words) > 0 && sumLabels.has(words[0]) {
		return sum
	}
	return noLabel
}

// statedBalances are the opening and closing balances on a table's own rows.
type statedBalances struct{ openings, closings []payment.Amount }

func (s *statedBalances) add(kind label, amount payment.Amount) {
	// Two of a kind are enough to know that the file repeats them, as on each page.
	if kind == opening && len(s.openings) < 2 {
		s.openings = append(s.openings, amount)
	} else if kind == closing && len(s.closings) < 2 {
		s.closings = append(s.closings, amount)
	}
}

func (s *statedBalances) report(total payment.Money, reading *Reading) {
	if len(s.openings) != 1 || len(s.closings) != 1 || !s.openings[0].Known() || !s.closings[0].Known() {
		return
	}
	if problem := checkSum(s.openings[0], s.closings[0], total); problem != "" {
		reading.Warnings = append(reading.Warnings, fmt.Sprintf("In this file, %s. Lines may be missing, or have the wrong sign.", problem))
	} else {
		reading.Notes = append(reading.Notes, balancesAgree)
	}
}

const balancesAgree = "The opening balance and the lines add up to the closing balance."

// checkSum returns a clause that says how the figures disagree, or nothing.
func checkSum(opening, closing payment.Amount, total payment.Money) string {
	reached := opening.Add(total.Amount)
	if reached.Cmp(closing) == 0 {
		return ""
	}
	return fmt.Sprintf("the opening balance of %s and the booked lines come to %s, but the closing balance is %s %s", opening, reached, closing, total.Currency)
}

// steps counts how the running balance moves from row to row, supposing one order of the rows.
type steps struct {
	// with counts the moves by the amount, against those by its opposite, and broken the others.
	with, against, broken int
	// firstAgainst and firstBroken are rows.
	firstAgainst, firstBroken int
}

func (s *steps) add(row int, moved, amount payment.Amount) {
	switch {
	case moved.Cmp(amount) == 0:
		s.with++
	case moved.Cmp(amount.Neg()) == 0:
		if s.against++; s.against == 1 {
			s.firstAgainst = row
		}
	default:
		if s.broken++; s.broken == 1 {
			s.firstBroken = row
		}
	}
}

// balanceCheck follows the running balance of one currency, in both orders at once. Some banks state it only once a day.
type balanceCheck struct {
	total             payment.Amount
	hasNegative       bool
	firstDay, lastDay time.Time

	// balance is the last one stated, on row, beside amount. between adds up the rows since.
	balance, amount, between payment.Amount
	row                      int
	oldestFirst, newestFirst steps
}

func (c *balanceCheck) add(row int, day time.Time, amount, balance payment.Amount) {
	if !c.total.Known() {
		c.firstDay = day
	}
	c.total, c.lastDay, c.hasNegative = c.total.Add(amount), day, c.hasNegative || amount.Sign() < 0
	if !balance.Known() {
		c.between = c.between.Add(amount)
		return
	}
	if c.balance.Known() {
		c.oldestFirst.add(row, balance.Sub(c.balance), c.between.Add(amount))
		c.newestFirst.add(c.row, c.balance.Sub(balance), c.between.Add(c.amount))
	}
	c.balance, c.amount, c.between, c.row = balance, amount, payment.Amount{}, row
}

// likeliest returns the steps in the order that the dates show, or within one day in the order that fits best.
func (c *balanceCheck) likeliest() steps {
	oldest, newest := c.oldestFirst, c.newestFirst
	switch {
	case c.firstDay.Before(c.lastDay):
		return oldest
	case c.firstDay.After(c.lastDay), newest.broken < oldest.broken, newest.broken == oldest.broken && newest.with > oldest.with:
		return newest
	}
	return oldest
}

// report refuses signs that the balance contradicts, unless a person has chosen them. A gap is only
// a warning, since a filtered export, or one sorted in another way, still holds true lines.
func (c *balanceCheck) report(currency string, reading *Reading) error {
	found := c.likeliest()
	unexplained := reading.Format.Signs == "" && found.against > found.broken
	switch {
	case unexplained && found.with == 0:
		return fault.New(fault.Invalid, "Row %d: the running balance moves against the amount, here and throughout. "+
			"Say whether the amounts are correct as written or reversed (signs).", found.firstAgainst)
	case unexplained && !c.hasNegative:
		return fault.New(fault.Invalid, "Row %d: the running balance falls by the amount, but no amount in the file is negative. "+
			"Pick the column that says debit or credit (direction_column).", found.firstAgainst)
	case found.broken > 0:
		reading.Warnings = append(reading.Warnings, fmt.Sprintf("The running balance in %s does not follow from the amounts at row %d. Lines may be missing there, or a fee may have a column of its own.", currency, found.firstBroken))
	case found.against > 0:
		reading.Warnings = append(reading.Warnings, fmt.Sprintf("The running balance in %s moves against the amount at row %d. Check its sign.", currency, found.firstAgainst))
	case found.with > 0:
		reading.Notes = append(reading.Notes, fmt.Sprintf("The running balance in %s follows from the amounts on every row.", currency))
	}
	return nil
}
