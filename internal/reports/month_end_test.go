package reports_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/payment"
	"tallyhook/internal/payouts"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/reports"
)

func movement(kind payment.MovementKind, paymentID, when, gross, fee string) payment.Movement {
	return payment.Movement{
		ID: fmt.Sprintf("txn_%s_%s_%s", kind, paymentID, when), Kind: kind, PaymentID: paymentID, OccurredAt: at(when),
		Gross: payment.MustAmount(gross), Fee: payment.MustAmount(fee), Currency: "USD",
	}
}

// readMovements stores what a run over a span of the source shop would have read.
func readMovements(t *testing.T, s *apptest.Server, from, to string, movements ...payment.Movement) {
	t.Helper()
	reading := payouts.Reading{Source: "shop", FromAPI: true, Now: s.Now()}
	expect.NoError(t, pgx.BeginFunc(t.Context(), s.Pool, func(tx pgx.Tx) error {
		apptest.Must(payouts.SaveMovements(t.Context(), tx, reading, movements))(t)
		expect.NoError(t, payouts.SaveSpan(t.Context(), tx, reading, listing.Range{From: at(from), To: at(to)}, false))
		return payouts.BringForward(t.Context(), tx, "shop", s.Now())
	}))
}

func balancesOf(s *apptest.Server, query string) string {
	var page struct{ Data []reports.Balance }
	s.Admin.Get("/balances?" + query).Expect(http.StatusOK).Decode(&page)
	var rows []string
	for _, b := range page.Data {
		rows = append(rows, fmt.Sprint(b.Source, " ", b.Currency, " ", b.Opening, " ", b.Flows(), " ", b.Closing, " ", b.Status))
	}
	return strings.Join(rows, "; ")
}

const (
	novemberStarts = "2026-10-31T21:00:00Z"
	novemberEnds   = "2026-11-30T21:00:00Z"
)

// november has, in Istanbul, a converted sale, a refund, a dispute that is still open, a fee, a top-up and a payout.
func november(t *testing.T) (*apptest.Server, *apptest.Provider) {
	t.Helper()
	s := apptest.Start(t, inZone("Europe/Istanbul"))
	shop := s.Connect("shop", "stripe", apptest.WithoutKey)
	s.SetClock(at("2026-11-10T12:00:00Z"))
	kettle, teapot := apptest.Paid("pi_kettle", "", "1000.00", "USD"), apptest.Paid("pi_teapot", "", "200.00", "USD")
	teapot.Disputes = payment.Disputes{{ID: "dp_1", Money: teapot.Price, Status: payment.DisputeOpen}}
	shop.Send(kettle, refunded(kettle, "30.00"), teapot, apptest.Paid("pi_euro", "", "50.00", "EUR"))
	s.SetClock(at("2026-12-03T12:00:00Z"))
	converted := movement(payment.MovementPayment, "pi_euro", "2026-11-30T20:59:59Z", "54.00", "2.00")
	converted.Charged = payment.Money{Amount: payment.MustAmount("50.00"), Currency: "EUR"}
	readMovements(t, s, novemberStarts, "2026-12-03T00:00:00Z",
		movement(payment.MovementPayment, "pi_kettle", novemberStarts, "1000.00", "29.30"),
		movement(payment.MovementPayment, "pi_teapot", "2026-11-10T12:00:00Z", "200.00", "6.10"), converted,
		movement(payment.MovementRefund, "pi_kettle", "2026-11-10T12:00:00Z", "-30.00", "0.00"),
		movement(payment.MovementDispute, "pi_teapot", "2026-11-12T12:00:00Z", "-200.00", "15.00"),
		movement(payment.MovementFee, "", "2026-11-15T12:00:00Z", "-4.00", "0.00"),
		movement(payment.MovementOther, "", "2026-11-16T12:00:00Z", "10.00", "0.00"),
		movement(payment.MovementPayout, "", "2026-11-18T12:00:00Z", "-900.00", "0.00"),
		movement(payment.MovementFee, "", novemberEnds, "-1.00", "0.00"))
	s.SavePayouts("shop", apptest.Payout("po_1", "900.00", "USD", "2026-11-20"), apptest.Payout("po_2", "5.00", "USD", "2026-12-01"))
	return s, shop
}

const novemberFlows = "[1254.00 -30.00 -200.00 -56.40 10.00 -900.00]"

