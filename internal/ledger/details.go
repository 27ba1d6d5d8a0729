package ledger

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/postgres"
)

// AddDetails adds what reports say of who paid, and for what, to those of their payments that are on record. A payment is
// settled only if that bears on its order, or shows that a statement has named it by another id. While upgrading, no app is told what a payment is for.
func (s *Service) AddDetails(ctx context.Context, tx pgx.Tx, reports map[rules.Key]payment.Report, upgrading bool) error {
	if len(reports) == 0 {
		return nil
	}
	if err := Lock(ctx, tx); err != nil {
		return err
	}
	payments, err := FindPayments(ctx, tx, slices.Collect(maps.Keys(reports)))
	if err != nil {
		return err
	}
	var changed []*rules.Payment
	// What an earlier release stored has yet to inherit its orders, which a sample takes for granted.
	scope := Scope{sampled: !upgrading}
	for _, p := range payments {
		report := reports[p.Key]
		switch facts := p.Facts.WithDetailsOf(report); {
		case slices.Equal(facts.Details, p.Facts.Details) && maps.Equal(facts.Metadata, p.Facts.Metadata) && facts.Renewal == p.Facts.Renewal:
		case facts.Details.Best(payment.SubscriptionID) != "" || !slices.Equal(facts.OrderIDs(), p.Facts.OrderIDs()):
			scope.AddRecord(p.Source, rules.Record{PaymentID: p.PaymentID, Report: &report})
		default:
			p.Facts, changed = facts, append(changed, p)
		}
	}
	if err := keepErased(ctx, tx, rules.Changes{Payments: changed}); err != nil {
		return err
	}
	var batch pgx.Batch
	queueAliased(&batch, &scope.Keys, changed)
	if err := saveDetails(ctx, tx, &batch, changed, changed); err != nil || len(scope.Keys) == 0 {
		return err
	}
	return s.change(ctx, tx, scope, func(book *rules.Book) {
		for _, key := range scope.Keys {
			book.Describe(key, reports[key], upgrading)
		}
	})
}

// detailSet is the columns that follow a payment's details, and those that a release left empty.
var detailSet = append(paymentSet.Only("facts", "customer_term", "paid_at"), postgres.Col("id", "bigint", func(p *rules.Payment) int64 { return p.ID }))

// saveDetails rewrites the detailSet of some payments, and adds the terms of others, at the end of a batch that it then sends.
func saveDetails(ctx context.Context, tx pgx.Tx, batch *pgx.Batch, rewritten, indexed []*rules.Payment) error {
	if len(rewritten) > 0 {
		batch.Queue(`
			UPDATE payments SET facts = input.facts, customer_term = input.customer_term, paid_at = input.paid_at
			FROM `+detailSet.From()+` WHERE payments.id = input.id AND payments.id = ANY ($4)`, detailSet.Args(rewritten)...)
	}
	queuePaymentTerms(batch, indexed)
	if err := tx.SendBatch(ctx, batch).Close(); err != nil {
		return fmt.Errorf("write the payments' details: %w", err)
	}
	return nil
}

// IndexPayments gives the payments whose rows are numbered from first to last the date and the terms by which they are found.
func IndexPayments(ctx context.Context, tx pgx.Tx, first, last int64) error {
	if err := Lock(ctx, tx); err != nil {
		return err
	}
	payments, err := postgres.Collect(ctx, tx, scanPayment, `SELECT `+paymentColumns+` FROM payments WHERE id BETWEEN $1 AND $2 AND paid_at IS NULL`, first, last)
	if err != nil {
		return err
	}
	paid := slices.DeleteFunc(slices.Clone(payments), func(p *rules.Payment) bool { return p.PaidAt().IsZero() })
	return saveDetails(ctx, tx, &pgx.Batch{}, paid, payments)
}

// IndexMismatches is IndexPayments for mismatches.
func IndexMismatches(ctx context.Context, tx pgx.Tx, first, last int64) error {
	if err := Lock(ctx, tx); err != nil {
		return err
	}
	mismatches, err := SelectMismatches(ctx, tx, `WHERE id BETWEEN $1 AND $2`, first, last)
	if err != nil {
		return err
	}
	return saveMismatchTerms(ctx, tx, mismatches)
}
