package dashboard_test

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dashboard"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/platform/fault"
)

// probe is a feature of one route.
type probe dashboard.Route

func (p probe) Routes() []dashboard.Route { return []dashboard.Route{dashboard.Route(p)} }

// home is where the answer to a form is shown if no other page is near it.
var home = probe{Pattern: "GET /{$}", Permission: auth.Read, Handler: func(r *dashboard.Request) error { return r.Redirect("/account") }}

func formHeader(pairs ...string) http.Header {
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	for i := 0; i < len(pairs); i += 2 {
		header.Set(pairs[i], pairs[i+1])
	}
	return header
}

func TestShellRoutesEnforceRoles(t *testing.T) {
	t.Parallel()
	pool := pgtest.New(t)
	site := dashboardtest.New(t, pool, dashboard.AuditPages{DB: pool})
	visitors := map[auth.Role]*dashboardtest.Visitor{"": site.Anonymous()}
	for _, role := range auth.UserRoles() {
		visitors[role] = site.As(role)
	}
	for _, route := range site.Shell.Routes() {
		method, path, _ := strings.Cut(regexp.MustCompile(`\{.*\}`).ReplaceAllString(route.Pattern, "999"), " ")
		if route.Permission == auth.Anyone {
			continue
		}
		for role, visitor := range visitors {
			page := visitor.Send(method, path, nil, nil)
			adminOnly := !strings.HasPrefix(path, "/account")
			if sentToSignIn := strings.HasPrefix(page.Address, "/login"); sentToSignIn != (role == "") {
				t.Errorf("%s as %q ended at %s", route.Pattern, role, page.Address)
			}
			if refused := page.Status == http.StatusForbidden; refused != (adminOnly && role != "" && role != auth.RoleAdmin) || page.Status >= 500 {
				t.Errorf("%s as %q answered %d", route.Pattern, role, page.Status)
			}
		}
	}
	visitors[auth.RoleSupport].Get("/account").Expect(200, "Deliveries", "Exports").Lacks("Reports", "Sources", "Audit log")
}

func TestShellRefusesBadRequests(t *testing.T) {
	t.Parallel()
	site := dashboardtest.New(t, pgtest.New(t), home, probe{Pattern: "POST /things/{id}", Permission: auth.Read, Handler: func(r *dashboard.Request) error {
		if _, err := r.ID(); err != nil {
			return err
		}
		return errors.New("secret detail")
	}})
	visitor := site.As(auth.RoleSupport)
	for _, test := range []struct {
		method, path, body string
		header             http.Header
		status             int
		text               string
	}{
		{"GET", "/nowhere", "", nil, 404, "nothing at this address"},
		{"GET", "/static/%ff", "", nil, 404, "not found"},
		{"PUT", "/things/1", "", nil, 405, "takes only POST"},
		{"POST", "/things/x", "", nil, 404, `nothing with the id "x"`},
		{"POST", "/things/%00", "", nil, 422, "not text"},
		{"POST", "/things/1?q=%ff", "", nil, 422, `"q" holds bytes that are not text`},
		{"POST", "/things/1", "note=a%00", formHeader(), 422, `"note" holds bytes that are not text`},
		{"POST", "/things/1", "note=%zz", formHeader(), 422, "form cannot be read"},
		{"POST", "/things/1", "note=" + strings.Repeat("a", 1<<20), formHeader("Expect", "100-continue"), 413, "limit of 1 MiB"},
		{"POST", "/things/1", "", formHeader("Sec-Fetch-Site", "cross-site"), 403, "another site"},
		{"POST", "/login", "", formHeader("Origin", "https://other.example"), 403, "another site"},
		{"POST", "/things/1", "", nil, 500, "log has the cause"},
	} {
		page := visitor.Send(test.method, test.path, test.header, []byte(test.body)).Expect(test.status, test.text).Lacks("secret detail")
		if policy := page.Header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") {
			t.Errorf("%s has the policy %q", test.path, policy)
		}
	}
}

func TestShellTakesUploadsPastTheFormLimit(t *testing.T) {
	t.Parallel()
	site := dashboardtest.New(t, pgtest.New(t), home, probe{Pattern: "POST /file", Permission: auth.Read, MaxBody: 4 << 20, Handler: func(r *dashboard.Request) error {
		file, header, err := r.Upload("file")
		if err != nil {
			return err
		}
		defer file.Close()
		size, _ := io.Copy(io.Discard, file)
		return r.Done("/account", "%s has %d bytes for %s.", header.Filename, size, r.Field("source"))
	}})
	visitor := site.As(auth.RoleSupport)
	visitor.Upload("/file", url.Values{"source": {" shop "}}, "file", "<b>.csv", make([]byte, 3<<20)).Expect(200, "<b>.csv has 3145728 bytes for shop.")
	visitor.Get("/account").Lacks("3145728")
	visitor.Post("/file", nil).Expect(422, "Choose a file")
}

func TestFailedDownloadDoesNotLookWhole(t *testing.T) {
	t.Parallel()
	site := dashboardtest.New(t, pgtest.New(t), probe{Pattern: "GET /file", Permission: auth.Anyone, Handler: func(r *dashboard.Request) error {
		_, _ = r.Writer.Write(make([]byte, 64<<10))
		return errors.New("the database went away")
	}})
	response, err := http.Get(site.URL + "/file")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if _, err := io.ReadAll(response.Body); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("reading the cut download gave %v", err)
	}
}

func TestFormSentTwiceActsOnce(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	site := dashboardtest.New(t, pgtest.New(t), probe{Pattern: "POST /note", Permission: auth.Read, Handler: func(r *dashboard.Request) error {
		if call := calls.Add(1); call > 1 {
			return r.Done("/account", "Call %d.", call)
		}
		return r.Refuse("/account", fault.New(fault.Unavailable, "Not now."))
	}})
	visitor := site.As(auth.RoleSupport)
	form := url.Values{"once": {"a"}, "text": {"one"}}
	visitor.Post("/note", form).Expect(200, "Not now.")

	var clicks sync.WaitGroup
	for range 4 {
		clicks.Go(func() { visitor.Post("/note", form) })
	}
	clicks.Wait()
	visitor.Post("/note", form).Expect(200, "Call 2.")
	form.Set("text", "two")
	visitor.Post("/note", form).Expect(200, "Call 3.")
}
