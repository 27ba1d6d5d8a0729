package mismatches_test

import (
	"strings"
	"sync"
	"testing"

	"tallyhook/internal/audit"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/simulator"
)

// deskStories runs each story on a source of its own, with a payment of 10 USD for an order of its own.
func deskStories(t *testing.T, stories map[string]func(d desk, paid payment.Report)) {
	t.Helper()
	s := openDesk(t)
	for title, story := range stories {
		t.Run(title, func(t *testing.T) {
			name := strings.ReplaceAll(title, " ", "-")
			d := newDesk(t, s, name)
			if strings.HasPrefix(title, "keyless") {
				d = newDesk(t, s, name, apptest.WithoutKey)
			}
			story(d, paidUSD("inv", name, "10"))
		})
	}
}

func TestApprovalChecksTheFactsFirst(t *testing.T) {
	t.Parallel()
	deskStories(t, map[string]func(desk, payment.Report){
		"no longer paid": func(d desk, paid payment.Report) {
			d.run(paid)
			m := d.open(rules.MissingCredit)
			d.provider.Put(reportIn(payment.Expired, paid))
			d.wantRefused(firstAdmin, m, "", "needs no decision")
			d.wantState(m, rules.Cleared)
			d.wantBooks("")
		},
		"another price": func(d desk, paid payment.Report) {
			d.run(paid)
			m := d.open(rules.MissingCredit)
			d.provider.Put(paidUSD("inv", paid.OrderID, "900"))
			d.wantRefused(firstAdmin, m, "", "have changed")
			d.wantBooks("")
			d.approve(firstAdmin, m, "")
			d.wantBooks("credit 900 USD")
		},
		"another plan": func(d desk, paid payment.Report) {
			d.run(paid)
			m := d.open(rules.MissingCredit)
			for _, wantRefusal := range []bool{true, false} {
				plan := apptest.Must(d.Decisions.Preview(d.t.Context(), m, ""))(d.t)
				d.provider.Put(reportRefunded("4", paid))
				_, err := d.Decisions.Approve(d.t.Context(), mismatches.Decision{MismatchID: m.ID, Actor: firstAdmin, Reason: "Seen.", Plan: plan.Digest})
				if wantRefusal != (fault.KindOf(err) == fault.Conflict) {
					d.t.Fatalf("ended with %v; want a refusal: %t", err, wantRefusal)
				}
			}
			d.wantBooks("credit 10 USD, refund -4 USD")
		},
		"provider refuses": func(d desk, paid payment.Report) {
			d.run(paid)
			d.provider.Fail(simulator.Fault{Kind: simulator.BadKey})
			d.wantRefused(firstAdmin, d.open(rules.MissingCredit), "", "could not be checked")
			d.wantBooks("")
		},
		"held and unpaid there": func(d desk, paid payment.Report) {
			d.Order(paid.OrderID, "12", "USD")
			d.event(paid)
			d.provider.Remove("inv")
			d.wantRefused(firstAdmin, d.open(rules.WrongAmount), "", "must be decided first")
			d.open(rules.NotPaid)
			d.wantBooks("")
		},
		"nothing to correct to": func(d desk, paid payment.Report) {
			d.event(paid)
			d.run(paidUSD("inv", paid.OrderID, "8"))
			d.provider.Remove("inv")
			d.compare(rules.ViaRun, "inv", nil)
			d.dismiss(d.open(rules.NotPaid))
			d.wantRefused(firstAdmin, d.open(rules.WrongAmount), "", "no such payment")
			d.wantBooks("credit 10 USD")
		},
		"keyless old record": func(d desk, paid payment.Report) {
			d.event(paid)
			d.statement(paidUSD("inv", paid.OrderID, "8"))
			d.statement(reportIn(payment.Failed, paid))
			amount := d.open(rules.WrongAmount)
			d.wantRefused(firstAdmin, amount, "", "must be decided first")
			d.approve(firstAdmin, d.open(rules.NotPaid), "")
			d.wantRefused(firstAdmin, amount, "", "was reversed")
			d.wantBooks("credit 10 USD, reversal -10 USD")
		},
		"links": func(d desk, paid payment.Report) {
			d.Order(paid.OrderID, "12", "USD")
			d.Order("dearer", "15", "USD")
			d.event(paid)
			m := d.open(rules.WrongAmount)
			d.wantRefused(firstAdmin, m, "absent", "not registered")
			d.wantRefused(firstAdmin, m, paid.OrderID, "already belongs")
			d.wantRefused(firstAdmin, m, "dearer", "would not settle it")
			d.run(paidUSD("other", "", "10"))
			d.wantRefused(firstAdmin, d.open(rules.MissingCredit), "dearer", "not settled by linking")
			d.wantBooks("")
		},
	})
}

