package mismatches_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/sources"
	"tallyhook/internal/verify"
)

func withCharge(id string, report payment.Report) payment.Report {
	report.Details = report.Details.With(payment.ChargeID, id)
	return report
}

// chargeRow is a statement's row that names a payment of 40 USD only by its charge.
func chargeRow(orderID string) payment.Report {
	return withCharge("ch_lamp", paidUSD("ch_lamp", orderID, "40"))
}

func intent(orderID string) payment.Report {
	return withCharge("ch_lamp", paidUSD("pi_lamp", orderID, "40"))
}

// webhook delivers an event about the PaymentIntent pi_lamp, or about an object that names it.
func (d desk) webhook(eventType, fields string) {
	d.t.Helper()
	d.provider.SendStripeEvent("evt_"+eventType, eventType, `{"currency":"usd","amount":4000,"amount_total":4000,`+fields+`}`)
}

func (d desk) intentSucceeds() {
	d.t.Helper()
	d.webhook("payment_intent.succeeded", `"id":"pi_lamp","latest_charge":"ch_lamp"`)
}

func (d desk) sessionCompletes() {
	d.t.Helper()
	d.webhook("checkout.session.completed", `"id":"cs_lamp","payment_intent":"pi_lamp","payment_status":"paid"`)
}

func (d desk) chargeSucceeds() {
	d.t.Helper()
	d.webhook("charge.succeeded", `"id":"ch_lamp","payment_intent":"pi_lamp"`)
}

func (d desk) creditFromFile(row payment.Report) {
	d.t.Helper()
	d.statement(row)
	d.approve(firstAdmin, d.open(rules.MissingCredit), "")
}

func (d desk) wantCleared(m *rules.Mismatch) {
	d.t.Helper()
	if reason := d.wantState(m, rules.Cleared).Reason; !strings.Contains(reason, "pi_lamp") {
		d.t.Errorf("the reason does not name the payment: %s", reason)
	}
}

// wantOnlyTheIntent checks the end of every story: one payment counts, here and in the provider's total.
func (d desk) wantOnlyTheIntent(books string) {
	d.t.Helper()
	d.wantBooks(books)
	if queue := d.queue(); len(queue) > 0 {
		d.t.Errorf("a mismatch is left: %s", queue[0].Summary)
	}
	if standing := d.Payment(d.provider.Name, "pi_lamp").Standing; standing != rules.Credited {
		d.t.Errorf("the PaymentIntent is %s", standing)
	}
	if total := d.Scalar(`SELECT coalesce(sum(amount), 0)::bigint FROM provider_sales WHERE source = $1 AND paid_on IS NOT NULL`, d.provider.Name); total != 40 {
		d.t.Errorf("the provider's sales add up to %d", total)
	}
}

const (
	creditedOnce = "credit 40 USD"
	creditMoved  = "credit 40 USD, reversal -40 USD, credit 40 USD"
)

// stories returns a function that plays a story at a source of its own. All share a server, whose books are verified at the end.
func stories(t *testing.T) func(name string, play func(desk), changes ...func(*sources.Spec)) {
	t.Helper()
	s := openDesk(t)
	t.Cleanup(func() {
		for _, result := range apptest.Must(verify.Run(context.WithoutCancel(t.Context()), s.Pool))(t).Results {
			// The stories compare records without a run, which some credits would cite.
			if result.Problems > 0 && result.Claim != "Every credit has evidence" {
				t.Error(result.Examples)
			}
		}
	})
	return func(name string, play func(desk), changes ...func(*sources.Spec)) {
		review := func(spec *sources.Spec) { spec.Repair = sources.RepairReview }
		shop := s.Connect(name, "stripe", append([]func(*sources.Spec){review}, changes...)...)
		t.Run(name, func(t *testing.T) { play(desk{s, shop, t}) })
	}
}

