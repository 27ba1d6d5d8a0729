//go:build external

package browsertest

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

const pollEvery = 25 * time.Millisecond

// locate is script for the first visible element that a target names, by its
// text or else as a CSS selector. An open dialog hides the rest of the page.
const locate = `((target) => {
	const root = document.querySelector(":popover-open, dialog[open]") ?? document;
	const visible = (selector) => [...root.querySelectorAll(selector)].filter((element) => element.checkVisibility());
	const named = (element) => (element.innerText?.trim() || element.ariaLabel) === target;
	return visible("main :is(a, button, summary, label)").find(named) ?? visible("a, button").find(named) ?? visible(target)[0];
})(%q)`

// Evaluate returns the value of a JavaScript expression. The expression must not
// leave the page, since Chromium drops the answer if the next page arrives first.
func Evaluate[T any](b *Browser, expression string) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](expression))
}

// Go opens a path of the site.
func (b *Browser) Go(path string) {
	b.t.Helper()
	b.Do(chromedp.Navigate(b.site + path))
}

// SignIn goes through the sign-in page.
func (b *Browser) SignIn(email, password string) {
	b.t.Helper()
	b.Go("/login")
	b.Fill("email", email)
	b.Fill("password", password)
	b.Follow("Sign in")
	b.WaitFor(`location.pathname !== "/login"`)
}

// Click clicks, with the mouse, the link, button or label with this text, or else the element that this CSS selector finds.
func (b *Browser) Click(target string) {
	b.t.Helper()
	element := fmt.Sprintf(locate, target)
	b.waitFor("something to click: "+target, element)
	// One expression, since a live region can replace the element at any moment.
	point := Evaluate[[2]float64](b, `((element) => {
		element.scrollIntoView({block: "center", inline: "center"});
		const box = element.getClientRects()[0];
		return [box.x + box.width / 2, box.y + box.height / 2];
	})(`+element+`)`)
	b.Do(chromedp.MouseClickXY(point[0], point[1]))
}

// Follow is Click on something that opens a page, and waits for that page.
func (b *Browser) Follow(target string) {
	b.t.Helper()
	b.navigate(target, func() { b.Click(target) })
}

// Back presses the browser's Back button, and waits for the page before.
func (b *Browser) Back() {
	b.t.Helper()
	history := run(b, chromedp.NavigationEntries())
	if history.CurrentIndex < 1 {
		b.t.Fatal("there is no page to go back to")
	}
	// chromedp.NavigateBack waits for a load event, which a page restored from the cache does not send.
	before := page.NavigateToHistoryEntryParams{EntryID: history.Entries[history.CurrentIndex-1].ID}
	b.navigate("Back", func() {
		b.Do(chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
			_, err := chromedp.Call(ctx, page.NavigateToHistoryEntry, before)
			return err
		}))
	})
}

// Reload presses the browser's Reload button, and waits for the page.
func (b *Browser) Reload() {
	b.t.Helper()
	b.Do(chromedp.Reload())
}

// Search sends text through the search box.
func (b *Browser) Search(text string) {
	b.t.Helper()
	b.fill("#search", text)
	b.navigate("the search", func() { b.Press("\r") })
}

// navigate marks the page, runs trigger, and waits for a page without that mark. Each mark is
// new, because a page that Back restores still has the one with which it was left.
func (b *Browser) navigate(cause string, trigger func()) {
	b.t.Helper()
	mark := Evaluate[string](b, fmt.Sprintf("window.leftWith = %q", rand.Text()))
	trigger()
	b.waitFor("the page after "+cause, fmt.Sprintf(`window.leftWith !== %q && document.readyState === "complete"`, mark))
}

// Fill sets the visible input, text area or drop-down with this name, and focuses it.
func (b *Browser) Fill(name, value string) {
	b.t.Helper()
	b.fill(fmt.Sprintf("main [name=%q]", name), value)
}

func (b *Browser) fill(selector, value string) {
	b.t.Helper()
	b.waitFor("a field that takes "+value+": "+selector, fmt.Sprintf(`((field, value) => {
		field.focus();
		field.value = value;
		field.dispatchEvent(new Event("change", {bubbles: true}));
		return field.value === value;
	})(%s, %q)`, fmt.Sprintf(locate, selector), value))
}

// Upload chooses a file for the field with this name.
func (b *Browser) Upload(name, path string) {
	b.t.Helper()
	b.Do(chromedp.SetUploadFiles(chromedp.CSS(fmt.Sprintf("input[name=%q]", name)), []string{path}))
}

// Press types keys into whatever has the focus.
func (b *Browser) Press(keys string) {
	b.t.Helper()
	b.Do(chromedp.KeyEvent(keys))
}

// Text is what the page shows.
func (b *Browser) Text() string {
	b.t.Helper()
	return Evaluate[string](b, "document.body.innerText")
}

// Address is the path and query of the page.
func (b *Browser) Address() string {
	b.t.Helper()
	return Evaluate[string](b, "location.pathname + location.search")
}

// WaitForText waits until the page shows text.
func (b *Browser) WaitForText(text string) {
	b.t.Helper()
	b.waitFor("the text "+text, fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

// WaitFor waits until a JavaScript expression is true.
func (b *Browser) WaitFor(expression string) {
	b.t.Helper()
	b.waitFor(expression, expression)
}

func (b *Browser) waitFor(what, expression string) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, patience)
	defer cancel()
	for ctx.Err() == nil {
		// An error means that the page is between documents, or lacks the element so far.
		if met, err := chromedp.Run(ctx, chromedp.Evaluate[bool]("Boolean("+expression+")")); err == nil && met {
			return
		}
		time.Sleep(pollEvery)
	}
	b.t.Fatalf("waited in vain for %s; %s shows:\n%s", what, b.Address(), b.Text())
}