func TestMismatchesFollowTheFacts(t *testing.T) {
	t.Parallel()
	deskStories(t, map[string]func(desk, payment.Report){
		"dismissed until they change": func(d desk, paid payment.Report) {
			d.event(paid)
			d.run(paidUSD("inv", paid.OrderID, "8"))
			m := d.open(rules.WrongAmount)
			d.dismiss(m)
			d.run(reportRefunded("0", paidUSD("inv", paid.OrderID, "8.00")))
			d.wantState(m, rules.Dismissed)
			d.run(paidUSD("inv", paid.OrderID, "7"))
			d.wantState(m, rules.Open)
			d.run(paid)
			d.wantState(m, rules.Cleared)
			d.wantBooks("credit 10 USD")
		},
		"reopened": func(d desk, paid payment.Report) {
			d.Order(paid.OrderID, "12", "USD")
			d.event(paid)
			m := d.open(rules.WrongAmount)
			d.dismiss(m)
			d.replay(paid)
			d.wantBooks("")
			apptest.Must(d.Decisions.Reopen(d.t.Context(), mismatches.Decision{MismatchID: m.ID, Actor: firstAdmin, Reason: "By mistake."}))(d.t)
			d.approve(firstAdmin, m, "")
			d.wantBooks("credit 10 USD")
		},
		"webhook comes late": func(d desk, paid payment.Report) {
			d.run(paid)
			m := d.open(rules.MissingCredit)
			d.event(paid)
			d.wantState(m, rules.Cleared)
			d.wantBooks("credit 10 USD")
		},
		"keyless refund comes late": func(d desk, paid payment.Report) {
			d.event(paid)
			d.statement(reportRefunded("4", paid))
			m := d.open(rules.WrongRefund)
			d.event(reportRefunded("1", paid))
			if now := d.wantState(m, rules.Open); now.Money.Amount.String() != "3" {
				d.t.Errorf("%s at stake, want 3", now.Money)
			}
			d.event(reportRefunded("6", paid))
			d.wantState(m, rules.Cleared)
		},
		"keyless price without currency": func(d desk, paid payment.Report) {
			d.Order(paid.OrderID, "12", "USD")
			paid.Price.Currency = ""
			d.replay(paid)
			m := d.open(rules.WrongAmount)
			d.approve(firstAdmin, m, "")
			d.replay(paid)
			d.wantState(m, rules.Approved)
		},
		"order put right while unpaid there": func(d desk, paid payment.Report) {
			d.Order(paid.OrderID, "12", "USD")
			d.event(paid)
			d.run(reportIn(payment.Expired, paid))
			d.Order(paid.OrderID, "10", "USD")
			d.replay(paid)
			d.wantBooks("")
			d.dismiss(d.open(rules.NotPaid))
			d.wantBooks("credit 10 USD")
		},
		"keyless dispute won after all": func(d desk, paid payment.Report) {
			d.event(reportDisputed(payment.DisputeLost, paid))
			d.approve(firstAdmin, d.open(rules.DisputeLost), "")
			d.event(reportDisputed(payment.DisputeWon, paid))
			d.approve(firstAdmin, d.open(rules.MissingCredit), "")
			d.wantBooks("credit 10 USD, reversal -10 USD, reinstatement 10 USD")
		},
	})
}

