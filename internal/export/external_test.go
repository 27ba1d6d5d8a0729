//go:build external

package export

import (
	"encoding/xml"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), program, args...).Output() //nolint:gosec // The tests name the programs.
	if err != nil {
		t.Fatalf("%s: %v", program, err)
	}
	return string(out)
}

func wantInOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := strings.Join(strings.Fields(text), " ")
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%q is missing or out of order in:\n%s", part, text)
		}
	}
}

func TestLibreOfficeReadsTheFiles(t *testing.T) {
	// Each sheet becomes a CSV file of cells as shown, with quotation marks around text but not around numbers or dates.
	const filter = "csv:Text - txt - csv (StarCalc):44,34,76,1,,1033,true,true,true,false,false,-1"
	folder := t.TempDir()
	convert := []string{"-env:UserInstallation=file://" + t.TempDir(), "--headless", "--convert-to", filter, "--outdir", folder}
	books := []string{saved(t, "book.xlsx", write(t, awkwardCredits(t), Options{Format: XLSX}))}
	times, shown, err := timesInZones()
	if err != nil {
		t.Fatal(err)
	}
	for name, document := range times {
		books = append(books, saved(t, name+".xlsx", write(t, document, Options{Format: XLSX})))
	}
	run(t, "soffice", append(convert, books...)...)
	// Without its import dialog, LibreOffice has to be told that a CSV file is UTF-8.
	run(t, "soffice", append(convert, "--infilter=CSV:44,34,76", saved(t, "text.csv", write(t, awkwardCredits(t), Options{Format: CSV})))...)
	read := func(name string) string {
		content, err := os.ReadFile(filepath.Join(folder, name)) //nolint:gosec // The test's own folder.
		if err != nil {
			t.Fatal(err)
		}
		return string(content)
	}
	wantInOrder(t, read("book-Data.csv"), `2026-12-01 00:30:00,"=1+1",-5.00,"USD"`, `"1234567890123456","1.000000000000000001"`,
		`"9007199254740993"`, `"İş — 订单 😀 Заказ {nb}",,"USD"`, `,0.00000001,`)
	for name, want := range shown {
		for i, got := range strings.Split(strings.TrimSpace(read(name+"-Data.csv")), "\n")[1:] {
			if got != want[i] {
				t.Errorf("%s is shown as %s in %s", want[i], got, times[name].Zone)
			}
		}
	}
	wantInOrder(t, read("book-Summary.csv"), "Source shop, December 2026", "Europe/Istanbul", `"Rows",5`, `"USD",3,"1,229.50",1`)
	wantInOrder(t, read("text-text.csv"), `"time","order_id"`, `"'=1+1",-5,"USD"`, "İş — 订单 😀")
}

func pdfText(t *testing.T, document Document, options Options, mode string) string {
	options.Format = PDF
	return run(t, "pdftotext", mode, saved(t, "report.pdf", write(t, document, options)), "-")
}

func TestPDFText(t *testing.T) {
	wantInOrder(t, pdfText(t, awkwardCredits(t), Options{}, "-layout"),
		"Credits", "Source shop, December 2026", "Europe/Istanbul", "finance@example.com", "Rows 5", "USD 3 1,229.50 1",
		"2026-12-01 00:30:00 =1+1 -5.00 USD", "1234567890123456 1.000000000000000001", "İş — [U+8BA2][U+5355] [U+1F600] Заказ {nb} unknown", "Page 1 of 1", "is the Unicode number")
	alone := pdfText(t, awkwardCredits(t), Options{SummaryOnly: true}, "-layout")
	if wantInOrder(t, alone, "Rows 5", "USD 3 1,229.50"); strings.Contains(alone, "=1+1") {
		t.Error("the summary alone has rows")
	}
}

func TestPDFRepeatsItsHeaderAndKeepsIDsWhole(t *testing.T) {
	text := pdfText(t, deliveries(t, 80), Options{}, "-raw")
	pages := strings.Split(strings.TrimSuffix(text, "\f"), "\f")
	for i, page := range pages {
		wantInOrder(t, page, "Event id", fmt.Sprintf("Page %d of %d", i+1, len(pages)))
	}
	joined := strings.Join(strings.Fields(text), "")
	for row, err := range deliveries(t, 80).Rows {
		if err != nil || !strings.Contains(joined, row[3].text) {
			t.Errorf("%s is cut or missing", row[3].text)
		}
	}
	tall := pdfText(t, credits(t, credit(strings.Repeat("Q", 9000), amount("1"), "USD")), Options{}, "-raw")
	if got := strings.Count(tall, "Q"); got != 9000 || len(pages) < 3 {
		t.Errorf("an id taller than a page kept %d characters; the list has %d pages", got, len(pages))
	}
}

func TestNothingOverlapsInAPDF(t *testing.T) {
	var layout struct {
		Pages []struct {
			Width float64 `xml:"width,attr"`
			Words []struct {
				Left   float64 `xml:"xMin,attr"`
				Right  float64 `xml:"xMax,attr"`
				Top    float64 `xml:"yMin,attr"`
				Bottom float64 `xml:"yMax,attr"`
				Text   string  `xml:",chardata"`
			} `xml:"word"`
		} `xml:"body>doc>page"`
	}
	document := deliveries(t, 40)
	document.Title, document.Filter = strings.Repeat("Long title ", 20), strings.Repeat("filter", 100)
	if err := xml.Unmarshal([]byte(pdfText(t, document, Options{}, "-bbox")), &layout); err != nil || len(layout.Pages) == 0 {
		t.Fatalf("%d pages, %v", len(layout.Pages), err)
	}
	for _, page := range layout.Pages {
		for i, a := range page.Words {
			if a.Right > page.Width-margin+0.5 {
				t.Errorf("%q is in the margin", a.Text)
			}
			for _, b := range page.Words[:i] {
				if a.Left < b.Right && b.Left < a.Right && a.Top < b.Bottom && b.Top < a.Bottom {
					t.Errorf("%q overlaps %q", a.Text, b.Text)
				}
			}
		}
	}
}

func TestAShortTableStaysOnOnePage(t *testing.T) {
	document := credits(t)
	document.Columns, document.Rows = nil, nil
	for i := range 8 {
		table := Table{Title: fmt.Sprint("Table ", i), Columns: []Column{{Name: "row"}}, Note: "First note\nSecond note"}
		for range 7 {
			table.Rows = append(table.Rows, Row{Text("A row")})
		}
		document.Tables = append(document.Tables, table)
	}
	for page := range strings.SplitSeq(pdfText(t, document, Options{}, "-raw"), "\f") {
		if tables := strings.Count(page, "Table "); strings.Count(page, "A row") != 7*tables || strings.Count(page, "\nSecond note") != tables {
			t.Errorf("a table is split:\n%s", page)
		}
	}
}
