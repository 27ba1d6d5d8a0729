package main

import (
	"testing"

	"tallyhook/internal/dev/apptest"
)

func TestVerifyExitsWithAnErrorOnDamagedBooks(t *testing.T) {
	server := apptest.Start(t)
	server.Connect("shop", "stripe").Send(apptest.Paid("pi_1", "order-1", "10.00", "USD"))
	expectRun(t, true, "ok      Payments agree with their entries", "verify", "--database-url="+server.DatabaseURL)
	server.Exec(`UPDATE payments SET credited_amount = 11`)
	expectRun(t, false, `shop, payment "pi_1": its entries add up to 10.00, but it is worth 11 USD`, "verify", "--database-url="+server.DatabaseURL)
}
