package mismatches

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/notes"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/plural"
	"tallyhook/internal/postgres"
	"tallyhook/internal/tasks"
)

// MaxBulkDecisions is the most mismatches that one bulk decision covers.
const MaxBulkDecisions = listing.MaxLimit

// BulkDecisionTask is the kind of the task that carries out a bulk decision.
const BulkDecisionTask = "mismatch.decide_all"

// Shown is a mismatch as an admin saw it on the confirmation; see Decision.
type Shown struct {
	ID          int64  `json:"id"`
	Fingerprint string `json:"fingerprint"`
	Plan        string `json:"plan,omitempty"`
}

// BulkDecision approves or dismisses several mismatches for one reason.
type BulkDecision struct {
	Approve    bool    `json:"approve"`
	Reason     string  `json:"reason"`
	Mismatches []Shown `json:"mismatches"`
}

// BulkDecider carries out bulk decisions in the background, since each approval asks the provider.
type BulkDecider struct {
	service *Service
	kind    *tasks.Kind[BulkDecision]
}

// NewBulkDecider defines its task in runner.
func NewBulkDecider(service *Service, runner *tasks.Service) *BulkDecider {
	decider := &BulkDecider{service: service}
	decider.kind = tasks.Define(runner, BulkDecisionTask, auth.DecideMismatches, decider.run)
	return decider
}

// CheckBulkSize refuses a number of mismatches that one bulk decision cannot cover.
func CheckBulkSize(count int) error {
	if count < 1 || count > MaxBulkDecisions {
		return fault.New(fault.Invalid, "Choose from 1 to %d mismatches, not %d.", MaxBulkDecisions, count)
	}
	return nil
}

// Prepare returns the id of a confirmation for a page that asks about these mismatches.
func (d *BulkDecider) Prepare(ctx context.Context, actor audit.Actor, shown []*rules.Mismatch) (confirmationID string, err error) {
	ids := make([]int64, len(shown))
	for i, m := range shown {
		ids[i] = m.ID
	}
	confirmation, err := d.kind.Prepare(ctx, actor, BulkDecision{}, ids)
	return confirmation.ID, err
}

// Start queues the decision, once for each confirmation. Each mismatch is then decided, or refused, by itself.
// They go oldest first, so that of two payments for one order the earlier is credited.
func (d *BulkDecider) Start(ctx context.Context, actor audit.Actor, confirmationID string, bulk BulkDecision) (tasks.Task, error) {
	confirmation, err := d.kind.Confirmation(ctx, actor, confirmationID)
	if err != nil {
		return tasks.Task{}, err
	}
	if bulk.Reason, err = notes.CleanText("A reason", bulk.Reason); err != nil {
		return tasks.Task{}, fault.At("reason", err)
	}
	count := len(bulk.Mismatches)
	if err := CheckBulkSize(count); err != nil {
		return tasks.Task{}, err
	}
	verb := "Dismiss"
	if bulk.Approve {
		verb = "Approve"
	}
	slices.SortFunc(bulk.Mismatches, func(a, b Shown) int { return cmp.Compare(a.ID, b.ID) })
	confirmation.Params, confirmation.Total = bulk, int64(count)
	return d.kind.StartConfirmed(ctx, actor, verb+" "+plural.Count(confirmation.Total, "mismatch", "mismatches"), confirmation)
}

// BulkOutcome is what became of one mismatch in a bulk decision.
type BulkOutcome string

// The outcomes.
const (
	BulkApproved      BulkOutcome = "approved"
	BulkDismissed     BulkOutcome = "dismissed"
	BulkFirstApproval BulkOutcome = "first_approval"
	BulkRefused       BulkOutcome = "refused"
)

// BulkLine is one line of a bulk decision's report.
type BulkLine struct {
	MismatchID int64
	PaymentID  string
	Outcome    BulkOutcome
	Sentence   string
}

