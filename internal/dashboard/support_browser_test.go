//go:build external

package dashboard_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/browsertest"
	"tallyhook/internal/payment"
)

func TestSupportGoesFromSearchToResendInBrowser(t *testing.T) {
	s := apptest.Start(t)
	shop, main := s.OpenShop("shop"), s.Connect("crypto", "cryptomerchant")
	s.Order("A-1042", "249.00", "USD")
	report := apptest.Paid("inv_8841", "A-1042", "249.00", "USD")
	report.Customer, report.TxHash = "cus_118", "0x5c504ed432cb51138bcf09aa5e8a410dd4a1e204ef84bfed1be16dfba1b22060"
	report.Coin, report.Due, report.NetworkFee = "USDT", payment.MustAmount("250.50"), payment.MustAmount("1.50")
	report.State, report.Received = payment.Underpaid, payment.MustAmount("200.00")
	main.Send(report)
	s.SettleNotifications()
	shop.Answer(http.StatusInternalServerError, "down")
	report.State, report.Received = payment.Paid, report.Due
	main.Send(report)
	s.SettleNotifications()
	shop.Answer(http.StatusOK, "")
	failed := shop.Heard()

	browser := browsertest.Start(t, s.URL)
	browser.SignIn(s.User(auth.RoleSupport))
	browser.Search(" a-1042 ")
	browser.WaitForText("the shop has not been notified yet")
	browser.Screenshots("search")
	browser.Follow("249.00 USD from cus_118")
	browser.Fill("text", "The customer wrote in.\nThe shop was down.")
	browser.Follow("Add note")
	browser.Screenshots("payment")
	browser.Follow("Resend now")
	browser.WaitForText("Credited 249.00 USD, and the shop has been notified.")
	if resent := shop.Await(len(failed) + 1)[len(failed)]; resent.ID != failed[len(failed)-1].ID || len(s.Credits()) != 1 {
		t.Errorf("the shop heard %s, and there are %d credits", resent.Body, len(s.Credits()))
	}

	main.Put(apptest.Paid("inv_lost", "A-1043", "18.00", "USD"))
	browser.Search("inv_lost")
	browser.Screenshots("search-nothing")
	browser.Follow("Check with provider")
	browser.WaitForText("It is now credited.")

	byCard := apptest.PaidBy(apptest.Paid("pi_3MtwBwLkdIwHu7ix28a3tqPa", "A-1044", "49.90", "EUR"), "cus_NffrFeUfNV2Hib", "ida.berg@example.com", "Ida Berg", "4242")
	byCard.Details = byCard.Details.With(payment.SubscriptionID, "sub_1MowQVLkdIwHu7ixeRlqHVzs")
	s.Connect("cards", "stripe").Send(byCard)
	browser.Follow("Payments")
	browser.Screenshots("payments")
	browser.Fill("amount", "49,90")
	browser.Follow("Filter")
	browser.WaitForText("ida.berg@example.com")
	browser.Search("•••• 4242")
	browser.Screenshots("search-card")

	browser.Follow("Sign out")
	browser.SignIn(s.User(auth.RoleAdmin))
	browser.Search("Ida Berg <ida.berg@example.com>")
	browser.Follow("49.90 EUR from ida.berg@example.com")
	browser.Screenshots("payment-card")
	browser.Follow("Erase this customer…")
	browser.Screenshots("erase")
	browser.Follow("Erase permanently")
	browser.WaitForText("The customer was erased from 1 payment")
	browser.Screenshots("erased")
	browser.Search("ida.berg@example.com")
	browser.WaitForText("No results")
}

func TestOrderImportInBrowser(t *testing.T) {
	s := apptest.Start(t)
	s.Connect("crypto", "cryptomerchant")
	s.Order("00417", "45.00", "EUR")
	file := filepath.Join(t.TempDir(), "march.csv")
	if err := os.WriteFile(file, []byte("Order ID;Amount;Currency;Customer\n00417;49,90;EUR;cus_118\n00418;1.250,00;EUR;cus_204\n00419;0,0021;BTC;\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	browser := browsertest.Start(t, s.URL)
	browser.SignIn(s.User(auth.RoleFinance))
	browser.Go("/orders")
	browser.Follow("Import a file")
	browser.Screenshots("order-import")
	browser.Upload("file", file)
	browser.Follow("Preview")
	browser.Screenshots("order-preview")
	browser.Follow("Import orders")
	browser.WaitForText("2 new, 1 changed")
	task := browser.Address()
	browser.Back()
	browser.WaitForText("cannot be used again")
	browser.Go(task)
	browser.Follow("See the result")
	browser.Screenshots("orders")
	browser.Follow("00418")
	browser.WaitForText("is for 1250.00 EUR")
	browser.Screenshots("order")
	browser.Follow("Edit")
	browser.Screenshots("order-form")
}
