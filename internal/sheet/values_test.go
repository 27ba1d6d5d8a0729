package sheet

import (
	"strings"
	"testing"
	"time"

	"tallyhook/internal/platform/fault"
)

// column makes a file with the values in its column "value".
func column(separator string, values ...string) string {
	return "n" + separator + "value\n1" + separator + `"` + strings.Join(values, "\"\n1"+separator+`"`) + "\"\n"
}

var valueColumns = []Column{{Name: "value", Required: true}, {Name: "n"}}

func readAmounts(separator string, mark Decimal, values ...string) ([]string, error) {
	return readAll(column(separator, values...), valueColumns, Options{Decimal: mark}, func(row Row) (string, error) {
		amount, err := row.Amount("value")
		return amount.String(), err
	})
}

func TestAmountSpellings(t *testing.T) {
	for text, want := range map[string]string{
		"12,50": "12.50", "$1,234.50": "1234.50", "1.234.567": "1234567", "1 234,5 zł": "1234.5", "CHF 1'234.50": "1234.50",
		"₹1,23,456.78": "123456.78", "(5.00)": "-5.00", "($5.00)": "-5.00", "5,00-": "-5.00", "−€5": "-5", "R$ 9,90": "9.90",
		"0.125": "0.125", "0,125": "0.125", "1234.567": "1234.567", ".5": "0.5", "1E-08": "0.00000001", "１２．５": "12.5",
		"1.000000000000000001": "1.000000000000000001", "": "",
	} {
		got, err := readAmounts(";", "", text)
		wantLines(t, got, err, want)
	}
	for _, text := range []string{"12k", "1.5M", "5%", "1,23,4", "1.2.3", "--5", "(5", "NaN", "12 34", "5.00 DR", "1e999999999"} {
		_, err := readAmounts(";", "", text)
		wantFault(t, err, fault.Invalid, `Row 2, column "value"`)
	}
}

func TestDecimalMarkHoldsForTheFile(t *testing.T) {
	got, err := readAmounts(";", "", "1.234", "7", "9,90")
	wantLines(t, got, err, "1234", "7", "9.90")
	got, err = readAmounts(";", "", "1,234", "9.90")
	wantLines(t, got, err, "1234", "9.90")
	got, err = readAmounts(",", "", "1.234", "9,90")
	wantLines(t, got, err, "1234", "9.90")
	got, err = readAmounts(",", "", "1.234")
	wantLines(t, got, err, "1.234")
	got, err = readAmounts(";", DecimalComma, "1,234")
	wantLines(t, got, err, "1.234")

	_, err = readAmounts(",", "", "5", "1,234")
	wantFault(t, err, fault.Invalid, `Row 3, column "value": "1,234" could be 1234 or 1.234`)
	_, err = readAmounts(";", "", "1.234")
	wantFault(t, err, fault.Invalid, "could be 1.234 or 1234")
	_, err = readAmounts(";", "", "1.50", "2,50")
	wantFault(t, err, fault.Invalid, "but row 2 has a decimal point")
	_, err = readAmounts(";", DecimalComma, "1.50")
	wantFault(t, err, fault.Invalid, "the chosen format has a decimal comma")
}

var plusThree = time.FixedZone("+03", 3*60*60)

func showTime(row Row) (string, error) {
	at, err := row.Time("value")
	return at.UTC().Format(time.RFC3339Nano), err
}

func readTimes(options Options, values ...string) ([]string, error) {
	return readAll(column(",", values...), valueColumns, options, showTime)
}

func TestTimeSpellings(t *testing.T) {
	for _, text := range []string{
		"2026-11-30T21:30:00Z", "2026-11-30 21:30:00.000 UTC", "2026-12-01T00:30:00+03:00", "2026-11-30 16:30:00-05", "2026-12-01 00:30",
		"2026/12/1 0:30", "01.12.2026 00:30:00", "11/30/2026 9:30 PM GMT", "30/11/26, 21:30 UTC", "Dec 1st, 2026 at 12:30 am",
		"1 December 2026 00:30", "01-Dec-26 00:30", "Mon, 30 Nov 2026 21:30:00 +0000", "2026-12-01 03:00 GMT+5:30",
		"1796074200", "1796074200000", "46357.0208333333",
	} {
		t.Run(text, func(t *testing.T) {
			got, err := readTimes(Options{Zone: plusThree}, text)
			wantLines(t, got, err, "2026-11-30T21:30:00Z")
		})
	}
	for _, text := range []string{"2026-02-30", "31/31/2026", "2026-11-30 25:00", "2026-11-30 13:00 pm", "2026-11-30 10:00 CST", "soon", "42"} {
		_, err := readTimes(Options{Zone: plusThree}, text)
		wantFault(t, err, fault.Invalid, `Row 2, column "value"`)
	}
}

func TestDateOrderHoldsForTheFile(t *testing.T) {
	utc := Options{Zone: time.UTC}
	got, err := readTimes(utc, "01/02/2026", "13/02/2026")
	wantLines(t, got, err, "2026-02-01T00:00:00Z", "2026-02-13T00:00:00Z")
	got, err = readTimes(utc, "01/02/2026", "01/13/2026")
	wantLines(t, got, err, "2026-01-02T00:00:00Z", "2026-01-13T00:00:00Z")
	got, err = readTimes(Options{Zone: time.UTC, DateOrder: MonthFirst}, "01/02/2026")
	wantLines(t, got, err, "2026-01-02T00:00:00Z")

	_, err = readTimes(utc, "02/02/2026", "01/02/2026")
	wantFault(t, err, fault.Invalid, `Row 3, column "value": "01/02/2026" could have the day or the month first`)
	_, err = readTimes(utc, "13/02/2026", "02/13/2026")
	wantFault(t, err, fault.Invalid, "row 2 has the day first")
	_, err = readTimes(Options{}, "2026-11-30 10:00")
	wantFault(t, err, fault.Invalid, "time zone")
}
