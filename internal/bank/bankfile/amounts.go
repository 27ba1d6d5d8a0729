package bankfile

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"tallyhook/internal/payment"
	"tallyhook/internal/sheet"
)

// sampledRows is how far a table is read ahead to learn how it signs its debits.
const sampledRows = 5000

// trailingMark is a debit or credit mark after an amount, as in "12.50 DR" or "12,50 H".
var trailingMark = regexp.MustCompile(`(?i)^(.*\d) ?(dr|db|cr|[dcsh]|\+)\.?$`)

// amountReader reads the money of a row: from a signed amount, an amount with a mark, or debit and credit columns.
type amountReader struct {
	table   *sheet.Table
	mapping map[string]string
	// reversed is set if a positive amount is money out, and signedDebits if the debit column writes money out with a minus.
	reversed, signedDebits bool
	// currency serves the rows that state none, and origin says where it is from. assumed is set once it has served one.
	currency, origin string
	assumed          bool
}

func newAmountReader(table *sheet.Table, reading *Reading, settings Settings) amountReader {
	a := amountReader{table: table, mapping: reading.Mapping, reversed: reading.Format.Signs == Reversed}
	headings := currenciesIn(a.mapping[columnAmount], a.mapping[columnDebit], a.mapping[columnCredit])
	// A dollar sign names no one currency, but rules out a guess that is no dollar.
	saysDollars := strings.Contains(a.mapping[columnAmount]+a.mapping[columnDebit]+a.mapping[columnCredit], "$")
	switch titles := currenciesIn(table.TitleRows()...); {
	case len(headings) == 1:
		a.currency, a.origin = headings[0], "the amount's heading"
	case settings.choice("currency") != "":
		a.currency, a.origin = payment.NormalCurrency(settings.choice("currency")), "your choice"
	case len(titles) == 1:
		a.currency, a.origin = titles[0], "the rows above the header"
	case len(headings)+len(titles) == 0 && (!saysDollars || strings.HasSuffix(settings.Currency, "D")):
		a.currency, a.origin = settings.Currency, settings.CurrencyOrigin
	}
	if table.Has(columnDebit) {
		a.signedDebits = mostDebitsAreNegative(table)
	}
	return a
}

// mostDebitsAreNegative tells which sign is money out. A debit with the other sign is a reversal.
func mostDebitsAreNegative(table *sheet.Table) bool {
	signs, seen := 0, 0
	for row, err := range table.Rows() {
		if seen++; err != nil || seen > sampledRows {
			break
		}
		debit, _ := signedAmount(row, columnDebit)
		signs += debit.Sign()
	}
	return signs < 0
}

// isBlank also takes a dash for an empty cell.
func isBlank(text string) bool { return strings.Trim(text, "-–— ") == "" }

// filled reports whether the row has anything where its amount belongs.
func (a *amountReader) filled(row sheet.Row) bool {
	return !isBlank(row.Text(columnAmount) + row.Text(columnDebit) + row.Text(columnCredit))
}

// withoutMark turns a mark after the cell's amount into its sign.
func withoutMark(row sheet.Row, column string) sheet.Row {
	text := row.Text(column)
	if text == "" || hasDigit(text[len(text)-1:]) {
		return row
	}
	switch parts := trailingMark.FindStringSubmatch(text); {
	case isBlank(text):
		return row.With(column, "")
	case parts == nil:
		return row
	case debitWords.has(parts[2]):
		return row.With(column, "-"+strings.TrimPrefix(parts[1], "-"))
	default:
		return row.With(column, parts[1])
	}
}

func signedAmount(row sheet.Row, column string) (payment.Amount, error) {
	return withoutMark(row, column).Amount(column)
}

// statedBalance is the figure on a row that gives an opening or closing balance. It is unknown if there is none.
func (a *amountReader) statedBalance(row sheet.Row) payment.Amount {
	if balance, _ := signedAmount(row, columnBalance); balance.Known() {
		return balance
	}
	reader := *a // A currency that is assumed for a balance is not worth a note.
	money, _ := reader.read(row)
	return money.Amount
}

func (a *amountReader) read(row sheet.Row) (money payment.Money, err error) {
	column := columnAmount
	if a.table.Has(columnAmount) {
		money, err = a.readAmount(row)
	} else {
		column, money, err = a.readSides(row)
	}
	switch {
	case err != nil:
		return payment.Money{}, err
	case !money.Amount.Known():
		return payment.Money{}, row.Invalid(column, "needs the amount of the line.")
	case money.Currency == "":
		return payment.Money{}, row.Invalid(column, "has no currency. Enter the currency of the account (currency).")
	case a.reversed:
		money.Amount = money.Amount.Neg()
	}
	return money, nil
}

// readCell reads one column's amount, with the row's currency.
func (a *amountReader) readCell(row sheet.Row, column string) (payment.Money, error) {
	row = withoutMark(row, column)
	if code := currencyNames[strings.ToUpper(row.Text(columnCurrency))]; code != "" {
		row = row.With(columnCurrency, code)
	}
	money, err := row.Money(column, columnCurrency, "")
	if err != nil || money.Currency != "" || !money.Amount.Known() {
		return money, err
	}
	sign := currencyNames[strings.Trim(row.Text(column), "0123456789.,' -−+()")]
	a.assumed = a.assumed || sign == ""
	return row.Money(column, columnCurrency, cmp.Or(sign, a.currency))
}

func (a *amountReader) readAmount(row sheet.Row) (payment.Money, error) {
	money, err := a.readCell(row, columnAmount)
	if err != nil || !a.table.Has(columnDirection) || money.Amount.Sign() == 0 {
		return money, err
	}
	mark := row.Text(columnDirection)
	out, in := mark == "-" || debitWords.has(mark), mark == "+" || creditWords.has(mark)
	if slices.Contains([]string{"a", "b"}, fold(mark)) && fold(a.mapping[columnDirection]) == "afbij" {
		out, in = in, out // The Dutch initials are the Turkish ones the other way round.
	}
	switch {
	case out:
		money.Amount = money.Amount.Abs().Neg()
	case !in:
		return money, row.Invalid(columnDirection, "does not say debit or credit. Write D or C, or pick another column or none (direction_column).")
	case money.Amount.Sign() < 0:
		return money, row.Invalid(columnAmount, "is negative, but the row is marked as a credit. If the amounts carry their own signs, pick no column for the mark (direction_column).")
	}
	return money, nil
}

// readSides reads debit and credit columns, and returns the one that holds the amount.
func (a *amountReader) readSides(row sheet.Row) (column string, _ payment.Money, _ error) {
	debit, debitErr := a.readCell(row, columnDebit)
	credit, creditErr := a.readCell(row, columnCredit)
	switch err := cmp.Or(debitErr, creditErr); {
	case err != nil:
		return "", debit, err
	case debit.Amount.Sign() != 0 && credit.Amount.Sign() != 0:
		return "", debit, row.Invalid(columnCredit, "is in the same row as a debit of %s. A line is either money in or money out.", debit.Amount)
	case credit.Amount.Sign() != 0 || !a.table.Has(columnDebit) || (credit.Amount.Known() && !debit.Amount.Known()):
		return columnCredit, credit, nil
	case !a.signedDebits:
		debit.Amount = debit.Amount.Neg()
	}
	return columnDebit, debit, nil
}
