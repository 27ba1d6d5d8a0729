package dashboard_test

import (
	"net/http"
	"regexp"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/dashboardtest"
)

// linkNamed returns the address of the page's link with this text.
func linkNamed(t *testing.T, page dashboardtest.Page, text string) string {
	t.Helper()
	found := addressesIn(page, `<a href="([^"]+)">`+regexp.QuoteMeta(text)+`</a>`)
	if found == nil {
		t.Fatalf("%s has no link %q: %s", page.Address, text, page.Text())
	}
	return found[0]
}

func TestARemovalShowsUnfinishedWorkAndActsOnWhatItShowed(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	shop, admin := s.Connect("shop", "cryptomerchant", apptest.RequiringOrders), s.As(auth.RoleAdmin)
	s.OpenShop("app")
	admin.Post("/destinations/app/pause", nil)
	quietSource := admin.Get("/sources/shop/remove").Expect(http.StatusOK, "no unfinished work").Hidden("etag")
	quietDestination := admin.Get("/destinations/app/remove").Expect(http.StatusOK, "no unfinished work").Hidden("etag")

	holdPayment(s, shop, "inv-held", "10", "USD")
	s.Order("order-paid", "5", "USD")
	shop.Send(apptest.Paid("inv-paid", "order-paid", "5", "USD"), apptest.Paid("inv-early", "order-unknown", "5", "USD"))
	// This event stays in the queue, as one does while the provider's API is down.
	s.Exec(`UPDATE deliveries SET status = 'pending', decision = '' WHERE payment_id = 'inv-paid'`)

	page := admin.Post("/destinations/app/remove", quietDestination).Expect(http.StatusConflict, "Nothing was removed", "waiting to be sent")
	shown := page.Hidden("etag", "pending")
	admin.Post("/destinations/app/resume", nil)
	s.SettleNotifications()
	admin.Post("/destinations/app/remove", shown).Expect(http.StatusPreconditionFailed, "settings of app have changed", "no unfinished work")

	page = admin.Post("/sources/shop/remove", quietSource).Expect(http.StatusConflict, "Nothing was removed")
	for text, listed := range map[string]string{
		"1 event is waiting to be processed": "order-paid", "1 payment is held": "inv-held", "1 payment is waiting for its order": "inv-early", "1 mismatch is open": "inv-held",
	} {
		admin.Get(linkNamed(t, page, text)).Expect(http.StatusOK, listed)
	}
	shown = page.Hidden("etag", "pending", "waiting", "held", "mismatches")
	holdPayment(s, shop, "inv-later", "10", "USD")
	admin.Post("/sources/shop/remove", shown).Expect(http.StatusConflict, "2 payments are held")
	shown.Set("despite_more", "on")
	admin.Post("/sources/shop/remove", shown).Expect(http.StatusOK, "The source shop is removed.")
}
