package views

import (
	"time"

	"tallyhook/internal/audit"
	"tallyhook/internal/export"
)

// AuditColumns are the columns of an export of the audit log.
func AuditColumns() export.Fields[audit.Entry] {
	type row = audit.Entry
	return export.Fields[row]{
		export.IDField("id", "Id", func(e row) string { return number(e.ID) }),
		export.TimeField("at", "Time", func(e row) time.Time { return e.At }),
		export.TextField("actor", "Actor", func(e row) audit.Actor { return e.Actor }),
		export.TextField("action", "Action", func(e row) string { return e.Action }),
		export.IDField("subject", "Subject", func(e row) string { return e.Subject }),
		export.TextField("reason", "Reason", func(e row) string { return e.Reason }),
		export.TextField("before", "Before", func(e row) string { return e.Before }),
		export.TextField("after", "After", func(e row) string { return e.After }),
	}
}
