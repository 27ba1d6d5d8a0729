package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"tallyhook/internal/platform/panics"
	"tallyhook/internal/provider"
	"tallyhook/internal/reconcile/layout"
)

const (
	askBatch   = 100
	asksAtOnce = 4
	// maxFailedAsks lets a run get past a few payments that the provider chokes on, and ends it soon when the API is down.
	maxFailedAsks = 4
)

// How long before the window a run still asks for things that may yet be paid.
const (
	openPaymentAge = 90 * day
	openOrderAge   = 30 * day
	// Providers go on watching an expired invoice for a while.
	lapsedPaymentAge = 7 * day
)

// question stages the rows of a query, whose columns are payment id, order id, kind and time, unless the run has their record.
func question(query string) string {
	return `
		INSERT INTO run_records (payment_id, order_id, kind, happened_at, run_id, step, verdict, read_at, recheck)
		SELECT *, @run::bigint, 'ask', 0, @started::timestamptz, @recheck::boolean FROM (` + query + `) wanted ON CONFLICT DO NOTHING`
}

// madeAt is when a payment was created, as nearly as is known. Its webhook may have come much later.
const madeAt = `coalesce(created_at, paid_on, (facts->>'paid_at')::timestamptz, first_seen_at)`

// ourPayments names every value of the facets, which lets their index find a range of first_seen_at.
const ourPayments = `
	SELECT payment_id, order_id, '', ` + madeAt + ` FROM payments
	WHERE source = @source AND test = ANY (@modes) AND ` + madeAt + ` < @until AND `

const paidHere = ourPayments + `standing IN ('credited', 'held', 'waiting') AND state IN ('paid', 'refunded') AND first_seen_at >= @since`

const madeInPeriod = paidHere + ` AND ` + madeAt + ` >= @since`

// A statement may go by the time of creation or of payment, so only a payment with both in its period must be there.
// One of nothing moved no money, and need not be.
// Nor need a connected account's, since a statement is of one account.
const paidHereInPeriod = madeInPeriod + ` AND facts->>'connected' IS NULL AND coalesce((facts->>'paid_at')::timestamptz, ` + madeAt + `) < @until AND amount IS DISTINCT FROM 0`

const stillOpen = ourPayments + `standing = 'unpaid' AND state IN ('pending', 'confirming', 'underpaid', 'refunded') AND first_seen_at >= @open_since`

const lapsed = ourPayments + `standing = 'unpaid' AND state IN ('expired', 'failed') AND first_seen_at >= @lapsed_since
	AND NOT (@listed AND coalesce(created_at >= @since, false))`

// Open mismatches are asked for at any age, so that they can clear.
const withOpenMismatch = `
	SELECT payment_id, order_id, coalesce(report->>'kind', ''), opened_at FROM mismatches
	WHERE state = 'open' AND source = @source AND against = 'provider' AND subject NOT LIKE 'order/%'`

const ordersWithID = `SELECT ` + orderPaymentID + `, order_id, 'invoice', created_at FROM orders WHERE payment_id <> '' AND ` + noPaidPayment

// An open order whose payment is on record is asked for, or not, as that payment is.
const openOrders = ordersWithID + `
	AND source = ANY (@asked_sources) AND status = 'open' AND created_at >= @orders_since AND created_at < @until
	AND NOT EXISTS (SELECT FROM payments WHERE source || '' = @source AND payment_id = ` + orderPaymentID + ` OFFSET 0)`

const paidOrders = ordersWithID + ` AND source = ANY (@own_sources) AND ` + markedPaid

func (j *job) arguments() pgx.NamedArgs {
	own, unassigned := []string{j.Source}, []string{j.Source, ""}
	if j.onlySource {
		own = unassigned
	}
	asked, modes := own, []bool{false, true}
	if j.source.Definition.KeyedByOrder {
		// Orders are the only way to find this provider's payments, and it does not know the ids of another's.
		asked = unassigned
	}
	// An order's payment may be in a connected account that was not read.
	ordersSince, namesOrders := j.Since.Add(-openOrderAge), j.Method == ByList && j.UnreadAccounts == 0
	if j.Method == ByStatement {
		modes, ordersSince, namesOrders = []bool{j.source.HasOnlyTests()}, j.Since, j.Statement.Format.Has(layout.OrderID) && !j.file().ByPayout
	}
	return pgx.NamedArgs{
		"run": j.ID, "source": j.Source, "since": j.Since, "until": j.Until, "started": j.CreatedAt,
		"own_sources": own, "asked_sources": asked, "modes": modes, "listed": j.Method == ByList, "keyed_by_order": j.source.Definition.KeyedByOrder,
		"open_since": j.Since.Add(-openPaymentAge), "lapsed_since": j.Since.Add(-lapsedPaymentAge), "orders_since": ordersSince,
		"names_orders": namesOrders, "absent": int16(absent),
	}
}

