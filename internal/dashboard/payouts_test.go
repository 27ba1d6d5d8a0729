package dashboard_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/payment"
	"tallyhook/web/templates"
)

// payOutAndRun has a run read three sales, one in yen and one partly refunded, and the payout po_1Qx7RtLk of 199.43 USD that carried them.
// It returns the payout's arrival date.
func payOutAndRun(t *testing.T, s *apptest.Server) time.Time {
	shop, sold := s.Connect("shop", "stripe"), s.Now().AddDate(0, 0, -12)
	shop.Balance().Convert("JPY", "USD", "0.65")
	sales := []payment.Report{apptest.Paid("pi_1", "A-1", "100.00", "USD"), apptest.Paid("pi_2", "A-2", "10000", "JPY"), apptest.Paid("pi_3", "A-3", "50.00", "USD")}
	sales[2].Refunds = payment.Refunds{{ID: "re_1", Money: payment.Money{Amount: payment.MustAmount("8.43")}, Status: payment.RefundSucceeded}}
	for _, sale := range sales {
		sale.CreatedAt, sale.At = sold, sold
		shop.Put(sale)
	}
	payout, _ := shop.Balance().PayOut("po_1Qx7RtLk", "USD", sold.AddDate(0, 0, 3))
	shop.Balance().MarkPaid(payout.ID)
	shop.Balance().PayOutManually("po_manual", "USD", 1000, s.Now().Add(-time.Hour))
	started := s.Admin.Send(http.MethodPost, "/reconciliations", `{"source":"shop","since":"`+sold.AddDate(0, 0, -1).Format(time.RFC3339)+`"}`)
	expect.Eventually(t, "the run is complete", func() bool {
		return strings.Contains(s.Admin.Get("/reconciliations/"+gjson.Get(started.Body, "id").String()).Body, `"status":"complete"`)
	})
	return payout.ArrivalDate
}

func TestAPaymentShowsItsFeeAndPayout(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	payOutAndRun(t, s)
	support := s.As(auth.RoleSupport)
	support.Get("/payments/shop/pi_1").Expect(http.StatusOK, "Fees 3.20 USD", "Net 96.80 USD", "Payout po_1Qx7RtLk")
	support.Get("/payments/shop/pi_2").Expect(http.StatusOK, "Net 62.81 USD", "at the rate 0.0065")
	support.Get("/payments/shop/pi_3").Expect(http.StatusOK, "Net 48.25 USD", "before refunds", "Refund -8.43")
	s.Admin.Get("/payments/shop/pi_2").Expect(http.StatusOK,
		`"settlement":{"gross":"65.00","fee":"2.19","net":"62.81","currency":"USD","rate":"0.0065","estimated":false,"payout_id":"po_1Qx7RtLk"}`)
	support.Get("/search?q=PO_1QX7RTLK").Expect(http.StatusOK, "199.43 USD").Lacks("No results", "Look it up at the provider")

	s.Connect("new", "stripe").Send(apptest.Paid("pi_9", "B-1", "5.00", "USD"))
	support.Get("/payments/new/pi_9").Expect(http.StatusOK, "Fees unknown", "next run that covers its date")
	s.Admin.Get("/payments/new/pi_9").Expect(http.StatusOK, `"settlement":null`)
	s.Connect("coins", "mercanpay").Send(apptest.Paid("inv_1", "C-1", "5.00", "USD"))
	support.Get("/payments/coins/inv_1").Expect(http.StatusOK, "describes no way to read fees")
}

func TestAPayoutIsMatchedOnItsPage(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	support, finance := s.As(auth.RoleSupport), s.As(auth.RoleFinance)
	support.Get("/payouts").Expect(http.StatusOK, "No payouts yet")
	day := payOutAndRun(t, s).Format(time.DateOnly)
	const page = "/payouts/shop/po_1Qx7RtLk"
	support.Get("/payouts?matched=false").Expect(http.StatusOK, "199.43 USD", day, "Not matched")
	support.Get("/payouts?arrival_from=soon").Expect(http.StatusUnprocessableEntity, "“From” must be")
	support.Get("/payouts/shop/po_manual").Expect(http.StatusOK, "This is a manual payout", "is expected at the bank")
	support.Get("/payouts/shop/po_none").Expect(http.StatusNotFound)
	finance.Get(page).Expect(http.StatusOK, "Adds up", "Payment 3 215.00 -7.14 207.86 USD", "Total 4", "No bank statement in USD")

	s.UploadStatement("main", day+",184.43,USD,<b>ACME</b> transfer", day+",170.00,EUR,Euro transfer")
	support.Get(page).Expect(http.StatusOK, "View mismatch").Lacks("ACME", "184.43")
	support.Post(page, url.Values{"verb": {"match"}}).Expect(http.StatusForbidden)
	finance.Get(page).Expect(http.StatusOK, "184.43 USD: 15.00 USD short, perhaps a bank fee", "<b>ACME</b>").Lacks("Euro")
	finance.Get(page+"?line=transfer").Expect(http.StatusOK, "ACME", "no exchange rate is known")

	line := fmt.Sprint(s.Scalar(`SELECT id FROM bank_lines WHERE currency = 'USD'`))
	form := url.Values{"verb": {"match"}, "payout_amount": {"199.43"}, "explanation": {"Wire fee."}}
	if refused := finance.Post(page, form).Expect(http.StatusUnprocessableEntity, "Choose the bank line"); !strings.Contains(refused.Body, `value="Wire fee."`) {
		t.Error("the explanation that was typed is lost")
	}
	form.Set("line_id", line)
	finance.Post(page, form).Expect(http.StatusOK, "This payout reached the bank, 15.00 USD short.", "Difference -15.00 USD", "Explanation Wire fee.")
	support.Get(page).Expect(http.StatusOK, "This payout reached the bank.").Lacks("ACME", "Wire fee", "short")

	match := fmt.Sprint(s.Scalar(`SELECT id FROM bank_matches`))
	reword := url.Values{"verb": {"explain"}, "match": {match}, "previous_explanation": {"Wire fee."}, "explanation": {"Bank fee."}}
	finance.Post(page, reword).Expect(http.StatusOK, "Explanation Bank fee.")
	reword.Set("explanation", "From a stale tab.")
	finance.Post(page, reword).Expect(http.StatusConflict, "It is now: Bank fee.")
	unmatch := url.Values{"verb": {"unmatch"}, "match": {match}}
	finance.Post(page, unmatch).Expect(http.StatusOK, "Earlier matches", "unmatched before")
	finance.Post(page, form).Expect(http.StatusOK, "This payout reached the bank,")
	finance.Post(page, unmatch).Expect(http.StatusConflict, "already unmatched", "This payout reached the bank,")

	s.SavePayouts("shop", apptest.Payout("..", "1.00", "USD", day))
	finance.Get(templates.PayoutAddress("shop", "..")).Expect(http.StatusOK, "Payout of 1.00 USD", "Its movements are not known")
}
