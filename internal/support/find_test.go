package support_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/sources"
)

// expectListed pages through GET /payments two at a time, and compares the ids in order.
func expectListed(t *testing.T, s *apptest.Server, query, want string) {
	t.Helper()
	var ids []string
	for cursor := new(""); cursor != nil; {
		var page struct {
			Data       []rules.View
			NextCursor *string `json:"next_cursor"`
		}
		s.Admin.Get("/payments?limit=2&" + query + "&cursor=" + *cursor).Expect(http.StatusOK).Decode(&page)
		for _, p := range page.Data {
			ids = append(ids, p.PaymentID)
		}
		cursor = page.NextCursor
	}
	if got := strings.Join(ids, " "); got != want {
		t.Errorf("%s lists %q, want %q", query, got, want)
	}
}

func TestAPaymentIsFoundByWhatItsCustomerKnows(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	cards, coins, staff := s.Connect("cards", "stripe"), s.Connect("coins", "cryptomerchant"), s.As(auth.RoleSupport)
	ida := apptest.PaidBy(apptest.Paid("pi_ida", "#1042", "1249.90", "EUR"), "cus_1", "Ida@example.com", "Ida Berg", "4242")
	ida.Details = ida.Details.With(payment.InvoiceID, "in_1").With(payment.SubscriptionID, "sub_1")
	cards.Send(ida, apptest.PaidBy(apptest.Paid("pi_bo", "4242", "15.00", "EUR"), "cus_2", "bo@example.com", "Bo Lind", "1881"))
	ida.Refunds = payment.Refunds{{ID: "re_1", Money: payment.Money{Amount: payment.MustAmount("1")}}}
	ida.Disputes = payment.Disputes{{ID: "dp_1", Status: payment.DisputeOpen}}
	cards.Send(ida)
	coin := apptest.Paid("inv_coin", "77", "30.00", "USD")
	coin.TxHash = "0x" + strings.Repeat("5c", 32)
	coins.Send(coin, apptest.Paid("inv_bare", "", "31.00", "USD"))
	s.Admin.Send(http.MethodPut, "/orders/77", `{"amount":"30","currency":"USD","customer":"cy@example.com"}`).Expect(http.StatusOK)
	s.Admin.Send(http.MethodPut, "/orders/78", `{"amount":"31","currency":"USD","customer":"di@example.com","source":"coins","payment_id":"inv_bare"}`).Expect(http.StatusOK)
	s.Settle()
	staff.Get("/payments").Expect(http.StatusOK, "31.00 USD di@example.com", "30.00 USD cy@example.com", "15.00 EUR bo@example.com")

	for id, texts := range map[string][]string{
		"pi_ida": {
			"ida@EXAMPLE.com", "Ida Berg <ida@example.com>", "mailto:ida@example.com?subject=Order", "ida  berg", "ch_pi_ida", "cs_pi_ida", "in_1", "sub_1", "re_1", "DP_1",
			"1042", "#1042", "Order 1042", "1249.9", "€1,249.90", "1.249,90 eur", "•••• 4242", "Visa ending in 4242", "Visa - 4242", "Discover – 4242",
		},
		"pi_bo":    {"#4242", "1881", "15"},
		"inv_coin": {"https://etherscan.io/tx/" + coin.TxHash, "#77", "cy@example.com"},
		"inv_bare": {"#78", "di@example.com"},
	} {
		for _, text := range texts {
			expectListed(t, s, "q="+url.QueryEscape(text), id)
			if page := staff.Get("/search?q="+url.QueryEscape(text)).Expect(http.StatusOK, "Payment "+id); strings.Count(page.Body, `href="/payments/c`) != 1 {
				t.Errorf("%q finds more than %s: %s", text, id, page.Text())
			}
		}
	}
	// A program that asks for an order gets that alone, and a person sees both readings.
	expectListed(t, s, "q=4242", "pi_bo")
	staff.Get("/search?q=4242").Expect(http.StatusOK, "15.00 EUR from bo@example.com", "ending in 4242 1,249.90 EUR from Ida@example.com")
	for _, text := range []string{"ida", "example.com", "INV15", "-15", "INV-1881"} {
		expectListed(t, s, "q="+text, "")
	}
	for _, list := range []string{"/credits", "/refunds", "/disputes", "/deliveries"} {
		s.Admin.Get(list+"?q=mailto:ida@example.com").Expect(http.StatusOK, "pi_ida")
	}
	s.Admin.Get("/payments/cards/pi_ida").Expect(http.StatusOK, `"customer_email":"Ida@example.com"`, `"subscription_id":"sub_1"`, `"last4":"4242"`)
	staff.Get("/payments/cards/pi_ida").Expect(http.StatusOK, "1,249.90 EUR from Ida@example.com", "Name Ida Berg", "Last 4 4242", "Subscription sub_1").Lacks("Erase")
	s.Admin.Get("/exports/payments.csv?last4=4242").Expect(http.StatusOK, "Ida@example.com,Ida Berg,")
}

