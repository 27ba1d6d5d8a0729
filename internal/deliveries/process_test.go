package deliveries_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"tallyhook/internal/app"
	"tallyhook/internal/audit"
	. "tallyhook/internal/deliveries" //nolint:revive // The decisions read better unqualified.
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/payment"
	"tallyhook/internal/simulator"
)

func refund(eventID, total string) string {
	return invoice(eventID, "refunded", "p", "", `,"refunded_amount":"`+total+`"`)
}

func (in inbox) expectOpenMismatches(want ...rules.MismatchKind) {
	in.t.Helper()
	var got []rules.MismatchKind
	for _, m := range in.Mismatches(mismatches.Filter{Source: in.name, State: rules.Open}) {
		got = append(got, m.Kind)
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		in.t.Errorf("open mismatches %q, want %q", got, want)
	}
}

func TestCrediting(t *testing.T) {
	eachWithItsOwnSource(t, map[string]func(*testing.T, inbox){
		"known-event-with-another-body": func(_ *testing.T, in inbox) {
			in.send(invoice("e", "paid", "p", "", ""), invoice("e", "paid", "other", "", ""))
			in.expectDecisions(Applied, Repeat)
			in.expectEntries(oneCredit)
		},
		"nothing-late-undoes-paid": func(_ *testing.T, in inbox) {
			in.send(invoice("1", "paid", "p", "", ""), invoice("2", "confirming", "p", "", ""), invoice("3", "cancelled", "p", "", ""), invoice("4", "paid", "p", "", ""))
			in.expectDecisions(Applied, Stale, Stale, Repeat)
			in.Admin.Get("/payments/"+in.name+"/p").Expect(http.StatusOK, `"state":"paid"`, `"late":false`)
		},
		"expired-then-paid": func(_ *testing.T, in inbox) {
			in.send(invoice("1", "expired", "p", "", ""))
			in.send(invoice("2", "paid", "p", "", `,"coin":"USDT","received_amount":"12","network_fee_amount":"1.5","overpaid_amount":"0.5"`))
			in.expectEntries(oneCredit)
			in.Admin.Get("/payments?source="+in.name).Expect(http.StatusOK, `"late":true`, `"network_fee_amount":"1.5"`)
		},
		"refund-totals-rising": func(_ *testing.T, in inbox) {
			in.send(invoice("1", "paid", "p", "", ""), refund("2", "2"), refund("3", "5"))
			in.expectEntries(oneCredit, "refund -2 USD", "refund -3 USD")
			in.Admin.Get("/payments?source="+in.name).Expect(http.StatusOK, `"state":"paid"`, `"refunded_amount":"5"`)
		},
		"refunds-reversed-and-before-the-payment": func(_ *testing.T, in inbox) {
			in.send(refund("3", "5"), refund("2", "2"))
			in.expectEntries()
			in.send(invoice("1", "paid", "p", "", ""))
			in.expectDecisions(Applied, Stale, Applied)
			in.expectEntries(oneCredit, "refund -5 USD")
		},
		"two-payments-for-one-order": func(_ *testing.T, in inbox) {
			in.send(invoice("1", "paid", "p1", "twice", ""), invoice("2", "paid", "p2", "twice", ""))
			in.expectDecisions(Applied, Held)
			in.expectEntries(oneCredit)
			in.expectOpenMismatches(rules.PaidTwice)
		},
		"order-differs-then-is-put-right": func(_ *testing.T, in inbox) {
			in.Order("differs", "10", "EUR")
			in.send(invoice("1", "paid", "p", "differs", ""))
			in.expectDecisions(Held)
			in.expectOpenMismatches(rules.WrongCurrency)
			in.Order("differs", "12", "usd")
			in.expectOpenMismatches(rules.WrongAmount)
			in.expectEntries()
			in.Order("differs", "10", "USD")
			in.expectOpenMismatches()
			in.expectEntries(oneCredit)
		},
		"order-after-its-credit": func(_ *testing.T, in inbox) {
			in.send(invoice("1", "paid", "p", "afterwards", ""))
			in.Order("afterwards", "99", "USD")
			in.expectEntries(oneCredit)
			in.expectOpenMismatches(rules.WrongAmount)
		},
		"orders-required": func(t *testing.T, in inbox) {
			newInbox(t, in.Server, in.name, `,"orders":"required"`)
			in.send(invoice("1", "paid", "p1", "awaited", ""), invoice("2", "paid", "p2", "never", ""))
			in.expectDecisions(UnknownOrder, UnknownOrder)
			in.expectEntries()
			in.Order("awaited", "10", "USD")
			in.Order("awaited", "10.0", "USD")
			in.expectEntries(oneCredit)
			newInbox(t, in.Server, in.name, "")
			expect.Eventually(t, "the other is released", func() bool { return in.Payment(in.name, "p2").Standing == rules.Credited })
		},
	})
}

