//go:build external

package dashboard_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/dashboard"
	"tallyhook/internal/dev/authtest"
	"tallyhook/internal/dev/browsertest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/dev/gallery"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/platform/fault"
)

type galleryPages struct {
	rows *atomic.Int64
}

func (p galleryPages) Routes() []dashboard.Route {
	now := time.Now()
	return []dashboard.Route{
		{Pattern: "GET /deliveries", Permission: auth.Read, Handler: dashboard.Filtered(func(r *dashboard.Request) error {
			if p.rows.Load() < 0 {
				return fault.New(fault.Conflict, "The list cannot be read.")
			}
			return r.Render(gallery.List(now, p.rows.Load()))
		})},
		{Pattern: "GET /payments/1", Permission: auth.Read, Handler: func(r *dashboard.Request) error {
			return r.Render(gallery.Detail(now))
		}},
		{Pattern: "POST /deliveries/replay", Permission: auth.Replay, Handler: func(r *dashboard.Request) error {
			ids, err := r.Selected()
			if err != nil {
				return err
			}
			return r.Done(r.Back("/deliveries"), "Replayed %v.", ids)
		}},
	}
}

func openGallery(t *testing.T) (*browsertest.Browser, galleryPages) {
	pages := galleryPages{rows: new(atomic.Int64)}
	pages.rows.Store(6)
	site := dashboardtest.NewWith(t, dashboard.Config{
		Accounts:       authtest.New(t, pgtest.New(t), auth.Config{}),
		OpenMismatches: func(context.Context) (int, error) { return 3, nil },
	}, pages)
	browser := browsertest.Start(t, site.URL)
	browser.SignIn(site.User(auth.RoleAdmin))
	return browser, pages
}

func TestKitInBrowser(t *testing.T) {
	browser, pages := openGallery(t)
	browser.Go("/payments/1")
	browser.Screenshots("kit-detail")
	browser.Go("/deliveries")
	browser.Screenshots("kit-list")

	pages.rows.Store(7)
	browser.WaitForText("evt_7_")

	browser.Press("/")
	browser.WaitFor(`document.activeElement.id === "search"`)

	browser.Fill("source", "shop")
	browser.Follow("Filter")
	if got := browser.Address(); got != "/deliveries?source=shop" {
		t.Errorf("the filter led to %s", got)
	}

	browser.Click(`[name="selected"][value="2"]`)
	browser.Fill("source", "eu-shop")
	browser.Fill("q", "evt_1")
	browser.Press("\r")
	browser.WaitFor(`location.search === "?q=evt_1&source=eu-shop" && document.readyState === "complete"`)
	browser.Back()
	expectFilterShown(browser, "shop")

	browser.Click("[data-select-all]")
	browser.WaitForText("7 selected")
	browser.Click("Export")
	browser.WaitFor(`document.querySelector('[value="/exports/deliveries.csv?separator=semicolon"]').checkVisibility()`)
	browser.Screenshot("kit-selected", browsertest.Desktop, browsertest.Light)
	browser.Follow("Replay selected")
	browser.WaitForText("Replayed [1 2 3 4 5 6 7].")
	if got := browser.Address(); got != "/deliveries?source=shop" {
		t.Errorf("the action led back to %s", got)
	}

	browser.Search("a&b")
	browser.WaitFor(`location.search === "?q=a%26b" && document.getElementById("search").value === "a&b"`)
	browser.Screenshots("not-found")

	// The script is told to refresh, so that the test need not wait for its timer.
	refresh := func() { browsertest.Evaluate[bool](browser, "refreshRegions(); true") }
	browser.Go("/deliveries?source=shop")
	pages.rows.Store(-1)
	for range 3 {
		refresh()
	}
	browser.WaitForText("may be out of date")
	pages.rows.Store(8)
	refresh()
	browser.WaitFor(`document.body.innerText.includes("evt_8_") && !document.body.innerText.includes("out of date")`)

	browsertest.Evaluate[bool](browser, `fetch("/logout", {method: "POST"}).then(refreshRegions); true`)
	browser.WaitForText("Your sign-in has ended")
	browser.Screenshots("kit-signed-out")
	browser.Follow("Sign in again")
	browser.Fill("email", "admin@example.com")
	browser.Fill("password", authtest.Password)
	browser.Follow("Sign in")
	if got := browser.Address(); got != "/deliveries?source=shop" {
		t.Errorf("signing in led to %s", got)
	}
}

// expectFilterShown waits until the gallery's address and controls show a source and nothing else.
func expectFilterShown(browser *browsertest.Browser, source string) {
	browser.WaitFor(`location.pathname + location.search === "/deliveries?source=` + source + `"`)
	browser.WaitFor(`document.getElementById("filter-source").value === "` + source + `" && document.getElementById("filter-q").value === ""` +
		` && !document.querySelector(".select :checked")`)
}

func TestKitOnPhoneWithoutScript(t *testing.T) {
	browser, _ := openGallery(t)
	browser.DisableScript()
	browser.Resize(browsertest.Phone, browsertest.Light)
	browser.Go("/payments/1")
	browser.Click("Dismiss")
	browser.Fill("reason", "A test payment")
	browser.Follow("Dismiss")
	browser.WaitForText("Replayed [1].")

	browser.Click("Menu")
	browser.Follow("Deliveries")
	browser.Click(`[name="selected"][value="2"]`)
	browser.Follow("Replay selected")
	browser.WaitForText("Replayed [2].")

	browser.Fill("source", "shop")
	browser.Follow("Filter")
	browser.Fill("source", "eu-shop")
	browser.Fill("period", "custom")
	browser.Fill("from", "2026-01-31T09:00")
	browser.Follow("Filter")
	browser.Back()
	expectFilterShown(browser, "shop")

	browser.Fill("source", "eu-shop")
	browser.Follow("Open the first")
	if got := browser.Address(); got != "/payments/1?source=eu-shop" {
		t.Errorf("a button beside a changed filter led to %s", got)
	}
	browser.Back()
	expectFilterShown(browser, "shop")
}
