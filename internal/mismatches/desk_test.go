package mismatches_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/app"
	"tallyhook/internal/audit"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/sources"
)

const (
	firstAdmin  audit.Actor = "admin@example.com"
	secondAdmin audit.Actor = "owner@example.com"
)

// desk drives the books of one source directly, as events, runs and admins do.
type desk struct {
	*apptest.Server
	provider *apptest.Provider
	t        *testing.T
}

// openDesk starts a server on which approvals above 1000 USD take two admins.
func openDesk(t *testing.T) *apptest.Server {
	t.Helper()
	s := apptest.Start(t, func(config *app.Config, _ *app.Environment) { config.SecondApproval = []string{"1000 USD"} })
	// The destination is the server's own health check, so that notifications are kept and go nowhere else.
	s.Admin.Send("PUT", "/destinations/app", fmt.Sprintf(`{"url":%q}`, s.URL+"/healthz"))
	if s.Scalar(`SELECT count(*) FROM destinations`) != 1 {
		t.Fatal("the destination was refused")
	}
	return s
}

// newDesk adds a source that leaves repairs for review.
func newDesk(t *testing.T, s *apptest.Server, name string, changes ...func(*sources.Spec)) desk {
	t.Helper()
	review := func(spec *sources.Spec) { spec.Repair = sources.RepairReview }
	return desk{s, s.Connect(name, "cryptomerchant", append([]func(*sources.Spec){review}, changes...)...), t}
}

func (d desk) inTx(do func(pgx.Tx) error) {
	d.t.Helper()
	if err := pgx.BeginFunc(d.t.Context(), d.Pool, do); err != nil {
		d.t.Fatal(err)
	}
}

// event applies reports as webhooks, and has the provider hold them too.
func (d desk) event(reports ...payment.Report) {
	d.t.Helper()
	d.provider.Put(reports...)
	d.replay(reports...)
}

// replay applies reports whatever the provider holds.
func (d desk) replay(reports ...payment.Report) {
	d.t.Helper()
	for _, report := range reports {
		d.inTx(func(tx pgx.Tx) error {
			_, err := d.Ledger.Apply(d.t.Context(), tx, []rules.Observation{{Source: d.provider.Name, Via: rules.ViaWebhook, Report: report}})
			return err
		})
	}
}

func (d desk) compare(via rules.Via, paymentID string, report *payment.Report, unpaidOrders ...string) {
	d.t.Helper()
	comparison := rules.Comparison{Source: d.provider.Name, Via: via, UnpaidOrders: unpaidOrders}
	if paymentID != "" {
		comparison.Records = []rules.Record{{PaymentID: paymentID, Report: report, ReadAt: d.Now(), Cause: rules.NeverArrived}}
	}
	d.inTx(func(tx pgx.Tx) error {
		_, err := d.Ledger.Compare(d.t.Context(), tx, comparison)
		return err
	})
}

// run has the provider hold a report, and compares it as a run does.
func (d desk) run(report payment.Report) {
	d.t.Helper()
	d.provider.Remove(report.PaymentID) // Or it would keep the greater refund.
	d.provider.Put(report)
	d.compare(rules.ViaRun, report.PaymentID, &report)
}

func (d desk) statement(report payment.Report) {
	d.t.Helper()
	d.compare(rules.ViaStatement, report.PaymentID, &report)
}

func (d desk) queue() []*rules.Mismatch {
	return d.Mismatches(mismatches.Filter{Source: d.provider.Name, State: rules.Open})
}

// open returns the source's one open mismatch of a kind.
func (d desk) open(kind rules.MismatchKind) *rules.Mismatch {
	d.t.Helper()
	found := slices.DeleteFunc(d.queue(), func(m *rules.Mismatch) bool { return m.Kind != kind })
	if len(found) != 1 {
		d.t.Fatalf("%d open mismatches of kind %s, want 1", len(found), kind)
	}
	return found[0]
}

func (d desk) wantState(m *rules.Mismatch, want rules.MismatchState) *rules.Mismatch {
	d.t.Helper()
	now := apptest.Must(ledger.GetMismatch(d.t.Context(), d.Pool, m.ID))(d.t)
	if now.State != want {
		d.t.Fatalf("the mismatch is %s, want %s: %s", now.State, want, now.Summary)
	}
	return now
}

func (d desk) try(actor audit.Actor, m *rules.Mismatch, orderID string) (mismatches.Result, error) {
	return d.Decisions.Approve(d.t.Context(), mismatches.Decision{MismatchID: m.ID, Actor: actor, Reason: "Checked.", OrderID: orderID})
}

func (d desk) approve(actor audit.Actor, m *rules.Mismatch, orderID string) mismatches.Result {
	d.t.Helper()
	return apptest.Must(d.try(actor, m, orderID))(d.t)
}

func (d desk) dismiss(m *rules.Mismatch) {
	d.t.Helper()
	apptest.Must(d.Decisions.Dismiss(d.t.Context(), mismatches.Decision{MismatchID: m.ID, Actor: firstAdmin, Reason: "Known."}))(d.t)
}

func (d desk) wantRefused(actor audit.Actor, m *rules.Mismatch, orderID, cause string) {
	d.t.Helper()
	if _, err := d.try(actor, m, orderID); fault.KindOf(err) == fault.Internal || !strings.Contains(err.Error(), cause) {
		d.t.Fatalf("the approval ended with %v, want a refusal that says %q", err, cause)
	}
}

// books writes the source's entries as "credit 10 USD, refund -2 USD".
func (d desk) books() string {
	var lines []string
	for _, entry := range d.Entries(ledger.EntryFilter{Source: d.provider.Name}) {
		lines = append(lines, fmt.Sprint(entry.Kind, " ", entry.Money.Amount.Decimal(), " ", entry.Money.Currency))
	}
	return strings.Join(lines, ", ")
}

func (d desk) wantBooks(want string) {
	d.t.Helper()
	if got := d.books(); got != want {
		d.t.Fatalf("the books hold %q, want %q", got, want)
	}
}

func (d desk) told(messageType string) int64 {
	return d.Scalar(`SELECT count(*) FROM notifications WHERE source = $1 AND type = $2`, d.provider.Name, messageType)
}

func paidUSD(paymentID, orderID, amount string) payment.Report {
	return apptest.Paid(paymentID, orderID, amount, "USD")
}

func reportIn(state payment.State, report payment.Report) payment.Report {
	report.State = state
	return report
}

func reportRefunded(total string, report payment.Report) payment.Report {
	report.RefundedTotal = payment.MustAmount(total)
	return report
}

func reportDisputed(stage payment.DisputeStatus, report payment.Report) payment.Report {
	report.Disputes = payment.Disputes{{Status: stage}}
	return report
}
