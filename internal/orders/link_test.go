package orders_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"tallyhook/internal/app"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/notify"
	"tallyhook/internal/payment"
	"tallyhook/internal/sources"
	"tallyhook/internal/support"
)

func TestAnOrderIsCheckedAgainstThePaymentThatItNames(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	staff := s.As(auth.RoleSupport)
	sale := paid("pi_1", "", "10.00")
	sale.CreatedAt = time.Now().Add(-time.Hour)
	for way, arrive := range map[string]func(shop){
		"webhook": func(m shop) { m.account.Send(sale) },
		"look-up": func(m shop) { m.account.Send(sale) },
		"check":   func(m shop) { m.account.Put(sale); m.check("pi_1") },
		"run":     func(m shop) { m.account.Put(sale); m.run() },
	} {
		// A credit that came first stands.
		for _, standing := range []string{"held", "credited"} {
			name := way + "-" + standing
			m := newShop(t, s, name, func(spec *sources.Spec) {
				if way == "webhook" {
					apptest.WithoutKey(spec)
				}
			})
			if standing == "credited" {
				arrive(m)
			}
			if m.put(name, m.naming("pi_1", "500.00")); standing == "held" {
				arrive(m)
			}
			m.want("pi_1", standing+" "+name+" amount")
			staff.Get("/orders/"+name).Expect(http.StatusOK, "pi_1", "500.00").Lacks("no payment")
			m.put(name, m.naming("pi_1", "10.00"))
			m.want("pi_1", "credited "+name)
		}
	}
	if credits := s.Credits(); len(credits) != 8 {
		t.Errorf("%d credits, want 8", len(credits))
	}
}

func TestALinkFollowsCorrections(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	m, other, shop := newShop(t, s, "main"), newShop(t, s, "other"), s.OpenShop("app")
	m.put("A", m.naming("pi_1", "500.00"))
	other.account.Send(paid("pi_1", "", "10.00"))
	other.want("pi_1", "credited")
	m.account.Send(paid("pi_1", "", "10.00"), paid("pi_2", "", "500.00"))
	m.want("pi_1", "held A amount")

	// Neither cancelling the order nor leaving its payment id out releases the payment.
	m.put("A", order{Amount: "500.00", Status: "cancelled"})
	m.want("pi_1", "held A amount")
	s.As(auth.RoleFinance).Get("/orders/edit?id=A").Expect(http.StatusOK, "or names another payment or source, saving credits 10.00 USD")
	const file = "order_id,amount,currency,status,payment_id\nA,500.00,USD,open,pi_2\n"
	s.Admin.Send(http.MethodPost, "/orders/import?dry_run=true", file).Expect(http.StatusOK, `"released":[{"orders":1,"amount":"10.00"`)
	s.Admin.Send(http.MethodPost, "/orders/import", file).Expect(http.StatusOK)
	s.Settle()
	m.want("pi_1", "credited")
	m.want("pi_2", "credited A")

	s.SettleNotifications()
	var told []string
	for _, heard := range shop.Heard() {
		if heard.Payment.PaymentID == "pi_2" {
			told = append(told, heard.Type+" "+heard.Payment.OrderID)
		}
	}
	if got := fmt.Sprint(told); got != "[payment.credited  payment.updated A]" {
		t.Errorf("the shop was told %s", got)
	}
}

func TestTheProvidersOrderIDOutranksALink(t *testing.T) {
	t.Parallel()
	m := newShop(t, apptest.Start(t), "main")
	for id, arrive := range map[string]func(payment.Report){
		"webhook": func(sale payment.Report) { m.account.Remove(sale.PaymentID); m.account.Send(sale) },
		"check":   func(sale payment.Report) { m.account.Put(sale); m.check(sale.PaymentID) },
	} {
		m.put("A-"+id, m.naming(id, "10.00"))
		m.put("B-"+id, order{Amount: "10.00"})
		m.account.Send(paid(id, "", "10.00"))
		m.want(id, "credited A-"+id)
		arrive(paid(id, "B-"+id, "10.00"))
		m.want(id, "credited B-"+id+" review")
		m.put("A-"+id, order{Amount: "10.00", Status: "cancelled"})
		m.want(id, "credited B-"+id)
	}
}

