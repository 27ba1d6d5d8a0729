package reports

import (
	"time"

	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/payment"
)

// bothModes warns that a file's totals take in test payments, which a report's do not.
func bothModes(mode ledger.Mode) []string {
	if mode != "" {
		return nil
	}
	return []string{"mode: live and test"}
}

func entryList() list[ledger.EntryFilter, rules.Entry] {
	type row = rules.Entry
	return list[ledger.EntryFilter, row]{
		title: "Credits", dated: "booked", parse: ledger.ParseEntryFilter, page: ledger.ListEntries, count: ledger.CountEntries,
		implied: func(filter ledger.EntryFilter) []string {
			if filter.Kind == rules.EntryCredit {
				return append(bothModes(filter.Mode), "credits only, without refunds or other changes")
			}
			return bothModes(filter.Mode)
		},
		fields: fields[row]{
			id("id", "Entry", func(e row) string { return number(e.ID) }),
			moment("credited_at", "Booked", func(e row) time.Time { return e.BookedAt }),
			text("source", "Source", func(e row) string { return e.Source }),
			id("payment_id", "Payment id", func(e row) string { return e.PaymentID }),
			id("order_id", "Order id", func(e row) string { return e.OrderID }),
			text("kind", "Kind", func(e row) rules.EntryKind { return e.Kind }),
			amount("amount", "Amount", "currency", func(e row) payment.Amount { return e.Money.Amount }),
			text("currency", "Currency", func(e row) string { return e.Money.Currency }),
			text("via", "Via", func(e row) rules.Via { return e.Via }),
			text("adjusts", "Adjusts", func(e row) string { return e.Adjusts }),
			flag("test", "Test", func(e row) bool { return e.Test }),
			optionalAmount("network_fee", "Network fee", "coin", func(e row) payment.Amount { return e.NetworkFee }).notPrinted(),
			optionalAmount("overpaid", "Overpaid", "coin", func(e row) payment.Amount { return e.Overpaid }).notPrinted(),
			text("coin", "Coin", func(e row) string { return e.Coin }).notPrinted(),
			optionalAmount("provider_fee", "Provider fee", "provider_fee_currency", func(e row) payment.Amount { return e.ProviderFee.Amount }).notPrinted(),
			text("provider_fee_currency", "Provider fee currency", func(e row) string { return e.ProviderFee.Currency }).notPrinted(),
			id("event_id", "Event id", func(e row) string { return e.EventKey }).notPrinted(),
		},
	}
}

func paymentList() list[ledger.PaymentFilter, *rules.Payment] {
	type row = *rules.Payment
	return list[ledger.PaymentFilter, row]{
		title: "Payments", dated: "first seen", parse: ledger.ParsePaymentFilter, page: ledger.ListPayments, count: ledger.CountPayments,
		implied: func(filter ledger.PaymentFilter) []string { return bothModes(filter.Mode) },
		fields: fields[row]{
			moment("first_seen_at", "First seen", func(p row) time.Time { return p.FirstSeenAt }),
			text("source", "Source", func(p row) string { return p.Source }),
			id("payment_id", "Payment id", func(p row) string { return p.PaymentID }),
			id("order_id", "Order id", func(p row) string { return p.Facts.OrderID }),
			text("state", "State", row.State),
			text("standing", "Standing", func(p row) rules.Standing { return p.Standing }),
			amount("amount", "Amount", "currency", func(p row) payment.Amount { return p.Worth().Amount }),
			text("currency", "Currency", func(p row) string { return p.Worth().Currency }),
			optionalAmount("credited_amount", "Credited", "currency", func(p row) payment.Amount {
				if p.Standing != rules.Credited {
					return payment.Amount{}
				}
				return p.Credit.Amount
			}),
			amount("refunded_amount", "Refunded", "currency", row.Refunded),
			moment("credited_at", "Credited at", func(p row) time.Time { return p.CreditedAt }).notPrinted(),
			text("via", "Via", func(p row) rules.Via { return p.Via }).notPrinted(),
			flag("test", "Test", func(p row) bool { return p.Facts.Test }),
			text("kind", "Kind", row.Kind).notPrinted(),
			id("customer", "Customer", func(p row) string { return p.Facts.Customer }).notPrinted(),
			text("coin", "Coin", func(p row) string { return p.Facts.Coin }).notPrinted(),
			optionalAmount("received_amount", "Received", "", func(p row) payment.Amount { return p.Facts.Received }).notPrinted(),
			id("tx_hash", "Transaction", func(p row) string { return p.Facts.TxHash }).notPrinted(),
		},
	}
}

func mismatchList() list[mismatches.Filter, *rules.Mismatch] {
	type row = *rules.Mismatch
	return list[mismatches.Filter, row]{
		title: "Mismatches", dated: "opened", parse: mismatches.ParseFilter, page: mismatches.List, count: mismatches.Count,
		fields: fields[row]{
			id("id", "Id", func(m row) string { return number(m.ID) }),
			moment("opened_at", "Opened", func(m row) time.Time { return m.OpenedAt }),
			text("source", "Source", func(m row) string { return m.Source }),
			text("kind", "Kind", func(m row) rules.MismatchKind { return m.Kind }),
			text("state", "State", func(m row) rules.MismatchState { return m.State }),
			id("payment_id", "Payment id", func(m row) string { return m.PaymentID }),
			id("order_id", "Order id", func(m row) string { return m.OrderID }),
			amount("amount", "At stake", "currency", func(m row) payment.Amount { return m.Money.Amount }),
			text("currency", "Currency", func(m row) string { return m.Money.Currency }),
			text("summary", "Summary", func(m row) string { return m.Summary }),
			text("cause", "Cause", func(m row) rules.Cause { return m.Cause }).notPrinted(),
			id("run_id", "Run", func(m row) string { return number(m.RunID) }).notPrinted(),
			moment("closed_at", "Closed", func(m row) time.Time { return m.ClosedAt }).notPrinted(),
			text("closed_by", "Closed by", func(m row) string { return m.ClosedBy }),
			text("reason", "Reason", func(m row) string { return m.Reason }),
		},
	}
}
