package deliveries_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/payment"
	"tallyhook/internal/sources"
)

func dollars(amount string) payment.Money {
	return payment.Money{Amount: payment.MustAmount(amount), Currency: "USD"}
}

func wantEntries(t *testing.T, s *apptest.Server, want string) {
	t.Helper()
	var got []string
	for _, entry := range s.Entries(ledger.EntryFilter{}) {
		got = append(got, fmt.Sprint(entry.Kind, " ", entry.Money.Amount))
	}
	if strings.Join(got, ", ") != want {
		t.Fatalf("the books hold %q, want %s", got, want)
	}
}

func wantOpen(t *testing.T, s *apptest.Server, kind rules.MismatchKind, saying string) *rules.Mismatch {
	t.Helper()
	open := s.Mismatches(mismatches.Filter{State: rules.Open})
	if len(open) != 1 || open[0].Kind != kind || !strings.Contains(open[0].Summary, saying) {
		t.Fatalf("%d mismatches are open, want one of kind %s that says %q: %+v", len(open), kind, saying, open)
	}
	return open[0]
}

func approve(s *apptest.Server, m *rules.Mismatch) {
	s.Admin.Send(http.MethodPost, fmt.Sprintf("/mismatches/%d/approve", m.ID), `{"reason":"Checked."}`).Expect(http.StatusOK)
}

func told(s *apptest.Server, shop *apptest.Shop, messageType string) []apptest.Heard {
	s.SettleNotifications()
	return slices.DeleteFunc(shop.Heard(), func(heard apptest.Heard) bool { return heard.Type != messageType })
}

func TestARefundFailsAfterAChargeback(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, entries, reason string
		madeAgain             bool
		credited              int
	}{
		{"for good", "credit 100.00, reversal -80.00, refund -20.00, refund 20.00", "now leave 20.00 USD of it", false, 2},
		{"and is made again", "credit 100.00, reversal -80.00, refund -20.00", "A refund failed", true, 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			s := apptest.Start(t)
			account, shop, sale := s.Connect("shop", "stripe"), s.OpenShop("app"), apptest.Paid("pi_1", "A-1", "100.00", "USD")
			account.Send(sale)
			sale.Disputes = payment.Disputes{{ID: "dp_1", Money: dollars("80.00"), Status: payment.DisputeLost}}
			account.Send(sale)
			approve(s, wantOpen(t, s, rules.DisputeLost, "80.00 USD"))
			sale.Refunds = payment.Refunds{{ID: "re_1", Money: dollars("20.00")}}
			account.Send(sale)

			sale.Refunds = payment.Refunds{{ID: "re_1", Money: dollars("20.00"), Status: payment.RefundFailed}}
			failure := account.Change(sale)
			if test.madeAgain {
				sale.Refunds = payment.Refunds{{ID: "re_2", Money: dollars("20.00")}}
				account.Change(sale) // Its webhooks are still on their way.
			}
			account.Deliver(failure...)
			s.Settle()
			wantEntries(t, s, test.entries)
			if credited := told(s, shop, rules.PaymentCredited); len(credited) != test.credited {
				t.Errorf("the shop was told of %d credits, want %d", len(credited), test.credited)
			}
			s.Admin.Get("/deliveries?type=refund.failed").Expect(http.StatusOK, test.reason)
		})
	}
}

func TestAFailedRefundIsTakenBack(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	account, shop, sale := s.Connect("shop", "stripe", apptest.WithoutKey), s.OpenShop("app"), apptest.Paid("pi_1", "A-1", "100.00", "USD")
	for _, refund := range []payment.Refund{{ID: "re_1"}, {ID: "re_1", Status: payment.RefundFailed}, {ID: "re_2"}} {
		refund.Money = dollars("50.00")
		sale.Refunds = payment.Refunds{refund}
		account.Send(sale)
	}
	wantEntries(t, s, "credit 100.00, refund -50.00, refund 50.00, refund -50.00")
	s.Admin.Get("/payments/shop/pi_1").Expect(http.StatusOK, `"refunded_amount":"50.00"`, `"state":"paid"`)
	if failed := told(s, shop, rules.PaymentRefundFailed); len(failed) != 1 || failed[0].Payment.RefundedAmount.Sign() != 0 {
		t.Errorf("the shop was told %+v", failed)
	}

	var refunds struct{ Data []struct{ Status string } }
	for query, want := range map[string]int{"": 2, "status=failed": 1, "q=re_2": 1, "q=a-1": 2, "payment_id=pi_1&q=re_1": 1, "mode=test": 0, "to=2020-01-01": 0} {
		if s.Admin.Get("/refunds?" + query).Expect(http.StatusOK).Decode(&refunds); len(refunds.Data) != want {
			t.Errorf("%q lists %d refunds, want %d", query, len(refunds.Data), want)
		}
	}
	s.Admin.Get("/exports/refunds.csv?status=failed").Expect(http.StatusOK, "re_1,", ",failed,50.00,USD,,,false")
	s.As(auth.RoleSupport).Get("/payments/shop/pi_1").Expect(http.StatusOK, "re_1", "50.00 USD Failed", "Refund of 50.00 USD reversed")
}