func TestABalanceIsConfirmedByTheProvidersOwnFigures(t *testing.T) {
	t.Parallel()
	s, _ := november(t)
	finance := s.As(auth.RoleFinance)
	want(t, "starts at zero", balancesOf(s, "month=2026-11"), "shop USD 0.00 "+novemberFlows+" 77.60 unconfirmed")
	finance.Get("/month-end").Expect(http.StatusOK, "Month end for November 2026", "has not reported the closing balance of shop in USD", "starts at zero")

	enter := func(month, when, amount string) string {
		return finance.Post("/month-end/"+month+"/balance?source=shop&currency=usd", url.Values{"at": {when}, "amount": {amount}}).Text()
	}
	for saying, page := range map[string]string{
		"as a number": enter("2026-11", "end", "plenty"), "are incomplete": enter("2026-09", "end", "1"), "start of November 2026 is recorded as 1,100.00 USD": enter("2026-11", "start", "$1,100.00"),
	} {
		want(t, saying, strings.Contains(page, saying), true)
	}
	want(t, "with its start", balancesOf(s, "month=2026-11"), "shop USD 1100.00 "+novemberFlows+" 1177.60 unconfirmed")
	enter("2026-11", "end", "1170.10")
	finance.Get("/month-end").Expect(http.StatusOK, "Differs by -7.50", "7.50 USD less than its movements add up to", "until then add up to 1,177.60")
	s.Admin.Send(http.MethodPost, "/balances", `{"source": "shop", "currency": "USD", "at": "`+novemberEnds+`", "amount": "1177.60"}`).Expect(http.StatusOK)
	want(t, "with both ends", balancesOf(s, "month=2026-11&source=shop"), "shop USD 1100.00 "+novemberFlows+" 1177.60 agreed")
	want(t, "audit entries", s.Scalar(`SELECT count(*) FROM audit_entries WHERE action = 'balance.enter'`), 3)

	want(t, "an earlier month", balancesOf(s, "month=2026-10"), "")
	s.SetClock(at("2027-01-03T00:00:00Z"))
	want(t, "a month that was not read to its end", balancesOf(s, "month=2026-12"), "shop USD 1177.60 [0.00 0.00 0.00 -1.00 0.00 0.00] 1176.60 not_all_read")
	s.Admin.Get("/balances?source=shoop").Expect(http.StatusNotFound)
	s.Client(auth.RoleSupport).Get("/balances").Expect(http.StatusForbidden)
	s.As(auth.RoleSupport).Get("/month-end").Expect(http.StatusForbidden)
}

func TestOneEnteredBalanceConfirmsNothing(t *testing.T) {
	t.Parallel()
	s, _ := november(t)
	s.Admin.Send(http.MethodPost, "/balances", `{"source": "shop", "currency": "USD", "at": "`+novemberEnds+`", "amount": "577.60"}`).Expect(http.StatusOK)
	want(t, "with its end", balancesOf(s, "month=2026-11"), "shop USD 500.00 "+novemberFlows+" 577.60 unconfirmed")
	s.As(auth.RoleFinance).Get("/month-end").Expect(http.StatusOK, "shop in USD is not known for the start of the month")
}

func TestBalancesTakeAnyRangeAZoneAndACurrency(t *testing.T) {
	t.Parallel()
	s, _ := november(t)
	const all = "shop USD 0.00 [1254.00 -30.00 -200.00 -57.40 10.00 -900.00] 76.60 "
	for query, rows := range map[string]string{
		"from=0002-01-01&to=9999-01-01": all + "not_all_read",
		"from=2026-11-01&currency=usd":  all + "unconfirmed",
		"to=2026-12-01":                 "shop USD 0.00 " + novemberFlows + " 77.60 not_all_read",
		"month=2026-11&tz=UTC":          "shop USD 970.70 [254.00 -30.00 -200.00 -28.10 10.00 -900.00] 76.60 unconfirmed",
		"month=2026-11&currency=EUR":    "",
	} {
		want(t, query, balancesOf(s, query), rows)
	}
}

func TestAPayoutThatWasNotReadIsOnTheChecklist(t *testing.T) {
	t.Parallel()
	s, _ := november(t)
	unread := movement(payment.MovementPayout, "", "2026-11-25T12:00:00Z", "-70.00", "0")
	unread.RecordID = "po_3"
	readMovements(t, s, novemberStarts, novemberEnds, unread)
	finance := s.As(auth.RoleFinance)
	finance.Get("/month-end").Expect(http.StatusOK, "1 payout has left the balance of shop")
	s.SavePayouts("shop", apptest.Payout("po_3", "70.00", "USD", "2026-11-27"))
	finance.Get("/month-end").Expect(http.StatusOK).Lacks("left the balance")
}

func TestAMovementFindsItsPaymentThroughItsDispute(t *testing.T) {
	t.Parallel()
	s, _ := november(t)
	bare := movement(payment.MovementDispute, "", "2026-11-25T12:00:00Z", "200.00", "0")
	bare.RecordID = "dp_1"
	readMovements(t, s, novemberStarts, novemberEnds, bare)
	want(t, "its payment", s.Scalar(`SELECT count(*) FROM movements WHERE record_id = 'dp_1' AND payment_id = 'pi_teapot'`), 1)
}

