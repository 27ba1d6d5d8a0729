package dashboard

import (
	"errors"
	"math"
	"net/http"
	"net/url"
	"strconv"

	"github.com/a-h/templ"

	"tallyhook/internal/auth"
	"tallyhook/web/templates"
	"tallyhook/web/templates/kit"
)

const ssoReturnPath = "/login/sso/return"

type signInPages struct {
	accounts *auth.Accounts
	demo     []templates.DemoSignIn
}

func (p signInPages) Routes() []Route {
	return []Route{
		{Pattern: "GET /login", Permission: auth.Anyone, Handler: p.show},
		{Pattern: "POST /login", Permission: auth.Anyone, Handler: p.signIn},
		{Pattern: "GET /login/code", Permission: auth.Anyone, Handler: p.askForCode},
		{Pattern: "POST /login/code", Permission: auth.Anyone, Handler: p.submitCode},
		{Pattern: "GET /login/sso", Permission: auth.Anyone, Handler: p.beginSSO},
		{Pattern: "GET " + ssoReturnPath, Permission: auth.Anyone, Handler: p.finishSSO},
		{Pattern: "POST /logout", Permission: auth.Anyone, Handler: p.signOut},
	}
}

func pageAfterSignIn(r *Request) string { return localAddress(r.Form.Get("next"), "/") }

func (p signInPages) form(r *Request) templates.SignInForm {
	return templates.SignInForm{Email: r.Field("email"), Next: pageAfterSignIn(r), SingleSignOn: p.accounts.HasSSO(), Demo: p.demo}
}

func (p signInPages) show(r *Request) error {
	hasAdmin, err := p.accounts.HasAdmin(r.Context())
	if err != nil {
		return err
	}
	form := p.form(r)
	form.NeedsSetUp = !hasAdmin
	return r.Render(templates.SignInPage(form))
}

func (p signInPages) signIn(r *Request) error {
	needsCode, err := p.accounts.SignIn(r.Writer, r.Request, r.Field("email"), r.PostForm.Get("password"))
	if err != nil {
		return renderRefusedAttempt(r, err, templates.SignInPage(p.form(r)))
	}
	return continueSignIn(r, pageAfterSignIn(r), needsCode)
}

func continueSignIn(r *Request, next string, needsCode bool) error {
	if needsCode {
		return r.Redirect(kit.Address("/login/code", url.Values{"next": {next}}))
	}
	return r.Redirect(next)
}

// renderRefusedAttempt is RenderProblem for an attempt that may have been throttled.
func renderRefusedAttempt(r *Request, err error, page templ.Component) error {
	if throttled, ok := errors.AsType[*auth.ThrottledError](err); ok {
		r.Writer.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(throttled.Wait.Seconds()))))
		return r.renderRefusal(refusal{Status: http.StatusTooManyRequests, Message: throttled.Error()}, kit.SentForm{}, page)
	}
	return r.RenderProblem(err, page)
}

func (p signInPages) askForCode(r *Request) error {
	return r.Render(templates.SignInCodePage(pageAfterSignIn(r)))
}

func (p signInPages) submitCode(r *Request) error {
	if !r.Principal.IsZero() {
		return r.Redirect(pageAfterSignIn(r))
	}
	if err := p.accounts.SubmitCode(r.Writer, r.Request, r.Field("code")); err != nil {
		return renderRefusedAttempt(r, err, templates.SignInCodePage(pageAfterSignIn(r)))
	}
	return r.Redirect(pageAfterSignIn(r))
}

func (p signInPages) beginSSO(r *Request) error {
	address, err := p.accounts.BeginSSO(r.Writer, r.Request, r.PublicURL+ssoReturnPath, pageAfterSignIn(r))
	if err != nil {
		return refuseSSO(r, err)
	}
	return r.Redirect(address)
}

func (p signInPages) finishSSO(r *Request) error {
	next, needsCode, err := p.accounts.FinishSSO(r.Writer, r.Request, r.PublicURL+ssoReturnPath)
	if err != nil {
		return refuseSSO(r, err)
	}
	return continueSignIn(r, next, needsCode)
}

// refuseSSO logs the cause, which the operator needs and the visitor must not see.
func refuseSSO(r *Request, err error) error {
	r.shell.config.Log.WarnContext(r.Context(), "single sign-on failed", "error", err)
	return r.Refuse("/login", err)
}

func (p signInPages) signOut(r *Request) error {
	if err := p.accounts.SignOut(r.Writer, r.Request); err != nil {
		return err
	}
	return r.Done("/login", "You are signed out.")
}
