package orders_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/app"
	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/notify"
	"tallyhook/internal/payment"
	"tallyhook/internal/sources"
	"tallyhook/internal/support"
)

func within30Minutes(spec *sources.Spec) { spec.FulfilWithinMinutes = 30 }

func (s shop) pass(d time.Duration) { s.SetClock(s.Now().Add(d)) }

// checkDeadlines returns once every entry that is due has been held against the source's present settings.
func (s shop) checkDeadlines() {
	s.t.Helper()
	source := s.Sources.Cached().Find(s.account.Name)
	due := s.Now().Add(-time.Duration(source.FulfilWithinMinutes) * time.Minute)
	expect.Eventually(s.t, "the deadlines are checked", func() bool {
		apptest.Must(s.Ledger.CheckFulfilment(s.t.Context()))(s.t)
		return s.Scalar(`
			SELECT count(*) FROM fulfilment_watches WHERE source = $1
			AND minutes = $2 AND live_from = $3 AND NOT EXISTS (SELECT FROM entries WHERE id > checked_entry AND booked_at <= $4)`,
			source.Name, source.FulfilWithinMinutes, source.HistoryEnd(), due) == 1
	})
	s.Settle()
}

func TestAFulfilledOrderIsStoredListedAndNeedsAPayment(t *testing.T) {
	t.Parallel()
	m := newShop(t, apptest.Start(t), "main")
	m.put("A", order{Amount: "10.00", Status: "fulfilled", Source: "main", PaymentID: "pi_none"})
	m.Admin.Send(http.MethodPost, "/orders/import", "order_id,amount,currency,status\nB,5,USD,Fulfilled\nC,6,USD,\n").Expect(http.StatusOK)
	var page struct{ Data []struct{ ID string } }
	if m.Admin.Get("/orders?status=fulfilled").Decode(&page); fmt.Sprint(page.Data) != "[{B} {A}]" {
		t.Errorf("the fulfilled orders are %v", page.Data)
	}
	m.As(auth.RoleSupport).Get("/orders?status=fulfilled").Expect(http.StatusOK, "10.00").Lacks("6 USD")
	m.run()
	m.Admin.Get("/mismatches?kind=not_paid&state=open").Expect(http.StatusOK, "Order A is marked fulfilled here")
}

func TestAnOrderThatStaysOpenIsRaisedResentAndCleared(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	m, unwatched := newShop(t, s, "main", within30Minutes), newShop(t, s, "unwatched")
	shop, handler := s.OpenShop("app"), s.OpenShop("handler", func(settings *notify.Settings) { settings.Payments, settings.Events = false, true })
	for _, id := range []string{"late", "served", "refunded"} {
		m.put(id, order{Amount: "10.00"})
		m.account.Send(paid("pi_"+id, id, "10.00"))
	}
	m.put("unpaid", order{Amount: "10.00"})
	m.put("elsewhere", order{Amount: "10.00"})
	unwatched.account.Send(paid("pi_1", "elsewhere", "10.00"))
	m.put("served", order{Amount: "10.00", Status: "fulfilled"})
	m.pass(29 * time.Minute)
	m.checkDeadlines()
	m.want("pi_late", "credited late")

	m.pass(2 * time.Minute)
	m.await("pi_late", "credited late not_fulfilled")
	m.want("pi_served", "credited served")
	m.want("pi_refunded", "credited refunded not_fulfilled")
	unwatched.want("pi_1", "credited elsewhere")
	s.SettleNotifications()
	m.wantVerdict("pi_late", support.NotFulfilled, "has not fulfilled order late")
	m.wantVerdict("pi_served", support.Done, "the shop has fulfilled the order")

	address, staff, told, forwarded := m.address("pi_late"), s.As(auth.RoleSupport), shop.Heard(), len(handler.Heard())
	staff.Get("/orders/late").Expect(http.StatusOK, "Open the mismatch")
	staff.Get(address).Expect(http.StatusOK, "Resend to the shop", "payment.credited to app", "to handler")
	s.Client(auth.RoleOrders).Send(http.MethodPost, address+"/resend", "").Expect(http.StatusForbidden)
	s.Admin.Send(http.MethodPost, address+"/resend", "").Expect(http.StatusAccepted, `"type":"payment.credited"`)
	s.SettleNotifications()
	if again := shop.Heard()[len(told):]; len(again) != 1 || again[0].ID != told[0].ID || len(handler.Heard()) == forwarded {
		t.Errorf("the resend gave the app %+v, and the handler %d events", again, len(handler.Heard())-forwarded)
	}
	staff.Post(address+"/resend", nil).Expect(http.StatusOK, "Resending", "Resent by")

	m.put("late", order{Amount: "10.00", Status: "fulfilled"})
	m.want("pi_late", "credited late")
	s.Admin.Get(address).Expect(http.StatusOK, `"state":"cleared"`, "The order is now fulfilled.")
	s.Admin.Send(http.MethodPost, address+"/resend", "").Expect(http.StatusConflict, "needs no decision")
	if page := staff.Post(address+"/resend", nil); !strings.Contains(page.Text(), "needs no decision") {
		t.Errorf("a stale page's resend gave %s", page.Text())
	}
	m.account.Send(withRefund(paid("pi_refunded", "refunded", "10.00"), "re_1", "10.00", payment.RefundSucceeded))
	m.want("pi_refunded", "credited refunded")
	if credits := s.Credits(); len(credits) != 4 {
		t.Errorf("%d credits, want 4", len(credits))
	}
}

