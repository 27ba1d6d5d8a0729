//go:build external

// Package browsertest drives the dashboard in headless Chromium. A script
// error or a Content-Security-Policy violation on any page fails the test.
package browsertest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// ScreenshotsVariable names a folder in which to keep screenshots. Without it they are thrown away.
const ScreenshotsVariable = "TALLYHOOK_SCREENSHOTS"

// Window widths.
const (
	Desktop = 1280
	Phone   = 390
)

// Scheme is a colour scheme.
type Scheme string

// The colour schemes.
const (
	Light Scheme = "light"
	Dark  Scheme = "dark"
)

const (
	windowHeight = 850
	patience     = 40 * time.Second
)

// Browser is one tab on one site.
type Browser struct {
	tab  context.Context
	site string
	t    testing.TB
}

// Start opens Chromium, as found on PATH, until the test ends.
func Start(t testing.TB, siteURL string) *Browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(findChromium(t)), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(patience))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	tab, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)
	if err := chromedp.Do(tab); err != nil {
		t.Fatalf("start Chromium: %v", err)
	}
	browser := &Browser{tab: tab, site: siteURL, t: t}
	browser.watchConsole()
	browser.Resize(Desktop, Light)
	return browser
}

// findChromium prefers the headless shell, which has the same engine and takes much less processor time.
func findChromium(t testing.TB) string {
	t.Helper()
	for _, name := range []string{"chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatal("Chromium is not on PATH; on Debian: apt-get install chromium")
	return ""
}

func (b *Browser) watchConsole() {
	ctx, stop := context.WithCancel(b.tab)
	messages, done := chromedp.Console(ctx), make(chan struct{})
	b.t.Cleanup(func() { stop(); <-done })
	go func() {
		defer close(done)
		for message, err := range messages {
			if err != nil {
				return
			}
			// A refused form is a page with a 4xx status, which Chromium logs too.
			refusal := message.Source == "network" && strings.Contains(message.Text, "status of 4") && !strings.Contains(message.URL, "/static/")
			if (message.Type == "error" || message.IsException()) && !refusal {
				b.t.Errorf("the browser's console, at %s: %s", message.URL, message.Text)
			}
		}
	}()
}

// Do runs chromedp actions, for what the other methods do not cover.
func (b *Browser) Do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	run(b, chromedp.Steps(actions...))
}

func run[T any](b *Browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatalf("browser: %v", err)
	}
	return result
}

// Resize sets the window's width and the colour scheme.
func (b *Browser) Resize(width int64, scheme Scheme) {
	b.t.Helper()
	b.Do(chromedp.EmulateViewport(width, windowHeight), chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: string(scheme)}},
		})
		return err
	}))
}

// DisableScript makes the pages that follow run none of their script.
func (b *Browser) DisableScript() {
	b.t.Helper()
	b.Do(chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		_, err := chromedp.Call(ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
		return err
	}))
}

// Screenshot saves the whole page as name.png, and fails the test if the page,
// a table or the filters do not fit. It leaves the window at Desktop and Light.
func (b *Browser) Screenshot(name string, width int64, scheme Scheme) {
	b.t.Helper()
	b.Resize(width, scheme)
	b.checkLayout(name, width)
	if folder := os.Getenv(ScreenshotsVariable); folder != "" {
		b.Do(chromedp.EmulateViewport(width, Evaluate[int64](b, "document.documentElement.scrollHeight")))
		err := os.MkdirAll(folder, 0o750)
		if err == nil {
			err = os.WriteFile(filepath.Join(folder, name+".png"), run(b, chromedp.CaptureScreenshot()), 0o600)
		}
		if err != nil {
			b.t.Fatal(err)
		}
	}
	b.Resize(Desktop, Light)
}

// Screenshots takes a Screenshot in light, in dark and at phone width.
func (b *Browser) Screenshots(name string) {
	b.t.Helper()
	b.Screenshot(name, Desktop, Light)
	b.Screenshot(name+"-dark", Desktop, Dark)
	b.Screenshot(name+"-phone", Phone, Light)
}
