package sheet

import (
	"archive/zip"
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
)

const benchmarkRows = 1_000_000

func BenchmarkReadCSV(b *testing.B) {
	benchmarkRead(b, func(out io.Writer) {
		_, _ = fmt.Fprintln(out, "order_id,customer,amount,currency")
		for i := range benchmarkRows {
			_, _ = fmt.Fprintf(out, "order-%030d,customer-%d@example.com,%d.99,USD\n", i, i, i%5000)
		}
	})
}

// BenchmarkReadXLSX stores its two million texts as shared strings, as Excel does.
func BenchmarkReadXLSX(b *testing.B) {
	benchmarkRead(b, func(out io.Writer) {
		archive := zip.NewWriter(out)
		var current io.Writer
		add := func(format string, args ...any) { _, _ = fmt.Fprintf(current, format, args...) }
		start := func(name, text string) {
			current, _ = archive.Create(name)
			add("%s", text)
		}
		start("xl/workbook.xml", `<workbook><sheets><sheet name="Orders" id="a"/></sheets></workbook>`)
		start("xl/_rels/workbook.xml.rels", `<Relationships><Relationship Id="a" Type="/worksheet" Target="rows.xml"/>`+
			`<Relationship Id="b" Type="/sharedStrings" Target="texts.xml"/></Relationships>`)
		start("xl/texts.xml", "<sst>")
		for _, text := range []string{"order_id", "customer", "amount", "currency", "USD"} {
			add("<si><t>%s</t></si>", text)
		}
		for i := range benchmarkRows {
			add("<si><t>order-%030d</t></si><si><t>customer-%d@example.com</t></si>", i, i)
		}
		add("</sst>")
		start("xl/rows.xml", `<worksheet><sheetData><row>`)
		for i := range 4 {
			add(`<c t="s"><v>%d</v></c>`, i)
		}
		add("</row>")
		for i := range benchmarkRows {
			add(`<row r="%[1]d"><c r="A%[1]d" t="s"><v>%[2]d</v></c><c r="B%[1]d" t="s"><v>%[3]d</v></c>`+
				`<c r="C%[1]d"><v>%[4]d.99</v></c><c r="D%[1]d" t="s"><v>4</v></c></row>`, i+2, 5+2*i, 6+2*i, i%5000)
		}
		add("</sheetData></worksheet>")
		_ = archive.Close()
	})
}

func benchmarkRead(b *testing.B, write func(io.Writer)) {
	upload, err := os.CreateTemp(b.TempDir(), "upload")
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = upload.Close() }()
	out := bufio.NewWriter(upload)
	write(out)
	if err := out.Flush(); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		file, err := Spool(io.NewSectionReader(upload, 0, MaxBytes))
		if err != nil {
			b.Fatal(err)
		}
		table, err := file.Table(orderColumns, Options{})
		if err != nil {
			b.Fatal(err)
		}
		var last string
		for row, err := range table.Rows() {
			if err == nil {
				last, err = showOrder(row)
			}
			if err != nil {
				b.Fatal(err)
			}
		}
		if err := file.Close(); err != nil || !strings.HasSuffix(last, "0999999 4999.99 USD") {
			b.Fatalf("ended at %q, %v", last, err)
		}
	}
	reportPeakMemory(b)
}

// reportPeakMemory reports the most that the whole process has held, so run one benchmark at a time.
func reportPeakMemory(b *testing.B) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		b.Fatal(err)
	}
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	if _, err := fmt.Sscan(peak, &kibibytes); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(kibibytes*1024/1e6, "peak-MB")
}
