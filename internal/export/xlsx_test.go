package export

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/xuri/excelize/v2"
)

func openWorkbook(t *testing.T, content []byte) *excelize.File {
	t.Helper()
	book, err := excelize.OpenReader(bytes.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = book.Close() })
	return book
}

func rawRows(t *testing.T, book *excelize.File, sheet string) [][]string {
	t.Helper()
	rows, err := book.GetRows(sheet, excelize.Options{RawCellValue: true})
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestXLSXCells(t *testing.T) {
	book := openWorkbook(t, write(t, awkwardCredits(t), Options{Format: XLSX}))
	for cell, want := range map[string]struct {
		shown string
		text  bool
	}{
		"A1": {"Time (Europe/Istanbul)", true}, "A2": {"2026-12-01 00:30:00", false},
		"B2": {"=1+1", true}, "C2": {"-5.00", false}, "B3": {"1234567890123456", true}, "C3": {"1.000000000000000001", true},
		"C4": {"1,234.50", false}, "C5": {"", false}, "B6": {"007\ufffd\ufffd", true},
	} {
		shown, _ := book.GetCellValue("Data", cell)
		kind, err := book.GetCellType("Data", cell)
		if err != nil || shown != want.shown || (kind == excelize.CellTypeInlineString) != want.text {
			t.Errorf("%s is %q of type %d, %v; want %+v", cell, shown, kind, err, want)
		}
	}
	if panes, err := book.GetPanes("Data"); err != nil || !panes.Freeze || panes.YSplit != 1 {
		t.Errorf("the header is not frozen: %+v, %v", panes, err)
	}
	if names := book.GetDefinedName(); len(names) != 1 || !strings.HasSuffix(names[0].RefersTo, "$A$1:$D$6") {
		t.Errorf("the filter covers %+v", names)
	}
}

func TestXLSXMarksATextTooLongForACell(t *testing.T) {
	for _, character := range []string{"x", "😀"} {
		document := credits(t, credit(strings.Repeat(character, 40_000), Value{}, ""))
		text := rawRows(t, openWorkbook(t, write(t, document, Options{Format: XLSX})), "Data")[1][1]
		if units := len(utf16.Encode([]rune(text))); units > excelize.TotalCellChars || !strings.HasSuffix(text, "[shortened]") {
			t.Errorf("%d units, ending %q", units, text[len(text)-20:])
		}
	}
}

func TestXLSXContinuesOnFurtherSheets(t *testing.T) {
	var out bytes.Buffer
	document := deliveries(t, 301)
	file, err := newXLSXWriter(&out, document.Columns, document)
	if err != nil {
		t.Fatal(err)
	}
	defer file.close(true)
	file.rowsPerSheet = 151
	for row, err := range document.Rows {
		if err := cmp.Or(err, file.row(row)); err != nil {
			t.Fatal(err)
		}
	}
	if err := file.finish(summary{}); err != nil {
		t.Fatal(err)
	}
	book := openWorkbook(t, out.Bytes())
	if sheets := book.GetSheetList(); !slices.Equal(sheets, []string{"Data", "Data 2", "Data 3", "Summary"}) {
		t.Fatalf("got sheets %q", sheets)
	}
	for sheet, last := range map[string]string{"Data": "ORD-2026-0000149", "Data 2": "ORD-2026-0000299", "Data 3": "ORD-2026-0000300"} {
		if rows := rawRows(t, book, sheet); rows[0][4] != "Order id" || rows[len(rows)-1][4] != last {
			t.Errorf("%s runs from %q to %q", sheet, rows[0], rows[len(rows)-1])
		}
	}
}

func TestXLSXWithoutRows(t *testing.T) {
	if rows := rawRows(t, openWorkbook(t, write(t, credits(t), Options{Format: XLSX})), "Data"); len(rows) != 1 {
		t.Errorf("got %q; want only the header", rows)
	}
	book := openWorkbook(t, write(t, awkwardCredits(t), Options{Format: XLSX, SummaryOnly: true}))
	if sheets := book.GetSheetList(); !slices.Equal(sheets, []string{"Summary"}) {
		t.Errorf("got sheets %q", sheets)
	}
}

func TestAmountsAreShownWithThePlacesOfTheirCurrency(t *testing.T) {
	document := credits(t, credit("1", amount("24.5"), "USD"), credit("2", amount("0"), "EUR"), credit("3", amount("500"), "JPY"), credit("4", amount("0.5"), "BTC"))
	book := openWorkbook(t, write(t, document, Options{Format: XLSX}))
	for cell, want := range map[string]string{"C2": "24.50", "C3": "0.00", "C4": "500", "C5": "0.5"} {
		if shown, _ := book.GetCellValue("Data", cell); shown != want {
			t.Errorf("%s is %q, want %q", cell, shown, want)
		}
	}
	if file := string(write(t, document, Options{Format: CSV})); !strings.Contains(file, ",24.5,USD") {
		t.Errorf("CSV must keep an amount as it is stored: %s", file)
	}
}
