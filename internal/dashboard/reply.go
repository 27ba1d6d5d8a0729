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

// refusal is why a request was not carried out. Field names the field that holds the mistake, if one does.
type refusal struct {
	Status         int
	Field, Message string `json:",omitempty"`
}

func (f refusal) flash() kit.Flash {
	if f.Message == "" {
		return kit.Flash{}
	}
	return kit.Flash{Tone: kit.Bad, Message: f.Message}
}

// Render answers with a page.
func (r *Request) Render(page templ.Component) error {
	if r.capture != nil {
		*r.capture = page
		return nil
	}
	if r.kept.Message != "" {
		return r.renderRefusal(r.kept.refusal, r.kept.Sent, page)
	}
	flash := r.takeFlash()
	if r.keptIsGone && flash.Message == "" && !r.Principal.IsZero() {
		flash = kit.Flash{Tone: kit.Info, Message: noLongerKept}
	}
	body, err := r.draw(kit.Visit{Flash: flash}, page)
	if err == nil {
		r.answer(http.StatusOK, body)
	}
	return err
}

// RenderProblem shows page again, usually a form with what was typed, and the message of err:
// beside its field, or else at the top. An error that is not a fault is returned as it is.
func (r *Request) RenderProblem(err error, page templ.Component) error {
	if fault.KindOf(err) == fault.Internal {
		return err
	}
	status, message := route.Explain(err)
	return r.renderRefusal(refusal{Status: status, Field: fault.FieldOf(err), Message: message}, kit.SentForm{Name: kit.FormName(r.PostForm)}, page)
}

func (r *Request) renderRefusal(refused refusal, sent kit.SentForm, page templ.Component) error {
	// A whole page would not fit in the cookie of a visitor who is not signed in.
	if r.Principal.IsZero() && r.returnToForm(refused) {
		return nil
	}
	if refused.Field != "" {
		mistake := &kit.Mistake{Field: refused.Field, Message: refused.Message}
		body, err := r.draw(kit.Visit{Mistake: mistake, Sent: sent}, page)
		if err != nil {
			return err
		}
		if mistake.Shown {
			r.answer(refused.Status, body)
			return nil
		}
	}
	body, err := r.draw(kit.Visit{Flash: refused.flash(), Sent: sent}, page)
	if err == nil {
		r.answer(refused.Status, body)
	}
	return err
}

// returnToForm leads a browser back to the form that it posted, with what was typed, and reports whether it could.
func (r *Request) returnToForm(refused refusal) bool {
	return r.answerAt(r.Back(""), keptForm{refusal: refused, Sent: r.sentForm()})
}

// answer sends a page, by way of a GET if it answers a browser's form.
func (r *Request) answer(status int, page []byte) {
	if r.isBrowserForm() && !r.Principal.IsZero() && r.answerAt(r.formPage(), keptForm{refusal: refusal{Status: status}, Page: string(page)}) {
		return
	}
	r.send(status, page)
}

// draw makes the whole page before any of it is sent, so that a failure can still be reported.
func (r *Request) draw(visit kit.Visit, page templ.Component) ([]byte, error) {
	visit.Principal, visit.Zone, visit.URL, visit.OpenMismatches = r.Principal, r.Zone, r.URL, r.openMismatches()
	if store := r.shell.config.Sources; store != nil {
		set := store.Cached()
		visit.Sources, visit.RemovedSources = set.Names(), set.Removed
	}
	visit.Now, visit.Lists = r.Now(), r.recentLists()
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
	// If the database is down, the visitor is unknown and the form unread. Reloading the direct answer sends it again.
	unread := status == http.StatusInternalServerError && r.Principal.IsZero()
	if !unread && r.returnToForm(refusal{Status: status, Message: message}) {
		return
	}
	body, err := r.draw(kit.Visit{}, templates.ErrorPage(status, message, r.Back("")))
	if err != nil {
		http.Error(r.Writer, message, status)
		return
	}
	r.answer(status, body)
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