func TestAnAmountThatNobodyToldUsIsUnknownUntilTheOrderComes(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	in := inbox{Server: server, t: t, name: "qvard"}
	server.Connect(in.name, "qvard", apptest.WithoutKey).Send(apptest.Paid("q1", "order-1", "7", "USD"))
	server.Admin.Get("/credits").Expect(http.StatusOK, `"amount":null`)
	server.Order("order-1", "7", "USD")
	in.expectEntries("credit an unknown amount", "correction 7 USD")
}

func TestRacingEventsOrdersAndServersCreditOnce(t *testing.T) {
	t.Parallel()
	first := newInbox(t, apptest.Start(t), "shop", `,"orders":"required"`)
	second := first
	second.Server = first.Another()
	const orders = 30
	var race sync.WaitGroup
	for i := range orders {
		order := fmt.Sprint("o", i)
		for copy, in := range []inbox{first, second} {
			for _, body := range []string{
				invoice(fmt.Sprint("same", i), "paid", "a"+order, order, ""),
				invoice(fmt.Sprint("own", i, "-", copy), "paid", "a"+order, order, ""),
				invoice(fmt.Sprint("rival", i), "paid", "b"+order, order, ""),
			} {
				race.Go(func() { in.expectCode(http.StatusOK, signed(secret, time.Now(), body)) })
			}
		}
		race.Go(func() {
			wanted := rules.Order{ID: order, Money: apptest.Paid("", "", "10", "USD").Price}
			if _, err := second.Orders.Put(t.Context(), audit.System, wanted); err != nil {
				t.Error(err)
			}
		})
	}
	race.Wait()
	first.Settle()
	credited := map[string]bool{}
	for _, credit := range first.Credits() {
		credited[credit.OrderID] = true
	}
	held := first.Mismatches(mismatches.Filter{State: rules.Open, Kind: rules.PaidTwice})
	if len(first.Credits()) != orders || len(credited) != orders || len(held) != orders {
		t.Errorf("%d credits for %d orders, %d held; want %d of each", len(first.Credits()), len(credited), len(held), orders)
	}
}

func TestAFailingCreditIsRetriedAndBlocksNothing(t *testing.T) {
	t.Parallel()
	in := newInbox(t, apptest.Start(t), "shop", "")
	// A sequence counts the attempts, since it is not rolled back with them.
	in.Exec(`
		CREATE SEQUENCE attempts;
		CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			IF NEW.event_key = 'always' OR (NEW.event_key = 'twice' AND nextval('attempts') <= 2) THEN RAISE 'disk on fire'; END IF;
			RETURN NEW;
		END $$;
		CREATE TRIGGER fail BEFORE INSERT ON entries FOR EACH ROW EXECUTE FUNCTION fail()`)
	in.send(invoice("always", "paid", "p1", "", ""), invoice("twice", "paid", "p2", "", ""), invoice("fine", "paid", "p3", "", ""))
	in.expectDecisions("", Applied, Applied)
	in.expectEntries(oneCredit, oneCredit)
	failed := in.history()[0]
	if failed.Status != Failed || !strings.Contains(failed.Reason, "disk on fire") {
		t.Errorf("shown as %s: %s", failed.Status, failed.Reason)
	}
	if backlog := apptest.Must(FindBacklog(t.Context(), in.Pool))(t); backlog.Failed != 1 || backlog.Pending != 0 {
		t.Errorf("backlog %+v", backlog)
	}

	in.Exec(`DROP TRIGGER fail ON entries`)
	in.Admin.Send(http.MethodPost, fmt.Sprintf("/deliveries/%d/replay", failed.ID), "").Expect(http.StatusAccepted)
	in.Settle()
	in.expectDecisions(Applied, Applied, Applied)
	in.expectEntries(oneCredit, oneCredit, oneCredit)
}

func TestTheProviderDecides(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t, func(config *app.Config, _ *app.Environment) {
		config.EventRetries = make([]time.Duration, 10_000)
	})
	account, other := server.Connect("shop", "cryptomerchant"), server.Connect("other", "mercanpay")
	in := inbox{Server: server, t: t, name: account.Name}
	waitForReason := func(text string) {
		t.Helper()
		expect.Eventually(t, "the delivery says "+text, func() bool { return strings.Contains(in.history()[0].Reason, text) })
		in.expectDecisions("")
		in.expectEntries()
	}
	report := apptest.Paid("p", "o", "10.00", "USD")
	webhooks := account.Change(report)
	report.State = payment.Confirming
	account.Put(report)
	account.Deliver(webhooks...)
	waitForReason("the provider's API says confirming")

	account.Fail(simulator.Fault{Kind: simulator.BadKey})
	waitForReason("could not be confirmed")
	other.Deliver(other.Change(apptest.Paid("p", "", "3", "USDT"))...)
	expect.Eventually(t, "another source is credited meanwhile", func() bool { return len(server.Credits()) == 1 })

	account.Put(apptest.Paid("p", "o", "11.00", "USD"))
	account.Recover()
	server.Settle()
	in.expectEntries("credit 11.00 USD")
	if !server.Payment("shop", "p").Confirmed {
		t.Error("the credit is not marked as confirmed")
	}
}
