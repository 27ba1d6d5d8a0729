package dashboard

import (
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
	return r.Render(templates.TokensPage(tokens, p.accounts.HasAdminToken(), "", auth.RoleOrders))
}

func (p tokenPages) create(r *Request) error {
	name, role := r.Field("name"), auth.Role(r.Field("role"))
	secret, problem := p.accounts.CreateToken(r.Context(), r.Actor(), name, role)
	if problem == nil {
		return r.Reveal(tokensPath, secret, "Copy the token %s now. It is not shown again.", name)
	}
	tokens, err := p.accounts.Tokens(r.Context())
	if err != nil {
		return err
	}
	return r.RenderProblem(problem, templates.TokensPage(tokens, p.accounts.HasAdminToken(), name, role))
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
