//go:build external

package demo_test

import (
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/demo"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/browsertest"
)

// axeVariable names axe-core's axe.min.js. With it, the tour also checks accessibility.
const axeVariable = "TALLYHOOK_AXE"

func TestTourOfTheDemo(t *testing.T) {
	admin := demo.SignIns()[0]
	tour(t, "demo", startDemo(t, 2), admin.Email, admin.Password)
}

func TestTourOfAnEmptyInstall(t *testing.T) {
	server := apptest.Start(t)
	email, password := server.User(auth.RoleAdmin)
	tour(t, "empty", server, email, password)
}

// tour opens every kind of page. Each must fit a phone and raise no error in the console.
func tour(t *testing.T, prefix string, server *apptest.Server, email, password string) {
	t.Helper()
	browser := browsertest.Start(t, server.URL)
	browser.SignIn(email, password)
	notLetters := regexp.MustCompile(`[^a-z]+`)
	pages := 0
	crawl(server, func(pattern string, _ *url.URL) string { return pattern }, func(pattern, address string) string {
		if strings.HasSuffix(pattern, "{file}") || strings.HasSuffix(pattern, "/body") || strings.Contains(pattern, "/files/") {
			return ""
		}
		pages++
		browser.Go(address)
		browser.Screenshots(strings.Trim(prefix+notLetters.ReplaceAllString(pattern, "-"), "-"))
		if path := os.Getenv(axeVariable); path != "" {
			checkAccessibility(t, browser, string(apptest.Must(os.ReadFile(path))(t)))
		}
		return browsertest.Evaluate[string](browser, "document.body.outerHTML")
	})
	t.Logf("%d pages", pages)
	if pages < 20 {
		t.Errorf("the tour reached only %d pages", pages)
	}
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
