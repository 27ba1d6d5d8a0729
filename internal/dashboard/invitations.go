package dashboard

import (
	"tallyhook/internal/auth"
	"tallyhook/internal/platform/fault"
	"tallyhook/web/templates"
)

// invitationPages are where one-time links lead.
type invitationPages struct {
	accounts *auth.Accounts
}

func (p invitationPages) Routes() []Route {
	return []Route{
		{Pattern: "GET " + auth.SetUpPath, Permission: auth.Anyone, Handler: p.showSetUp},
		{Pattern: "POST " + auth.SetUpPath, Permission: auth.Anyone, Handler: p.setUp},
		{Pattern: "GET " + auth.InvitationPath, Permission: auth.Anyone, Handler: p.showInvitation},
		{Pattern: "POST " + auth.InvitationPath, Permission: auth.Anyone, Handler: p.accept},
	}
}

func (p invitationPages) showSetUp(r *Request) error {
	token := r.Form.Get("token")
	if err := p.accounts.CheckSetUp(r.Context(), token); err != nil {
		return err
	}
	return r.Render(templates.SetUpPage(token, ""))
}

func (p invitationPages) setUp(r *Request) error {
	token, email := r.Form.Get("token"), r.Field("email")
	password, err := repeatedPassword(r)
	if err == nil {
		err = p.accounts.SetUp(r.Writer, r.Request, token, email, password)
	}
	switch {
	case fault.KindOf(err) == fault.NotFound:
		return err
	case err != nil:
		return r.RenderProblem(err, templates.SetUpPage(token, email))
	}
	return r.Done("/", "Welcome to Tallyhook. You are its first admin.")
}

func (p invitationPages) showInvitation(r *Request) error {
	token := r.Form.Get("token")
	invitation, err := p.accounts.Invitation(r.Context(), token)
	if err != nil {
		return err
	}
	return r.Render(templates.InvitationPage(token, invitation, p.accounts.HasSSO()))
}

func (p invitationPages) accept(r *Request) error {
	token := r.Form.Get("token")
	invitation, err := p.accounts.Invitation(r.Context(), token)
	if err != nil {
		return err
	}
	var needsCode bool
	password, err := repeatedPassword(r)
	if err == nil {
		needsCode, err = p.accounts.AcceptInvitation(r.Writer, r.Request, token, password)
	}
	if err != nil {
		return r.RenderProblem(err, templates.InvitationPage(token, invitation, p.accounts.HasSSO()))
	}
	if needsCode {
		return r.Done("/login/code", "Your password is set.")
	}
	return r.Done("/", "Your password is set, and you are signed in.")
}

func repeatedPassword(r *Request) (string, error) {
	password := r.PostForm.Get("password")
	if password != r.PostForm.Get("password_again") {
		return "", fault.At("password_again", fault.New(fault.Invalid, "The two passwords do not match. Type them again."))
	}
	return password, nil
}
