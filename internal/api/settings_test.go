package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"tallyhook/internal/dev/apitest"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/provider/catalog"
)

const (
	unusedAPI  = `"api_base_url":"http://127.0.0.1:1","reconcile_every_hours":0`
	nowSource  = `{"provider":"nowpayments","secrets":["one","two"],"api_key":"key","settings":{"email":"a@example.com","password":"word"},` + unusedAPI + `}`
	shopTarget = `{"url":"http://127.0.0.1:1/","signature":"provider","secret":"any text","headers":{"X-Key":"value"},"sources":["now"],"auto_resend":true,"rate_limit":5}`
)

// expectRoundTrip relies on the ETag, which covers the secrets that no reply shows.
func expectRoundTrip(t *testing.T, admin *apitest.Client, path string) {
	t.Helper()
	read := admin.Get(path).Expect(http.StatusOK)
	tag := read.Header.Get("ETag")
	for _, reply := range []apitest.Reply{admin.With("If-Match", tag).Send(http.MethodPut, path, read.Body), admin.Get(path)} {
		if reply.Body != read.Body || reply.Header.Get("ETag") != tag || !strings.HasPrefix(tag, `"`) {
			t.Errorf("%s was %s %s and became %s %s", path, tag, read.Body, reply.Header.Get("ETag"), reply.Body)
		}
	}
}

func TestWhatGetGaveCanBePutBack(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	admin := server.Admin
	for _, name := range catalog.Names() {
		account := server.Connect(name, name)
		expectRoundTrip(t, admin, "/sources/"+name)
		account.Send(apptest.Paid("5001", "order-"+name, "25.00", "USD"))
	}
	if credits := server.Credits(); len(credits) != len(catalog.Names()) {
		t.Errorf("with the kept secrets and keys, %d payments were credited", len(credits))
	}
	created := admin.Send(http.MethodPut, "/sources/now", strings.Replace(nowSource, "{", `{"live_from":"2026-03-01T10:00:00.25+02:00","fulfil_within_minutes":45,`, 1)).
		Expect(http.StatusOK, `"live_from":"2026-03-01T08:00:00.25Z"`, `"fulfil_within_minutes":45`)
	if read := admin.Get("/sources/now"); read.Body != created.Body {
		t.Errorf("PUT answered %s, and GET %s", created.Body, read.Body)
	}
	expectRoundTrip(t, admin, "/sources/now")
	admin.Send(http.MethodPut, "/destinations/shop", shopTarget).Expect(http.StatusOK)
	expectRoundTrip(t, admin, "/destinations/shop")
	made := admin.Send(http.MethodPut, "/destinations/app", `{"url":"http://127.0.0.1:1/"}`).Expect(http.StatusOK, "whsec_")
	admin.Send(http.MethodPut, "/destinations/app", made.Body).Expect(http.StatusOK, `"previous_secret_until":null`)
	expectRoundTrip(t, admin, "/destinations/app")

	admin.Send(http.MethodPut, "/destinations/shop", made.Body).Expect(http.StatusUnprocessableEntity, "Nothing can be renamed")
	admin.Send(http.MethodPut, "/sources/stripe", admin.Get("/sources/now").Body).Expect(http.StatusUnprocessableEntity, "Nothing can be renamed")
}

