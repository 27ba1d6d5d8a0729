package sheet

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"tallyhook/internal/platform/fault"
)

var orderColumns = []Column{
	{Name: "order_id", Aliases: []string{"order number", "id"}, Required: true},
	{Name: "amount", Aliases: []string{"total", "price"}, Required: true},
	{Name: "currency", Required: true},
	{Name: "customer"},
}

// readAll shows each row of a file through show.
func readAll(content string, columns []Column, options Options, show func(Row) (string, error)) (lines []string, err error) {
	file, err := Spool(strings.NewReader(content))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	table, err := file.Table(columns, options)
	if err != nil {
		return nil, err
	}
	for row, err := range table.Rows() {
		if err != nil {
			return nil, err
		}
		line, err := show(row)
		if err != nil {
			return nil, err
		}
		lines = append(lines, line)
	}
	return lines, nil
}

func showOrder(row Row) (string, error) {
	id, err := row.ID("order_id")
	if err != nil {
		return "", err
	}
	money, err := row.Money("amount", "currency", "")
	return fmt.Sprintf("%s %s", id, money), err
}

func readOrders(content string) ([]string, error) {
	return readAll(content, orderColumns, Options{}, showOrder)
}

func wantLines(t *testing.T, got []string, err error, want ...string) {
	t.Helper()
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func wantFault(t *testing.T, err error, kind fault.Kind, words string) {
	t.Helper()
	if fault.KindOf(err) != kind || !strings.Contains(fmt.Sprint(err), words) {
		t.Errorf("got %v; want a fault of kind %d that says %q", err, kind, words)
	}
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	const clean = "order_id,amount,currency\n007,1234.50,USD\nİş-2,5,EUR\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"clean":             clean,
		"byte-order mark":   "\ufeff" + clean,
		"UTF-16 with tabs":  utf16,
		"CRLF":              strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                strings.ReplaceAll(clean, "\n", "\r"),
		"pipes":             strings.ReplaceAll(clean, ",", "|"),
		"sep line":          "sep=;\n" + strings.ReplaceAll(clean, ",", ";"),
		"German":            "order_id;amount;currency\n\"007\";1.234,50 $;USD\n\"İş-2\";5;eur",
		"titles":            "Orders, December, all shops, final\nCurrency:,mixed\n\n,,\n" + clean,
		"margins":           ",,order_id,amount,currency,\n,,007,1234.50,USD,\n\n,,,,,\n,,İş-2,5,EUR,\n",
		"loose headers":     "CURRENCY, Order  Number: ,Amount (gross)\nUSD,007, \"1,234.50\"\nEUR,İş-2,5\n",
		"name beats alias":  "id,order_id,amount,currency\n1,007,1234.50,USD\n2,İş-2,5,EUR\n",
		"repeated header":   "order_id,amount,currency\n007,1234.50,USD\n\ufeffOrder ID,Amount,Currency\nİş-2,5,EUR\n",
		"footnotes":         clean + "-----\nTotal,1239.50,\n# exported today\n",
		"invisible spaces":  "order_id,amount,currency\n\u00a0007\u200b,1\u202f234.50,USD\u00a0\nİş-2,5,EUR\n",
		"text formula":      "order_id,amount,currency,customer\n=\"007\",1234.50,USD,5\" disks\nİş-2,5,EUR,\"two\nlines\"\n",
		"code beside price": "order_id,amount,currency\n007,USD 1234.50,\nİş-2,5 EUR,EUR\n",
	} {
		t.Run(name, func(t *testing.T) {
			got, err := readOrders(content)
			wantLines(t, got, err, "007 1234.50 USD", "İş-2 5 EUR")
		})
	}
}

func TestIDsAreKept(t *testing.T) {
	got, err := readOrders("order_id,amount,currency\n'=1+1,1,USD\n'tis,1,USD\n12345678901234567890,1,USD\n1e10,1,USD\nTotal,1,USD\n#1001,,\n")
	wantLines(t, got, err, "=1+1 1 USD", "'tis 1 USD", "12345678901234567890 1 USD", "1e10 1 USD", "Total 1 USD", "#1001 an unknown amount")
}

func TestRefusalsNameTheCause(t *testing.T) {
	const header = "order_id,amount,currency,customer\n"
	for _, c := range []struct{ content, words string }{
		{"", "The file is empty."},
		{"\n , \n", "no column"},
		{"\"order_id\";\"currency\";x\n\"a\";USD;1\n\"b\";USD;2\n", `no column "amount". Row 1`},
		{"order_id,amount,Amount,currency\n", `B ("amount") and C ("Amount")`},
		{"order_id,total,price,currency\n", `two columns that could be "amount"`},
		{header + "a,1,USD,Jos\xe9\n", "Row 2 is not UTF-8"},
		{"o\x00r\x00d\x00", "Row 1 has a NUL"},
		{header + "1.23457E+15,1,USD\n", `Row 2, column "order_id": "1.23457E+15" is an id that a spreadsheet has rounded`},
		{header + "a,12,50,USD,Ann\n", "Row 2 has 5 cells"},
		{header + "a,1,USD,\"Ann\nb,2,USD,Bob\n", "Row 2 has a quotation mark"},
		{header + "a,1,USD,\"" + strings.Repeat("x\n", maxRowBytes), "Row 2 is longer"},
		{header + "a,1 EUR,USD\n", "is in EUR, but the row's currency is USD"},
		{"sep=,\r\nTitle\r\n\r\n" + header + "a,1,USD,\"two\r\nlines\"\r\n\r\nb,x,USD\r\n", `Row 6, column "amount": "x" is not an amount`},
		{"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", ".xls"},
		{"%PDF-1.7", "PDF"},
		{"<!DOCTYPE html>", "web page"},
	} {
		_, err := readOrders(c.content)
		wantFault(t, err, fault.Invalid, c.words)
	}
}

func TestSpoolStopsAtItsLimitAndLeavesNoFile(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	upload := strings.NewReader(strings.Repeat("x", 3<<20))
	_, err := spool(upload, 1<<20)
	wantFault(t, err, fault.TooLarge, "limit of 1 MiB")
	if upload.Len() < 1<<20 {
		t.Error("read on past the limit")
	}
	if left, err := os.ReadDir(folder); err != nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}
}
