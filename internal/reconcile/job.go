package reconcile

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/provider"
	"tallyhook/internal/sources"
	"tallyhook/internal/tasks"
)

// clockSkew is how far a provider's clock may be ahead of ours.
const clockSkew = 5 * time.Minute

// job is one server's attempt at a run. After an error it is of no more use.
type job struct {
	Options
	Run
	progress *tasks.Progress
	source   *sources.Source
	// onlySource is set when an order that names no source can belong to no other.
	onlySource bool
	// checkedLive is set once the account is known to be live, and balanceGivenUp once an import should ask for no more movements.
	checkedLive, balanceGivenUp bool
	// askedLag is set once a provider whose lists lag has said how far they reach.
	askedLag bool
	// accounts are the connected accounts that have not refused the key. It is nil until they are needed.
	accounts *[]string
}

// advance goes through the stages that are left. A fault of the provider sets Cause;
// what was read is still compared, but nothing is concluded from what was not.
func (j *job) advance(ctx context.Context) error {
	j.Status = Running
	if err := j.step(ctx, func(pgx.Tx) error { return nil }); err != nil {
		return err
	}
	if j.ImportsByList() {
		return j.importList(ctx)
	}
	if j.Stage != ReadingBalance {
		if err := j.checkPayments(ctx); err != nil {
			return err
		}
		if err := j.recoverEvents(ctx); err != nil {
			return err
		}
	}
	return j.readBalance(ctx)
}

func (j *job) checkPayments(ctx context.Context) error {
	if j.Stage == Reading {
		if err := j.read(ctx); err != nil {
			return err
		}
		if err := j.enter(ctx, Comparing, j.countWaiting(stepCompare)); err != nil {
			return err
		}
	}
	if j.Stage == Comparing {
		if err := j.compareStaged(ctx); err != nil || j.Cause != "" || j.History || j.readsOnlyPayouts() {
			return err
		}
		if err := j.enter(ctx, Asking, j.stageQuestions); err != nil {
			return err
		}
	}
	if j.Stage == Asking {
		if err := j.ask(ctx); err != nil {
			return err
		}
		if err := j.compareStaged(ctx); err != nil || j.Cause != "" {
			return err
		}
		if err := j.enter(ctx, CheckingOrders, j.stageOrders); err != nil {
			return err
		}
	}
	if j.Stage == CheckingOrders {
		return j.checkOrders(ctx)
	}
	return nil
}

// enter begins a stage. prepare sets its Total.
func (j *job) enter(ctx context.Context, stage Stage, prepare func(context.Context, pgx.Tx) error) error {
	return j.step(ctx, func(tx pgx.Tx) error {
		j.Stage, j.Done, j.Total = stage, 0, 0
		return prepare(ctx, tx)
	})
}

// stepTx avoids sequential scans, since the planner never knows how many rows this run has staged.
var stepTx = pgx.TxOptions{BeginQuery: `BEGIN; SET LOCAL enable_seqscan = off; SET LOCAL jit = off; SET LOCAL idle_in_transaction_session_timeout = '30s'`}

// step commits some work together with the run's progress. So the work is neither
// repeated after a crash, nor committed after a cancel or a takeover.
func (j *job) step(ctx context.Context, work func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, j.Pool, stepTx, func(tx pgx.Tx) error {
		held, err := tx.Exec(ctx, `SELECT FROM runs WHERE id = $1 AND `+unfinished+` FOR NO KEY UPDATE`, j.ID)
		if err != nil {
			return err
		}
		if held.RowsAffected() == 0 {
			return tasks.ErrStopped
		}
		if err := work(tx); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `
			UPDATE runs SET method = $2, status = $3, stage = $4, cause = $5, tally = $6, finished_at = $7, kept_sales = kept_sales OR $8, reached = $9 WHERE id = $1`,
			j.ID, j.Method, j.Status, j.Stage, j.Cause, j.Tally, j.FinishedAt, j.Stage == Reading, j.Reached)
		if err != nil {
			return err
		}
		if j.InDays {
			return j.reportDays(ctx, tx)
		}
		j.progress.Total = j.Total
		return j.progress.Report(ctx, tx, j.Done, nil)
	})
}