func TestAnOverdueOrderIsFoundHoweverItCameToBeOpen(t *testing.T) {
	t.Parallel()
	m := newShop(t, apptest.Start(t), "main", within30Minutes)
	m.put("linked", m.naming("pi_linked", "10.00"))
	m.put("reopened", order{Amount: "10.00", Status: "paid"})
	m.put("held", order{Amount: "99.00"})
	m.account.Send(paid("pi_linked", "cart-7", "10.00"), paid("pi_reopened", "reopened", "10.00"), paid("pi_new", "new", "10.00"), paid("pi_held", "held", "10.00"))
	m.pass(time.Hour)
	m.checkDeadlines()
	m.want("pi_linked", "credited cart-7 not_fulfilled")
	m.want("pi_reopened", "credited reopened")
	for _, id := range []string{"reopened", "new", "held"} {
		m.put(id, order{Amount: "10.00"})
	}
	m.want("pi_reopened", "credited reopened not_fulfilled")
	m.want("pi_new", "credited new not_fulfilled")
	// Its time starts with its credit.
	m.want("pi_held", "credited held")

	address := m.address("pi_new")
	m.Admin.Send(http.MethodPost, address+"/resend", "").Expect(http.StatusConflict, "No destination was notified")
	m.wantVerdict("pi_new", support.NotFulfilled, "manually")
	m.Admin.Send(http.MethodPost, address+"/approve", `{"reason":"Handed over at the counter."}`).Expect(http.StatusOK, "The order stays open")
	m.put("new", order{Amount: "10.00", Source: "main"})
	m.want("pi_new", "credited new")
	m.put("reopened", order{Amount: "10.00", Status: "cancelled"})
	m.want("pi_reopened", "credited reopened cancelled_order")
	m.Admin.Send(http.MethodPost, m.address("pi_reopened")+"/resend", "").Expect(http.StatusConflict, "Only not_fulfilled")
}

func TestDeadlinesFollowTheSourcesSettings(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	m := newShop(t, s, "main")
	m.put("A", order{Amount: "10.00"})
	m.account.Send(paid("pi_1", "A", "10.00"))
	m.pass(72 * time.Hour)
	for _, step := range []struct {
		minutes  int
		liveFrom *time.Time
		want     string
	}{
		{30, nil, "credited A not_fulfilled"},
		{7 * 24 * 60, nil, "credited A"},
		{60, nil, "credited A not_fulfilled"},
		{60, new(m.Now()), "credited A"},
		{60, nil, "credited A not_fulfilled"},
		{0, nil, "credited A"},
	} {
		m.spec.FulfilWithinMinutes, m.spec.LiveFrom = step.minutes, step.liveFrom
		apptest.Must(s.Sources.Put(t.Context(), audit.System, "main", *m.spec))(t)
		if step.minutes > 0 {
			m.checkDeadlines()
		}
		m.await("pi_1", step.want)
	}
}

