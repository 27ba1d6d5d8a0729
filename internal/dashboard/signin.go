package dashboard

import (
	"tallyhook/internal/auth"
	"tallyhook/web/templates"
)

type signInPages struct {
	accounts *auth.Accounts
	demo     []templates.DemoSignIn
}

func (p signInPages) Routes() []Route {
	return []Route{
		{Pattern: "GET /login", Permission: auth.Anyone, Handler: p.show},
		{Pattern: "POST /login", Permission: auth.Anyone, Handler: p.signIn},
		{Pattern: "POST /logout", Permission: auth.Anyone, Handler: p.signOut},
	}
}

func (p signInPages) form(r *Request) templates.SignInForm {
	return templates.SignInForm{Email: r.Field("email"), Next: localAddress(r.Form.Get("next"), "/"), Demo: p.demo}
}

func (p signInPages) show(r *Request) error { return r.Render(templates.SignInPage(p.form(r))) }

func (p signInPages) signIn(r *Request) error {
	form := p.form(r)
	if _, err := p.accounts.SignIn(r.Writer, r.Request, form.Email, r.PostForm.Get("password")); err != nil {
		return r.RenderProblem(err, templates.SignInPage(form))
	}
	return r.Redirect(form.Next)
}

func (p signInPages) signOut(r *Request) error {
	if err := p.accounts.SignOut(r.Writer, r.Request); err != nil {
		return err
	}
	return r.Done("/login", "You are signed out.")
}