func TestAMissingCreditUnderAnotherIDClears(t *testing.T) {
	t.Parallel()
	story := stories(t)

	story("webhook-clears", func(d desk) {
		d.statement(chargeRow(""))
		m := d.open(rules.MissingCredit)
		d.intentSucceeds()
		d.wantCleared(m)
		apptest.Must(d.Decisions.Reopen(d.t.Context(), mismatches.Decision{MismatchID: m.ID, Actor: firstAdmin, Reason: "In doubt."}))(d.t)
		d.Admin.Get(fmt.Sprint("/mismatches/", m.ID, "/preview")).Expect(http.StatusConflict, "pi_lamp")
		d.wantRefused(firstAdmin, m, "", "pi_lamp")
		d.wantCleared(m)
		d.wantOnlyTheIntent(creditedOnce)
	}, apptest.WithoutKey)

	story("late-charge-clears", func(d desk) {
		d.sessionCompletes()
		d.statement(chargeRow(""))
		m := d.open(rules.MissingCredit)
		d.chargeSucceeds()
		d.wantCleared(m)
		d.wantOnlyTheIntent(creditedOnce)
	}, apptest.WithoutKey)

	story("row-after-webhook", func(d desk) {
		d.intentSucceeds()
		d.statement(chargeRow(""))
		d.wantOnlyTheIntent(creditedOnce)
	}, apptest.WithoutKey)

	story("unpaid-intent-takes-over", func(d desk) {
		d.statement(chargeRow(""))
		m := d.open(rules.MissingCredit)
		d.webhook("payment_intent.processing", `"id":"pi_lamp","latest_charge":"ch_lamp"`)
		d.wantCleared(m)
		d.approve(firstAdmin, d.open(rules.MissingCredit), "")
		d.wantOnlyTheIntent(creditedOnce)
	}, apptest.WithoutKey)

	story("other-price-is-kept", func(d desk) {
		d.statement(withCharge("ch_lamp", paidUSD("ch_lamp", "", "45")))
		d.intentSucceeds()
		if m := d.open(rules.WrongAmount); m.PaymentID != "pi_lamp" || len(d.queue()) != 1 {
			d.t.Errorf("the difference is raised for %s, among %d mismatches", m.PaymentID, len(d.queue()))
		}
	}, apptest.WithoutKey)

	story("key-finds-the-intent", func(d desk) {
		d.provider.Put(intent(""))
		source := apptest.Must(d.Sources.Get(d.t.Context(), d.provider.Name))(d.t)
		if record := apptest.Must(d.Ledger.Fetch(d.t.Context(), source, provider.Lookup{PaymentID: "ch_lamp"}))(d.t); record.PaymentID != "pi_lamp" {
			d.t.Errorf("the charge is fetched as %q", record.PaymentID)
		}
		d.statement(chargeRow(""))
		m := d.open(rules.MissingCredit)
		d.wantRefused(firstAdmin, m, "", "pi_lamp")
		d.wantCleared(m)
		d.approve(firstAdmin, d.open(rules.MissingCredit), "")
		d.wantOnlyTheIntent(creditedOnce)
	})

	story("run-clears", func(d desk) {
		d.statement(chargeRow(""))
		m := d.open(rules.MissingCredit)
		d.run(intent(""))
		d.wantCleared(m)
		d.approve(firstAdmin, d.open(rules.MissingCredit), "")
		d.wantOnlyTheIntent(creditedOnce)
	})
}

