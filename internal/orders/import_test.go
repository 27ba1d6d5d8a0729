package orders_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/xuri/excelize/v2"

	"tallyhook/internal/dev/apitest"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
)

const ordersHeader = "order_id,amount,currency\n"

func importOrders(s *apptest.Server, file string) apitest.Reply {
	return s.Admin.Send(http.MethodPost, "/orders/import", file)
}

func manyOrders(count int, amount string) string {
	var rows strings.Builder
	for i := range count {
		fmt.Fprintf(&rows, "order-%d,%s,USD\n", i, amount)
	}
	return rows.String()
}

func TestImportReadsFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	const file = "\ufeffOrders for March\r\n\r\nOrder ID; AMOUNT ;Currency;Status;Customer\r\n007;1.234,50;eur;Canceled;Zoë\r\n\r\n" +
		"=1+1;0,000000000000000001;ETH;;\r\n008;0,50;EUR;PAID;\r\n008;0,5;EUR;paid;\r\n"
	s.Admin.Send(http.MethodPost, "/orders/import?dry_run=true", file).Expect(http.StatusOK, `"new":3`, `"row":4,"order_id":"007"`)
	s.Admin.Get("/orders/007").Expect(http.StatusNotFound)

	importOrders(s, file).Expect(http.StatusOK, `"rows":4,"new":3,"changed":0,"unchanged":0,"repeated":1`, `{"orders":2,"amount":"1235.00","currency":"EUR"}`)
	first := s.Admin.Get("/orders").Expect(http.StatusOK, `"id":"=1+1","amount":"0.000000000000000001","currency":"ETH","status":"open"`,
		`"id":"007","amount":"1234.50","currency":"EUR","status":"cancelled"`).Body
	importOrders(s, file).Expect(http.StatusOK, `"new":0,"changed":0,"unchanged":3`)
	if again := s.Admin.Get("/orders").Body; again != first {
		t.Errorf("a second import changed the orders from\n%s to\n%s", first, again)
	}

	workbook := excelize.NewFile()
	for cell, value := range map[string]any{"A1": "order_id", "B1": "amount", "C1": "currency", "A2": "007", "B2": 19.99, "C2": "USD"} {
		if err := workbook.SetCellValue("Sheet1", cell, value); err != nil {
			t.Fatal(err)
		}
	}
	importOrders(s, apptest.Must(workbook.WriteToBuffer())(t).String()).Expect(http.StatusOK, `"changed":1`)
	// What the file does not state stays, and can still be searched for.
	s.Admin.Get("/orders?q=ZO%C3%8B").Expect(http.StatusOK, `"id":"007","amount":"19.99","currency":"USD","status":"cancelled"`)
}

func TestABadImportChangesNothingAndNamesRowAndCause(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	good := ordersHeader + "a,1.00,USD\n"
	for _, c := range []struct{ file, row, cause string }{
		{"", "", "The file is empty"},
		{ordersHeader, "", "no orders under it"},
		{"order_id,amount\na,1\n", "", "currency"},
		{good + ",2,USD\n", "Row 3", "needs the id"},
		{good + "b,,USD\n", "Row 3", "needs the amount"},
		{good + "b,-2,USD\n", "Row 3", "is negative"},
		{good + "b,two,USD\n", "Row 3", "two"},
		{good + "b,2,\n", "Row 3", "needs a currency"},
		{good + "1.23E+15,2,USD\n", "Row 3", "rounded"},
		{good + strings.Repeat("x", 501) + ",2,USD\n", "Row 3", "the limit is 500"},
		{good + "b,2,USD\na,1.01,USD\n", "Row 4", "also on row 2"},
		{"order_id,amount,currency,status\na,1,USD,\na,1,USD,paid\n", "Row 3", "also on row 2"},
		{"order_id,amount,currency,status\na,1,USD,shipped\n", "Row 2", "open, paid, fulfilled or cancelled"},
		{"order_id;amount;currency\na;1,234;USD\n", "Row 2", "could be 1234 or 1.234"},
		{ordersHeader + manyOrders(6000, "1") + "last,x,USD\n", "Row 6002", "amount"},
	} {
		importOrders(s, c.file).Expect(http.StatusUnprocessableEntity, c.row, c.cause)
	}
	if stored := s.Scalar(`SELECT count(*) FROM orders`); stored != 0 {
		t.Errorf("refused files left %d orders", stored)
	}
	s.Admin.Send(http.MethodPost, "/orders/import?decimal=comma", "order_id;amount;currency\na;1,234;KWD\n").Expect(http.StatusOK, `"amount":"1.234"`)
}

func TestAnImportThatFailsWhileWritingLeavesNoOrder(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.Exec(`ALTER TABLE orders ADD CHECK (order_id <> 'order-5500')`)
	importOrders(s, ordersHeader+manyOrders(6000, "1")).Expect(http.StatusInternalServerError)
	if left := s.Scalar(`SELECT (SELECT count(*) FROM orders) + (SELECT count(*) FROM orders_to_follow)`); left != 0 {
		t.Errorf("%d rows were left", left)
	}
}

func TestImportsAtOnceDoNotMix(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	var imports sync.WaitGroup
	replies := make([]apitest.Reply, 3)
	for i := range replies {
		imports.Go(func() { replies[i] = importOrders(s, ordersHeader+manyOrders(5001, fmt.Sprint(i+1))) })
	}
	imports.Wait()
	for _, reply := range replies {
		reply.Expect(http.StatusOK, `"unchanged":0`)
	}
	if amounts, orders := s.Scalar(`SELECT count(DISTINCT amount) FROM orders`), s.Scalar(`SELECT count(*) FROM orders`); amounts != 1 || orders != 5001 {
		t.Errorf("%d orders with %d different amounts", orders, amounts)
	}
}

func TestPaymentsFollowImportedOrders(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.Connect("strict", "mercanpay", apptest.RequiringOrders).Send(apptest.Paid("waits", "order-5400", "5", "USD"), apptest.Paid("short", "order-2", "4", "USD"))
	s.Connect("easy", "mercanpay").Send(apptest.Paid("early", "order-3", "6", "USD"))
	for range 2 {
		importOrders(s, ordersHeader+manyOrders(5500, "5")).Expect(http.StatusOK)
		s.Settle()
	}
	if waits, short := s.Payment("strict", "waits"), s.Payment("strict", "short"); waits.Standing != rules.Credited || short.Standing != rules.Held {
		t.Errorf("the payment that agrees is %s, and the short one %s", waits.Standing, short.Standing)
	}
	if open := s.Mismatches(mismatches.Filter{State: rules.Open, Kind: rules.WrongAmount}); len(open) != 2 || len(s.Credits()) != 2 {
		t.Errorf("%d open mismatches and %d credits, want 2 of each", len(open), len(s.Credits()))
	}
}

func TestImportMatchesSourcesAndTellsOfUnknownOnes(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.Connect("main", "mercanpay")
	file := "order_id,amount,currency,source\na,1,USD,MAIN\nb,1,USD,mian\n"
	importOrders(s, file).Expect(http.StatusOK, `"unknown_sources":["mian"]`)
	s.Admin.Get("/orders/a").Expect(http.StatusOK, `"source":"main"`)
	for i := range 20 {
		file += fmt.Sprintf("c%d,1,USD,campaign-%[1]d\n", i)
	}
	importOrders(s, file).Expect(http.StatusUnprocessableEntity, "Row 23", "is not a source")
}
