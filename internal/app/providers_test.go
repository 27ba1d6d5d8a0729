package app_test

import (
	"testing"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/provider/catalog"
)

func TestEveryProviderIsCreditedOnceThoughEverythingArrivesTwice(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	for _, definition := range catalog.All() {
		account := server.Connect(definition.Name, definition.Name)
		report := apptest.Paid("5001", "order-"+definition.Name, "25.50", "USD")
		server.Order(report.OrderID, "25.50", "USD")
		webhooks := account.Change(report)
		account.Deliver(webhooks...)
		account.Deliver(webhooks...)
		server.Settle()

		paid := server.Payment(account.Name, account.PaymentID(report))
		if !paid.Credit.Equal(report.Price) || paid.Facts.OrderID != report.OrderID {
			t.Errorf("%s: credited %s for order %q", definition.Name, paid.Credit, paid.Facts.OrderID)
		}
		repeats := server.History(deliveries.Filter{Source: account.Name, Decision: deliveries.Repeat})
		if len(repeats) < len(webhooks) {
			t.Errorf("%s: %d repeats of %d webhooks", definition.Name, len(repeats), len(webhooks))
		}
	}
	if got, want := len(server.Credits()), len(catalog.All()); got != want {
		t.Errorf("%d credits, want %d", got, want)
	}
}
