//go:build external

package demo_test

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/demo"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/browsertest"
	"tallyhook/internal/dev/dashboardtest"
)

// axeVariable names axe-core's axe.min.js. With it, the tour also checks accessibility.
const axeVariable = "TALLYHOOK_AXE"

var notLetters = regexp.MustCompile(`[^a-z]+`)

func TestTourOfTheDemo(t *testing.T) {
	admin := demo.SignIns()[0]
	server := startDemo(t, 2)
	// Only a refusal puts a link to their page on the others.
	dashboardtest.NewVisitor(t, server.URL).Send(http.MethodPut, "/webhooks/"+demo.PlaygroundSource, nil, nil).Expect(http.StatusMethodNotAllowed)
	browser := tour(t, "demo", server, admin.Email, admin.Password)

	// The crawl opens one page of each kind, which need not be one that has these to show.
	for _, stop := range []struct{ name, query string }{
		{"refunds", `SELECT '/refunds', provider_id FROM refunds WHERE status = 'failed'`},
		{"disputes", `SELECT '/disputes', provider_id FROM disputes WHERE status = 'open'`},
		{"payment-refund-failed", paymentWith("refunds", "failed")},
		{"payment-dispute-open", paymentWith("disputes", "open")},
		{"payment-dispute-lost", paymentWith("disputes", "lost")},
		{"refused", `SELECT '/deliveries/refused', source FROM refused_requests`},
		{"closed-month", `SELECT '/reports?month=' || month, signer FROM closed_periods ORDER BY month DESC`},
		{"month-end-agreed", `SELECT '/month-end?month=' || month, 'Agreed' FROM closed_periods ORDER BY month`},
		{"month-end-short", `SELECT '/month-end?month=' || month, 'not matched to a bank line' FROM closed_periods ORDER BY month DESC`},
		{"payout-short", `SELECT '/payouts/cards/' || payout_id, '15.00' FROM payouts WHERE status = 'paid' AND id NOT IN (SELECT payout FROM bank_matches) ORDER BY arrival_date`},
		{"enter-balance", `SELECT '/month-end/' || to_char(now(), 'YYYY-MM') || '/balance?source=cards&currency=USD', 'Save the balance'`},
	} {
		var address, text string
		if err := server.Pool.QueryRow(t.Context(), stop.query).Scan(&address, &text); err != nil {
			t.Fatalf("%s: %v", stop.name, err)
		}
		if page := visit(t, browser, "demo-"+stop.name, address); !strings.Contains(page, text) {
			t.Errorf("%s does not show %s", address, text)
		}
	}

	// No link leads to the pages that confirm an upload.
	for _, stop := range []struct{ name, address, file, text string }{
		{"statement-confirm", "/reconciliations/statement?source=bank", "id,type,status,amount,currency,date\ntr_a,payment,paid,5.00,EUR,2026-03-14\ntr_b,fee,paid,-1.00,EUR,2026-03-14\n", "Start the run"},
		{"bank-confirm", "/bank/upload?account=Tour", "Date,Description,Amount,Currency\n2026-03-14,Rent,-5.00,EUR\n", "This adds 1 line"},
		{"orders-confirm", "/orders/import", "order_id,amount,currency,status,note\ntour-1,5.00,EUR,paid,Gift\n", "This adds 1 order"},
	} {
		path := filepath.Join(t.TempDir(), stop.name+".csv")
		if err := os.WriteFile(path, []byte(stop.file), 0o600); err != nil {
			t.Fatal(err)
		}
		browser.Go(stop.address)
		browser.Upload("file", path)
		browser.Follow("main button.primary")
		if page := visit(t, browser, "demo-"+stop.name, browser.Address()); !strings.Contains(page, stop.text) {
			t.Errorf("%s does not show %s", browser.Address(), stop.text)
		}
	}

	visitWithLongNames(t, server, browser)
}

// paymentWith selects the address of the first payment that has a refund or a dispute of a status, and the id of that.
func paymentWith(table, status string) string {
	return `SELECT format('/payments/%s/%s', p.source, payment_id), provider_id FROM ` + table + ` r JOIN payments p ON p.id = payment
		WHERE r.status = '` + status + `' ORDER BY r.created_at`
}

func TestTourOfAnEmptyInstall(t *testing.T) {
	server := apptest.Start(t)
	email, password := server.User(auth.RoleAdmin)
	tour(t, "empty", server, email, password)
}

// tour opens every kind of page. Each must fit a laptop and a phone, and raise no error in the console.
func tour(t *testing.T, prefix string, server *apptest.Server, email, password string) *browsertest.Browser {
	t.Helper()
	browser := browsertest.Start(t, server.URL)
	browser.SignIn(email, password)
	pages := 0
	crawl(server, func(pattern string, _ *url.URL) string { return pattern }, func(pattern, address string) string {
		if strings.HasSuffix(pattern, "{file}") || strings.HasSuffix(pattern, "/body") || strings.Contains(pattern, "/files/") {
			return ""
		}
		pages++
		return visit(t, browser, strings.Trim(prefix+notLetters.ReplaceAllString(pattern, "-"), "-"), address)
	})
	t.Logf("%d pages", pages)
	if pages < 20 {
		t.Errorf("the tour reached only %d pages", pages)
	}
	return browser
}

// visit opens a page, checks it, and returns its HTML.
func visit(t *testing.T, browser *browsertest.Browser, name, address string) string {
	t.Helper()
	browser.Go(address)
	browser.Screenshots(name)
	if path := os.Getenv(axeVariable); path != "" {
		checkAccessibility(t, browser, string(apptest.Must(os.ReadFile(path))(t)))
	}
	return browsertest.Evaluate[string](browser, "document.body.outerHTML")
}

func checkAccessibility(t *testing.T, browser *browsertest.Browser, axe string) {
	t.Helper()
	browsertest.Evaluate[bool](browser, axe+"; true")
	for _, width := range []int64{browsertest.Phone, browsertest.Desktop} {
		for _, scheme := range []browsertest.Scheme{browsertest.Dark, browsertest.Light} {
			browser.Resize(width, scheme)
			browsertest.Evaluate[bool](browser, `window.found = undefined;
				axe.run({preload: false, resultTypes: ["violations"], rules: {"target-size": {enabled: true}}}).then((result) => window.found =
					result.violations.map((v) => v.impact + " " + v.id + " at " + v.nodes[0].html.slice(0, 200))); true`)
			browser.WaitFor("window.found !== undefined")
			for _, violation := range browsertest.Evaluate[[]string](browser, "window.found") {
				t.Errorf("%s, %d px, %s: %s", browser.Address(), width, scheme, violation)
			}
		}
	}
}
