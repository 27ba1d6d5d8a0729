package journal_test

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/payment"
	"tallyhook/internal/reports"
)

func (b books) expectFile(query, name, contentType string, lines ...string) {
	b.t.Helper()
	reply := b.Admin.Get("/exports/journal.csv?" + query).Expect(http.StatusOK)
	if got, want := strings.ReplaceAll(reply.Body, "\r\n", "\n"), strings.Join(lines, "\n")+"\n"; got != want {
		b.t.Errorf("%s gives\n%s\nwant\n%s", query, got, want)
	}
	if !strings.Contains(reply.Header.Get("Content-Disposition"), name) || !strings.HasPrefix(reply.Header.Get("Content-Type"), contentType) {
		b.t.Errorf("%s is sent with %v", query, reply.Header)
	}
}

func TestEachLayoutIsWhatItsProgramExpects(t *testing.T) {
	b := newBooks(t)
	b.readMovements(moved("txn_1", payment.MovementPayment, "pi_1", "100.00 USD", "3.20", on(11, 2)))
	b.expectFile("month=2025-11", "journal-2025-11.csv", "text/csv",
		"\ufeffdate,role,account,debit,credit,currency,transaction_id,account_code,source,description,payment_id,payout_id,movement_id,adjusts,effective_at",
		"2025-11-02,clearing,Clearing shop,96.80,,USD,M1,616-8D9001,shop,Payment pi_1,pi_1,,txn_1,,2025-11-02T12:00:00Z",
		"2025-11-02,sales,Sales,,100.00,USD,M1,200,shop,Payment pi_1,pi_1,,txn_1,,2025-11-02T12:00:00Z",
		"2025-11-02,fees,Payment fees,3.20,,USD,M1,404,shop,Payment pi_1,pi_1,,txn_1,,2025-11-02T12:00:00Z")
	b.expectFile("month=2025-11&layout=xero&separator=semicolon", "journal-2025-11-xero.csv", "text/csv",
		"*Narration,*Date,Description,*AccountCode,*TaxRate,*Amount,TrackingName1,TrackingOption1,TrackingName2,TrackingOption2",
		"M1 shop: Payment pi_1,02 Nov 2025,Clearing shop,616-8D9001,Tax Exempt,96.80,,,,",
		"M1 shop: Payment pi_1,02 Nov 2025,Sales,200,Tax Exempt,-100.00,,,,",
		"M1 shop: Payment pi_1,02 Nov 2025,Payment fees,404,Tax Exempt,3.20,,,,")
	b.expectFile("month=2025-11&layout=quickbooks", "journal-2025-11-quickbooks.csv", "text/csv",
		"Journal No.,Journal Date,Account Name,Description,Debits,Credits",
		"M1,11/02/2025,Clearing shop,shop: Payment pi_1,96.80,",
		"M1,11/02/2025,Sales,shop: Payment pi_1,,100.00",
		"M1,11/02/2025,Payment fees,shop: Payment pi_1,3.20,")
	b.expectFile("month=2025-11&layout=hledger", "journal-2025-11-hledger.journal", "text/plain",
		"; Source: all, currency: any, effective in November 2025, for hledger, test payments left out", "",
		"decimal-mark .", "commodity 1000.00 USD",
		"account Clearing shop  ; type: Asset", "account Sales  ; type: Revenue", "account Payment fees  ; type: Expense", "",
		"2025-11-02 (M1) Payment pi_1  ; source:shop",
		"    Clearing shop                          96.80 USD",
		"    Sales                                -100.00 USD",
		"    Payment fees                            3.20 USD")
	b.Admin.Get("/exports/journal.xlsx").Expect(http.StatusOK, "xl/worksheets")
	b.Admin.Get("/exports/journal.pdf?by=day").Expect(http.StatusOK, "%PDF")
	if exports := b.Scalar(`SELECT count(*) FROM audit_entries WHERE subject = 'export journal'`); exports != 6 {
		t.Errorf("%d exports are on record, want 6", exports)
	}
	for query, saying := range map[string]string{
		"csv?layout=sage": "layout must be one of", "xlsx?layout=xero": "ask for journal.csv", "csv?layout=hledger&summary=true": "without summary",
		"csv?part=1": "come in parts", "csv?layout=xero&part=0": "from 1", "csv?month=2025-11&to=2025-12-01": "either month", "csv?by=week": "by must be one of",
	} {
		b.Admin.Get("/exports/journal."+query).Expect(http.StatusUnprocessableEntity, saying)
	}
	b.Admin.Get("/exports/journal.csv?source=shopp").Expect(http.StatusNotFound, "no source")
}

func TestXeroAndQuickBooksGetOneCurrency(t *testing.T) {
	b := newBooks(t)
	b.readMovements(moved("1", payment.MovementPayment, "", "100.00 USD", "0", on(11, 2)), moved("2", payment.MovementPayment, "", "70.00 EUR", "0", on(11, 2)))
	finance := b.As(auth.RoleFinance)
	for _, layout := range []string{"xero", "quickbooks"} {
		b.Admin.Get("/exports/journal.csv?layout="+layout).Expect(http.StatusUnprocessableEntity, "this journal has EUR, USD")
		finance.Get("/journal/files?layout="+layout).Expect(http.StatusOK, "Which currency", "EUR", "USD")
	}
	b.expectSame("euros", sums(b.export("layout=quickbooks&currency=EUR"), "Account Name"), map[string]string{"Clearing shop": "70", "Sales": "-70"})

	b.Admin.Send(http.MethodPut, "/journal/settings", `{"base_currency":"usd"}`).Expect(http.StatusOK)
	b.expectSame("the base currency", sums(b.export("layout=quickbooks"), "Account Name"), map[string]string{"Clearing shop": "100", "Sales": "-100"})
	b.Admin.Get("/exports/journal.csv?layout=xero&currency=EUR").Expect(http.StatusUnprocessableEntity, "no exchange rate")
	finance.Get("/journal/files?layout=xero").Expect(http.StatusOK, "Postings in EUR are not in these files", "1 file in USD")
}

