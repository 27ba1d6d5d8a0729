package ledger

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// save writes everything that the book's rules changed, and queues its notifications.
func (s *Service) save(ctx context.Context, tx pgx.Tx, b *book) error {
	if len(b.messages) > 0 {
		counts, err := s.outbox.Enqueue(ctx, tx, b.messages)
		if err != nil {
			return err
		}
		for index, credit := range b.announced {
			credit.Notifications = counts[index]
		}
	}
	if err := b.avoidClosedMonths(ctx, tx); err != nil {
		return err
	}
	if err := b.savePayments(ctx, tx); err != nil {
		return fmt.Errorf("write payments: %w", err)
	}
	var batch pgx.Batch
	if len(b.entries) > 0 {
		set := append(postgres.Set[*Entry]{postgres.Col("payment", "bigint", func(e *Entry) int64 { return b.payments[e.Key].ID })}, entrySet...)
		batch.Queue(set.Insert("entries"), set.Args(b.entries)...)
	}
	if changed := b.changedMismatches.rows; len(changed) > 0 {
		batch.Queue(mismatchSet.Upsert("mismatches", "subject, kind")+` RETURNING id, subject, kind`, mismatchSet.Args(changed)...).
			Query(b.numberMismatches)
	}
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return fmt.Errorf("write the books: %w", err)
	}
	return nil
}

// avoidClosedMonths moves entries that a slow clock dated in a closed month to the start of the open books.
// Closing takes the lock that tx holds, so no month can close between this and the commit.
func (b *book) avoidClosedMonths(ctx context.Context, tx pgx.Tx) error {
	if len(b.entries) == 0 {
		return nil
	}
	var open time.Time
	if err := tx.QueryRow(ctx, `SELECT greatest(max(ends_at), $1) FROM closed_periods`, b.now).Scan(&open); err != nil {
		return fmt.Errorf("read the closed months: %w", err)
	}
	if !open.After(b.now) {
		return nil
	}
	for _, entry := range b.entries {
		if entry.BookedAt = open; entry.Kind == EntryCredit {
			b.payments[entry.Key].CreditedAt = open
		}
	}
	return nil
}

func (b *book) savePayments(ctx context.Context, tx pgx.Tx) error {
	var released, holding, created []*Payment
	for _, p := range b.changedPayments.rows {
		switch {
		case p.ID == 0:
			created = append(created, p)
		case p.holdsOrder:
			holding = append(holding, p)
		default:
			released = append(released, p)
		}
	}
	var batch pgx.Batch
	// Uniqueness is checked row by row, so a payment must let go of an order before another takes it.
	if known := slices.Concat(released, holding); len(known) > 0 {
		batch.Queue(paymentSet.Upsert("payments", "payment_id, source"), paymentSet.Args(known)...)
	}
	if len(created) > 0 {
		batch.Queue(paymentSet.Insert("payments")+` RETURNING id, source, payment_id`, paymentSet.Args(created)...).Query(b.numberPayments)
	}
	return tx.SendBatch(ctx, &batch).Close()
}

func (b *book) numberPayments(rows pgx.Rows) error {
	var id int64
	var key Key
	_, err := pgx.ForEachRow(rows, []any{&id, &key.Source, &key.PaymentID}, func() error {
		b.payments[key].ID = id
		return nil
	})
	return err
}

func (b *book) numberMismatches(rows pgx.Rows) error {
	var id int64
	var key mismatchKey
	_, err := pgx.ForEachRow(rows, []any{&id, &key.subject, &key.kind}, func() error {
		b.mismatches[key].ID = id
		return nil
	})
	return err
}

func numeric(amount payment.Amount) *string { return postgres.Null(amount.String()) }

var paymentSet = postgres.Set[*Payment]{
	postgres.Col("source", "text", func(p *Payment) string { return p.Source }),
	postgres.Col("payment_id", "text", func(p *Payment) string { return p.PaymentID }),
	postgres.Col("facts", "json", func(p *Payment) *string { return postgres.JSONText(&p.Facts) }),
	postgres.Col("standing", "text", func(p *Payment) string { return string(p.Standing) }),
	postgres.Col("credited_amount", "numeric", func(p *Payment) *string { return numeric(p.Credit.Amount) }),
	postgres.Col("credited_currency", "text", func(p *Payment) string { return p.Credit.Currency }),
	postgres.Col("booked_refund", "numeric", func(p *Payment) *string { return numeric(p.bookedRefund) }),
	postgres.Col("credited_at", "timestamptz", func(p *Payment) *time.Time { return postgres.Null(p.CreditedAt) }),
	postgres.Col("via", "text", func(p *Payment) string { return string(p.Via) }),
	postgres.Col("event_key", "text", func(p *Payment) string { return p.EventKey }),
	postgres.Col("confirmed", "boolean", func(p *Payment) bool { return p.Confirmed }),
	postgres.Col("holds_order", "boolean", func(p *Payment) bool { return p.holdsOrder }),
	postgres.Col("version", "integer", func(p *Payment) int { return p.Version }),
	postgres.Col("first_seen_at", "timestamptz", func(p *Payment) time.Time { return p.FirstSeenAt }),
	postgres.Col("changed_at", "timestamptz", func(p *Payment) time.Time { return p.ChangedAt }),
	postgres.Col("order_id", "text", func(p *Payment) string { return p.Facts.OrderID }),
	postgres.Col("state", "text", func(p *Payment) string { return string(p.State()) }),
	postgres.Col("test", "boolean", func(p *Payment) bool { return p.Facts.Test }),
	postgres.Col("amount", "numeric", func(p *Payment) *string { return numeric(p.Worth().Amount) }),
	postgres.Col("currency", "text", func(p *Payment) string { return p.Worth().Currency }),
	postgres.Col("refunded_amount", "numeric", func(p *Payment) *string { return numeric(p.Refunded()) }),
	postgres.Col("created_at", "timestamptz", func(p *Payment) *time.Time { return postgres.Null(p.Facts.CreatedAt) }),
	postgres.Col("payment_term", "bigint", func(p *Payment) int64 { return listing.Term(p.PaymentID) }),
	postgres.Col("order_term", "bigint", func(p *Payment) *int64 { return listing.OptionalTerm(p.Facts.OrderID) }),
	postgres.Col("customer_term", "bigint", func(p *Payment) *int64 { return listing.OptionalTerm(p.Facts.Customer) }),
	postgres.Col("tx_term", "bigint", func(p *Payment) *int64 { return listing.OptionalTerm(p.Facts.TxHash) }),
	postgres.Col("address_term", "bigint", func(p *Payment) *int64 { return listing.OptionalTerm(p.Facts.Address) }),
}

