package dashboard

import (
	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/platform/route"
	"tallyhook/internal/postgres"
	"tallyhook/web/templates"
)

// AuditPages show the audit log.
type AuditPages struct {
	DB postgres.Querier
}

// Routes lists the pages.
func (p AuditPages) Routes() []Route {
	return []Route{
		{Pattern: "GET /audit", Permission: auth.ReadAudit, Handler: Filtered(p.list)},
		{Pattern: "GET /audit/{id}", Permission: auth.ReadAudit, Handler: p.show},
	}
}

func (p AuditPages) list(r *Request) error {
	page, err := route.List(r.Request, r.Zone, p.DB, audit.ReadFilter, audit.List)
	if err != nil {
		return err
	}
	choices, err := audit.FilterChoices(r.Context(), p.DB)
	if err != nil {
		return err
	}
	return r.Render(templates.AuditLogPage(page, choices))
}

func (p AuditPages) show(r *Request) error {
	id, err := r.ID()
	if err != nil {
		return err
	}
	entry, err := audit.Get(r.Context(), p.DB, id)
	if err != nil {
		return err
	}
	return r.Render(templates.AuditEntryPage(entry))
}