func (j *job) finish(ctx context.Context) error {
	return j.step(ctx, func(tx pgx.Tx) error {
		j.Status, j.FinishedAt = Complete, new(j.Now())
		if j.Cause != "" {
			j.Status = Incomplete
		}
		return dropAllStaged(ctx, tx, j.ID)
	})
}

// read stages the provider's records. Taken up again, it starts from the top.
func (j *job) read(ctx context.Context) error {
	j.Done, j.Tally = 0, Tally{}
	err := j.step(ctx, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `DELETE FROM run_findings WHERE run_id = $1`, j.ID)
		return err
	})
	switch {
	case err != nil:
		return err
	case j.Method == ByStatement:
		err := j.readStatement(ctx)
		if fault.KindOf(err) == fault.Internal {
			return err
		}
		j.Cause = "The statement could not be read. " + err.Error()
		return nil
	case j.source.Lister() == nil:
		j.Method = ByLookup
		return nil
	}
	if err := j.readList(ctx); err != nil {
		return err
	}
	return j.readRefundsAndDisputes(ctx)
}

func (j *job) listUntil() time.Time {
	if j.Until.Equal(j.CreatedAt) {
		return j.Until.Add(clockSkew)
	}
	return j.Until
}

// usable returns the listed reports that can be held against the books. Any other makes the run incomplete.
func (j *job) usable(reports []payment.Report) []payment.Report {
	return slices.DeleteFunc(reports, func(report payment.Report) bool {
		err := cmp.Or(report.Unreadable, j.source.CheckAnswer(report))
		if err != nil {
			j.Cause = sentence("A payment in the list was skipped", err)
			j.PassedOver++
		}
		return err != nil
	})
}

func (j *job) readList(ctx context.Context) error {
	failure, err := j.stageList(ctx, j.Since, j.listUntil())
	if errors.Is(failure, provider.ErrCannotList) {
		j.Method = ByLookup
	} else if failure != nil {
		j.Cause = sentence(listBrokeOff, failure)
	}
	return err
}

const listBrokeOff = "The list could not be read in full"

// stageList stages the payments created in a span. failure is the provider's, and err our own.
func (j *job) stageList(ctx context.Context, since, until time.Time) (failure, err error) {
	lister, err := j.lister(ctx)
	if err != nil {
		return nil, err
	}
	if failure := j.noteLag(ctx); failure != nil {
		return failure, ctx.Err()
	}
	if failure, err = j.stagePages(ctx, lister, since, until); failure != nil || err != nil {
		return failure, err
	}
	return j.stageConnected(ctx, since, until)
}

func (j *job) stagePages(ctx context.Context, lister provider.Lister, since, until time.Time) (failure, err error) {
	askedAt := j.Now()
	for reports, failure := range lister.List(ctx, since, until) {
		if failure != nil {
			return failure, ctx.Err()
		}
		var records []record
		for _, report := range j.usable(reports) {
			records = append(records, recordOf(&report, askedAt))
		}
		if err := j.stage(ctx, records); err != nil {
			return nil, err
		}
		askedAt = j.Now()
	}
	return nil, nil
}

// lister tells a provider that lists by store of the store that its newest payment named.
func (j *job) lister(ctx context.Context) (provider.Lister, error) {
	byStore, ok := j.source.Lister().(provider.StoreLister)
	if !ok || j.source.ConnectedLister() != nil {
		return j.source.Lister(), nil
	}
	newest, err := ledger.ListPayments(ctx, j.Pool, ledger.PaymentFilter{Source: j.source.Name}, listing.Request{Limit: 1})
	if err != nil || len(newest.Rows) == 0 {
		return j.source.Lister(), err
	}
	return byStore.WithStore(newest.Rows[0].Facts.Store), nil
}

// sentence joins what failed to the provider's cause, which is in plain words already.
func sentence(failure string, cause error) string {
	text := postgres.Storable(failure + ": " + cause.Error())
	return strings.TrimSuffix(strings.TrimSuffix(text, ": "+context.DeadlineExceeded.Error()), ".") + "."
}
