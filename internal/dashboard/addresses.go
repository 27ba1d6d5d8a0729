package dashboard

import (
	"net/http"
	"net/url"
	"path"
	"strings"
)

// Back is the page of ours that the request came from, with its filters, or else fallback.
func (r *Request) Back(fallback string) string {
	from, err := url.Parse(r.Referer())
	if err != nil || (from.Host != r.Host && from.Scheme+"://"+from.Host != r.PublicURL) {
		return fallback
	}
	takeKeptID(from)
	return localAddress(from.RequestURI(), fallback)
}

// localAddress returns address if a browser would take it for a path on this site.
func localAddress(address, fallback string) string {
	parsed, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(address, "/") || strings.HasPrefix(address, "//") || strings.Contains(parsed.Path, `\`) {
		return fallback
	}
	return address
}

// formPage is the page that the posted form was on or, if the browser does not say, the one nearest to its action.
func (r *Request) formPage() string { return r.Back(r.shell.nearestPage(r.URL)) }

// nearestPage is address if it is a page, and else the first page above it: /sources/shop for /sources/shop/test.
func (s *Shell) nearestPage(address *url.URL) string {
	for s.patternFor(http.MethodGet, address) == "" || s.isOnlyAction(address) {
		parent, err := url.Parse(path.Dir(address.EscapedPath()))
		if err != nil || len(parent.Path) <= 1 {
			return "/"
		}
		address = parent
	}
	return localAddress(address.RequestURI(), "/")
}

// isOnlyAction reports whether an address takes a form and has no page. /mismatches/review is one, although it fits /mismatches/{id}.
func (s *Shell) isOnlyAction(address *url.URL) bool {
	page, action := s.patternFor(http.MethodGet, address), s.patternFor(http.MethodPost, address)
	return action != "" && (page == "" || strings.Count(action, "{") < strings.Count(page, "{"))
}

// patternFor is the pattern of the route that would serve a request, or empty.
func (s *Shell) patternFor(method string, address *url.URL) string {
	if _, pattern := s.mux.Handler(&http.Request{Method: method, URL: address}); pattern != "/" {
		return pattern
	}
	return ""
}
