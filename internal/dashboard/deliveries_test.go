package dashboard_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"tallyhook/internal/app"
	"tallyhook/internal/auth"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/provider"
	"tallyhook/internal/simulator"
)

const (
	inboxSecret = "first-webhook-secret"
	// unusedAPI keeps a test source from ever naming a real provider.
	unusedAPI = "http://127.0.0.1:1"
)

// startInbox runs a server with a custom source, shop, that signs the bare body.
func startInbox(t *testing.T, options ...apptest.Option) *apptest.Server {
	t.Helper()
	server := apptest.Start(t, options...)
	server.Admin.Send(http.MethodPut, "/sources/shop",
		`{"provider":"custom","secrets":["`+inboxSecret+`"],"api_base_url":"`+unusedAPI+`","settings":{"signature_header":"X-Signature"}}`).Expect(http.StatusOK)
	return server
}

func signedWebhook(secret, body string) provider.Request {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return provider.Request{Header: http.Header{"X-Signature": {hex.EncodeToString(mac.Sum(nil))}}, Body: []byte(body)}
}

func paidEvent(id, orderID string) string {
	return fmt.Sprintf(`{"id":"evt_%[1]s","type":"payment.succeeded","data":{"id":"pay_%[1]s","order_id":%[2]q,"status":"paid","amount":"12.50","currency":"USD"}}`, id, orderID)
}

func postToShop(server *apptest.Server, secret string, bodies ...string) {
	for _, body := range bodies {
		server.Post("shop", signedWebhook(secret, body))
	}
	server.Settle()
}

