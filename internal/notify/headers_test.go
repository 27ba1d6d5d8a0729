package notify_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"tallyhook/internal/app"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/platform/keyring"
	"tallyhook/internal/provider"
)

func withKeys(t *testing.T, current string, previous ...string) apptest.Option {
	return func(_ *app.Config, environment *app.Environment) {
		environment.Keys = apptest.Must(keyring.New(current, previous...))(t)
	}
}

func TestStaticHeadersAreSentAndKeptSecret(t *testing.T) {
	t.Parallel()
	oldKey, newKey := strings.Repeat("01", 32), strings.Repeat("02", 32)
	server := apptest.Start(t, withKeys(t, oldKey))
	shop := openHandler(t, func(r provider.Request) error {
		return fmt.Errorf("%s is no good", strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	})
	elsewhere := openHandler(t, acceptAll)
	put := func(status int, url, fields string, texts ...string) {
		t.Helper()
		reply := server.Admin.Send(http.MethodPut, "/destinations/shop", fmt.Sprintf(`{"url": %q%s}`, url, fields)).Expect(status, texts...)
		if strings.Contains(reply.Body, "hunter") {
			t.Errorf("a value was shown: %s", reply.Body)
		}
	}
	expectSent := func(to *handler, authorization, tenant string) {
		t.Helper()
		server.Admin.Send(http.MethodPost, "/destinations/shop/ping", "").Expect(http.StatusOK)
		if got := to.await(len(to.heard())).Header; got.Get("Authorization") != authorization || got.Get("X-Tenant") != tenant {
			t.Errorf("the headers were %v", got)
		}
	}
	put(http.StatusOK, shop.URL, `, "headers": {"Authorization": "Bearer hunter-one", "x-tenant": "hunter-two"}`, `"headers":{"Authorization":null,"x-tenant":null}`)
	enqueue(t, server, credits("p", 1)...)
	server.SettleNotifications()
	if got := only(t, server); string(got.History[0].Reply) != "[hidden] is no good\n" {
		t.Errorf("the reply is kept as %q", got.History[0].Reply)
	}
	put(http.StatusOK, shop.URL+"/other-path", ``)
	expectSent(shop, "Bearer hunter-one", "hunter-two")
	put(http.StatusOK, shop.URL, `, "headers": {"authorization": null, "X-Tenant": "hunter-three"}`)
	put(http.StatusUnprocessableEntity, elsewhere.URL, ``, "never sent to a new host")
	put(http.StatusUnprocessableEntity, elsewhere.URL, `, "headers": {"Authorization": null}`, "never sent to a new host")
	put(http.StatusUnprocessableEntity, shop.URL, `, "headers": {"Authorization: hunter-one": "x"}`, "name must be")
	leaks := server.Scalar(`SELECT count(*) FROM audit_entries a WHERE a::text LIKE '%hunter%'`) +
		server.Scalar(`SELECT count(*) FROM destinations d WHERE d::text || encode(headers, 'escape') LIKE '%hunter%'`)
	if leaks != 0 {
		t.Error("a value is stored in the clear")
	}

	server.Stop()
	server.Another(withKeys(t, newKey, oldKey)).Stop()
	server = server.Another(withKeys(t, newKey))
	expectSent(shop, "Bearer hunter-one", "hunter-three")
	put(http.StatusOK, elsewhere.URL, `, "headers": {"X-Tenant": "hunter-four"}`)
	expectSent(elsewhere, "", "hunter-four")
	put(http.StatusOK, elsewhere.URL, `, "headers": {}`, `"headers":{}`)
	expectSent(elsewhere, "", "")
}
