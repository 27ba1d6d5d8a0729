package reports_test

import (
	"net/http"
	"strings"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/payment"
)

func TestExportsTotalOnlyWhatCountsAndOrdersReadBack(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	shop := s.Connect("shop", "stripe")
	expired := apptest.Paid("pi_expired", "expired", "700.00", "USD")
	expired.State = payment.Expired
	s.Order("short", "50.00", "USD")
	shop.Send(apptest.Paid("pi_paid", "paid", "20.00", "USD"), apptest.Paid("pi_short", "short", "45.00", "USD"), expired)
	s.Admin.Get("/exports/payments.csv?summary=true").Expect(http.StatusOK, ",rows_left_out\r\nUSD,1,20.00,20.00,", ",2\r\n")
	var lines []string
	for _, line := range getSheet(t, s, "payments.xlsx", "Summary") {
		lines = append(lines, strings.Join(line, " "))
	}
	for _, part := range []string{"Left out of the totals", "USD held 1 45", "USD unpaid 1 700"} {
		want(t, part+" in the summary", strings.Contains(strings.Join(lines, "\n"), part), true)
	}

	for id, body := range map[string]string{
		"007":              `{"amount": "1234.500", "currency": "KWD", "status": "paid", "source": "shop", "payment_id": "9007199254740993", "customer": "Nguyễn Thị Hằng"}`,
		"%EF%BC%9D1+1":     `{"amount": "1.000000000000000001", "currency": "ETH", "status": "fulfilled", "customer": "@ida; \"Ltd\""}`,
		"1234567890123456": `{"amount": "9.90", "currency": "USD", "status": "cancelled"}`,
	} {
		s.Admin.Send(http.MethodPut, "/orders/"+id, body).Expect(http.StatusOK)
	}
	want(t, "cancelled orders", valuesOf(getCSV(t, s, "orders.csv?status=cancelled"), "order_id"), "1234567890123456")
	want(t, "orders in the totals", valuesOf(getCSV(t, s, "orders.csv?summary=true"), "amount"), "1.000000000000000001 1234.500 ")
	s.As(auth.RoleFinance).Get("/orders?status=paid").Expect(http.StatusOK, "CSV with semicolons")
	for _, file := range []string{"orders.csv", "orders.csv?separator=semicolon", "orders.xlsx"} {
		var summary struct {
			Rows, Unchanged int
			Columns         map[string]string
		}
		s.Admin.Send(http.MethodPost, "/orders/import?dry_run=true", s.Admin.Get("/exports/"+file).Body).Expect(http.StatusOK).Decode(&summary)
		want(t, "rows, unchanged rows and columns of "+file, [3]int{summary.Rows, summary.Unchanged, len(summary.Columns)}, [3]int{4, 4, 7})
	}
}
