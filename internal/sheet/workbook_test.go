package sheet

import (
	"archive/zip"
	"bytes"
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"tallyhook/internal/platform/fault"
)

var orderHeader = []any{"Order ID", "Amount", "Currency"}

type testBook struct {
	*excelize.File
	t *testing.T
}

func newBook(t *testing.T) testBook { return testBook{excelize.NewFile(), t} }

func (b testBook) must(errs ...error) {
	b.t.Helper()
	if err := cmp.Or(errs...); err != nil {
		b.t.Fatal(err)
	}
}

// fill writes rows from B3 down.
func (b testBook) fill(worksheet string, rows ...[]any) testBook {
	_, err := b.NewSheet(worksheet)
	b.must(err)
	for i, row := range rows {
		b.must(b.SetSheetRow(worksheet, fmt.Sprintf("B%d", i+3), &row))
	}
	return b
}

func (b testBook) format(worksheet, cell, code string) {
	style, err := b.NewStyle(&excelize.Style{CustomNumFmt: &code})
	b.must(err, b.SetCellStyle(worksheet, cell, cell, style))
}

func (b testBook) content() string {
	buffer, err := b.WriteToBuffer()
	b.must(err)
	return buffer.String()
}

func TestWorkbookCellsMeanWhatTheyShow(t *testing.T) {
	book := newBook(t).fill("Sheet1", []any{"Notes on amount and currency"}).fill("Orders", orderHeader,
		[]any{42, 1.234, "BTC"}, nil, []any{123456789012345, nil, "USD"}, []any{nil, 1e-8, "BTC"}, []any{"'=x", "9,90", "EUR"})
	book.format("Orders", "B4", "00000")
	book.format("Orders", "C4", `0.0 "USD";[Red]\-0.0`)
	book.must(book.SetCellDefault("Orders", "C6", "19.989999999999998"),
		book.SetCellRichText("Orders", "B7", []excelize.RichTextRun{{Text: "ri"}, {Text: "ch", Font: &excelize.Font{Bold: true}}}))
	got, err := readOrders(book.content())
	wantLines(t, got, err, "00042 1.234 BTC", "123456789012345 19.99 USD", "rich 0.00000001 BTC", "'=x 9.90 EUR")
}

func TestWorkbookDates(t *testing.T) {
	for _, date1904 := range []bool{false, true} {
		book := newBook(t)
		book.must(book.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &date1904}))
		at := time.Date(2026, time.December, 1, 0, 30, 0, 0, time.UTC)
		book.fill("Sheet1", []any{"value"}, []any{at}, []any{at}, []any{1796074200}).format("Sheet1", "B5", "mm/dd/yy")
		got, err := readAll(book.content(), valueColumns, Options{Zone: plusThree}, showTime)
		wantLines(t, got, err, "2026-11-30T21:30:00Z", "2026-11-30T21:30:00Z", "2026-11-30T21:30:00Z")
	}
}

func TestWorkbookWithManyTexts(t *testing.T) {
	rows, want := [][]any{orderHeader}, []string(nil)
	for i := range 1000 {
		id := fmt.Sprintf("order-%030d", i)
		rows, want = append(rows, []any{id, i, "USD"}), append(want, fmt.Sprintf("%s %d USD", id, i))
	}
	got, err := readOrders(newBook(t).fill("Sheet1", rows...).content())
	wantLines(t, got, err, want...)
}

func TestWorksheetChoice(t *testing.T) {
	book := newBook(t).fill("Sheet1", orderHeader).fill("May", orderHeader, []any{"a", 1, "USD"}).fill("June", orderHeader, []any{"b", 2, "USD"})
	_, err := readOrders(book.content())
	wantFault(t, err, fault.Invalid, `"May" and "June" both have the columns`)
	got, err := readAll(book.content(), orderColumns, Options{Worksheet: "June"}, showOrder)
	wantLines(t, got, err, "b 2 USD")
	book.must(book.SetSheetVisible("June", false))
	got, err = readOrders(book.content())
	wantLines(t, got, err, "a 1 USD")
}

func TestWorkbookRefusals(t *testing.T) {
	withID := func(id any) testBook { return newBook(t).fill("Sheet1", orderHeader, []any{id, nil, "USD"}) }
	formula := withID("a")
	formula.must(formula.SetCellFormula("Sheet1", "C4", "1+1"))
	whole := withID("a").content()
	for _, c := range []struct{ content, words string }{
		{withID(1234567890123450).content(), `Row 4 of worksheet "Sheet1", column "Order ID": "1234567890123450" is an id that a spreadsheet has rounded`},
		{withID(time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)).content(), "is a date, not an id"},
		{formula.content(), "is a formula without a result"},
		{whole[:len(whole)/2], "damaged or was cut short"},
		{archive(t, "content.xml", 0), ".ods"},
		{archive(t, "orders.csv", 0), "zip archive"},
	} {
		_, err := readOrders(c.content)
		wantFault(t, err, fault.Invalid, c.words)
	}
	_, err := readOrders(archive(t, "xl/workbook.xml", MaxUnzippedBytes+1))
	wantFault(t, err, fault.TooLarge, "limit of 2 GiB")
}

// archive has one empty part, whose directory entry states the given size.
func archive(t *testing.T, name string, size uint64) string {
	var out bytes.Buffer
	writer := zip.NewWriter(&out)
	_, err := writer.CreateRaw(&zip.FileHeader{Name: name, UncompressedSize64: size})
	if err := cmp.Or(err, writer.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}
