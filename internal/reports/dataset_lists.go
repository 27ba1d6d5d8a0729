package reports

import (
	"context"

	"tallyhook/internal/audit"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/notify"
	"tallyhook/internal/postgres"
	"tallyhook/internal/views"
)

// bothModes warns that a file's totals take in test payments, which a report's do not.
func bothModes(mode ledger.Mode) []string {
	if mode != "" {
		return nil
	}
	return []string{"mode: live and test"}
}

func entryList() list[ledger.EntryFilter, rules.Entry] {
	return list[ledger.EntryFilter, rules.Entry]{
		title: "Credits", dated: "booked", filter: ledger.ReadEntryFilter, page: ledger.ListEntries, count: ledger.CountEntries,
		implied: func(filter ledger.EntryFilter) []string {
			if filter.Kind == rules.EntryCredit {
				return append(bothModes(filter.Mode), "credits only, without refunds or other changes")
			}
			return bothModes(filter.Mode)
		},
		fields: views.CreditColumns(),
	}
}

func paymentList() list[ledger.PaymentFilter, *rules.Payment] {
	return list[ledger.PaymentFilter, *rules.Payment]{
		title: "Payments", dated: "first seen", filter: ledger.ReadPaymentFilter, page: ledger.ListPayments, count: ledger.CountPayments,
		implied: func(filter ledger.PaymentFilter) []string { return bothModes(filter.Mode) },
		fields:  views.PaymentColumns(),
	}
}

func mismatchList() list[mismatches.Filter, *rules.Mismatch] {
	return list[mismatches.Filter, *rules.Mismatch]{
		title: "Mismatches", dated: "opened", filter: mismatches.ReadFilter, page: mismatches.List, count: mismatches.Count,
		fields: views.MismatchColumns(),
	}
}

func deliveryList() list[deliveries.Filter, deliveries.Delivery] {
	return list[deliveries.Filter, deliveries.Delivery]{
		title: "Deliveries", dated: "received", filter: deliveries.ReadFilter, page: deliveries.List, count: deliveries.Count,
		fields: views.DeliveryColumns(),
	}
}

func notificationList() list[notify.Filter, notify.Notification] {
	return list[notify.Filter, notify.Notification]{
		title: "Notifications", dated: "created", filter: notify.ReadFilter, page: notify.List,
		count: func(ctx context.Context, db postgres.Querier, filter notify.Filter, limit int) (int64, error) {
			return notify.Count(ctx, db, filter, int64(limit))
		},
		fields: views.NotificationColumns(),
	}
}

func auditList() list[audit.Filter, audit.Entry] {
	return list[audit.Filter, audit.Entry]{
		title: "Audit log", dated: "done", filter: audit.ReadFilter, page: audit.List, count: audit.Count,
		fields: views.AuditColumns(),
	}
}
