package bankfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/sheet"
)

// tableReader turns the rows of a CSV or XLSX file into lines.
type tableReader struct {
	*Reading
	settings Settings
	table    *sheet.Table
	amounts  amountReader

	// extra and valueDateHeadings sort the columns that are not mapped, by their titles.
	extra             map[string]extraColumn
	valueDateHeadings []string

	// days spans the lines and the dated balances, and balances holds a check for each currency.
	days     Period
	balances map[string]*balanceCheck
	stated   statedBalances

	// held is the last line, which the next row may continue, and heldRow is where it ends so far.
	held    *Line
	heldRow int
}

// extraColumn says which cells of a column that is not mapped go into a line's text.
type extraColumn int

const (
	noCell extraColumn = iota
	everyCell
	unlessFigure
)

func newTableReader(file *File, settings Settings) (*tableReader, error) {
	if err := file.settleFormat(settings); err != nil {
		return nil, err
	}
	options := sheet.Options{Mapping: file.Mapping, Decimal: file.Format.Decimal, DateOrder: file.Format.DateOrder, Zone: time.UTC, KeepTotals: true}
	if err := options.CheckCurrency(settings.choice("currency")); err != nil {
		return nil, err
	}
	table, err := file.spooled.Table(Columns(), options)
	if err != nil {
		return nil, err
	}
	r := &tableReader{Reading: &file.Reading, settings: settings, table: table, extra: map[string]extraColumn{}, balances: map[string]*balanceCheck{}}
	r.amounts = newAmountReader(table, r.Reading, settings)
	texts, valueDates := newVocabulary(textHeadings+","+referenceHeadings), newVocabulary(valueDateHeadings)
	figures := newVocabulary(strings.Join([]string{bookingDateHeadings, amountHeadings, balanceHeadings, currencyHeadings, statusHeadings}, ","))
	var mapped vocabulary
	for _, title := range r.Mapping {
		mapped = append(mapped, fold(title))
	}
	for _, title := range file.inspection.Titles() {
		switch {
		case mapped.has(title), ignoredHeadings.has(title), figures.find(title) >= 0:
		case valueDates.find(title) >= 0:
			r.valueDateHeadings = append(r.valueDateHeadings, title)
		case texts.find(title) >= 0:
			r.extra[title] = everyCell
		default:
			r.extra[title] = unlessFigure
		}
	}
	return r, nil
}

func (r *tableReader) read(emit func(Line) error) error {
	release := func() error {
		if r.held == nil {
			return nil
		}
		return emit(*r.held)
	}
	for row, err := range r.table.Rows() {
		if err != nil {
			return err
		}
		line, err := r.readRow(row)
		if err != nil {
			return err
		}
		if line == nil {
			continue
		}
		if err := release(); err != nil {
			return err
		}
		r.held, r.heldRow = line, row.Number
	}
	if err := release(); err != nil {
		return err
	}
	return r.finish()
}

// readRow returns nil for a row that is no line.
func (r *tableReader) readRow(row sheet.Row) (*Line, error) {
	if r.isNotBooked(row) {
		r.leaveOut(NotBooked, row.Number)
		return nil, nil
	}
	at, dateErr := row.Time(columnDate)
	dated, hasAmount := dateErr == nil && !at.IsZero(), r.amounts.filled(row)
	if dated {
		at = dayOf(at)
	}
	if label := balanceLabel(row, dated && hasAmount); label != noLabel {
		r.leaveOut(Balance, row.Number)
		r.stated.add(label, r.amounts.statedBalance(row))
		r.days.include(at)
		return nil, nil
	}
	switch date := row.Text(columnDate); {
	case !hasAmount && date == "" && r.continues(row):
		r.held.Text, r.heldRow = joinTexts(r.held.Text, row.Text(columnReference), r.text(row)), row.Number
		return nil, nil
	case !hasAmount && !dated && (date == "" || !looksLikeFigure(date)):
		r.leaveOut(NoMoney, row.Number)
		return nil, nil
	case dateErr != nil:
		return nil, dateErr
	case !dated:
		return nil, row.Invalid(columnDate, "needs the day on which the line was booked.")
	case at.Year() < 1970 || at.Year() > 2200:
		return nil, row.Invalid(columnDate, "is too far from today to be a booking date.")
	}
	return r.readLine(row, at)
}

func (r *tableReader) readLine(row sheet.Row, day time.Time) (*Line, error) {
	money, err := r.amounts.read(row)
	if err != nil {
		return nil, err
	}
	check := r.balances[money.Currency]
	if check == nil {
		if len(r.balances) == maxCurrencies {
			return nil, row.Invalid(columnCurrency, "takes the file past the limit of %d currencies.", maxCurrencies)
		}
		check = &balanceCheck{}
		r.balances[money.Currency] = check
	}
	// A balance that cannot be read checks nothing, and is no reason to refuse its line.
	balance, _ := signedAmount(row, columnBalance)
	check.add(row.Number, day, money.Amount, balance)
	r.days.include(day)
	if money.Amount.Sign() == 0 {
		r.leaveOut(NoMoney, row.Number)
		return nil, nil
	}
	return &Line{BookedOn: day, Money: money, Reference: joinTexts(row.Text(columnReference)), Text: r.text(row)}, nil
}

// isNotBooked also spots the row that has a value date and no booking date yet.
func (r *tableReader) isNotBooked(row sheet.Row) bool {
	date := row.Text(columnDate)
	if notBookedWords.has(row.Text(columnStatus)) || (!hasDigit(date) && notBookedWords.has(date)) {
		return true
	}
	if date != "" || row.Text(columnStatus) != "" {
		return false
	}
	for title := range row.Cells() {
		if slices.Contains(r.valueDateHeadings, title) {
			return true
		}
	}
	return false
}

// continues reports whether a row without a date or an amount goes on with the text of the line above. A footnote starts in the first column.
func (r *tableReader) continues(row sheet.Row) bool {
	for title := range row.Cells() {
		return r.held != nil && row.Number == r.heldRow+1 && title != r.Headers[0].Title
	}
	return false
}

func (r *tableReader) text(row sheet.Row) string {
	parts := []string{row.Text(columnText)}
	for title, text := range row.Cells() {
		if kept := r.extra[title]; kept == everyCell || (kept == unlessFigure && !looksLikeFigure(text)) {
			parts = append(parts, text)
		}
	}
	return joinTexts(parts...)
}

// finish runs the checks of the whole file, and completes the Reading.
func (r *tableReader) finish() error {
	r.Format.Decimal, r.Format.DateOrder = r.table.Conventions()
	if len(r.balances) == 0 {
		return fault.New(fault.Invalid, "The file has a header, but no booked lines under it.")
	}
	days, err := r.coveredDays()
	if err != nil {
		return err
	}
	if r.amounts.assumed {
		r.Notes = append(r.Notes, fmt.Sprintf("Lines that state no currency are read as %s, which is taken from %s.", r.amounts.currency, r.amounts.origin))
	}
	for _, currency := range slices.Sorted(maps.Keys(r.balances)) {
		days.Currency = currency
		r.Periods = append(r.Periods, days)
		if err := r.balances[currency].report(currency, r.Reading); err != nil {
			return err
		}
		if len(r.balances) == 1 {
			r.stated.report(payment.Money{Amount: r.balances[currency].total, Currency: currency}, r.Reading)
		}
	}
	return nil
}