// addressesIn returns what the pattern's group matches in the page's markup.
func addressesIn(page dashboardtest.Page, pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(page.Body, -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

func listedDeliveries(page dashboardtest.Page) string {
	return strings.Join(addressesIn(page, `href="/deliveries/(\d+)"`), " ")
}

func awaitTaskPage(t *testing.T, visitor *dashboardtest.Visitor, started dashboardtest.Page, result string) {
	t.Helper()
	expect.Eventually(t, "the task ends", func() bool { return !strings.Contains(visitor.Get(started.Address).Body, "data-live") })
	visitor.Get(started.Address).Expect(http.StatusOK, result)
}

func TestDeliveryListFiltersAndPages(t *testing.T) {
	t.Parallel()
	now := time.Date(2026, 11, 30, 21, 30, 0, 0, time.UTC)
	server := startInbox(t, func(config *app.Config, environment *app.Environment) {
		config.TimeZone, environment.Now = "Europe/Istanbul", func() time.Time { return now }
	})
	finance := server.As(auth.RoleFinance)
	finance.Get("/deliveries").Expect(http.StatusOK, "No deliveries yet")
	postToShop(server, inboxSecret, paidEvent("1", "A-1"), paidEvent("1", "A-1"))
	postToShop(server, "forged", paidEvent("2", "A-2"))

	first := finance.Get("/deliveries?limit=2").Expect(http.StatusOK, "2026-12-01 00:30:00 UTC+03").Lacks("Replay", "Re-check")
	second := finance.Get(addressesIn(first, `rel="next" href="([^"]+)"`)[0]).Lacks("Older")
	if got := listedDeliveries(first) + "|" + listedDeliveries(second); got != "3 2|1" {
		t.Errorf("three deliveries with one timestamp are paged as %s", got)
	}
	for query, want := range map[string]string{
		"source=shop&type=payment.succeeded": "3 2 1", "status=rejected": "3", "code=200": "2 1", "decision=repeat": "2",
		"q=+a-2+": "3", "q=EVT_1": "2 1", "q=pay_2": "3", "from=2026-12-01": "3 2 1", "to=2026-12-01T00:30": "",
	} {
		if got := listedDeliveries(finance.Get("/deliveries?" + query).Expect(http.StatusOK)); got != want {
			t.Errorf("%s lists %q, want %q", query, got, want)
		}
	}
	finance.Get("/deliveries?q=nothing").Expect(http.StatusOK, "No results")
	finance.Get("/deliveries?code=teapot").Expect(http.StatusUnprocessableEntity, "“Code” must be an HTTP status code")
	finance.Get("/deliveries/99").Expect(http.StatusNotFound, "There is no delivery 99.")
}

func TestDeliveryPageShowsWhatArrivedAsText(t *testing.T) {
	t.Parallel()
	server := startInbox(t)
	support := server.As(auth.RoleSupport)
	const script = "<script>alert(1)</script>"
	body := `{"id":9007199254740993,"type":"payment.succeeded","note":"` + "\xff" + `\u0000","data":{"id":"p/1","order_id":"` + script + `","amount":1.000000000000000001,"currency":"ETH"}}`
	webhook := signedWebhook(inboxSecret, body)
	webhook.Header.Set("X-Note", "<script>alert(2)</script>")
	webhook.Header.Set("Authorization", "Bearer proxy-password")
	server.Post("shop", webhook)
	postToShop(server, inboxSecret, strings.Replace(body, "ETH", "BTC", 1), `{"id":"e3","type":"<script>alert(3)</script>"}`)

	pages := []dashboardtest.Page{
		support.Get("/deliveries/1").Expect(http.StatusOK, script, "<script>alert(2)</script>", `"id": 9007199254740993,`, `"amount": 1.000000000000000001,`,
			"Passed with secret 1", "Authorization [hidden]", "Other deliveries of this event").Lacks("proxy-password", "The body differs"),
		support.Get("/deliveries/2").Expect(http.StatusOK, "This event had already been received.", `− "currency": "ETH"`, `+ "currency": "BTC"`),
		support.Get("/deliveries/3").Expect(http.StatusOK, "Type <script>alert(3)</script>"),
		support.Get("/deliveries").Expect(http.StatusOK, script, "<script>alert(3)</script>", "9007199254740993"),
	}
	for _, page := range pages {
		if strings.Contains(page.Body, "<script>") {
			t.Errorf("%s holds a script", page.Address)
		}
	}
	if !strings.Contains(pages[0].Body, `href="/payments/shop/p%2F1"`) {
		t.Error("the delivery does not lead to its payment")
	}
	download := support.Get("/deliveries/1/body")
	if download.Body != body || download.Header.Get("Content-Type") != "application/octet-stream" ||
		!strings.HasPrefix(download.Header.Get("Content-Disposition"), "attachment") {
		t.Errorf("the download is %q with %v", download.Body, download.Header)
	}

	apptest.Must(deliveries.PurgeBodies(t.Context(), server.Pool, time.Now().Add(time.Hour), 100))(t)
	support.Get("/deliveries/2").Expect(http.StatusOK, "The body and headers have been purged").Lacks("Download", "Replay")
	support.Get("/deliveries/2/body").Expect(http.StatusNotFound, "no longer stored")
}

func TestReplayAndRecheckFromThePages(t *testing.T) {
	t.Parallel()
	server := startInbox(t)
	admin, support, finance := server.As(auth.RoleAdmin), server.As(auth.RoleSupport), server.As(auth.RoleFinance)
	postToShop(server, inboxSecret, paidEvent("1", "A-1"), paidEvent("2", "A-2"))
	postToShop(server, "next-secret", paidEvent("3", "A-3"), paidEvent("4", "A-4"))
	confirm := func(visitor *dashboardtest.Visitor, page dashboardtest.Page) dashboardtest.Page {
		return visitor.Post(addressesIn(page, `action="(/deliveries/re[^"]+)"`)[0], page.Hidden("confirmation"))
	}

	finance.Post("/deliveries/1/replay", nil).Expect(http.StatusForbidden)
	support.Post("/deliveries/3/recheck", nil).Expect(http.StatusForbidden)
	support.Post("/deliveries/1/replay", nil).Expect(http.StatusOK, "Delivery 1 is queued")
	support.Post("/deliveries/3/replay", nil).Expect(http.StatusOK, "it holds no event to replay")
	support.Post("/deliveries/selection", nil).Expect(http.StatusOK, "Tick at least one row first.")
	selection := support.Post("/deliveries/selection", url.Values{"selected": {"2", "3"}}).Expect(http.StatusOK, "Replay 1 verified delivery?")
	awaitTaskPage(t, support, confirm(support, selection), "Queued 1 delivery")

	counted := support.Get("/deliveries/replay?source=shop").Expect(http.StatusOK, "Replay 2 verified deliveries?")
	postToShop(server, inboxSecret, paidEvent("5", "arrived-after-the-count"))
	awaitTaskPage(t, support, confirm(support, counted), "Queued 2 deliveries")
	confirm(support, counted).Expect(http.StatusOK, "This was already confirmed")
	server.Settle()
	server.Exec(`UPDATE deliveries SET status = 'failed' WHERE id IN (1, 2)`)
	counted = support.Get("/deliveries/replay?status=failed").Expect(http.StatusOK, "Replay 2 verified deliveries?")
	server.Exec(`UPDATE deliveries SET status = CASE id WHEN 5 THEN 'failed' ELSE 'processed' END WHERE id IN (2, 5)`)
	awaitTaskPage(t, support, confirm(support, counted), "Queued 1 delivery to be processed again. Skipped 1 delivery that no longer matched the filter.")
	if server.Scalar(`SELECT count(*) FROM deliveries WHERE id = 5 AND status = 'failed'`) != 1 {
		t.Error("a delivery that failed after the count was replayed")
	}
	support.Get("/deliveries/replay?status=rejected").Expect(http.StatusOK, "No verified deliveries to replay", "Rejected deliveries are left out")
	support.Get("/deliveries/replay?sorce=shop").Expect(http.StatusOK, "is not a filter").Lacks("verified deliveries?")
	support.Get("/deliveries/replay?from=2026-02-02&to=2026-02-01").Expect(http.StatusUnprocessableEntity, "“Before” is earlier than “From”")
	admin.Get("/deliveries/recheck?status=processed").Expect(http.StatusOK, "No rejected deliveries to re-check")
	server.Admin.Send(http.MethodPost, "/deliveries/replay?source=none", "").Expect(http.StatusConflict, "nothing was started")
	server.Admin.Send(http.MethodPost, "/deliveries/replay?sorce=shop", "").Expect(http.StatusUnprocessableEntity, "is not a filter")
	server.Admin.Send(http.MethodPost, "/deliveries/replay?q=A-1", "").Expect(http.StatusAccepted, `"total":1`)

	admin.Post("/deliveries/3/recheck", nil).Expect(http.StatusOK, "Delivery 3 is still rejected.")
	admin.Post("/sources/shop/secrets", url.Values{"secret": {"next-secret"}})
	admin.Post("/deliveries/3/recheck", nil).Expect(http.StatusOK, "passed the re-check", "Original decision: Bad signature", "Passed with secret 2")
	awaitTaskPage(t, admin, confirm(admin, admin.Get("/deliveries/recheck").Expect(http.StatusOK, "Re-check 1 rejected delivery?", "the whole history")), "1 delivery passed")
	server.Settle()
	support.Get("/deliveries/1").Expect(http.StatusOK, "Last replay", "already paid")
	if credits := len(server.Credits()); credits != 5 {
		t.Errorf("5 payments have %d credits", credits)
	}
}

func TestFailedDeliveryAndRedelivery(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	support := server.As(auth.RoleSupport)
	btcpay := server.Connect("store", "btcpay")
	btcpay.Fail(simulator.Fault{Kind: simulator.BadKey})
	btcpay.Send(apptest.Paid("inv1", "A-1", "10", "USD"))
	failed := server.History(deliveries.Filter{Status: deliveries.Failed})[0]
	address := fmt.Sprint("/deliveries/", failed.ID)
	support.Get(address).Expect(http.StatusOK, failed.Reason, "Failed attempts 3", "Next attempt", "Ask the provider to redeliver")
	support.Get("/").Expect(http.StatusOK, "Oldest event").Lacks("Events that keep failing 0")
	support.Post(address+"/redeliver", nil).Expect(http.StatusOK, "BTCPay Server did not send it again.")

	btcpay.Recover()
	support.Post(address+"/redeliver", nil).Expect(http.StatusOK, "The provider will send it again.")
	if asked := btcpay.TakeRedeliveries(); len(asked) != 1 {
		t.Errorf("the provider was asked for %q", asked)
	}
	server.Connect("plain", "mercanpay").Send(apptest.Paid("inv2", "A-2", "10", "USD"))
	support.Get(fmt.Sprint("/deliveries/", server.History(deliveries.Filter{Source: "plain"})[0].ID)).Expect(http.StatusOK).Lacks("redeliver")
}

func TestTooManyTypesAreTypedInsteadOfListed(t *testing.T) {
	t.Parallel()
	server := startInbox(t)
	staff := server.As(auth.RoleSupport)
	post := func(n int) {
		server.Post("shop", signedWebhook(inboxSecret, fmt.Sprintf(`{"id":"evt_%[1]d","type":"made.up.%[1]d"}`, n)))
	}
	post(0)
	if page := staff.Get("/deliveries"); !strings.Contains(page.Body, `<option value="made.up.0"`) {
		t.Error("a few types are not offered in a menu")
	}
	var senders sync.WaitGroup
	for sender := range 10 {
		senders.Go(func() {
			for i := range 41 {
				post(1 + 41*sender + i)
			}
		})
	}
	senders.Wait()
	page := staff.Get("/deliveries?type=made.up.99").Expect(http.StatusOK, "evt_99")
	if strings.Contains(page.Body, "made.up.98") || !regexp.MustCompile(`<input type="text" value="made.up.99"[^>]* name="type"`).MatchString(page.Body) {
		t.Error("the filter lists every type, or is not a text field that holds the chosen one")
	}
}