func TestEachDisputeTakesBackItsOwnAmount(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	account, shop, sale := s.Connect("shop", "stripe"), s.OpenShop("app"), apptest.Paid("pi_1", "A-1", "100.00", "USD")
	dispute := func(id, amount string, status payment.DisputeStatus) {
		sale.Disputes = payment.Disputes{{ID: id, Money: dollars(amount), Status: status, DueAt: time.Date(2031, time.May, 6, 0, 0, 0, 0, time.UTC)}}
		account.Send(sale)
	}
	dispute("dp_1", "100.00", payment.DisputeWon)
	dispute("dp_2", "25.00", payment.DisputeOpen)
	s.Admin.Get("/disputes?status=open").Expect(http.StatusOK, `"dispute_id":"dp_2"`, `"due_at":"2031-05-06T00:00:00Z"`)
	s.As(auth.RoleSupport).Get("/payments/shop/pi_1").Expect(http.StatusOK, "the customer disputes 25.00 USD", "2031-05-06")

	dispute("dp_2", "25.00", payment.DisputeLost)
	approve(s, wantOpen(t, s, rules.DisputeLost, "25.00 USD is gone"))
	wantEntries(t, s, "credit 100.00, reversal -25.00")
	s.Admin.Get("/payments/shop/pi_1").Expect(http.StatusOK, `"standing":"credited"`, `"disputed_amount":"25.00"`)
	if reversed := told(s, shop, rules.PaymentReversed); len(reversed) != 0 {
		t.Errorf("a partial loss was announced as %+v", reversed)
	}

	dispute("dp_3", "75.00", payment.DisputeLost)
	approve(s, wantOpen(t, s, rules.DisputeLost, "75.00 USD is gone"))
	wantEntries(t, s, "credit 100.00, reversal -25.00, reversal -75.00")
	if reversed := told(s, shop, rules.PaymentReversed); len(reversed) != 1 {
		t.Errorf("the shop was told of %d reversals", len(reversed))
	}
}

func TestARefundAboveItsCreditIsNeverCut(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	account, sale := s.Connect("shop", "cryptomerchant", apptest.WithoutKey), apptest.Paid("inv_1", "A-1", "20.00", "USD")
	sale.Coin, sale.Due, sale.Received = "TRX", payment.MustAmount("100"), payment.MustAmount("100")
	account.Send(sale)
	sale.RefundedTotal = payment.MustAmount("25")
	webhook := account.Change(sale)[0]
	webhook.Report.FullyRefunded = false
	account.Deliver(webhook)
	s.Settle()
	wantOpen(t, s, rules.WrongRefund, "25 USD as refunded, which is more than the credit of 20.00 USD. Check the source's setting refund_unit")
	wantEntries(t, s, "credit 20.00")

	s.Connect("shop", "cryptomerchant", apptest.WithoutKey, func(spec *sources.Spec) { spec.Settings = map[string]string{"refund_unit": "coin"} })
	s.Admin.Send(http.MethodPost, "/deliveries/2/replay", "").Expect(http.StatusAccepted)
	s.Settle()
	wantEntries(t, s, "credit 20.00, refund -5.00")
	if open := s.Mismatches(mismatches.Filter{State: rules.Open}); len(open) != 0 {
		t.Errorf("after the setting was corrected, %+v is open", open[0])
	}
}

func TestASecondPriceOpensAMismatch(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	account := s.Connect("shop", "merxian")
	account.Send(apptest.Paid("txn_1", "A-1", "40.00", "USD"))
	account.Remove("txn_1")
	account.Send(apptest.Paid("txn_1", "A-1", "100.00", "USD"))
	approve(s, wantOpen(t, s, rules.WrongAmount, "40.00 USD, and another as 100.00 USD"))
	wantEntries(t, s, "credit 40.00, correction 60.00")
}

func TestALookUpThatDeniesACreditOpensAMismatchAtOnce(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	account, sale := s.Connect("shop", "btcpay"), apptest.Paid("inv_1", "A-1", "80.00", "USD")
	account.Send(sale)
	sale.State = payment.Failed
	account.Send(sale)
	wantOpen(t, s, rules.NotPaid, "credited here, but the provider reports it as failed")
}

func TestALookUpThatFindsNoCreditedPaymentOpensAMismatchAtOnce(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	account := s.Connect("shop", "stripe")
	webhooks := account.Change(apptest.Paid("pi_1", "A-1", "80.00", "USD"))
	account.Deliver(webhooks[0])
	s.Settle()
	account.Remove("pi_1")
	account.Deliver(webhooks[1])
	s.Settle()
	wantOpen(t, s, rules.NotPaid, "the provider has no such payment")
}