func TestASourcesCredentialsStayUnlessTheyAreStated(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	put := func(status int, fields string, texts ...string) apitest.Reply {
		t.Helper()
		return server.Admin.Send(http.MethodPut, "/sources/now", `{"provider":"nowpayments","reconcile_every_hours":0,`+fields+`}`).Expect(status, texts...)
	}
	const settings, address = `"settings":{"email":"a@example.com"}`, `"api_base_url":"http://127.0.0.1:1"`
	put(http.StatusUnprocessableEntity, address, "from 1 to 10 webhook secrets")
	put(http.StatusUnprocessableEntity, address+`,"secrets":[{"number":1}]`, "no stored secret 1")
	reset := func() string {
		return server.Admin.Send(http.MethodPut, "/sources/now", nowSource).Expect(http.StatusOK).Header.Get("ETag")
	}
	if first := reset(); put(http.StatusOK, settings, `"has_api_key":true`, address).Header.Get("ETag") != first {
		t.Error("leaving the credentials out has changed them")
	}
	for fields, cause := range map[string]string{
		`"secrets":[]`:                        "from 1 to 10 webhook secrets",
		`"secrets":[{"number":3}]`:            "no stored secret 3",
		`"secrets":[{"numbr":1}]`:             "must be a string, or name a stored one",
		`"secrets":[null]`:                    "cannot be empty",
		`"live_from":"2026-03-01"`:            `The time \"2026-03-01\" must be written as in 2026-03-01T09:30:00Z`,
		`"settings":{"email":5}`:              `"Each value in settings must be a string`,
		`"lookback_days":"7"`:                 `"lookback_days must be a whole number`,
		`"api_key":7`:                         "api_key must be a string",
		`"api_base_url":"http://127.0.0.1:2"`: "never sent to a new API address",
		`"has_api_ky":true`:                   "has_api_ky",
	} {
		put(http.StatusUnprocessableEntity, settings+","+fields, cause)
	}
	if rotated := put(http.StatusOK, settings+`,"secrets":[{"number":2},"three"]`, `"number":2`, `"number":3`); strings.Contains(rotated.Body, `"number":1`) {
		t.Errorf("a secret that was not listed has stayed: %s", rotated.Body)
	}
	for _, removal := range []string{`""`, `null`} {
		reset()
		put(http.StatusOK, address+`,"api_key":`+removal+`,"settings":{"password":""}`, `"has_api_key":false`)
		if apptest.Must(server.Sources.Get(t.Context(), "now"))(t).HasSecretSetting("password") {
			t.Error("an empty secret setting has stayed")
		}
	}
	reset()
	const moved = `"secrets":["one"],"api_base_url":"http://127.0.0.1:2"`
	put(http.StatusUnprocessableEntity, moved+`,"has_api_key":true`, "never sent to a new API address")
	put(http.StatusOK, moved, `"has_api_key":false`)
	reset()
	server.Admin.Send(http.MethodPut, "/sources/now", `{"provider":"stripe",`+unusedAPI+`}`).Expect(http.StatusOK, `"has_api_key":false`)
}

func TestIfMatchKeepsOneChangeFromUndoingAnother(t *testing.T) {
	t.Parallel()
	admin := apptest.Start(t).Admin
	for _, c := range []struct{ path, body, secret string }{
		{"/sources/now", nowSource, `"key"`}, {"/sources/other", nowSource, `"word"`},
		{"/destinations/shop", shopTarget, `"any text"`}, {"/destinations/other", shopTarget, `"value"`},
	} {
		put := func(tag, body string) apitest.Reply {
			return admin.With("If-Match", tag).Send(http.MethodPut, c.path, body)
		}
		put("*", c.body).Expect(http.StatusPreconditionFailed, "does not exist")
		first := admin.Send(http.MethodPut, c.path, c.body).Expect(http.StatusOK).Header.Get("ETag")
		for _, tag := range []string{"*", `"another", ` + first, strings.Trim(first, `"`)} {
			put(tag, c.body).Expect(http.StatusOK)
		}
		for _, tag := range []string{"", "W/" + first, `"another"`} {
			put(tag, c.body).Expect(http.StatusPreconditionFailed, "has changed since you read it")
		}

		var writers sync.WaitGroup
		var saved, refused atomic.Int32
		for i := range 4 {
			writers.Go(func() {
				switch put(first, strings.Replace(c.body, c.secret, fmt.Sprintf(`"new %d"`, i), 1)).Status {
				case http.StatusOK:
					saved.Add(1)
				case http.StatusPreconditionFailed:
					refused.Add(1)
				}
			})
		}
		if writers.Wait(); saved.Load() != 1 || refused.Load() != 3 {
			t.Errorf("%s: of 4 changes to one version, %d were saved and %d refused", c.path, saved.Load(), refused.Load())
		}
		admin.With("If-Match", first).Send(http.MethodDelete, c.path, "").Expect(http.StatusPreconditionFailed)
		admin.With("If-Match", admin.Get(c.path).Header.Get("ETag")).Send(http.MethodDelete, c.path, "").Expect(http.StatusNoContent)
	}
}
