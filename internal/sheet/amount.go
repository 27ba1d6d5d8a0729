package sheet

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/width"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
)

// Decimal is the mark before the fraction of an amount. Empty leaves it to the file.
type Decimal string

// The decimal marks.
const (
	DecimalPoint Decimal = "point"
	DecimalComma Decimal = "comma"
)

func (d Decimal) check() error {
	if d != "" && d != DecimalPoint && d != DecimalComma {
		return fault.New(fault.Invalid, "The decimal mark %q is not known. Use point or comma.", shorten(string(d)))
	}
	return nil
}

// currencyMark is a code or a sign. Other letters are refused: 12k is not 12.
const currencyMark = `([A-Z]{3,5}|[A-Z]{0,2}\p{Sc}|TL|zł|Kč|Ft|kr\.?|Fr\.|Rs\.?|руб\.?)?`

var (
	amountShape = regexp.MustCompile(`^([-+(]?) ?` + currencyMark + ` ?([-+(]?)` +
		`([.,]?\d(?:[\d.,' ]*\d)?[.,]?)([eE][-+]?\d+)?(\)?) ?` + currencyMark + ` ?([-)]?)$`)
	// Thousands come in threes, or in India in twos before the last three.
	pointNumber = regexp.MustCompile(`^(\d*|[1-9]\d{0,2}([,' ]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?$`)
	commaNumber = regexp.MustCompile(`^(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d*)?$`)
	plainSigns  = strings.NewReplacer("−", "-", "–", "-", "’", "'")
)

// writtenAmount is an amount taken apart, before its decimal mark is known.
type writtenAmount struct {
	sign, digits, exponent, currency string
	// point and comma say which decimal marks the digits make sense with.
	point, comma bool
}

func splitAmount(text string) (written writtenAmount, ok bool) {
	// Most amounts are this simple (two decimal places), and the patterns are slow.
	if mark := strings.Trim(text, "0123456789"); (mark == "." || mark == ",") && len(text) > 3 && text[len(text)-3] == mark[0] {
		return writtenAmount{digits: text, point: mark == ".", comma: mark == ","}, true
	}
	parts := amountShape.FindStringSubmatch(plainSigns.Replace(width.Fold.String(text)))
	if parts == nil {
		return written, false
	}
	written = writtenAmount{digits: parts[4], exponent: parts[5], currency: cmp.Or(parts[7], parts[2])}
	switch parts[1] + parts[3] + parts[6] + parts[8] {
	case "", "+":
	case "-", "()":
		written.sign = "-"
	default:
		return written, false
	}
	written.point, written.comma = pointNumber.MatchString(written.digits), commaNumber.MatchString(written.digits)
	return written, written.point || written.comma
}

// ParseAmount reads one amount as a person writes it, such as "$1,234.50" or "49,90 EUR", and drops its currency.
// With no file to settle it, a mark that could be either is read as in English.
func ParseAmount(text string) (payment.Amount, bool) {
	written, ok := splitAmount(text)
	if !ok {
		written, ok = splitAmount(strings.ToUpper(text))
	}
	amount, err := payment.ParseAmount(written.plain(written.shows()))
	return amount, ok && err == nil
}

func (w writtenAmount) shows() Decimal {
	switch {
	case w.point == w.comma:
		return ""
	case w.point:
		return DecimalPoint
	}
	return DecimalComma
}

// plain is the number as payment.ParseAmount reads it.
func (w writtenAmount) plain(mark Decimal) string {
	return w.sign + strings.Map(func(r rune) rune {
		switch {
		case r >= '0' && r <= '9':
			return r
		case r == ',' && mark == DecimalComma, r == '.' && mark != DecimalComma:
			return '.'
		}
		return -1
	}, w.digits) + w.exponent
}

func decimalEvidence(text string) Decimal {
	written, _ := splitAmount(text)
	return written.shows()
}

// Amount reads an exact amount. An empty cell is an unknown amount.
func (r Row) Amount(column string) (payment.Amount, error) {
	amount, _, err := r.amount(column)
	return amount, err
}

