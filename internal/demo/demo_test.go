package demo_test

import (
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"tallyhook/internal/app"
	"tallyhook/internal/auth"
	"tallyhook/internal/demo"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/reports"
	"tallyhook/internal/verify"
)

func startDemo(t *testing.T, days int) *apptest.Server {
	t.Helper()
	clock := new(demo.Clock)
	server := apptest.Start(t, func(config *app.Config, environment *app.Environment) {
		config.NotifyRetries, environment.Now = demo.NotifyRetries(), clock.Now
	})
	world := apptest.Must(demo.New(t.Context(), server.App, clock, server.URL))(t)
	t.Cleanup(world.Close)
	if err := world.MakeHistory(t.Context(), days); err != nil {
		t.Fatal(err)
	}
	return server
}

// link also finds where a kit.FilterButton leads.
var link = regexp.MustCompile(`(?:href|name="then" value)="(/[^"#]*)`)

// crawl opens one address of each shape that the pages link to, given a function that returns a page's HTML.
func crawl(server *apptest.Server, shape func(pattern string, address *url.URL) string, open func(shape, address string) string) {
	routes := http.NewServeMux()
	for _, route := range server.Pages.Routes() {
		routes.Handle(route.Pattern, http.NotFoundHandler())
	}
	seen := map[string]bool{}
	for queue := []string{"/", "/search?q=ord-10003"}; len(queue) > 0; queue = queue[1:] {
		request := httptest.NewRequest(http.MethodGet, queue[0], nil)
		_, pattern := routes.Handler(request)
		name := shape(pattern, request.URL)
		if seen[name] || strings.HasPrefix(queue[0], "/static/") {
			continue
		}
		seen[name] = true
		for _, match := range link.FindAllStringSubmatch(open(name, queue[0]), -1) {
			queue = append(queue, html.UnescapeString(match[1]))
		}
	}
}

func TestTheDemo(t *testing.T) {
	server := startDemo(t, 5)

	t.Run("its books hold", func(t *testing.T) {
		report := apptest.Must(verify.Run(t.Context(), server.Pool))(t)
		if report.Failed() > 0 || report.Credits < 50 {
			t.Errorf("%+v", report)
		}
	})
	t.Run("it shows what goes wrong", func(t *testing.T) {
		for _, rows := range []string{
			"deliveries WHERE decision = 'repeat'", "deliveries WHERE decision = 'stale'", "deliveries WHERE decision = 'bad_signature'",
			"runs WHERE status = 'complete'", "mismatches WHERE state = 'open'", "notifications",
			"deliveries WHERE received_at < now() - interval '4 days'",
		} {
			if server.Scalar("SELECT count(*) FROM "+rows) == 0 {
				t.Errorf("no %s", rows)
			}
		}
	})
	t.Run("it shows what follows a sale", func(t *testing.T) {
		for _, rows := range []string{
			`refunds failed JOIN refunds again USING (payment, amount)
			 WHERE failed.status = 'failed' AND again.status = 'succeeded' AND failed.created_at < failed.failed_at AND failed.failed_at < again.created_at`,
			"refunds WHERE status = 'pending'", "notifications WHERE type = 'payment.refund_failed'",
			"disputes WHERE status = 'open' AND due_at BETWEEN now() + interval '2 days' AND now() + interval '7 days'",
			"disputes WHERE status = 'won' AND created_at < now() - interval '3 days'",
			`disputes d JOIN entries e USING (payment) JOIN payments p ON p.id = payment
			 WHERE d.status = 'lost' AND e.via = 'approval' AND e.amount = -d.amount AND p.standing = 'credited'`,
			"entries JOIN closed_periods ON month = adjusts WHERE kind = 'credit' AND effective_at > closed_at",
		} {
			if server.Scalar("SELECT count(*) FROM "+rows) == 0 {
				t.Errorf("no %s", rows)
			}
		}
	})
	t.Run("it knows its customers, and has erased one", func(t *testing.T) {
		server.Admin.Get("/payments?source=cards&state=paid").Expect(http.StatusOK, "@example.com", `"subscription_id":"sub_`)
		if server.Scalar("SELECT count(*) FROM erased_payments") == 0 {
			t.Error("no customer was erased")
		}
	})
	t.Run("its refunds are dated by its own clock", func(t *testing.T) {
		if ahead := server.Scalar(`SELECT count(*) FROM refunds r JOIN payments p ON p.id = payment WHERE r.created_at > p.changed_at`); ahead > 0 {
			t.Errorf("%d refunds are dated after they were booked", ahead)
		}
	})
	t.Run("its closed month differs from the provider by the payment that was found late", func(t *testing.T) {
		differences := server.Scalar(`
			SELECT count(*) FROM closed_periods, jsonb_array_elements(checks::jsonb) checked, jsonb_array_elements(checked->'totals') total, entries e
			WHERE e.adjusts = month AND e.kind = 'credit' AND e.source = checked->>'source' AND e.amount <= (total->>'difference')::numeric`)
		if differences == 0 {
			t.Error("no total of the provider's is above ours by that much")
		}
	})
	t.Run("its first month agrees, and a payout of its last closed month arrived short", func(t *testing.T) {
		closings := apptest.Must(reports.Closings(t.Context(), server.Pool))(t)
		finance, user := dashboardtest.NewVisitor(t, server.URL), demo.SignIns()[2]
		finance.SignIn(user.Email, user.Password)
		finance.Get("/month-end?month="+string(closings[len(closings)-1].Month)).
			Expect(http.StatusOK, "Checklist at the close Agreed", "cards USD Agreed 500.00", "Yes Payouts have reached the bank", "add up to the same")
		finance.Get("/month-end?month="+string(closings[0].Month)).Expect(http.StatusOK, "For cards, 1 payout is not matched")
		server.Admin.Get("/mismatches?kind=payout&state=open").Expect(http.StatusOK, "po_")
	})
	for _, user := range demo.SignIns() {
		t.Run("every link opens, and every count equals its list, for "+string(user.Role), func(t *testing.T) {
			visitor := dashboardtest.NewVisitor(t, server.URL)
			visitor.SignIn(user.Email, user.Password)
			counts := 0
			parameterValues := regexp.MustCompile(`=[^&]*`)
			crawl(server, func(pattern string, address *url.URL) string {
				if pattern == "" || strings.Contains(pattern, "{file}") {
					return address.Path
				}
				return pattern + parameterValues.ReplaceAllString(address.RawQuery, "")
			}, func(_, address string) string {
				page := visitor.Get(address)
				if page.Status != http.StatusOK {
					t.Errorf("%s answered %d", address, page.Status)
				}
				if user.Role == auth.RoleAdmin {
					counts += visitor.CheckCounts(page)
				}
				return page.Body
			})
			if user.Role == auth.RoleAdmin && counts < 50 {
				t.Errorf("only %d counts were followed", counts)
			}
		})
	}
}
