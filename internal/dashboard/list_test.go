package dashboard_test

import (
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/dashboardtest"
)

func expectMarkup(t *testing.T, page dashboardtest.Page, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(page.Body) {
			t.Errorf("%s lacks %s: %s", page.Address, pattern, page.Text())
		}
	}
}

func TestFilteredLists(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.OpenShop("shop")
	east, west := s.Connect("east", "mercanpay", apptest.WithoutKey), s.Connect("west", "mercanpay", apptest.WithoutKey)
	now := time.Now().UTC()
	lastMonth := time.Date(now.Year(), now.Month()-1, 15, 12, 0, 0, 0, time.UTC)
	s.SetClock(lastMonth)
	east.Send(apptest.Paid("east_old", "A-1", "1.00", "USD"))
	west.Send(apptest.Paid("west_old", "A-2", "2.00", "USD"))
	s.SetClock(now)
	east.Send(apptest.Paid("east_new", "A-3", "3.00", "USD"))
	admin := s.As(auth.RoleAdmin)

	t.Run("a mistake keeps the page and what was typed, and shows no rows", func(t *testing.T) {
		for _, path := range []string{
			"/deliveries", "/payments", "/refunds", "/disputes", "/orders", "/notifications", "/credits", "/reconciliations",
			"/mismatches", "/payouts", "/movements", "/audit", "/reports", "/journal",
		} {
			page := admin.Get(path+"?from=2026-02-02T10:00&to=2026-01-01T10:00").
				Expect(http.StatusUnprocessableEntity, "“Before” is earlier than “From”.").Lacks("Error 422", "east_new", "Nothing", "Older")
			expectMarkup(t, page, `value="2026-02-02T10:00"`, `value="2026-01-01T10:00"[^>]*name="to"[^>]*aria-invalid`, `</main>.*</html>$`)
		}
		for address, message := range map[string]string{
			"/payments?amount=lots&source=west":        "“Amount” must be a number",
			"/deliveries?status=lost":                  "“Status” must be one of",
			"/credits?kind=gift":                       "“Kind” must be one of",
			"/orders?period=soon":                      "“Date” must be one of",
			"/payouts?arrival_from=soon":               "“From” must be a date",
			"/reports?from=2026-01-01":                 "A range needs both “From” and “Before”.",
			"/month-end?month=soon":                    "such as",
			"/exports?month=soon":                      "such as",
			"/deliveries?batch_id=first&source=east":   "batch_id must be",
			"/notifications?cursor=none&status=failed": "Start again without it.",
		} {
			page := admin.Get(address).Expect(http.StatusUnprocessableEntity, message, "The filter has a mistake")
			typed, _ := url.Parse(address)
			for name, values := range typed.Query() {
				if name != "cursor" {
					expectMarkup(t, page, `value="`+values[0]+`"`)
				}
			}
		}
		s.Admin.Get("/payments?from=2026-02-02&to=2026-01-01").Expect(http.StatusUnprocessableEntity, "to is earlier than from.")
	})

	t.Run("a preset stays in the address, and wins over the hidden dates", func(t *testing.T) {
		page := admin.Get("/payments?q=&paid_period=last_month&paid_from=2001-01-01T00:00&paid_to=").Expect(http.StatusOK, "east_old", "west_old").Lacks("east_new")
		if page.Address != "/payments?paid_period=last_month" {
			t.Errorf("the form led to %s", page.Address)
		}
		expectMarkup(t, page, `value="last_month" selected`)
		admin.Get("/credits?period=last_24_hours").Expect(http.StatusOK, "east_new").Lacks("east_old")
		admin.Get("/reports?period=last_month&source=west").Expect(http.StatusOK, "2.00")
	})

	t.Run("a button acts on the filter that is sent with it", func(t *testing.T) {
		month := lastMonth.Format("2006-01")
		admin.Get("/exports?month="+month+"&source=east&then=/exports/payments.csv").Expect(http.StatusOK, "east_old").Lacks("west_old", "east_new")
		admin.Get("/credits?period=last_month&then="+url.QueryEscape("/exports/credits.csv?separator=semicolon")).Expect(http.StatusOK, ";west_old;").Lacks("east_new")
		admin.Get("/deliveries?source=west&then=/deliveries/replay").Expect(http.StatusOK, "Replay 1 verified delivery")
		admin.Get("/credits?from=soon&then=/exports/credits.csv").Expect(http.StatusUnprocessableEntity, "“From” must be a date")
		for _, address := range []string{"/deliveries?source=north&then=/deliveries/replay", "/deliveries?source=north&then=/users"} {
			if page := admin.Get(address).Expect(http.StatusOK, "nothing was done"); page.Address != "/deliveries?source=north" {
				t.Errorf("%s led to %s", address, page.Address)
			}
		}
	})

	t.Run("a filter that has no field is shown", func(*testing.T) {
		admin.Get("/payments?order_id=A-2").Expect(http.StatusOK, "Order: A-2", "west_old")
	})

	t.Run("a link back keeps the filter", func(t *testing.T) {
		expectBack := func(page dashboardtest.Page, list string) {
			t.Helper()
			expectMarkup(t, page, `class="back" href="`+regexp.QuoteMeta(html.EscapeString(list))+`"`)
		}
		const first, second, payment = "/payments?source=east&state=paid", "/payments?source=west", "/payments/east/east_old"
		admin.Get(first)
		admin.Get(second)
		expectBack(admin.Get(payment), second)
		// The first filter is still open in another tab.
		page := admin.Send(http.MethodGet, payment, http.Header{"Referer": {s.URL + first}}, nil)
		expectBack(page, first)
		expectBack(admin.Post(supportFormAction(t, page, "/payments/note"), url.Values{"text": {"Called."}}), first)
		admin.Get("/payments?amount=lots")
		expectBack(admin.Get(payment), first)
		admin.Get("/payments?q=" + strings.Repeat("long", 1000))
		expectBack(admin.Get(payment), "/payments")

		admin.Get(first)
		admin.SignIn(s.User(auth.RoleSupport))
		expectBack(admin.Get(payment), "/payments")
	})

	t.Run("the audit log finds a user by e-mail address", func(t *testing.T) {
		admin := s.As(auth.RoleAdmin)
		email, _ := s.User(auth.RoleSupport)
		actions := func(query string) string {
			_, rows, _ := strings.Cut(admin.Get("/audit?"+query).Expect(http.StatusOK).Text(), "Reason and change")
			return strings.Join(regexp.MustCompile(`(user|payment)\.\w+`).FindAllString(rows, -1), " ")
		}
		for query, want := range map[string]string{
			"user=" + strings.ToUpper(email):                                   "user.sign_in user.create",
			"user=" + url.QueryEscape("Sam <"+email+">"):                       "user.sign_in user.create",
			"subject=" + strings.ToUpper(email):                                "user.sign_in user.create",
			"actor=" + strings.ToUpper(email):                                  "user.sign_in",
			"action=payment.note&user=" + strings.ToUpper("admin@example.com"): "payment.note",
			"user=nobody@example.com":                                          "",
		} {
			if got := actions(query); got != want {
				t.Errorf("%s lists %q", query, got)
			}
		}
	})
}