func TestTwoAdminsAboveTheThreshold(t *testing.T) {
	t.Parallel()
	deskStories(t, map[string]func(desk, payment.Report){
		"two people": func(d desk, paid payment.Report) {
			d.run(paidUSD("inv", paid.OrderID, "1000.01"))
			m := d.open(rules.MissingCredit)
			d.wantRefused("token:script", m, "", "token cannot")
			d.approve(firstAdmin, m, "")
			d.wantRefused(firstAdmin, m, "", "different admin")
			d.wantRefused("token:script", m, "", "token cannot")
			d.run(paidUSD("inv", paid.OrderID, "1000.01"))
			d.wantBooks("")
			d.approve(secondAdmin, m, "")
			if now := d.wantState(m, rules.Approved); now.FirstApprover != string(firstAdmin) || now.ClosedBy != string(secondAdmin) {
				d.t.Errorf("approved by %q and %q", now.FirstApprover, now.ClosedBy)
			}
			d.wantBooks("credit 1000.01 USD")
		},
		"at the threshold": func(d desk, paid payment.Report) {
			d.run(paidUSD("inv", paid.OrderID, "1000"))
			d.approve(firstAdmin, d.open(rules.MissingCredit), "")
			d.wantBooks("credit 1000 USD")
		},
		"the same order": func(d desk, paid payment.Report) {
			d.Order(paid.OrderID, "6000", "USD")
			d.Order("right", "5000", "USD")
			d.Order("wrong", "5000", "USD")
			d.event(paidUSD("inv", paid.OrderID, "5000"))
			m := d.open(rules.WrongAmount)
			d.wantRefused(firstAdmin, m, "absent", "not registered")
			d.approve(firstAdmin, m, "wrong")
			d.approve(firstAdmin, m, "right")
			d.wantRefused(secondAdmin, m, "wrong", "Link the payment to order right")
			d.wantRefused(secondAdmin, m, "", "approved something else")
			d.wantBooks("")
			d.approve(secondAdmin, m, "right")
			d.wantBooks("credit 5000 USD")
		},
		"lapses with the facts": func(d desk, paid payment.Report) {
			d.run(paidUSD("inv", paid.OrderID, "5000"))
			m := d.open(rules.MissingCredit)
			d.approve(firstAdmin, m, "")
			d.provider.Put(paidUSD("inv", paid.OrderID, "7000"))
			d.wantRefused(secondAdmin, m, "", "have changed")
			d.approve(secondAdmin, m, "")
			d.wantBooks("")
		},
		"lapses with the action": func(d desk, paid payment.Report) {
			large := paidUSD("inv", paid.OrderID, "5000")
			d.run(large)
			m := d.open(rules.MissingCredit)
			d.approve(firstAdmin, m, "")
			d.provider.Put(reportRefunded("100", large))
			d.approve(secondAdmin, m, "")
			d.wantBooks("")
			d.approve(firstAdmin, m, "")
			d.wantBooks("credit 5000 USD, refund -100 USD")
		},
		"small price for a large credit": func(d desk, paid payment.Report) {
			d.event(paidUSD("inv", paid.OrderID, "5000"))
			d.run(paid)
			d.approve(firstAdmin, d.open(rules.WrongAmount), "")
			d.wantBooks("credit 5000 USD")
		},
		"small reversal frees a large payment": func(d desk, paid payment.Report) {
			d.event(paid, paidUSD("large", paid.OrderID, "5000"))
			d.run(reportIn(payment.Expired, paid))
			d.approve(firstAdmin, d.open(rules.NotPaid), "")
			d.wantBooks("credit 10 USD")
		},
	})
}

func TestOfTwoAdminsAtOnceOneWins(t *testing.T) {
	t.Parallel()
	d := newDesk(t, openDesk(t), "shop")
	other := d.Another()
	for i, id := range strings.Fields("a b c d e f") {
		d.run(paidUSD(id, "", "10"))
		m, second := d.open(rules.MissingCredit), other.Decisions.Approve
		if i%2 == 1 {
			second = other.Decisions.Dismiss
		}
		outcomes := map[audit.Actor]*error{firstAdmin: new(error), secondAdmin: new(error)}
		var both sync.WaitGroup
		both.Go(func() { _, *outcomes[firstAdmin] = d.try(firstAdmin, m, "") })
		both.Go(func() {
			_, *outcomes[secondAdmin] = second(t.Context(), mismatches.Decision{MismatchID: m.ID, Actor: secondAdmin, Reason: "Seen."})
		})
		both.Wait()

		m = apptest.Must(ledger.GetMismatch(t.Context(), d.Pool, m.ID))(t)
		for actor, outcome := range outcomes {
			told := fault.KindOf(*outcome) == fault.Conflict && strings.Contains((*outcome).Error(), m.ClosedBy)
			if won := string(actor) == m.ClosedBy; (won && *outcome != nil) || (!won && !told) {
				t.Errorf("%s closed it, and %s got %v", m.ClosedBy, actor, *outcome)
			}
		}
		if entries := d.Entries(ledger.EntryFilter{PaymentID: id}); len(entries) > 1 || (len(entries) == 1) != (m.State == rules.Approved) {
			t.Errorf("%d entries for a mismatch that is %s", len(entries), m.State)
		}
	}
}
