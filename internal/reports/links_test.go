package reports_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/payment"
)

// followFigures wants every count and sum that is a link on a page to equal the list that it opens. It returns how many it followed.
func followFigures(t *testing.T, s *apptest.Server, visitor *dashboardtest.Visitor, address string) (followed int) {
	t.Helper()
	page := visitor.Get(address).Expect(http.StatusOK)
	for _, link := range links(page.Body, "/") {
		figure, err := payment.ParseAmount(strings.ReplaceAll(link[1], ",", ""))
		if err != nil || !strings.Contains(link[1], ".") {
			continue
		}
		followed++
		opened := apptest.Must(url.Parse(link[0]))(t)
		switch {
		case strings.HasSuffix(opened.Path, "/differences") && figure.Sign() == 0:
			visitor.Get(link[0]).Expect(http.StatusOK, "No differences")
		case strings.HasSuffix(opened.Path, "/differences"):
			visitor.Get(link[0]).Expect(http.StatusOK, "by "+link[1]+" "+opened.Query().Get("currency")+" in all")
		default:
			sum := payment.Zero()
			for _, row := range getCSV(t, s, opened.Path[1:]+".csv?"+opened.RawQuery) {
				sum = sum.Add(partOfFigure(opened.Path[1:], opened.Query(), row))
			}
			want(t, address+" opens "+link[0], sum.Decimal().String(), figure.Decimal().String())
		}
	}
	return followed + visitor.CheckCounts(page)
}

func partOfFigure(list string, query url.Values, row record) payment.Amount {
	column := "gross"
	switch {
	case list != "movements":
		column = "amount"
	case query.Get("with") == "fee" && row["kind"] != "fee":
		return payment.MustAmount(row["fee"]).Neg()
	case query.Get("with") == "fee" || !query.Has("from"):
		column = "net"
	case query.Has("charged_currency") && row["charged_amount"] != "":
		column = "charged_amount"
	}
	return payment.MustAmount(row[column])
}

func TestEveryFigureEqualsTheListThatItOpens(t *testing.T) {
	t.Parallel()
	s, shop := november(t)
	finance := s.As(auth.RoleFinance)
	const report, monthEnd = "/reports?month=2026-11", "/month-end?month=2026-11"
	finance.Get(monthEnd).Expect(http.StatusOK,
		"shop EUR Payments Agreed 50.00 50.00", "shop USD Payments Agreed 1,200.00 1,200.00", "shop USD Refunds Agreed -30.00 -30.00",
		"shop USD Disputes Agreed 0.00 -200.00 -200.00 0.00", "shop USD 1 not matched 1 paid 900.00 0.00 0.00 900.00", "For shop, 1 payout is not matched to a bank line: 900.00 USD")

	s.SetClock(at("2026-11-20T12:00:00Z"))
	s.Order("short", "50.00", "USD")
	shop.Send(apptest.Paid("pi_short", "short", "45.00", "USD"))
	s.Connect("coins", "cryptomerchant", apptest.WithoutKey).Send(apptest.Paid("1", "coins-1", "12.00", "USD"))
	s.SetClock(at("2026-12-03T12:00:00Z"))
	readMovements(t, s, novemberStarts, novemberEnds, movement(payment.MovementDispute, "pi_unheard_of", "2026-11-13T12:00:00Z", "-7.00", "0.00"))
	followed := func() [2]int {
		return [2]int{followFigures(t, s, finance, report), followFigures(t, s, finance, monthEnd)}
	}
	open := followed()
	want(t, "links of the open month", open, [2]int{13, 26})
	closeMonth(s, "2026-11")
	want(t, "links at the close", followed(), open)

	s.Order("short-too", "50.00", "USD")
	shop.Send(apptest.Paid("pi_short_too", "short-too", "45.00", "USD"))
	s.SavePayouts("shop", apptest.Payout("po_late", "1.00", "USD", "2026-11-21"))
	s.UploadStatement("Main", "2026-11-20,900.00,USD,STRIPE po_1")
	s.Admin.Send(http.MethodDelete, "/sources/coins", "")
	want(t, "links once the payouts have changed", followed(), [2]int{open[0], open[1] - 4})
	finance.Get(report).Expect(http.StatusOK, "At the close, on 3 Dec 2026", "Mismatches at the close Mismatches open now", "Nov 2026 1 2", "coins (removed)")
	finance.Get(monthEnd).Expect(http.StatusOK, "frozen when the month was closed, on 2026-12-03", "1 paid 900.00 0.00 0.00 900.00", "coins (removed)")
	for _, list := range strings.Fields("deliveries payments refunds disputes orders notifications credits mismatches payouts movements reconciliations journal exports") {
		finance.Get("/"+list).Expect(http.StatusOK, "shop coins (removed)")
	}
}

func TestAnAmountThatBecomesKnownLeavesTheUnknownOnes(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	shop, finance := s.Connect("shop", "cryptomerchant", apptest.WithoutKey), s.As(auth.RoleFinance)
	s.SetClock(at("2026-11-20T12:00:00Z"))
	for _, id := range []string{"1", "2", "3"} {
		paid := apptest.Paid(id, "order-"+id, "0", "")
		paid.Price = payment.Money{}
		shop.Send(paid)
	}
	const report = "/reports?month=2026-11"
	finance.Get(report).Expect(http.StatusOK, "is unknown: 3 payments")
	register := func(id string) {
		s.Order(id, "10.00", "USD")
		s.Settle()
	}
	register("order-1")
	finance.Get(report).Expect(http.StatusOK, "is unknown: 2 payments", "before the amount was known: 1 payment")
	followFigures(t, s, finance, report)

	s.SetClock(at("2026-12-03T12:00:00Z"))
	closeMonth(s, "2026-11")
	closed := s.Admin.Get(report).Expect(http.StatusOK, `"unknown_payments":2`, `"payments_known_later":1`).Body
	register("order-2")
	want(t, "the closed month", s.Admin.Get(report).Body, closed)
	s.Admin.Send(http.MethodPost, "/periods/2026-11/verify", "").Expect(http.StatusOK, `"intact":true`)
	finance.Get(report).Expect(http.StatusOK, "is unknown: 1 payment", "before the amount was known: 2 payments")
	followFigures(t, s, finance, report)
	finance.CheckCounts(finance.Get("/journal?month=2026-11").Expect(http.StatusOK, "1 entry has no known amount"))
}