// stageQuestions finds what is known here and was not among the records read.
func (j *job) stageQuestions(ctx context.Context, tx pgx.Tx) error {
	if j.Method == ByStatement {
		return j.stageAll(ctx, tx, []string{paidHereInPeriod, paidOrders}, j.arguments(), false)
	}
	if j.source.Fetcher() == nil {
		return nil
	}
	if err := j.stageAll(ctx, tx, []string{paidHere, stillOpen, lapsed, withOpenMismatch, openOrders, paidOrders}, j.arguments(), false); err != nil {
		return err
	}
	return j.stageRechecks(ctx, tx)
}

func (j *job) stageAll(ctx context.Context, tx pgx.Tx, queries []string, arguments pgx.NamedArgs, recheck bool) error {
	arguments["recheck"] = recheck
	for _, query := range queries {
		staged, err := tx.Exec(ctx, question(query), arguments)
		if err != nil {
			return fmt.Errorf("find payments to ask for: %w", err)
		}
		j.Total += staged.RowsAffected()
	}
	return nil
}

// answerAll replaces each question with its answer, until too many have failed.
func (j *job) answerAll(ctx context.Context, batch []record, failures *atomic.Int32) []error {
	problems := make([]error, len(batch))
	var asks errgroup.Group
	asks.SetLimit(asksAtOnce)
	for i := range batch {
		asks.Go(func() error {
			if failures.Load() >= maxFailedAsks {
				return nil
			}
			problems[i] = panics.Catch(ctx, j.Logger, "looking up a payment for a run", func() (err error) {
				batch[i], err = j.answer(ctx, batch[i])
				return err
			})
			if problems[i] != nil {
				failures.Add(1)
			}
			return nil
		})
	}
	_ = asks.Wait() // Each ask keeps its own error.
	return problems
}

// ask fetches the staged questions by id.
func (j *job) ask(ctx context.Context) error {
	var after record
	var failures atomic.Int32
	for failures.Load() < maxFailedAsks {
		var batch []record
		err := j.step(ctx, func(tx pgx.Tx) (err error) {
			batch, err = j.waiting(ctx, tx, stepAsk, after, askBatch)
			return err
		})
		if err != nil || len(batch) == 0 {
			return err
		}
		after = batch[len(batch)-1]
		if err := j.askAll(ctx, batch, &failures); err != nil {
			return err
		}
	}
	return nil
}

// askAll fetches a batch of questions and stages the answers.
func (j *job) askAll(ctx context.Context, batch []record, failures *atomic.Int32) error {
	if len(batch) == 0 {
		return nil
	}
	questions := slices.Clone(batch)
	problems := j.answerAll(ctx, batch, failures)
	var others []record
	for i, r := range batch {
		if problems[i] != nil && j.Cause == "" {
			j.Cause = sentence(fmt.Sprintf("Payment %s could not be looked up", r.PaymentID), problems[i])
		}
		if r.Verdict != unanswered && j.source.Fetcher() != nil {
			j.LookedUp++
		}
		if r.PaymentID != questions[i].PaymentID {
			others, batch[i] = append(others, r), questions[i]
		}
	}
	return j.step(ctx, func(tx pgx.Tx) error {
		// An answer about another payment than the one asked for counts only if the run has not met that one.
		met, err := j.staged(ctx, tx, paymentIDs(others))
		if err != nil {
			return err
		}
		others = slices.DeleteFunc(others, func(r record) bool { return slices.Contains(paymentIDs(met), r.PaymentID) })
		j.Done += int64(len(batch))
		return j.upsert(ctx, tx, append(batch, others...))
	})
}

func (j *job) answer(ctx context.Context, asked record) (record, error) {
	fetched, err := j.Ledger.Fetch(ctx, j.source, provider.Lookup{
		PaymentID: asked.PaymentID, Kind: asked.Kind, Store: asked.Store, OrderID: asked.OrderID, Refunded: asked.Recheck, Known: asked.listed,
	})
	switch {
	case errors.Is(err, provider.ErrCannotLookUp), errors.Is(err, provider.ErrOutOfReach):
		if j.Method == ByStatement {
			// The statement's silence is all the evidence there is.
			asked.Verdict = absent
		}
		return asked, nil
	case err != nil:
		return asked, err
	case fetched.Report == nil && asked.Recheck:
		// A provider may forget old payments, which is no reason to doubt them.
		return asked, nil
	case fetched.Report == nil:
		asked.Verdict, asked.ReadAt, asked.FromAPI = absent, fetched.ReadAt, true
		return asked, nil
	}
	report := *fetched.Report
	// Asked for a charge, Stripe answers with its PaymentIntent, which must not be credited under the charge's id.
	if !slices.Contains(report.OtherIDs(), asked.PaymentID) || report.PaymentID == "" {
		report.PaymentID = asked.PaymentID
	}
	answered := recordOf(&report, fetched.ReadAt)
	answered.FromAPI = true
	return answered, nil
}
