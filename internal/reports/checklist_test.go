package reports_test

import (
	"net/http"
	"net/url"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/payment"
)

func TestTheChecklistOpensThePayoutsThatItCounts(t *testing.T) {
	t.Parallel()
	s, _ := november(t)
	pending, failed := apptest.Payout("po_pending", "6.00", "USD", "2026-11-29"), apptest.Payout("po_failed", "7.00", "USD", "2026-11-28")
	pending.Status, failed.Status, failed.FailedAt = payment.PayoutPending, payment.PayoutFailed, s.Now()
	s.SavePayouts("shop", pending, failed)
	closeMonth(s, "2026-11")
	finance := s.As(auth.RoleFinance)
	page := finance.Get("/month-end?month=2026-11").Expect(http.StatusOK, "1 payout is not matched", "1 payout is still pending in USD").Lacks("Enter the balance")
	found := links(page.Body, "/payouts?")
	finance.Get(found[0][0]).Expect(http.StatusOK, "po_1").Lacks("po_pending", "po_failed")
	finance.Get(found[1][0]).Expect(http.StatusOK, "po_pending").Lacks("po_1", "po_failed")
}

func TestAMonthAfterTheLastStatementIsNotCalledRead(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.Connect("shop", "custom", apptest.WithoutKey)
	readMovements(t, s, "2026-10-01T00:00:00Z", "2026-11-01T00:00:00Z", movement(payment.MovementFee, "", "2026-10-15T12:00:00Z", "-4.00", "0.00"))
	s.SetClock(at("2026-12-03T12:00:00Z"))
	s.As(auth.RoleFinance).Get("/month-end?month=2026-11").
		Expect(http.StatusOK, "The movements of shop are incomplete for 1–30 Nov 2026").Lacks("starts at zero")
}

func TestAClosedMonthTakesNoBalanceFromAStaleForm(t *testing.T) {
	t.Parallel()
	s, _ := november(t)
	closeMonth(s, "2026-11")
	s.As(auth.RoleFinance).Post("/month-end/2026-11/balance?source=shop&currency=USD", url.Values{"at": {"end"}, "amount": {"9"}}).
		Expect(http.StatusConflict, "November 2026 is closed")
	want(t, "stated balances", s.Scalar(`SELECT count(*) FROM stated_balances`), 0)
}

func TestClosingStaysOnTheMonthThatWasClosed(t *testing.T) {
	t.Parallel()
	s, _ := november(t)
	header := http.Header{"Referer": {s.URL + "/month-end"}, "Content-Type": {"application/x-www-form-urlencoded"}}
	s.As(auth.RoleFinance).Send(http.MethodPost, "/reports/2026-11/close", header, []byte("signer=Ada")).
		Expect(http.StatusOK, "November 2026 is closed", "Month end for November 2026")
}