func TestAPaymentCreditedUnderAnotherIDIsHeld(t *testing.T) {
	t.Parallel()
	story := stories(t)

	story("webhook-is-held", func(d desk) {
		d.Order("lamp-1", "40", "USD")
		d.creditFromFile(chargeRow("lamp-1"))
		d.intentSucceeds()
		d.wantBooks(creditedOnce)
		m := d.open(rules.PaidTwice)
		d.Admin.Get(fmt.Sprint("/mismatches/", m.ID)).Expect(http.StatusOK, "same payment as ch_lamp")
		d.Admin.Get(fmt.Sprint("/mismatches/", m.ID, "/preview")).Expect(http.StatusOK, "Reverse the credit of payment ch_lamp", "Credit 40.00 USD for payment pi_lamp")

		d.dismiss(m)
		d.sessionCompletes()
		d.wantBooks(creditedOnce)
		apptest.Must(d.Decisions.Reopen(d.t.Context(), mismatches.Decision{MismatchID: m.ID, Actor: firstAdmin, Reason: "In doubt."}))(d.t)
		d.approve(firstAdmin, m, "")
		d.statement(chargeRow("lamp-1"))
		d.wantOnlyTheIntent(creditMoved)
		named := apptest.Must(ledger.Identify(d.t.Context(), d.Pool, d.provider.Name, []string{"ch_lamp"}))(d.t)["ch_lamp"]
		if named.PaymentID != "pi_lamp" || named.Facts.OrderID != "lamp-1" || d.told(rules.PaymentReversed) != 1 || d.told(rules.PaymentCredited) != 2 {
			d.t.Errorf("the charge names %s, for order %q, after %d reversals and %d credits were told",
				named.PaymentID, named.Facts.OrderID, d.told(rules.PaymentReversed), d.told(rules.PaymentCredited))
		}
		d.As(auth.RoleSupport).Get("/payments/"+d.provider.Name+"/ch_lamp").Expect(http.StatusOK, "This is a duplicate of payment pi_lamp under another id.")
		d.webhook("charge.refunded", `"id":"ch_lamp","payment_intent":"pi_lamp","amount_refunded":1500`)
		d.wantBooks(creditMoved + ", refund -15 USD")
	}, apptest.WithoutKey)

	story("order-paid-by-the-charge", func(d desk) {
		d.Order("lamp-2", "40", "USD")
		d.creditFromFile(chargeRow("lamp-2"))
		d.Admin.Send(http.MethodPut, "/orders/lamp-2", `{"amount":"40","currency":"USD","status":"paid","payment_id":"ch_lamp","source":"`+d.provider.Name+`"}`).Expect(http.StatusOK)
		d.webhook("payment_intent.succeeded", `"id":"pi_lamp","latest_charge":"ch_lamp","metadata":{"order_id":"lamp-2"}`)
		d.approve(firstAdmin, d.open(rules.PaidTwice), "")
		d.wantOnlyTheIntent(creditMoved)
	}, apptest.WithoutKey)

	story("charge-known-before-paid", func(d desk) {
		d.creditFromFile(chargeRow(""))
		d.webhook("payment_intent.processing", `"id":"pi_lamp","latest_charge":"ch_lamp"`)
		d.sessionCompletes()
		d.wantBooks(creditedOnce)
		// A later statement leaves the charge out, and reversing it lets the PaymentIntent go on.
		d.compare(rules.ViaStatement, "ch_lamp", nil)
		d.approve(firstAdmin, d.open(rules.NotPaid), "")
		d.wantOnlyTheIntent(creditMoved)
	}, apptest.WithoutKey)

	story("charge-known-too-late", func(d desk) {
		d.creditFromFile(chargeRow(""))
		d.sessionCompletes()
		d.chargeSucceeds()
		d.approve(firstAdmin, d.open(rules.PaidTwice), "")
		d.wantOnlyTheIntent("credit 40 USD, credit 40 USD, reversal -40 USD")
	}, apptest.WithoutKey)

	story("charge-waits-for-order", func(d desk) {
		d.creditFromFile(chargeRow("lamp-3"))
		d.Order("lamp-4", "40", "USD")
		d.webhook("checkout.session.completed", `"id":"cs_lamp","payment_intent":"pi_lamp","payment_status":"paid","client_reference_id":"lamp-4"`)
		d.chargeSucceeds()
		d.Order("lamp-3", "40", "USD")
		d.wantBooks(creditedOnce)
		d.approve(firstAdmin, d.open(rules.PaidTwice), "")
		d.wantOnlyTheIntent(creditedOnce)
	}, apptest.WithoutKey, apptest.RequiringOrders)

	story("repair-is-held", func(d desk) {
		d.creditFromFile(chargeRow(""))
		d.run(intent(""))
		d.wantBooks(creditedOnce)
		d.approve(firstAdmin, d.open(rules.PaidTwice), "")
		d.wantOnlyTheIntent(creditMoved)
	}, apptest.WithoutKey, func(spec *sources.Spec) { spec.Repair = sources.RepairAuto })

	story("approval-is-held", func(d desk) {
		d.creditFromFile(chargeRow(""))
		d.run(intent(""))
		if warnings := d.approve(firstAdmin, d.open(rules.MissingCredit), "").Warnings; len(warnings) > 0 {
			d.t.Errorf("a known double is warned of: %s", warnings[0].Sentence)
		}
		d.wantBooks(creditedOnce)
		d.approve(firstAdmin, d.open(rules.PaidTwice), "")
		d.wantOnlyTheIntent(creditMoved)
	}, apptest.WithoutKey)

	story("history-is-held-silently", func(d desk) {
		for via, report := range []payment.Report{chargeRow(""), intent("")} {
			report.PaidAt = d.Now().AddDate(0, 0, -3)
			d.inTx(func(tx pgx.Tx) error {
				_, err := d.Ledger.Compare(d.t.Context(), tx, rules.Comparison{
					Source: d.provider.Name, Via: []rules.Via{rules.ViaStatement, rules.ViaRun}[via], Import: true,
					Records: []rules.Record{{PaymentID: report.PaymentID, Report: &report, ReadAt: d.Now()}},
				})
				return err
			})
		}
		d.wantBooks(creditedOnce)
		d.approve(firstAdmin, d.open(rules.PaidTwice), "")
		d.wantOnlyTheIntent(creditMoved)
		if told := d.Scalar(`SELECT count(*) FROM notifications WHERE source = $1`, d.provider.Name); told != 0 {
			d.t.Errorf("%d notifications tell of history", told)
		}
	}, apptest.WithoutKey, func(spec *sources.Spec) { spec.LiveFrom = new(time.Now().Add(-time.Hour)) })

	story("counters-are-no-aliases", func(d desk) {
		d.creditFromFile(paidUSD("1042", "", "40"))
		d.webhook("payment_intent.succeeded", `"id":"pi_lamp","invoice":"1042"`)
		d.wantBooks("credit 40 USD, credit 40 USD")
	}, apptest.WithoutKey)
}

func TestMovingALargeCreditTakesTwoAdmins(t *testing.T) {
	t.Parallel()
	d := newDesk(t, openDesk(t), "shop", apptest.WithoutKey)
	agree := func(kind rules.MismatchKind, before string) {
		t.Helper()
		d.approve(firstAdmin, d.open(kind), "")
		d.wantBooks(before)
		d.approve(secondAdmin, d.open(kind), "")
	}
	d.statement(paidUSD("ch_sofa", "", "3000"))
	agree(rules.MissingCredit, "")
	d.replay(withCharge("ch_sofa", paidUSD("pi_sofa", "", "3000")))
	agree(rules.PaidTwice, "credit 3000 USD")
	d.wantBooks("credit 3000 USD, reversal -3000 USD, credit 3000 USD")
}