func TestHistoryIsNeverOverdue(t *testing.T) {
	t.Parallel()
	m := newShop(t, apptest.Start(t), "main", within30Minutes, func(spec *sources.Spec) { spec.LiveFrom = new(time.Now().Add(-time.Hour)) })
	old := paid("pi_old", "old", "10.00")
	old.CreatedAt, old.PaidAt = m.Now().Add(-2*time.Hour), m.Now().Add(-2*time.Hour)
	m.account.Put(old)
	m.check("pi_old")
	m.put("new", order{Amount: "10.00"})
	m.put("old", order{Amount: "10.00"})
	m.account.Send(paid("pi_new", "new", "10.00"))
	m.pass(time.Hour)
	m.checkDeadlines()
	m.put("old", order{Amount: "10.00", Source: "main"})
	m.want("pi_old", "credited old")
	m.wantVerdict("pi_old", support.Credited, "paid before the source went live")
	m.want("pi_new", "credited new not_fulfilled")
}

func TestACancelledOrderKeepsItsCreditAndOpensAMismatch(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, func(config *app.Config, _ *app.Environment) { config.SecondApproval = []string{"5 USD"} })
	m, cancelled := newShop(t, s, "main"), order{Amount: "10.00", Status: "cancelled"}
	m.put("before", cancelled)
	m.put("after", order{Amount: "10.00", Status: "paid"})
	m.put("by-check", cancelled)
	m.put("linked", order{Amount: "10.00", Status: "cancelled", Source: "main", PaymentID: "pi_linked"})
	m.account.Send(paid("pi_before", "before", "10.00"), paid("pi_after", "after", "10.00"), paid("pi_linked", "", "10.00"))
	m.account.Put(paid("pi_by-check", "by-check", "10.00"))
	m.check("pi_by-check")
	m.put("after", cancelled)
	for _, id := range []string{"before", "after", "by-check", "linked"} {
		m.want("pi_"+id, "credited "+id+" cancelled_order")
		m.wantVerdict("pi_"+id, support.OrderCancelled, "Refund the customer")
	}
	s.As(auth.RoleSupport).Get("/orders/after").Expect(http.StatusOK, "order after is cancelled", "Open the mismatch").Lacks("Nothing is left to do")

	sale := paid("pi_after", "after", "10.00")
	m.account.Send(withRefund(sale, "re_1", "4.00", payment.RefundSucceeded))
	s.Admin.Get(m.address("pi_after")).Expect(http.StatusOK, `"amount":"6.00"`)
	m.account.Send(withRefund(sale, "re_2", "6.00", payment.RefundSucceeded))
	m.want("pi_after", "credited after")
	m.account.Send(withRefund(sale, "re_2", "6.00", payment.RefundFailed))
	m.want("pi_after", "credited after cancelled_order")

	m.put("before", order{Amount: "10.00", Status: "fulfilled"})
	m.want("pi_before", "credited before")

	// Keeping the money moves none, so it needs no second admin.
	s.Admin.Send(http.MethodPost, m.address("pi_by-check")+"/approve", `{"reason":"Kept as store credit."}`).Expect(http.StatusOK, `"state":"approved"`, "Nothing is refunded.")
	m.run()
	m.want("pi_by-check", "credited by-check")
	m.wantVerdict("pi_by-check", support.OrderCancelled, "decided to keep the credit")

	returned := paid("pi_returned", "returned", "10.00")
	m.account.Send(returned, withRefund(returned, "re_3", "10.00", payment.RefundSucceeded))
	m.put("returned", cancelled)
	s.Admin.Get("/mismatches?payment_id=pi_returned").Expect(http.StatusOK, `"data":[]`)
	if credits := s.Credits(); len(credits) != 5 {
		t.Errorf("%d credits, want 5", len(credits))
	}
}

func TestACancelledOrdersPaymentCanPayTheNextOrder(t *testing.T) {
	t.Parallel()
	m := newShop(t, apptest.Start(t), "main")
	m.put("A", order{Amount: "10.00", Status: "cancelled"})
	m.put("B", order{Amount: "10.00"})
	m.account.Send(paid("pi_1", "A", "10.00"))
	m.Admin.Send(http.MethodPost, m.address("pi_1")+"/approve", `{"reason":"B replaced A.","order_id":"B"}`).Expect(http.StatusOK)
	m.want("pi_1", "credited B")

	m.put("C", order{Amount: "10.00", Status: "cancelled", Source: "main", PaymentID: "pi_2"})
	m.account.Send(paid("pi_2", "", "10.00"))
	m.put("D", m.naming("pi_2", "10.00"))
	m.want("pi_2", "credited D")
}
