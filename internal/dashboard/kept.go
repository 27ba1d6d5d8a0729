package dashboard

import (
	"bytes"
	"compress/flate"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"tallyhook/internal/auth"
	"tallyhook/web/templates/kit"
)

const (
	// keptParameter, in the address of the page that a form was on, names the kept answer to that form.
	keptParameter = "kept"

	// The server stores nothing for a visitor who is not signed in, so their browser does. There are two
	// cookies, so that a mistyped password does not replace the form that waits for the sign-in.
	refusedCookie = "tallyhook_refused"
	unsentCookie  = "tallyhook_unsent"

	noLongerKept = "The form that you sent from here is no longer kept, so this is the page as it is now."
)

var errTooLargeToKeep = errors.New("the form is too large to keep")

// keptForm is the answer to a posted form. A browser is sent on to fetch it with a GET, because it can
// neither go back to the answer of a POST nor reload it without sending the form again.
type keptForm struct {
	ID string
	// Owner is the e-mail address of the only user who may see it, or empty for a visitor who is not signed in.
	Owner string `json:",omitempty"`
	refusal
	RetryAfter string `json:",omitempty"`
	// Page is the whole answer. Without it, the form's page is drawn anew, with the refusal and with Sent.
	Page string `json:",omitempty"`
	Sent kit.SentForm
}

func (k keptForm) pack() ([]byte, error) {
	var packed bytes.Buffer
	compressor, _ := flate.NewWriter(&packed, flate.DefaultCompression) // Only an unknown level fails.
	err := errors.Join(json.NewEncoder(compressor).Encode(k), compressor.Close())
	return packed.Bytes(), err
}

func unpackForm(packed []byte) (kept keptForm, err error) {
	if len(packed) > 0 {
		err = json.NewDecoder(flate.NewReader(bytes.NewReader(packed))).Decode(&kept)
	}
	return kept, err
}

// isBrowserForm reports whether a browser has posted a form. A program has no history, and is answered directly.
func (r *Request) isBrowserForm() bool {
	return r.Method == http.MethodPost && strings.Contains(r.Header.Get("Accept"), "text/html")
}

// sentForm is what was posted, without what proves who the user is.
func (r *Request) sentForm() kit.SentForm {
	sent := kit.SentForm{Name: kit.FormName(r.PostForm)}
	if sent.Name != "" {
		sent.Typed = maps.Clone(r.PostForm)
		for _, name := range []string{kit.OnceField, "password", "password_again", "current_password", "code"} {
			sent.Typed.Del(name)
		}
	}
	return sent
}

// answerAt keeps the answer to a browser's form, and leads to it at the page with this address.
// It reports false if it has not, and then the caller answers directly.
func (r *Request) answerAt(address string, kept keptForm) bool {
	if !r.isBrowserForm() || address == "" {
		return false
	}
	kept.Owner, kept.RetryAfter = r.Principal.Name, r.Writer.Header().Get("Retry-After")
	address, err := r.keep(address, kept, refusedCookie)
	if err != nil {
		r.shell.config.Log.WarnContext(r.Context(), "the answer to a form was not kept", "error", err)
		return false
	}
	// On a redirect, it would ask the browser to wait before following.
	r.Writer.Header().Del("Retry-After")
	r.seeOther(address)
	return true
}

// keep stores a form, in the cookie if the visitor is not signed in, and returns the address that shows it on page.
func (r *Request) keep(page string, kept keptForm, cookie string) (string, error) {
	address, err := url.Parse(page)
	if err != nil {
		return "", err
	}
	kept.ID = rand.Text()
	packed, err := kept.pack()
	switch accounts := r.shell.config.Accounts; {
	case err != nil:
	case len(packed) > auth.MaxKeptFormBytes, r.Principal.IsZero() && len(packed) > auth.MaxCookieBytes:
		err = errTooLargeToKeep
	case r.Principal.IsZero():
		err = accounts.Cookies().Set(r.Writer, r.Request, cookie, string(packed), auth.KeptFormLife)
	default:
		err = accounts.KeepForm(r.Context(), r.Principal, kept.ID, address.EscapedPath(), packed)
	}
	address.RawQuery = strings.TrimPrefix(address.RawQuery+"&"+keptParameter+"="+kept.ID, "&")
	return address.String(), err
}

// takeKeptID removes keptParameter from an address, and leaves the rest of its query as it was written.
func takeKeptID(address *url.URL) (id string) {
	id = address.Query().Get(keptParameter)
	pairs := slices.DeleteFunc(strings.Split(address.RawQuery, "&"), func(pair string) bool { return strings.HasPrefix(pair, keptParameter+"=") })
	address.RawQuery = strings.Join(pairs, "&")
	return id
}

// openKept sets r.kept to the form that the address names, if it names one.
func (r *Request) openKept() error {
	id := takeKeptID(r.URL)
	if id == "" || r.Method != http.MethodGet || r.Header.Get(liveHeader) != "" {
		return nil
	}
	accounts := r.shell.config.Accounts
	places := [][]byte{[]byte(accounts.Cookies().Get(r.Request, refusedCookie)), []byte(accounts.Cookies().Get(r.Request, unsentCookie))}
	if !r.Principal.IsZero() {
		stored, err := accounts.KeptForm(r.Context(), r.Principal, id)
		if err != nil {
			return err
		}
		places = append(places, stored)
	}
	for _, packed := range places {
		kept, err := unpackForm(packed)
		if err != nil {
			return fmt.Errorf("unpack a kept form: %w", err)
		}
		if kept.ID == id && kept.Owner == r.Principal.Name {
			if r.kept = kept; kept.RetryAfter != "" {
				r.Writer.Header().Set("Retry-After", kept.RetryAfter)
			}
			return nil
		}
	}
	r.keptIsGone = true
	return nil
}

// forgetKept drops the earlier tries at a form that has now been accepted, so that Back
// shows neither a secret that was typed nor a confirmation of what is already done.
func (r *Request) forgetKept() {
	from, err := url.Parse(r.Referer())
	if err != nil || !from.Query().Has(keptParameter) {
		return
	}
	config := r.shell.config
	config.Accounts.Cookies().Clear(r.Writer, r.Request, unsentCookie)
	if err := config.Accounts.ForgetForms(r.Context(), r.Principal, from.EscapedPath()); err != nil {
		config.Log.WarnContext(r.Context(), "a kept form was not dropped", "error", err)
	}
}
