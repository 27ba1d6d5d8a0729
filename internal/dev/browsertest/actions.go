//go:build external

package browsertest

import (
	"context"
	"fmt"
	"time"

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

// Evaluate returns the value of a JavaScript expression.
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

// Back presses the browser's Back button, and waits until the page at address is shown.
func (b *Browser) Back(address string) {
	b.t.Helper()
	Evaluate[bool](b, "history.back(); true")
	b.WaitFor(fmt.Sprintf(`location.pathname + location.search === %q && document.readyState === "complete"`, address))
}

// Search sends text through the search box.
func (b *Browser) Search(text string) {
	b.t.Helper()
	b.fill("#search", text)
	b.navigate("the search", func() { b.Press("\r") })
}

// Traverse runs an expression such as history.back() or location.reload(), and waits for the page that it leads to.
func (b *Browser) Traverse(expression string) {
	b.t.Helper()
	b.navigate(expression, func() { Evaluate[bool](b, expression+", true") })
}

func (b *Browser) navigate(cause string, trigger func()) {
	b.t.Helper()
	Evaluate[bool](b, "window.isLeaving = true")
	trigger()
	b.waitFor("the page after "+cause, `!window.isLeaving && document.readyState === "complete"`)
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
