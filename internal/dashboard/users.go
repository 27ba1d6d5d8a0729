package dashboard

import (
	"tallyhook/internal/auth"
	"tallyhook/web/templates"
)

const (
	usersPath = "/users"
	sendLink  = "Send this link to %s. It works once, for 7 days, and is not shown again."
)

type userPages struct {
	accounts *auth.Accounts
}

func (p userPages) Routes() []Route {
	return []Route{
		{Pattern: "GET /users", Permission: auth.ManageUsers, Handler: p.list},
		{Pattern: "POST /users", Permission: auth.ManageUsers, Handler: p.invite},
		{Pattern: "POST /users/{id}/role", Permission: auth.ManageUsers, Handler: p.withUser(p.setRole)},
		{Pattern: "POST /users/{id}/disable", Permission: auth.ManageUsers, Handler: p.withUser(p.disable)},
		{Pattern: "POST /users/{id}/enable", Permission: auth.ManageUsers, Handler: p.withUser(p.enable)},
		{Pattern: "POST /users/{id}/link", Permission: auth.ManageUsers, Handler: p.withUser(p.reinvite)},
	}
}

func (p userPages) list(r *Request) error {
	users, err := p.accounts.Users(r.Context())
	if err != nil {
		return err
	}
	return r.Render(templates.UsersPage(users, "", auth.RoleSupport))
}

func (p userPages) invite(r *Request) error {
	email, role := r.Field("email"), auth.Role(r.Field("role"))
	link, problem := p.accounts.Invite(r.Context(), r.Actor(), email, role)
	if problem == nil {
		return r.Reveal(usersPath, r.PublicURL+link, sendLink, email)
	}
	users, err := p.accounts.Users(r.Context())
	if err != nil {
		return err
	}
	return r.RenderProblem(problem, templates.UsersPage(users, email, role))
}

// withUser finds the user of the path, and shows a refusal on the list.
func (p userPages) withUser(act func(*Request, auth.User) error) func(*Request) error {
	return func(r *Request) error {
		id, err := r.ID()
		if err != nil {
			return err
		}
		user, err := p.accounts.User(r.Context(), id)
		if err != nil {
			return err
		}
		if err := act(r, user); err != nil {
			return r.Refuse(usersPath, err)
		}
		return nil
	}
}

func (p userPages) setRole(r *Request, user auth.User) error {
	role := auth.Role(r.Field("role"))
	if err := p.accounts.SetRole(r.Context(), r.Actor(), user.ID, role); err != nil {
		return err
	}
	next := usersPath
	if user.ID == r.Principal.UserID && !role.Can(auth.ManageUsers) {
		next = accountPath
	}
	return r.Done(next, "%s now has the %s role.", user.Email, role)
}

func (p userPages) disable(r *Request, user auth.User) error {
	if err := p.accounts.SetDisabled(r.Context(), r.Actor(), user.ID, true); err != nil {
		return err
	}
	return r.Done(usersPath, "%s is disabled and signed out everywhere.", user.Email)
}

func (p userPages) enable(r *Request, user auth.User) error {
	if err := p.accounts.SetDisabled(r.Context(), r.Actor(), user.ID, false); err != nil {
		return err
	}
	return r.Done(usersPath, "%s is enabled again.", user.Email)
}

func (p userPages) reinvite(r *Request, user auth.User) error {
	link, err := p.accounts.Reinvite(r.Context(), r.Actor(), user.ID)
	if err != nil {
		return err
	}
	return r.Reveal(usersPath, r.PublicURL+link, sendLink, user.Email)
}
