package dashboard

import (
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/a-h/templ"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/route"
	"tallyhook/web/templates/kit"
)

// Filtered serves a list or report whose query is its filter. The handler, which must change nothing, gets
// time presets as from and to, and simply returns a mistake in the filter. See kit.FilterBar and kit.FilterButton.
func Filtered(handler func(*Request) error) func(*Request) error {
	return func(r *Request) error {
		query := listing.Submitted(r.URL.Query())
		then := query.Get(kit.ThenField)
		query.Del(kit.ThenField)
		address := kit.Address(r.URL.EscapedPath(), query)
		if then == "" && !maps.EqualFunc(query, r.URL.Query(), slices.Equal) {
			return r.Redirect(address)
		}
		r.Request = withQuery(r.Request, query)

		expanded, err := listing.ExpandPresets(query, r.Now().In(r.Zone))
		var page templ.Component
		if err == nil {
			page, err = r.pageFor(handler, expanded)
		}
		switch kind := fault.KindOf(err); {
		case err != nil && len(query) > 0 && (kind == fault.Invalid || kind == fault.NotFound):
			return r.refuseFilter(handler, err)
		case err != nil || page == nil:
			return err
		case then != "":
			return r.followButton(page, then, address)
		}
		r.isList = true
		return r.Render(page)
	}
}

// pageFor returns the page that handler renders for another query, without sending it. It is nil if handler answered otherwise.
func (r *Request) pageFor(handler func(*Request) error, query url.Values) (page templ.Component, err error) {
	trial := *r
	trial.Request, trial.capture = withQuery(r.Request, query), &page
	err = handler(&trial)
	return page, err
}

func withQuery(r *http.Request, query url.Values) *http.Request {
	changed := r.Clone(r.Context())
	changed.URL.RawQuery, changed.Form = query.Encode(), query
	return changed
}

// refuseFilter shows the filters as they were typed, with their mistake. Their menus come from the page that has no filter.
func (r *Request) refuseFilter(handler func(*Request) error, mistake error) error {
	page, err := r.pageFor(handler, url.Values{})
	if err != nil || page == nil {
		return mistake
	}
	status, message := route.Explain(mistake)
	filter := &kit.FilterState{Refused: true}
	body, err := r.draw(kit.Visit{Filter: filter, Mistake: &kit.Mistake{Field: fault.FieldOf(mistake), Message: message}}, page)
	if err != nil {
		return err
	}
	if !filter.HasBar {
		return mistake
	}
	r.send(status, body)
	return nil
}

// followButton leads to where a kit.FilterButton of the page points, now that the page has the filter that was sent with it.
func (r *Request) followButton(page templ.Component, button, list string) error {
	filter := &kit.FilterState{Pressed: button}
	if _, err := r.draw(kit.Visit{Filter: filter}, page); err != nil {
		return err
	}
	if filter.Target == "" {
		return r.Inform(list, "That button has nothing to act on with this filter, so nothing was done.")
	}
	return r.Redirect(filter.Target)
}
