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
	return r.render(http.StatusOK, kit.Visit{Flash: r.takeFlash()}, page)
}

// RenderProblem shows page again, usually a form with what was typed, and the message of err:
// beside its field, or else at the top. An error that is not a fault is returned as it is.
func (r *Request) RenderProblem(err error, page templ.Component) error {
	if fault.KindOf(err) == fault.Internal {
		return err
	}
	status, message := route.Explain(err)
	if field := fault.FieldOf(err); field != "" {
		mistake := &kit.Mistake{Field: field, Message: message}
		body, err := r.draw(kit.Visit{Mistake: mistake}, page)
		if err != nil {
			return err
		}
		if mistake.Shown {
			r.send(status, body)
			return nil
		}
	}
	return r.render(status, kit.Visit{Flash: kit.Flash{Tone: kit.Bad, Message: message}}, page)
}

func (r *Request) render(status int, visit kit.Visit, page templ.Component) error {
	body, err := r.draw(visit, page)
	if err == nil {
		r.send(status, body)
	}
	return err
}

// draw makes the whole page before any of it is sent, so that a failure can still be reported.
func (r *Request) draw(visit kit.Visit, page templ.Component) ([]byte, error) {
	visit.Principal, visit.Zone, visit.URL, visit.OpenMismatches = r.Principal, r.Zone, r.URL, r.openMismatches()
	if store := r.shell.config.Sources; store != nil {
		set := store.Cached()
		visit.Sources, visit.RemovedSources = set.Names(), set.Removed
	}
	var body bytes.Buffer
	if err := page.Render(kit.WithVisit(r.Context(), visit), &body); err != nil {
		return nil, fmt.Errorf("render page: %w", err)
	}
	return body.Bytes(), nil
}

func (r *Request) send(status int, page []byte) {
	r.Writer.Header().Set("Content-Type", "text/html; charset=utf-8")
	r.Writer.WriteHeader(status)
	_, _ = r.Writer.Write(page) // A browser that has gone cannot be told.
}

func (r *Request) renderError(status int, message string) {
	if err := r.render(status, kit.Visit{}, templates.ErrorPage(status, message, r.Back(""))); err != nil {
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
