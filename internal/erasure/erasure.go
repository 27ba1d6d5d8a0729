// Package erasure removes what says who one customer is, from every table that holds a copy, and leaves the books as they are.
package erasure

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger"
	"tallyhook/internal/notify"
	"tallyhook/internal/orders"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/plural"
	"tallyhook/internal/platform/wait"
	"tallyhook/internal/sources"
)

const (
	// MaxReasonBytes bounds the reason for an erasure.
	MaxReasonBytes = 500
	sweepEvery     = 500 * time.Millisecond
	sweepBatch     = 500
)

// Service erases customers.
type Service struct {
	pool    *pgxpool.Pool
	sources *sources.Store
	logger  *slog.Logger
}

// New returns a Service. Call Run to have late bodies erased.
func New(pool *pgxpool.Pool, store *sources.Store, logger *slog.Logger) *Service {
	return &Service{pool: pool, sources: store, logger: logger}
}

// Request asks for an erasure.
type Request struct {
	Subject
	// Digest, if set, is that of the Plan which the admin was shown. Nothing is erased if the plan has changed since.
	Digest string
	// Reason goes into the audit log, so it may not name the customer.
	Reason string
}

// Result is what an erasure did.
type Result struct {
	Plan
	// Waiting counts the bodies that are still to be processed or forwarded. They go as soon as that is done.
	Waiting int
}

// Sentence tells the outcome without naming the customer.
func (r Result) Sentence() string {
	if r.Empty() {
		return "No records were found for this customer, so nothing was erased."
	}
	sentence := fmt.Sprintf("The customer was erased from %s, %s and %s.", plural.Grouped(int64(len(r.Payments)), "payment", "payments"),
		plural.Grouped(int64(len(r.Orders)), "order", "orders"), plural.Grouped(int64(r.Bodies), "webhook", "webhooks"))
	if r.Waiting > 0 {
		sentence += fmt.Sprintf(" %s still to be processed or forwarded, and will be erased after that.", plural.Grouped(int64(r.Waiting), "body is", "bodies are"))
	}
	return sentence
}

// Erase carries out the subject's Plan in one transaction, and audits it. Erasing again finds nothing, and does nothing.
func (s *Service) Erase(ctx context.Context, actor audit.Actor, request Request) (result Result, err error) {
	if result.Plan, err = s.Plan(ctx, request.Subject); err != nil {
		return result, err
	}
	if err := fault.CheckText("The reason", request.Reason, MaxReasonBytes); err != nil || result.Empty() {
		return result, fault.At("reason", err)
	}
	if request.Digest != "" && request.Digest != result.Digest {
		return result, fault.New(fault.Conflict, "This customer's records have changed since you reviewed them, so nothing was erased. Review them and confirm again.")
	}
	if result.isNamedIn(request.Reason) {
		return result, fault.At("reason", fault.New(fault.Invalid, "The reason names the customer, and the audit log can never be erased. Give a ticket number instead."))
	}
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) (err error) {
		result.Waiting, err = result.carryOut(ctx, tx)
		if err != nil {
			return err
		}
		return audit.Record(ctx, tx, result.auditEntries(actor, request.Reason)...)
	})
	if err == nil {
		wait.LogError(ctx, s.logger, "erasing bodies", s.eraseStragglers(ctx, result.Plan))
	}
	return result, err
}

// eraseStragglers takes the webhooks that were stored between the plan and its commit. The database queues those that come later.
func (s *Service) eraseStragglers(ctx context.Context, plan Plan) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		ids, err := deliveries.OfPayments(ctx, tx, plan.keys(), plan.aliases)
		ids = slices.DeleteFunc(ids, func(id int64) bool {
			_, planned := slices.BinarySearch(plan.deliveries, id)
			return planned
		})
		if err == nil && len(ids) > 0 {
			_, err = deliveries.Erase(ctx, tx, ids, nil)
		}
		return err
	})
}

func (p Plan) isNamedIn(text string) bool {
	text = strings.ToLower(text)
	for _, word := range p.telling {
		// A customer's short number would be found in any ticket number.
		if len(word) > 4 && strings.Contains(text, strings.ToLower(word)) {
			return true
		}
	}
	return false
}

func (p Plan) carryOut(ctx context.Context, tx pgx.Tx) (waiting int, err error) {
	if err := orders.EraseCustomer(ctx, tx, p.Orders); err != nil {
		return 0, err
	}
	keys := p.keys()
	if err := ledger.Erase(ctx, tx, keys); err != nil {
		return 0, err
	}
	events, err := deliveries.Events(ctx, tx, p.deliveries)
	if err != nil {
		return 0, err
	}
	if err := notify.LockForErasure(ctx, tx, keys, p.Orders, events); err != nil {
		return 0, err
	}
	if err := notify.ErasePayers(ctx, tx, keys, p.Orders); err != nil {
		return 0, err
	}
	if err := auth.ForgetAllForms(ctx, tx); err != nil {
		return 0, err
	}
	return deliveries.Erase(ctx, tx, p.deliveries, p.aliases)
}

// auditEntries has one entry for the erasure, and one for each payment, so that a payment's own history tells of it.
func (p Plan) auditEntries(actor audit.Actor, reason string) []audit.Action {
	actions := []audit.Action{{Actor: actor, Name: "customer.erase", Subject: "customer", Reason: reason, After: struct {
		Payments int `json:"payments"`
		Orders   int `json:"orders"`
		Bodies   int `json:"bodies"`
	}{len(p.Payments), len(p.Orders), p.Bodies}}}
	for _, found := range p.Payments {
		actions = append(actions, audit.Action{Actor: actor, Name: "payment.erase_customer", Subject: ledger.PaymentSubject(found.Key), Reason: reason})
	}
	return actions
}

// Run erases, until ctx ends, the bodies that had to wait and those that come late.
func (s *Service) Run(ctx context.Context) {
	for ctx.Err() == nil {
		var tried int
		err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) (err error) {
			tried, err = deliveries.EraseDue(ctx, tx, sweepBatch)
			return err
		})
		if wait.LogError(ctx, s.logger, "erasing bodies", err); err != nil || tried < sweepBatch {
			_ = wait.For(ctx, sweepEvery)
		}
	}
}
