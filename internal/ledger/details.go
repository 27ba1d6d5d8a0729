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

// AddDetails adds details to those of the payments that are on record. Details move no money, so a
// payment is settled only if they show that a statement has named it by another id.
func (s *Service) AddDetails(ctx context.Context, tx pgx.Tx, details map[rules.Key]payment.Details) error {
	if len(details) == 0 {
		return nil
	}
	if err := Lock(ctx, tx); err != nil {
		return err
	}
	payments, err := FindPayments(ctx, tx, slices.Collect(maps.Keys(details)))
	if err != nil {
		return err
	}
	var changed []*rules.Payment
	for _, p := range payments {
		if facts := p.Facts.WithDetails(details[p.Key]); !slices.Equal(facts.Details, p.Facts.Details) {
			p.Facts, changed = facts, append(changed, p)
		}
	}
	if err := keepErased(ctx, tx, rules.Changes{Payments: changed}); err != nil {
		return err
	}
	var batch pgx.Batch
	var aliased []rules.Key
	queueAliased(&batch, &aliased, changed)
	if err := saveDetails(ctx, tx, &batch, changed, changed); err != nil || len(aliased) == 0 {
		return err
	}
	return s.settle(ctx, tx, rules.Settling{Keys: aliased, Via: rules.ViaWebhook})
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
