package dashboardtest

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// Submit sends the form of a page that posts to a path, as a browser would after changes.
func (v *Visitor) Submit(page Page, path string, changes url.Values) Page {
	v.t.Helper()
	action, form := page.Form(path)
	maps.Copy(form, changes)
	header := http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Referer": {v.site + page.Address}}
	return v.Send(http.MethodPost, action, header, []byte(form.Encode()))
}

// Form returns the first form that posts to a path: its action, and what its fields hold.
func (p Page) Form(path string) (action string, values url.Values) {
	p.t.Helper()
	for node := range p.root().Descendants() {
		if action = attribute(node, "action"); hasAttribute(node, "method") && strings.HasPrefix(action+"?", path+"?") {
			return action, valuesIn(node)
		}
	}
	p.t.Fatalf("%s has no form for %s: %s", p.Address, path, p.Text())
	return "", nil
}

// Mistakes names the fields that are marked as wrong, and that can be seen without opening anything.
func (p Page) Mistakes() (names []string) {
	p.t.Helper()
	for node := range p.root().Descendants() {
		visible := hasAttribute(node, "aria-invalid")
		for outer := range node.Ancestors() {
			folds := outer.Data == "details" || outer.Data == "dialog"
			visible = visible && (!folds || hasAttribute(outer, "open"))
		}
		if name := attribute(node, "name"); visible {
			names = append(names, name)
		}
	}
	return names
}

func valuesIn(form *html.Node) url.Values {
	values := url.Values{}
	for node := range form.Descendants() {
		name := attribute(node, "name")
		value := attribute(node, "value")
		kind := attribute(node, "type")
		switch {
		case node.Type != html.ElementNode:
		case node.Data == "input" && (hasAttribute(node, "checked") || kind != "checkbox" && kind != "radio"):
			values.Add(name, value)
		case node.Data == "textarea":
			if node.FirstChild != nil {
				value = node.FirstChild.Data
			}
			values.Add(name, value)
		case node.Data == "option":
			if name = attribute(node.Parent, "name"); !values.Has(name) || hasAttribute(node, "selected") {
				values.Set(name, value)
			}
		}
	}
	return values
}

func hasAttribute(node *html.Node, name string) bool {
	return slices.ContainsFunc(node.Attr, func(found html.Attribute) bool { return found.Key == name })
}
