package dashboardtest

import (
	"html"
	"net/url"
	"regexp"
)

var hiddenField = regexp.MustCompile(`<input type="hidden" name="(\w+)" value="([^"]*)"`)

// Hidden returns the page's hidden fields of these names, to be posted. It fails the test if one is missing.
func (p Page) Hidden(names ...string) url.Values {
	p.t.Helper()
	form := url.Values{}
	for _, name := range names {
		for _, field := range hiddenField.FindAllStringSubmatch(p.Body, -1) {
			if field[1] == name {
				form.Add(name, html.UnescapeString(field[2]))
			}
		}
		if !form.Has(name) {
			p.t.Fatalf("%s has no hidden field %q: %s", p.Address, name, p.Text())
		}
	}
	return form
}
