package export

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"io"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shopspring/decimal"
	"golang.org/x/image/font/gofont/gomono"
	"pgregory.net/rapid"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
)

func wantEmptyFolder(t testing.TB, folder string) {
	t.Helper()
	if left, err := os.ReadDir(folder); err != nil || len(left) > 0 {
		t.Errorf("temporary files left: %v, %v", left, err)
	}
}

func TestCSV(t *testing.T) {
	want := "\ufefftime,order_id,amount,currency\r\n" +
		"2026-12-01T00:30:00+03:00,'=1+1,-5.00,USD\r\n" +
		"2026-12-01T00:30:00+03:00,1234567890123456,1.000000000000000001,ETH\r\n" +
		"2026-12-01T00:30:00+03:00,9007199254740993,1234.50,USD\r\n" +
		"2026-12-01T00:30:00+03:00,İş — 订单 😀 Заказ {nb},,USD\r\n" +
		"2026-12-01T00:30:00+03:00,007\ufffd\ufffd,0.00000001,BTC\r\n"
	if got := string(write(t, awkwardCredits(t), Options{Format: CSV})); got != want {
		t.Errorf("got %q", got)
	}
	european := write(t, credits(t, credit(`'@a.b;"c"`, amount("-1234.50"), "EUR")), Options{Format: CSV, Semicolon: true, DecimalComma: true})
	if !bytes.HasSuffix(european, []byte(`;"''@a.b;""c""";-1234,50;EUR`+"\r\n")) {
		t.Errorf("got %q", european)
	}
}

func TestUnknownAmountsAreCountedApart(t *testing.T) {
	unknown := Amount(payment.Amount{})
	document := credits(t, credit("a", amount("1.50"), "USD"), credit("b", unknown, "USD"), credit("c", unknown, "EUR"), credit("d", amount("7"), ""))
	want := "\ufeffcurrency,rows,amount,amount_unknown\r\n(none),1,,1\r\nEUR,1,,1\r\nUSD,2,1.50,1\r\n"
	if got := string(write(t, document, Options{Format: CSV, SummaryOnly: true})); got != want {
		t.Errorf("got %q", got)
	}
}

func TestTotalsEqualTheSumOfTheRows(t *testing.T) {
	anyCredit := rapid.Custom(func(r *rapid.T) Row {
		value := decimal.New(rapid.Int64().Draw(r, "digits"), -rapid.Int32Range(0, 20).Draw(r, "places"))
		return credit(rapid.String().Draw(r, "id"), Amount(payment.AmountOf(value)), rapid.SampledFrom([]string{"USD", "BTC", "ETH"}).Draw(r, "currency"))
	})
	for seed := range 20 {
		document := credits(t, rapid.SliceOfN(anyCredit, 1, 40).Example(seed)...)
		balance := map[string]*big.Rat{"USD": {}, "BTC": {}, "ETH": {}}
		for _, record := range readCSV(t, write(t, document, Options{Format: CSV}))[1:] {
			balance[record[3]].Add(balance[record[3]], rational(t, record[2]))
		}
		for _, record := range rawRows(t, openWorkbook(t, write(t, document, Options{Format: XLSX})), "Summary") {
			if len(record) == 3 && balance[record[0]] != nil {
				balance[record[0]].Sub(balance[record[0]], rational(t, record[2]))
			}
		}
		for currency, difference := range balance {
			if difference.Sign() != 0 {
				t.Errorf("seed %d: the %s total is off by %s", seed, currency, difference)
			}
		}
		if !bytes.HasPrefix(write(t, document, Options{Format: PDF}), []byte("%PDF")) {
			t.Errorf("seed %d: no PDF", seed)
		}
	}
}

func rational(t *testing.T, text string) *big.Rat {
	value, ok := new(big.Rat).SetString(text)
	if !ok {
		t.Fatalf("%q is not a number", text)
	}
	return value
}

func readCSV(t *testing.T, content []byte) [][]string {
	t.Helper()
	records, err := csv.NewReader(bytes.NewReader(content)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return records
}

func TestFailureNeverLooksWhole(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	lost := errors.New("connection lost")
	for _, format := range []Format{CSV, XLSX, PDF} {
		for _, rows := range []int{3, 1000} {
			document := deliveries(t, rows)
			good := document.Rows
			document.Rows = func(yield func(Row, error) bool) {
				good(yield)
				yield(nil, lost)
			}
			var out strings.Builder
			if _, err := Write(t.Context(), &out, document, Options{Format: format}); !errors.Is(err, lost) {
				t.Errorf("%s: got %v", format, err)
			}
			streamed := format == CSV && rows == 1000
			if streamed != (out.Len() > 0) || streamed != strings.HasSuffix(out.String(), "\r\n"+failureLine+"\r\n") {
				t.Errorf("%s of %d rows: wrote %d bytes", format, rows, out.Len())
			}
		}
	}
	wantEmptyFolder(t, folder)
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Write(ctx, io.Discard, deliveries(t, 5), Options{Format: CSV}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestPDFRowLimit(t *testing.T) {
	document, row := credits(t), credit("a", amount("1"), "USD")
	document.Rows = stream(MaxPDFRows+1, func(int) Row { return row })
	_, err := Write(t.Context(), io.Discard, document, Options{Format: PDF})
	if fault.KindOf(err) != fault.TooLarge || !strings.Contains(err.Error(), "CSV or XLSX, export only the summary") {
		t.Errorf("got %v", err)
	}
	if rows, err := Write(t.Context(), io.Discard, document, Options{Format: PDF, SummaryOnly: true}); err != nil || rows != MaxPDFRows+1 {
		t.Errorf("the summary alone: %d rows, %v", rows, err)
	}
	if err := (Options{Format: PDF}).CheckRows(MaxPDFRows); err != nil {
		t.Error(err)
	}
}

func saved(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLoadFont(t *testing.T) {
	font, err := LoadFont(saved(t, "mono.ttf", gomono.TTF))
	if err != nil {
		t.Fatal(err)
	}
	if bytes.Equal(write(t, awkwardCredits(t), Options{Format: PDF, Font: font})[:4000], write(t, awkwardCredits(t), Options{Format: PDF})[:4000]) {
		t.Error("the font changed nothing")
	}
	for _, content := range [][]byte{[]byte("not a font"), gomono.TTF[:2000]} {
		if _, err := LoadFont(saved(t, "bad.ttf", content)); fault.KindOf(err) != fault.Invalid {
			t.Errorf("got %v", err)
		}
	}
}