// Money reads an amount with its currency, in upper case. A code written beside the amount,
// as in "12.50 EUR", stands in for an empty currency, and failing that otherwise does. Neither a code nor a sign may contradict one.
func (r Row) Money(amountColumn, currencyColumn, otherwise string) (payment.Money, error) {
	amount, mark, err := r.amount(amountColumn)
	if err != nil {
		return payment.Money{}, err
	}
	stated, err := r.currency(currencyColumn)
	if err != nil {
		return payment.Money{}, err
	}
	beside := currencyCode(mark)
	money := payment.Money{Amount: amount, Currency: cmp.Or(stated, beside, payment.NormalCurrency(otherwise))}
	switch {
	case mark == "" || money.Currency == "":
	case beside == "" && !signFits(mark, money.Currency), beside != "" && beside != money.Currency && beside != withoutNetwork(money.Currency):
		return payment.Money{}, r.Invalid(amountColumn, "is in %s, but the row's currency is %s. Correct one of them.", mark, shorten(money.Currency))
	case stated == "" && beside != "" && !isCurrency(beside, r.table.coins):
		return payment.Money{}, r.Invalid(amountColumn, "has %s beside it, which %s", beside, notACurrency(beside))
	}
	return money, nil
}

func (r Row) currency(column string) (string, error) {
	c, err := r.value(column)
	text := strings.TrimRight(width.Fold.String(c.text), ".")
	switch {
	case err != nil || text == "" || isCurrency(text, r.table.coins):
		return strings.ToUpper(text), err
	case r.table.header.grid.separator == ',' && text[0] >= '0' && text[0] <= '9':
		return "", r.Invalid(column, "is not a currency. If a comma has split the amount, put quotation marks around it.")
	}
	return "", r.Invalid(column, "%s", notACurrency(text))
}

// currencyCode is empty for a sign, because many currencies share one.
func currencyCode(mark string) string {
	if len(mark) >= 3 && strings.Trim(mark, capitals) == "" {
		return mark
	}
	return ""
}

func (r Row) amount(column string) (amount payment.Amount, currency string, err error) {
	c, err := r.value(column)
	if err != nil || c.text == "" {
		return amount, "", err
	}
	plain := c.text
	if c.kind != numberCell {
		written, ok := splitAmount(c.text)
		if !ok {
			return amount, "", r.Invalid(column, "is not an amount. Write it like 1234.50.")
		}
		mark, err := r.decimalMark(column, written)
		if err != nil {
			return amount, "", err
		}
		plain, currency = written.plain(mark), written.currency
	}
	if amount, err = payment.ParseAmount(plain); err != nil {
		return amount, "", r.Invalid(column, "has too many digits to be an amount.")
	}
	return amount, currency, nil
}

func (r Row) decimalMark(column string, written writtenAmount) (Decimal, error) {
	decimal := &r.table.decimal
	if shown := written.shows(); !decimal.observe(shown, r.Number) {
		return "", r.Invalid(column, "is written for a decimal %s, but %s a decimal %s. Write every amount the same way.",
			shown, settledBy(decimal.row), decimal.value)
	}
	if !strings.ContainsAny(written.digits, ".,") {
		return DecimalPoint, nil
	}
	mark, err := decimal.settle(r.table, column)
	switch {
	case err != nil || mark != "":
		return mark, err
	case r.table.header.grid.separator == ',' && !strings.Contains(written.digits, ","):
		// Where the decimal mark is a comma, programs separate cells with semicolons.
		return DecimalPoint, nil
	}
	return "", r.Invalid(column, "could be %s or %s, and no other amount in the file settles it. "+
		"Choose the decimal mark, or write one amount with two decimal places.", written.plain(DecimalPoint), written.plain(DecimalComma))
}

// settledBy says, for a message, where a convention came from.
func settledBy(row int) string {
	if row == 0 {
		return "the chosen format has"
	}
	return fmt.Sprintf("row %d has", row)
}
