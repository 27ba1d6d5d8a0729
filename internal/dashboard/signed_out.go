package dashboard

import (
	"errors"
	"net/http"
	"net/url"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/route"
	"tallyhook/web/templates"
	"tallyhook/web/templates/kit"
)

const nothingDoneSignedOut = "Nothing was done, because your sign-in had expired."

// signInAddress leads to the sign-in page, and from there to next.
func signInAddress(next string) string {
	if next == "/" {
		return "/login"
	}
	return kit.Address("/login", url.Values{"next": {next}})
}

// askToSignIn leads to the sign-in page, and from there back to where the visitor was. What they
// had typed into a form waits in a cookie, for the user who was last signed in on this browser.
func (r *Request) askToSignIn() error {
	if r.Method != http.MethodPost {
		return r.Redirect(signInAddress(r.URL.RequestURI()))
	}
	page := r.formPage()
	if owner := r.shell.config.Accounts.LastUser(r.Request); owner != "" && r.isBrowserForm() {
		kept := keptForm{Owner: owner, refusal: refusal{Status: http.StatusOK, Message: nothingDoneSignedOut + " You can try again now."}}
		// ParseForm leaves a file unread, so nothing reaches the disk.
		if route.Admit(r.Writer, r.Request, 0) == nil && r.ParseForm() == nil && route.RequireText(r.PostForm) == nil {
			kept.Sent = r.sentForm()
		}
		var err error
		if page, err = r.keep(page, kept, unsentCookie); errors.Is(err, errTooLargeToKeep) {
			// Only the browser has the form now, and it keeps it for as long as this page is the answer to its POST.
			body, err := r.draw(kit.Visit{}, templates.SignInElsewherePage(nothingDoneSignedOut))
			if err == nil {
				r.send(http.StatusForbidden, body)
			}
			return err
		} else if err != nil {
			return err
		}
	}
	return r.Refuse(signInAddress(page), fault.New(fault.Forbidden, nothingDoneSignedOut+" Sign in to go back to where you were."))
}
