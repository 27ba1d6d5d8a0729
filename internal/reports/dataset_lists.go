package reports

import (
	"cmp"
	"context"

	"tallyhook/internal/audit"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/notify"
	"tallyhook/internal/orders"
	"tallyhook/internal/payouts"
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
		title: "Credits", filter: ledger.ReadEntryFilter, page: ledger.ListEntries, count: ledger.CountEntries,
		dated: func(filter ledger.EntryFilter) string { return string(cmp.Or(filter.By, ledger.ByBooking)) },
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
		title: "Payments", dated: always[ledger.PaymentFilter]("first seen"), filter: ledger.ReadPaymentFilter, page: ledger.ListPayments, count: ledger.CountPayments,
		implied: func(filter ledger.PaymentFilter) []string { return bothModes(filter.Mode) },
		fields:  views.PaymentColumns(),
	}
}

func orderList() list[orders.Filter, rules.Order] {
	return list[orders.Filter, rules.Order]{
		title: "Orders", dated: always[orders.Filter]("registered"), filter: orders.ReadFilter, page: orders.List, count: orders.Count,
		fields: views.OrderColumns(),
	}
}

func refundList() list[ledger.RecordFilter, ledger.Refund] {
	return list[ledger.RecordFilter, ledger.Refund]{
		title: "Refunds", dated: always[ledger.RecordFilter]("created"), filter: ledger.ReadRefundFilter, page: ledger.ListRefunds, count: ledger.CountRefunds,
		implied: func(filter ledger.RecordFilter) []string { return bothModes(filter.Mode) },
		fields:  views.RefundColumns(),
	}
}

func disputeList() list[ledger.RecordFilter, ledger.Dispute] {
	return list[ledger.RecordFilter, ledger.Dispute]{
		title: "Disputes", dated: always[ledger.RecordFilter]("opened"), filter: ledger.ReadDisputeFilter, page: ledger.ListDisputes, count: ledger.CountDisputes,
		implied: func(filter ledger.RecordFilter) []string { return bothModes(filter.Mode) },
		fields:  views.DisputeColumns(),
	}
}

func payoutList() list[payouts.Filter, payouts.Payout] {
	return list[payouts.Filter, payouts.Payout]{
		title: "Payouts", dated: always[payouts.Filter]("created"), filter: payouts.ReadFilter, page: payouts.List, count: payouts.Count,
		fields: views.PayoutColumns(),
	}
}

func movementList() list[payouts.MovementFilter, payouts.Movement] {
	return list[payouts.MovementFilter, payouts.Movement]{
		title: "Movements", dated: always[payouts.MovementFilter]("effective"), filter: payouts.ReadMovementFilter, page: payouts.ListMovements, count: payouts.CountMovements,
		fields: views.MovementColumns(),
	}
}

func mismatchList() list[mismatches.Filter, *rules.Mismatch] {
	return list[mismatches.Filter, *rules.Mismatch]{
		title: "Mismatches", dated: always[mismatches.Filter]("opened"), filter: mismatches.ReadFilter, page: mismatches.List, count: mismatches.Count,
		fields: views.MismatchColumns(),
	}
}

func deliveryList() list[deliveries.Filter, deliveries.Delivery] {
	return list[deliveries.Filter, deliveries.Delivery]{
		title: "Deliveries", dated: always[deliveries.Filter]("received"), filter: deliveries.ReadFilter, page: deliveries.List, count: deliveries.Count,
		fields: views.DeliveryColumns(),
	}
}

func notificationList() list[notify.Filter, notify.Notification] {
	return list[notify.Filter, notify.Notification]{
		title: "Notifications", dated: always[notify.Filter]("created"), filter: notify.ReadFilter, page: notify.List,
		count: func(ctx context.Context, db postgres.Querier, filter notify.Filter, limit int) (int64, error) {
			return notify.Count(ctx, db, filter, int64(limit))
		},
		fields: views.NotificationColumns(),
	}
}

func auditList() list[audit.Filter, audit.Entry] {
	return list[audit.Filter, audit.Entry]{
		title: "Audit log", dated: always[audit.Filter]("logged"), filter: audit.ReadFilter, page: audit.List, count: audit.Count,
		fields: views.AuditColumns(),
	}
}