func sales(count int, gross, fee string) (movements []payment.Movement) {
	for i := range count {
		movements = append(movements, moved(fmt.Sprint(i), payment.MovementPayment, "", gross, fee, on(11, 1).Add(time.Duration(i)*time.Minute)))
	}
	return movements
}

func TestALongJournalComesInPartsOfWholeTransactions(t *testing.T) {
	b := newBooks(t)
	b.readMovements(sales(200, "10.00 USD", "0.50")...)
	b.Admin.Get("/exports/journal.csv?layout=xero").Expect(http.StatusRequestEntityTooLarge, "at most 300 lines", "by=day", "part=1 to part=3")
	b.Admin.Get("/exports/journal.csv?layout=xero&part=4").Expect(http.StatusNotFound, "3 parts")
	var all []row
	for number, lines := range []int{297, 297, 6} {
		part := b.export(fmt.Sprint("layout=xero&part=", number+1))
		if all = append(all, part...); len(part) != lines {
			t.Errorf("part %d has %d lines, want %d", number+1, len(part), lines)
		}
		b.expectSame("journals out of balance", sums(part, "*Narration", "*Date"), nil)
	}
	if journals := sums(all, "*Narration", "*AccountCode"); len(journals) != 600 {
		t.Errorf("the parts have %d distinct postings, want 600", len(journals))
	}
	b.expectSame("summed by day", sums(b.export("layout=xero&by=day"), "*AccountCode"), sums(all, "*AccountCode"))

	finance := b.As(auth.RoleFinance)
	page := finance.Get("/journal/files?layout=xero&month=2025-11").Expect(http.StatusOK, "3 files in USD", "is not closed")
	link := html.UnescapeString(regexp.MustCompile(`/exports/journal.csv[^"]*part=2[^"]*`).FindString(page.Body))
	finance.Get(link).Expect(http.StatusOK, "M100 shop")
	b.readMovements(moved("earlier", payment.MovementPayment, "", "1.00 USD", "0", on(11, 1).Add(-time.Hour)))
	finance.Get(link).Expect(http.StatusConflict, "has changed since its files were listed")
}

func TestALargeJournalIsMadeInTheBackground(t *testing.T) {
	b := newBooks(t)
	b.readMovements(sales(reports.MaxDirectRows/3+1, "10.00 USD", "0.50")...)
	finance := b.As(auth.RoleFinance)
	finance.Get("/exports/journal.csv?layout=hledger").Expect(http.StatusOK, "runs in the background")
	finance.Post("/exports/journal.csv?layout=hledger", nil).Expect(http.StatusOK)
	var link string
	expect.Eventually(t, "the file is ready", func() bool {
		link = regexp.MustCompile(reports.FilesPath + `[^"]+`).FindString(finance.Get("/exports").Body)
		return link != ""
	})
	if file := finance.Get(link).Expect(http.StatusOK).Body; strings.Count(file, "\n    Sales ") != reports.MaxDirectRows/3+1 {
		t.Errorf("the file begins %.300s", file)
	}
}

func TestRoundingKeepsEachTransactionInBalance(t *testing.T) {
	b := newBooks(t)
	b.readMovements(moved("1", payment.MovementPayment, "", "19.994 USDT", "0.19594", on(11, 2)), moved("2", payment.MovementPayment, "", "0.0004 BTC", "0.000004", on(11, 2)))
	b.Admin.Get("/exports/journal.csv?layout=quickbooks&currency=USDT").Expect(http.StatusOK,
		"Clearing shop,shop: Payment (rounded; the exact debits are 19.99400),19.79,", ",,19.99\r\n", ",0.20,\r\n")
	b.As(auth.RoleFinance).Get("/journal/files?layout=xero&currency=USDT").Expect(http.StatusOK, "1 transaction is rounded")
	b.Admin.Get("/exports/journal.csv?layout=xero&currency=BTC").Expect(http.StatusUnprocessableEntity, "M2 is for 0.000400 BTC, which rounds to zero")
}

func TestTextStaysTextInCSV(t *testing.T) {
	b := newBooks(t)
	fee := moved("=1+1", payment.MovementFee, "", "-2.00 USD", "0", on(11, 2))
	fee.Description = "Radar,\n\"plus\""
	b.readMovements(fee)
	b.Admin.Send(http.MethodPut, "/journal/settings", `{"accounts":[{"role":"fees","name":"=SUM(A1)","code":"@x"}]}`).Expect(http.StatusOK)
	plain, xero := b.export("")[1], b.export("layout=xero")[1]
	got := []string{plain["account"], plain["account_code"], plain["movement_id"], plain["description"], xero["Description"], xero["*Narration"]}
	if want := `'=SUM(A1)|'@x|'=1+1|Fee: Radar,` + "\n" + `"plus"|'=SUM(A1)|M1 shop: Fee: Radar, "plus"`; strings.Join(got, "|") != want {
		t.Errorf("the cells are %q", got)
	}
}