func TestPaymentsAreFilteredByAmountCardAndPaidDate(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	cards, other := s.Connect("cards", "stripe", apptest.WithoutKey), s.Connect("other", "stripe", apptest.WithoutKey)
	day := func(n int) time.Time { return time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, n-20) }
	// They are first seen in the order of their names, and were paid in another.
	for i, paidOn := range []int{5, 1, 4, 2, 3} {
		report := apptest.PaidBy(apptest.Paid(fmt.Sprint("p", i), "", []string{"49.90", "10.00"}[i%2], "USD"), "", "ida@example.com", "", "4242")
		report.At = day(paidOn)
		cards.Send(report)
	}
	other.Send(apptest.PaidBy(apptest.Paid("q", "", "49.90", "EUR"), "", "ida@example.com", "", "0005"))
	unpaid := apptest.Paid("unpaid", "", "49.90", "USD")
	unpaid.State = payment.Pending
	cards.Send(unpaid)

	from, to := "paid_from="+day(2).Format(time.DateOnly), "paid_to="+day(5).Format(time.DateOnly)
	for query, want := range map[string]string{
		"amount=49.9": "unpaid q p4 p2 p0", "amount=49,90&source=cards&state=paid": "p4 p2 p0", "amount=0": "",
		"last4=4242": "p4 p3 p2 p1 p0", "last4=4242&amount=10": "p3 p1", "last4=0005&source=cards": "",
		"q=ida@example.com&source=other": "q", "q=ida@example.com&last4=0005": "q", "customer_email=IDA@example.com&amount=10": "p3 p1",
		from + "&" + to: "p2 p4 p3", to: "p2 p4 p3 p1", from + "&amount=49.90": "q p0 p2 p4", to + "&last4=4242&amount=10": "p3 p1",
		from + "&to=2020-01-01": "",
	} {
		expectListed(t, s, query, want)
	}
	staff := s.As(auth.RoleSupport)
	for query, complaint := range map[string]string{
		"amount=lots": "amount must be a number", "amount=1e999999": "amount must be a number", "last4=42": "last4 must be",
		"paid_from=May": "paid_from must be a date", "paid_from=2026-02-01&paid_to=2026-01-01": "paid_to is earlier than paid_from",
	} {
		s.Admin.Get("/payments?"+query).Expect(http.StatusUnprocessableEntity, complaint)
		staff.Get("/payments?"+query).Expect(http.StatusUnprocessableEntity, "The filter has a mistake", "Last 4")
	}
}

func TestSearchCoversPaymentsThatAwaitApproval(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	cards := s.Connect("cards", "stripe", func(spec *sources.Spec) { spec.Repair = sources.RepairReview })
	s.Order("A-2", "500.00", "USD")
	cards.Send(apptest.PaidBy(apptest.Paid("pi_held", "A-2", "5.00", "USD"), "", "bo@example.com", "", "1881"))
	lost := apptest.PaidBy(apptest.Paid("pi_lost", "A-1", "49.90", "USD"), "cus_1", "ida@example.com", "Ida Berg", "4242")
	lost.CreatedAt = time.Now().Add(-time.Hour)
	cards.Put(lost)
	s.Admin.Send(http.MethodPost, "/reconciliations", `{"source":"cards"}`).Expect(http.StatusAccepted)
	expect.Eventually(t, "the run ends", func() bool { return s.Scalar(`SELECT count(*) FROM runs WHERE status = 'complete'`) == 1 })

	staff := s.As(auth.RoleSupport)
	for _, text := range []string{"Ida <ida@example.com>", "cus_1", "ch_pi_lost", "4242", "$49.90", "#A-1"} {
		staff.Get("/search?q="+url.QueryEscape(text)).Expect(http.StatusOK, "49.90 USD from ida@example.com", "the credit awaits approval")
		staff.Get("/payments?q="+url.QueryEscape(text)).Expect(http.StatusOK, "awaiting approval here 49.90 USD from ida@example.com")
	}
	staff.Get("/payments?last4=4242&source=other").Expect(http.StatusOK, "No results")
	staff.Get("/payments/cards/pi_lost").Expect(http.StatusOK, "Name Ida Berg", "Charge ch_pi_lost")
	s.Admin.Get("/mismatches?q=ida@example.com").Expect(http.StatusOK, "pi_lost")
	s.Admin.Get("/mismatches?q=bo@example.com").Expect(http.StatusOK, "pi_held")
}

func TestRunsAndImportsSayWhoPaid(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	finish := func(path, body string) {
		s.Admin.Send(http.MethodPost, path, body).Expect(http.StatusAccepted)
		expect.Eventually(t, "the run ends", func() bool { return s.Scalar(`SELECT count(*) FROM runs WHERE status <> 'complete'`) == 0 })
	}
	shop, coins := s.OpenShop("shop"), s.Connect("coins", "btcpay")
	known := apptest.Paid("inv_1", "A-1", "5.00", "USD")
	known.CreatedAt = time.Now().Add(-time.Hour)
	coins.Send(known)
	coins.Put(apptest.PaidBy(known, "", "ida@example.com", "Ida Berg", ""))
	finish("/reconciliations", `{"source":"coins"}`)
	expectListed(t, s, "q=Ida+Berg", "inv_1")
	if s.SettleNotifications(); len(shop.Heard()) != 1 {
		t.Errorf("the shop heard %d notifications of one payment", len(shop.Heard()))
	}

	s.Connect("cards", "stripe", apptest.WithoutKey, func(spec *sources.Spec) { spec.LiveFrom = new(time.Now().Truncate(time.Second)) })
	finish("/reconciliations/history/statement?source=cards&since=2026-01-01&until=2026-02-01",
		"id,Created date (UTC),Amount,Currency,Customer Email,Card Last4\npi_old,2026-01-05 09:30:00,50.00,usd,bo@example.com,0005\n")
	expectListed(t, s, "q=bo@example.com&last4=0005&paid_to=2026-01-06", "pi_old")
}
