package dashboard

import (
	"strconv"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/web/templates"
	"tallyhook/web/templates/kit"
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
		{Pattern: "POST /users/{id}/cancel-link", Permission: auth.ManageUsers, Handler: p.withUser(p.cancelLink)},
	}
}

func (p userPages) read(r *Request) (list templates.UserList, err error) {
	if list.Users, err = p.accounts.Users(r.Context()); err != nil {
		return list, err
	}
	if list.Links, err = p.accounts.Links(r.Context()); err != nil {
		return list, err
	}
	if list.Tokens, err = p.accounts.Tokens(r.Context()); err != nil {
		return list, err
	}
	list.Failures, err = p.accounts.RecentFailures(r.Context())
	return list, err
}

func (p userPages) list(r *Request) error {
	list, err := p.read(r)
	if err != nil {
		return err
	}
	return r.Render(templates.UsersPage(list, "", auth.RoleSupport))
}

func (p userPages) invite(r *Request) error {
	email, role := r.Field("email"), auth.Role(r.Field("role"))
	link, problem := p.accounts.Invite(r.Context(), r.Actor(), email, role)
	if problem == nil {
		return r.Reveal(usersPath, r.PublicURL+link, sendLink, email)
	}
	list, err := p.read(r)
	if err != nil {
		return err
	}
	return r.RenderProblem(problem, templates.UsersPage(list, email, role))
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
	if err := p.accounts.SetRole(r.Context(), r.Actor(), user.ID, role, tickedTokens(r)...); err != nil {
		return err
	}
	next := usersPath
	if user.ID == r.Principal.UserID && !role.Can(auth.ManageUsers) {
		next = accountPath
	}
	return r.Done(next, "%s now has the %s role.%s", user.Email, role, p.tokensLeft(r, user))
}

func (p userPages) disable(r *Request, user auth.User) error {
	if err := p.accounts.SetDisabled(r.Context(), r.Actor(), user.ID, true, tickedTokens(r)...); err != nil {
		return err
	}
	return r.Done(usersPath, "%s is disabled and signed out everywhere.%s", user.Email, p.tokensLeft(r, user))
}

func (p userPages) enable(r *Request, user auth.User) error {
	if err := p.accounts.SetDisabled(r.Context(), r.Actor(), user.ID, false); err != nil {
		return err
	}
	return r.Done(usersPath, "%s is enabled again.", user.Email)
}

func (p userPages) reinvite(r *Request, user auth.User) error {
	link, err := p.accounts.Reinvite(r.Context(), r.Actor(), user.ID, r.Field("two_step") == "keep")
	if err != nil {
		return err
	}
	return r.Reveal(usersPath, r.PublicURL+link, sendLink, user.Email)
}

func (p userPages) cancelLink(r *Request, user auth.User) error {
	if err := p.accounts.CancelLink(r.Context(), r.Actor(), user.ID, shownLink(r)); err != nil {
		return err
	}
	return r.Done(usersPath, "The link for %s is cancelled.", user.Email)
}

// shownLink is when the link that the form showed was made. Anything unreadable matches no link.
func shownLink(r *Request) time.Time {
	createdAt, _ := time.Parse(time.RFC3339Nano, r.Field(templates.LinkField))
	return createdAt
}

func tickedTokens(r *Request) (ids []int64) {
	for _, text := range r.PostForm[templates.RevokeField] {
		if id, err := strconv.ParseInt(text, 10, 64); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// tokensLeft is a sentence about the tokens that have outlived a removed admin, who may have made some since the form was shown.
func (p userPages) tokensLeft(r *Request, user auth.User) string {
	tokens, err := p.accounts.Tokens(r.Context())
	if err != nil {
		return " Check under API tokens whether any that they created still work."
	}
	left := templates.WorkingTokensOf(user, tokens)
	if len(left) == 0 || !left[0].CreatorRemoved {
		return ""
	}
	return " " + kit.Plural(len(left), "API token that they created still works.", "API tokens that they created still work.")
}