var entrySet = postgres.Set[*Entry]{
	postgres.Col("source", "text", func(e *Entry) string { return e.Source }),
	postgres.Col("kind", "text", func(e *Entry) string { return string(e.Kind) }),
	postgres.Col("amount", "numeric", func(e *Entry) *string { return numeric(e.Money.Amount) }),
	postgres.Col("currency", "text", func(e *Entry) string { return e.Money.Currency }),
	postgres.Col("test", "boolean", func(e *Entry) bool { return e.Test }),
	postgres.Col("booked_at", "timestamptz", func(e *Entry) time.Time { return e.BookedAt }),
	postgres.Col("via", "text", func(e *Entry) string { return string(e.Via) }),
	postgres.Col("event_key", "text", func(e *Entry) string { return e.EventKey }),
	postgres.Col("confirmed", "boolean", func(e *Entry) bool { return e.Confirmed }),
	postgres.Col("run_id", "bigint", func(e *Entry) *int64 { return postgres.Null(e.RunID) }),
	postgres.Col("mismatch_id", "bigint", func(e *Entry) *int64 { return postgres.Null(e.MismatchID) }),
	postgres.Col("coin", "text", func(e *Entry) string { return e.Coin }),
	postgres.Col("network_fee", "numeric", func(e *Entry) *string { return numeric(e.NetworkFee) }),
	postgres.Col("overpaid", "numeric", func(e *Entry) *string { return numeric(e.Overpaid) }),
	postgres.Col("provider_fee", "numeric", func(e *Entry) *string { return numeric(e.ProviderFee.Amount) }),
	postgres.Col("provider_fee_currency", "text", func(e *Entry) string { return e.ProviderFee.Currency }),
	postgres.Col("notifications", "integer", func(e *Entry) int { return e.Notifications }),
}

var mismatchSet = postgres.Set[*Mismatch]{
	postgres.Col("kind", "text", func(m *Mismatch) string { return string(m.Kind) }),
	postgres.Col("subject", "text", func(m *Mismatch) string { return m.subject }),
	postgres.Col("against", "text", func(m *Mismatch) string { return string(m.Against) }),
	postgres.Col("state", "text", func(m *Mismatch) string { return string(m.State) }),
	postgres.Col("source", "text", func(m *Mismatch) string { return m.Source }),
	postgres.Col("payment_id", "text", func(m *Mismatch) string { return m.PaymentID }),
	postgres.Col("order_id", "text", func(m *Mismatch) string { return m.OrderID }),
	postgres.Col("summary", "text", func(m *Mismatch) string { return m.Summary }),
	postgres.Col("amount", "numeric", func(m *Mismatch) *string { return numeric(m.Money.Amount) }),
	postgres.Col("currency", "text", func(m *Mismatch) string { return m.Money.Currency }),
	postgres.Col("ours", "json", func(m *Mismatch) *string { return postgres.JSONText(&m.Ours) }),
	postgres.Col("theirs", "json", func(m *Mismatch) *string { return postgres.JSONText(&m.Theirs) }),
	postgres.Col("report", "json", func(m *Mismatch) *string { return postgres.JSONText(m.report) }),
	postgres.Col("fingerprint", "text", func(m *Mismatch) string { return m.Fingerprint }),
	postgres.Col("cause", "text", func(m *Mismatch) string { return string(m.Cause) }),
	postgres.Col("via", "text", func(m *Mismatch) string { return string(m.Via) }),
	postgres.Col("run_id", "bigint", func(m *Mismatch) *int64 { return postgres.Null(m.RunID) }),
	postgres.Col("opened_at", "timestamptz", func(m *Mismatch) time.Time { return m.OpenedAt }),
	postgres.Col("closed_at", "timestamptz", func(m *Mismatch) *time.Time { return postgres.Null(m.ClosedAt) }),
	postgres.Col("closed_by", "text", func(m *Mismatch) string { return string(m.ClosedBy) }),
	postgres.Col("reason", "text", func(m *Mismatch) string { return m.Reason }),
	postgres.Col("first_approver", "text", func(m *Mismatch) string { return string(m.FirstApprover) }),
	postgres.Col("agreed_plan", "text", func(m *Mismatch) string { return m.agreedPlan }),
	postgres.Col("linked_order", "text", func(m *Mismatch) string { return m.LinkedOrder }),
	postgres.Col("payment_term", "bigint", func(m *Mismatch) *int64 { return listing.OptionalTerm(m.PaymentID) }),
	postgres.Col("order_term", "bigint", func(m *Mismatch) *int64 { return listing.OptionalTerm(m.OrderID) }),
}
