package dashboard

import (
	"strings"

	"tallyhook/internal/auth"
	"tallyhook/internal/platform/fault"
	"tallyhook/web/templates"
)

const (
	accountPath       = "/account"
	twoStepPath       = "/account/two-step"
	keepRecoveryCodes = "Keep these recovery codes somewhere safe: each works once in place of the app, and they are not shown again."
)

// accountPages are where users look after their own sign-in.
type accountPages struct {
	accounts *auth.Accounts
}

func (p accountPages) Routes() []Route {
	return []Route{
		{Pattern: "GET /account", Permission: auth.Read, Handler: p.show},
		{Pattern: "POST /account/password", Permission: auth.Read, Handler: p.changePassword},
		{Pattern: "POST /account/sign-out-elsewhere", Permission: auth.Read, Handler: p.signOutElsewhere},
		{Pattern: "POST /account/cancel-link", Permission: auth.Read, Handler: p.cancelLink},
		{Pattern: "POST /account/two-step/begin", Permission: auth.Read, Handler: p.beginTOTP},
		{Pattern: "GET /account/two-step", Permission: auth.Read, Handler: p.showEnrolment},
		{Pattern: "POST /account/two-step", Permission: auth.Read, Handler: p.confirmTOTP},
		{Pattern: "POST /account/two-step/disable", Permission: auth.Read, Handler: p.disableTOTP},
		{Pattern: "POST /account/recovery-codes", Permission: auth.Read, Handler: p.renewRecoveryCodes},
	}
}

func (p accountPages) show(r *Request) error {
	profile, err := p.accounts.Profile(r.Context(), r.Principal.UserID)
	if err != nil {
		return err
	}
	return r.Render(templates.AccountPage(profile))
}

func (p accountPages) refuse(r *Request, problem error) error {
	profile, err := p.accounts.Profile(r.Context(), r.Principal.UserID)
	if err != nil {
		return err
	}
	return renderRefusedAttempt(r, problem, templates.AccountPage(profile))
}

func currentPassword(r *Request) string { return r.PostForm.Get("current_password") }

func (p accountPages) changePassword(r *Request) error {
	password, err := repeatedPassword(r)
	if err == nil {
		err = p.accounts.ChangePassword(r.Request, r.Principal, currentPassword(r), password)
	}
	if err != nil {
		return p.refuse(r, err)
	}
	return r.Done(accountPath, "Your password is changed, and every other browser is signed out.")
}

func (p accountPages) signOutElsewhere(r *Request) error {
	if err := p.accounts.SignOutElsewhere(r.Request, r.Principal); err != nil {
		return err
	}
	return r.Done(accountPath, "Every other browser is signed out.")
}

func (p accountPages) cancelLink(r *Request) error {
	if err := p.accounts.CancelLink(r.Context(), r.Actor(), r.Principal.UserID, shownLink(r)); err != nil {
		return r.Refuse(accountPath, err)
	}
	return r.Done(accountPath, "The reset link is cancelled.")
}

func (p accountPages) beginTOTP(r *Request) error {
	if err := p.accounts.BeginTOTP(r.Request, r.Principal, currentPassword(r)); err != nil {
		return p.refuse(r, err)
	}
	return r.Redirect(twoStepPath)
}

func (p accountPages) showEnrolment(r *Request) error {
	enrolment, err := p.accounts.Enrolment(r.Context(), r.Principal)
	if fault.KindOf(err) == fault.NotFound {
		return r.Redirect(accountPath)
	}
	if err != nil {
		return err
	}
	return r.Render(templates.EnrolmentPage(enrolment))
}

func (p accountPages) confirmTOTP(r *Request) error {
	codes, err := p.accounts.ConfirmTOTP(r.Request, r.Principal, r.Field("code"))
	if err != nil {
		return r.Refuse(twoStepPath, err)
	}
	return r.Reveal(accountPath, strings.Join(codes, "\n"), "Two-step sign-in is on. "+keepRecoveryCodes)
}

func (p accountPages) disableTOTP(r *Request) error {
	if err := p.accounts.DisableTOTP(r.Request, r.Principal, currentPassword(r)); err != nil {
		return p.refuse(r, err)
	}
	return r.Done(accountPath, "Two-step sign-in is off.")
}

func (p accountPages) renewRecoveryCodes(r *Request) error {
	codes, err := p.accounts.RenewRecoveryCodes(r.Request, r.Principal, currentPassword(r))
	if err != nil {
		return p.refuse(r, err)
	}
	return r.Reveal(accountPath, strings.Join(codes, "\n"), "The old codes no longer work. "+keepRecoveryCodes)
}
