package dashboard

import (
	"bytes"
	"fmt"
	"net/http"

	"github.com/a-h/templ"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/route"
	"tallyhook/web/templates"
	"tallyhook/web/templates/kit"
)

// Render answers with a page.
func (r *Request) Render(page templ.Component) error {
	return r.render(http.StatusOK, r.takeFlash(), page)
}

// RenderProblem shows page again, usually a form with what was typed, under the
// message of err. An error that is not a fault is returned as it is.
func (r *Request) RenderProblem(err error, page templ.Component) error {
	if fault.KindOf(err) == fault.Internal {
		return err
	}
	status, message := route.Explain(err)
	return r.render(status, kit.Flash{Tone: kit.Bad, Message: message}, page)
}

// render draws the whole page before it sends any, so that a failure can still be reported.
func (r *Request) render(status int, flash kit.Flash, page templ.Component) error {
	ctx := kit.WithVisit(r.Context(), kit.Visit{
		Principal: r.Principal, Zone: r.Zone, URL: r.URL, Flash: flash, OpenMismatches: r.openMismatches(),
	})
	var body bytes.Buffer
	if err := page.Render(ctx, &body); err != nil {
		return fmt.Errorf("render page: %w", err)
	}
	r.Writer.Header().Set("Content-Type", "text/html; charset=utf-8")
	r.Writer.WriteHeader(status)
	_, _ = body.WriteTo(r.Writer) // A browser that has gone cannot be told.
	return nil
}

func (r *Request) renderError(status int, message string) {
	if err := r.render(status, kit.Flash{}, templates.ErrorPage(status, message, r.Back(""))); err != nil {
		http.Error(r.Writer, message, status)
	}
}

// openMismatches is zero if it cannot be had: a side bar without its count beats no page.
func (r *Request) openMismatches() int {
	config := r.shell.config
	if config.OpenMismatches == nil || r.Principal.IsZero() {
		return 0
	}
	count, err := config.OpenMismatches(r.Context())
	if err != nil && r.Context().Err() == nil {
		config.Log.WarnContext(r.Context(), "open mismatches could not be counted", "error", err)
	}
	return count
}
