package dashboard

import (
	"cmp"
	"strconv"

	"tallyhook/internal/auth"
	"tallyhook/web/templates"
)

const tokensPath = "/tokens"

type tokenPages struct {
	accounts *auth.Accounts
}

func (p tokenPages) Routes() []Route {
	return []Route{
		{Pattern: "GET /tokens", Permission: auth.ManageUsers, Handler: p.list},
		{Pattern: "POST /tokens", Permission: auth.ManageUsers, Handler: p.create},
		{Pattern: "POST /tokens/{id}/revoke", Permission: auth.ManageUsers, Handler: p.revoke},
	}
}

func (p tokenPages) list(r *Request) error {
	tokens, err := p.accounts.Tokens(r.Context())
	if err != nil {
		return err
	}
	return r.Render(templates.TokensPage(tokens, p.accounts.HasAdminToken(), templates.TokenForm{Role: auth.RoleOrders, Days: "90"}))
}

func (p tokenPages) create(r *Request) error {
	form := templates.TokenForm{Name: r.Field("name"), Role: auth.Role(r.Field("role")), Days: cmp.Or(r.Field("days"), "0")}
	days, err := strconv.Atoi(form.Days)
	if err != nil {
		days = -1 // It is refused with the limits, like any other number out of range.
	}
	secret, problem := p.accounts.CreateExpiringToken(r.Context(), r.Actor(), form.Name, form.Role, days)
	if problem == nil {
		return r.Reveal(tokensPath, secret, "Copy the token %s now. It is not shown again.", form.Name)
	}
	tokens, err := p.accounts.Tokens(r.Context())
	if err != nil {
		return err
	}
	return r.RenderProblem(problem, templates.TokensPage(tokens, p.accounts.HasAdminToken(), form))
}

func (p tokenPages) revoke(r *Request) error {
	id, err := r.ID()
	if err != nil {
		return err
	}
	name, err := p.accounts.RevokeToken(r.Context(), r.Actor(), id)
	if err != nil {
		return r.Refuse(tokensPath, err)
	}
	return r.Done(tokensPath, "The token %s is revoked.", name)
}