func (d *BulkDecider) run(ctx context.Context, progress *tasks.Progress, bulk BulkDecision) (tasks.Result, error) {
	pool := d.service.pool
	down := map[string]bool{}
	for _, shown := range bulk.Mismatches[progress.Done:] {
		decision := Decision{MismatchID: shown.ID, Actor: progress.Actor, Reason: bulk.Reason, Fingerprint: shown.Fingerprint, Plan: shown.Plan, DismissalPlan: shown.Plan}
		outcome, sentence, err := d.decideOne(ctx, bulk.Approve, decision, down)
		if fault.KindOf(err) != fault.Internal {
			outcome, sentence = BulkRefused, err.Error()
		} else if err != nil {
			return tasks.Result{}, err
		}
		// A decision that was made belongs in the report even if the task has just been cancelled.
		_, err = pool.Exec(context.WithoutCancel(ctx), `INSERT INTO mismatch_outcomes VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
			progress.ID, shown.ID, outcome, postgres.Storable(sentence))
		if err != nil {
			return tasks.Result{}, err
		}
		if err := progress.Report(ctx, pool, progress.Done+1, shown.ID); err != nil {
			return tasks.Result{}, err
		}
	}
	lines, err := BulkReport(ctx, pool, progress.ID)
	return tasks.Result{Sentence: SummariseBulk(lines), Link: BulkReportPath(progress.ID)}, err
}

// decideOne notes in down a source whose API failed, so that the rest do not each wait for its time-out.
func (d *BulkDecider) decideOne(ctx context.Context, approve bool, decision Decision, down map[string]bool) (BulkOutcome, string, error) {
	if !approve {
		result, err := d.service.Dismiss(ctx, decision)
		if err == nil && result.Mismatch.State == rules.Open {
			return BulkFirstApproval, strings.Join(result.Effects, " "), nil
		}
		return BulkDismissed, strings.Join(result.Effects, " "), err
	}
	m, err := ledger.GetMismatch(ctx, d.service.pool, decision.MismatchID)
	if err != nil {
		return "", "", err
	}
	if down[m.Source] {
		return "", "", fault.New(fault.Unavailable, "Not tried, because the provider of %s had just failed to answer.", m.Source)
	}
	// One reason for many mismatches does not show that anyone has compared two payments.
	decision.OrderID, decision.StopAtWarning = m.LinkedOrder, true
	result, err := d.service.Approve(ctx, decision)
	switch {
	case fault.KindOf(err) == fault.Unavailable:
		down[m.Source] = true
	case err == nil && result.Mismatch.State == rules.Open:
		return BulkFirstApproval, strings.Join(result.Effects, " "), nil
	}
	return BulkApproved, strings.Join(result.Effects, " "), err
}

// BulkReportPath is the page that shows a BulkReport.
func BulkReportPath(taskID int64) string { return fmt.Sprint("/mismatches/bulk/", taskID) }

// BulkReport returns what a bulk decision has done so far, refusals first.
func BulkReport(ctx context.Context, db postgres.Querier, taskID int64) ([]BulkLine, error) {
	return postgres.Collect(ctx, db, pgx.RowToStructByName[BulkLine], `
		SELECT mismatch_id, coalesce(payment_id, '') AS payment_id, outcome, sentence
		FROM mismatch_outcomes LEFT JOIN mismatches ON id = mismatch_id
		WHERE task_id = $1 ORDER BY outcome <> 'refused', mismatch_id`, taskID)
}

// SummariseBulk counts a report's lines in a sentence.
func SummariseBulk(lines []BulkLine) string {
	counts := map[BulkOutcome]int{}
	for _, line := range lines {
		counts[line.Outcome]++
	}
	var parts []string
	add := func(outcome BulkOutcome, words string) {
		if counts[outcome] > 0 {
			parts = append(parts, fmt.Sprint(counts[outcome], " ", words))
		}
	}
	add(BulkApproved, "approved")
	add(BulkDismissed, "dismissed")
	add(BulkFirstApproval, "waiting for a second admin")
	add(BulkRefused, "refused")
	if len(parts) == 0 {
		return "Nothing was decided."
	}
	return strings.Join(parts, ", ") + "."
}