func TestAPaymentWithAnUnregisteredOrderIDPaysTheOrderThatNamesIt(t *testing.T) {
	t.Parallel()
	m := newShop(t, apptest.Start(t), "main", apptest.RequiringOrders)
	m.account.Send(paid("pi_1", "cart-7", "10.00"))
	m.want("pi_1", "waiting cart-7")
	m.put("A", m.naming("pi_1", "500.00"))
	m.want("pi_1", "held cart-7 amount")
	m.wantVerdict("pi_1", support.Held, "490.00 USD less")
	m.As(auth.RoleSupport).Get("/orders/A").Expect(http.StatusOK, "pi_1").Lacks("no payment")
	m.put("A", m.naming("pi_1", "10.00"))
	m.want("pi_1", "credited cart-7")
	m.account.Send(paid("pi_2", "A", "10.00"))
	m.want("pi_2", "held A paid_twice")
}

func TestAnAdminChoosesBetweenOrdersThatNameOnePayment(t *testing.T) {
	t.Parallel()
	m := newShop(t, apptest.Start(t), "main")
	m.put("A", m.naming("pi_1", "10.00"))
	m.put("B", m.naming("pi_1", "10.00"))
	m.account.Send(paid("pi_1", "", "10.00"))
	m.want("pi_1", "held review")
	m.Admin.Send(http.MethodPost, m.address("pi_1")+"/approve", `{"reason":"B replaced A.","order_id":"B"}`).Expect(http.StatusOK, "Credit 10.00 USD")
	m.check("pi_1")
	m.want("pi_1", "credited B")

	// One decision is enough to take a payment from the order that names it.
	m.put("C", m.naming("pi_2", "500.00"))
	m.put("D", order{Amount: "10.00"})
	m.account.Send(paid("pi_2", "", "10.00"))
	m.Admin.Send(http.MethodPost, m.address("pi_2")+"/approve", `{"reason":"It is for D.","order_id":"D"}`).Expect(http.StatusOK, "Credit 10.00 USD")
	m.put("C", m.naming("pi_2", "400.00"))
	m.want("pi_2", "credited D")
}

func TestNamingAnotherPaymentIsNoWayPastTheSecondAdmin(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, func(config *app.Config, _ *app.Environment) { config.SecondApproval = []string{"1000 USD"} })
	m := newShop(t, s, "main")
	m.put("A", m.naming("pi_1", "9000.00"))
	m.account.Send(paid("pi_1", "", "5000.00"))
	m.put("A", m.naming("pi_2", "9000.00"))
	m.want("pi_1", "held review")
}

func TestAnOrderShowsThePaymentThatAwaitsApproval(t *testing.T) {
	t.Parallel()
	m := newShop(t, apptest.Start(t), "main", func(spec *sources.Spec) { spec.Repair = sources.RepairReview })
	m.OpenShop("app")
	m.put("A", m.naming("pi_1", "500.00"))
	m.account.Put(paid("pi_1", "", "10.00"))
	m.check("pi_1")
	m.As(auth.RoleSupport).Get("/orders/A").Expect(http.StatusOK, "the credit awaits approval").Lacks("no payment")
	m.Admin.Send(http.MethodPost, m.address("pi_1")+"/approve", `{"reason":"It is paid."}`).Expect(http.StatusOK, "Order A asks for 500.00 USD")
	m.want("pi_1", "held A amount")
	if sent := m.Notifications(notify.Filter{}); len(sent) != 1 || sent[0].Type != "payment.held" {
		t.Errorf("the shop was sent %+v", sent)
	}
}
