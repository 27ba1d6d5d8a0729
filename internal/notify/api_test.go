package notify_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/notify"
)

func TestACreditIsSentSignedAndCanBeResentUnderItsID(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	shop := server.OpenShop("shop")
	server.Connect("main", "mercanpay").Send(apptest.Paid("inv_1", "order-1", "1.000000000000000001", "USD"))

	first := shop.Await(1)[0]
	if paid := first.Payment; first.Type != rules.PaymentCredited || paid.OrderID != "order-1" || !paid.Credited ||
		!strings.Contains(string(first.Body), `"amount":"1.000000000000000001"`) || !strings.HasPrefix(string(first.Body), `{"id":"`+first.ID+`"`) {
		t.Fatalf("the shop heard %s", first.Body)
	}
	server.SettleNotifications()
	server.Admin.Get("/notifications?source=main&status=delivered&q=ORDER-1").
		Expect(http.StatusOK, first.ID, `"type":"payment.credited"`, `"attempts":1`, `"code":200`, `"next_cursor":null`)
	server.Admin.Get("/notifications/"+first.ID+"/body").Expect(http.StatusOK, string(first.Body))

	resend := "/notifications/" + first.ID + "/resend"
	server.Client(auth.RoleFinance).Send(http.MethodPost, resend, "").Expect(http.StatusForbidden)
	shop.Answer(http.StatusAccepted, "thanks")
	server.Client(auth.RoleSupport).Send(http.MethodPost, resend, "").Expect(http.StatusAccepted, `"status":"pending"`)
	if again := shop.Await(2)[1]; again.ID != first.ID || string(again.Body) != string(first.Body) {
		t.Errorf("the resend was %s %s", again.ID, again.Body)
	}
	server.SettleNotifications()
	server.Admin.Get("/notifications/"+first.ID).Expect(http.StatusOK, `"status":"delivered"`, `"attempts":2`, `"number":2`, `"reply":"thanks"`)
	server.Admin.Send(http.MethodPost, "/notifications/msg_0/resend", "").Expect(http.StatusNotFound)
	if audited := server.Scalar(`SELECT count(*) FROM audit_entries WHERE action = 'notification.resend'`); audited != 1 {
		t.Errorf("%d resends were audited", audited)
	}
}

func TestDestinationsOverTheAPI(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	shop := server.OpenShop("shop")
	const path = "/destinations/second"
	body := fmt.Sprintf(`{"url": %q}`, shop.URL)
	server.Client(auth.RoleSupport).Send(http.MethodPut, path, body).Expect(http.StatusForbidden)
	server.Admin.Send(http.MethodPut, path, body).Expect(http.StatusOK, `"secret":"whsec_`, `"payments":true`, `"events":false`, `"sources":[]`)
	for _, reply := range []string{
		server.Admin.Send(http.MethodPut, path, body).Expect(http.StatusOK).Body,
		server.Admin.Send(http.MethodPut, path, fmt.Sprintf(`{"url": %q, "secret": %q, "paused": true}`, shop.URL, shop.Secret)).Expect(http.StatusOK).Body,
		server.Admin.Get(path).Expect(http.StatusOK, `"paused":true`).Body,
		server.Admin.Get("/destinations").Expect(http.StatusOK, `"second"`, `"shop"`).Body,
	} {
		if strings.Contains(reply, "whsec_") {
			t.Errorf("a secret was shown again: %s", reply)
		}
	}

	shop.Answer(http.StatusTeapot, "no coffee")
	server.Admin.Send(http.MethodPost, path+"/ping", "").Expect(http.StatusOK, `"succeeded":false`, `"code":418`, "no coffee")
	if heard := shop.Heard(); len(heard) != 1 || heard[0].Type != notify.PingType || len(server.Notifications(notify.Filter{})) != 0 {
		t.Errorf("a ping to a paused destination was heard as %+v, or was stored", heard)
	}

	server.Admin.Send(http.MethodDelete, path, "").Expect(http.StatusNoContent)
	server.Admin.Get(path).Expect(http.StatusNotFound)
	if leaks := server.Scalar(`SELECT count(*) FROM audit_entries a WHERE a::text LIKE '%whsec_%'`) +
		server.Scalar(`SELECT count(*) FROM destinations WHERE position('whsec_' IN secret) > 0`); leaks != 0 {
		t.Error("a secret is stored in the clear")
	}
}

func TestBadDestinationsAreRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	const url = `"url": "http://127.0.0.1/hook"`
	for body, cause := range map[string]string{
		``:                                                  "full http or https address",
		`"url": "ftp://127.0.0.1/"`:                         "full http or https address",
		`"url": "http://a:b@127.0.0.1/"`:                    "user name or password",
		`"url": "http://127.0.0.1:99999/"`:                  "65535",
		url + `, "secret": "hunter2"`:                       "whsec_ followed by base64",
		url + `, "secret": "whsec_"`:                        "0 bytes",
		url + `, "payments": false`:                         "must receive",
		url + `, "rate_limit": -1`:                          "rate limit",
		url + `, "types": ["payment.credted"]`:              "not a type of payment notification",
		url + `, "signature": "stripe"`:                     "standard or provider",
		url + `, "signature": "provider", "payments": true`: "Add a second destination for payment notifications",
		url + `, "headers": {"host": "a"}`:                  "host is reserved",
		url + `, "headers": {"Stripe-Signature": "a"}`:      "is reserved",
		url + `, "headers": {"tallyhook-source": "a"}`:      "is reserved",
		url + `, "headers": {"X-A": "a", "x-a": "b"}`:       "given twice",
		url + `, "headers": {"X-A": "a\r\nX-B: b"}`:         "one line",
		url + `, "headers": {"X-A": null}`:                  "needs a value",
		url + `, "headers": ["X-A"]`:                        "must be an object",
		url + `, "sekret": "x"`:                             "sekret",
	} {
		server.Admin.Send(http.MethodPut, "/destinations/shop", "{"+body+"}").Expect(http.StatusUnprocessableEntity, cause)
	}
	server.Admin.Send(http.MethodPut, "/destinations/my%20shop", "{"+url+"}").Expect(http.StatusUnprocessableEntity, "name must be")
	server.Admin.Get("/destinations").Expect(http.StatusOK, `"data":[]`)
}