func TestADifferenceOpensThePaymentsBehindIt(t *testing.T) {
	t.Parallel()
	s, shop := november(t)
	s.SetClock(at("2026-11-30T20:00:00Z"))
	shop.Send(apptest.Paid("pi_unmoved", "", "7.00", "USD"), apptest.Paid("pi_captured_later", "", "8.00", "USD"), apptest.Paid("pi_short", "", "9.00", "USD"))
	s.SetClock(at("2026-12-03T12:00:00Z"))
	readMovements(t, s, novemberStarts, novemberEnds,
		movement(payment.MovementPayment, "pi_captured_later", "2026-12-02T00:00:00Z", "8.00", "0"),
		movement(payment.MovementPayment, "pi_short", "2026-11-30T20:00:00Z", "8.50", "0"),
		movement(payment.MovementPayment, "pi_missed", "2026-11-20T00:00:00Z", "40.00", "0"))
	finance := s.As(auth.RoleFinance)
	page := finance.Get("/month-end?month=2026-11").Expect(http.StatusOK, "Payments Differs by 24.50 1,224.00 1,248.50", "the provider reports 1,248.50 USD of payments, and our books have 1,224.00 USD")
	finance.Get(links(page.Body, "/month-end/2026-11/differences")[0][0]).Expect(http.StatusOK, "4 payments differ, by 24.50 USD in all",
		"pi_missed 0.00 40.00 40.00 USD Not in the books", "pi_captured_later 8.00 0.00 -8.00 USD Booked and reported in different months",
		"pi_unmoved 7.00 0.00 -7.00 USD No movement", "pi_short 9.00 8.50 -0.50 USD The amounts differ").Lacks("pi_kettle")
	finance.Get("/month-end/2026-11/differences?source=shop&currency=USD&kind=dispute").Expect(http.StatusOK, "pi_teapot", "the dispute is still open")
	finance.Get("/month-end/2026-11/differences?source=shop").Expect(http.StatusUnprocessableEntity, "must name a source, a currency and a kind")
}

func TestTheCloseFreezesTheMonthEnd(t *testing.T) {
	t.Parallel()
	s, _ := november(t)
	finance := s.As(auth.RoleFinance)
	closeMonth(s, "2026-11")
	frozen := func() string {
		sheet := slices.DeleteFunc(getSheet(t, s, "report.xlsx?month=2026-11", "Summary"), func(row []string) bool { return slices.Contains(row, "Exported at") })
		return balancesOf(s, "month=2026-11") + finance.Get("/month-end?month=2026-11").Text() + fmt.Sprint(sheet)
	}
	before := frozen()
	wantParts(t, []byte(before), "frozen when the month was closed", "shop USD 0.00 "+novemberFlows+" 77.60", "[shop USD 0.00 1,254.00 -30.00 -200.00 -56.40 10.00 -900.00 77.60")

	readMovements(t, s, novemberStarts, novemberEnds, movement(payment.MovementFee, "", "2026-11-25T00:00:00Z", "-2.00", "0.00"))
	s.SavePayouts("shop", apptest.Payout("po_late", "1.00", "USD", "2026-11-21"))
	s.Admin.Send(http.MethodPost, "/balances", `{"source": "shop", "currency": "USD", "at": "2026-12-02T00:00:00Z", "amount": "100.00"}`).Expect(http.StatusOK)
	want(t, "the closed month", frozen(), before)
	want(t, "the next month", balancesOf(s, "month=2026-12"), "shop USD 77.60 [0.00 0.00 0.00 -3.00 25.40 0.00] 100.00 unconfirmed")
	finance.Get("/month-end?month=2026-12").Expect(http.StatusOK, "2 adjustments")
	finance.Post("/reports/2026-11/verify", nil).Expect(http.StatusOK, "November 2026 is intact")

	s.Exec(`UPDATE movements SET fee = 0 WHERE kind = 'dispute'`)
	finance.Post("/reports/2026-11/verify", nil).Expect(http.StatusOK, "no longer add up to the signed balances")
}

func TestAnyRangeAddsUpToItsMovements(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	random, start := rand.New(rand.NewPCG(15, 1)), at("2026-11-01T00:00:00Z")
	moment := func() time.Time { return start.Add(time.Duration(random.IntN(24)) * 4 * time.Hour) }
	var movements []payment.Movement
	for i := range 60 {
		kind := payment.MovementKinds()[random.IntN(6)]
		movements = append(movements, movement(kind, fmt.Sprint("pi_", i), moment().Format(time.RFC3339), fmt.Sprint(random.IntN(999)-400, "e-2"), fmt.Sprint(random.IntN(9), "e-2")))
	}
	readMovements(t, s, "2026-11-01T00:00:00Z", "2026-11-06T00:00:00Z", movements...)
	for range 40 {
		span := listing.Range{From: moment()}
		span.To = span.From.Add(moment().Sub(start) + time.Hour)
		var opening, closing payment.Amount
		for _, m := range movements {
			if m.OccurredAt.Before(span.From) {
				opening = opening.Add(m.Net())
			}
			if m.OccurredAt.Before(span.To) {
				closing = closing.Add(m.Net())
			}
		}
		b := apptest.Must(s.Reports.Balances(t.Context(), reports.BalanceQuery{Query: reports.Query{Range: span}}, time.UTC))(t)[0]
		sum := b.Opening
		for _, flow := range b.Flows() {
			sum = sum.Add(flow)
		}
		if b.Opening.Cmp(opening) != 0 || b.Closing.Cmp(closing) != 0 || sum.Cmp(closing) != 0 {
			t.Errorf("%v: got %+v, want it to go from %s to %s", span, b, opening, closing)
		}
	}
}
