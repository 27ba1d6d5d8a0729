package reconcile_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/audit"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/sources"
)

const day = 24 * time.Hour

// rig is a server with shorthands for runs.
type rig struct {
	*apptest.Server
	t testing.TB
}

func newRig(t testing.TB, options ...apptest.Option) rig { return rig{apptest.Start(t, options...), t} }

func byReview(spec *sources.Spec) { spec.Repair = sources.RepairReview }

// start asks for a run over the API; more is further JSON fields.
func (r rig) start(source string, more ...string) int64 {
	r.t.Helper()
	var run struct{ ID int64 }
	body := "{" + strings.Join(append(more, fmt.Sprintf(`"source":%q`, source)), ",") + "}"
	r.Admin.Send(http.MethodPost, "/reconciliations", body).Expect(http.StatusAccepted).Decode(&run)
	return run.ID
}

func (r rig) get(id int64) reconcile.Run {
	r.t.Helper()
	return apptest.Must(reconcile.Get(r.t.Context(), r.Pool, id))(r.t)
}

func (r rig) await(id int64) reconcile.Run {
	r.t.Helper()
	expect.Eventually(r.t, "the run ends", func() bool { return r.get(id).Finished() })
	return r.get(id)
}

// complete carries out a run that must end complete.
func (r rig) complete(source string, more ...string) reconcile.Run {
	r.t.Helper()
	run := r.await(r.start(source, more...))
	if run.Status != reconcile.Complete {
		r.t.Fatalf("the run is %s: %s", run.Status, run.Summary())
	}
	return run
}

func (r rig) putOrder(order rules.Order) {
	r.t.Helper()
	order.Money = payment.Money{Amount: payment.MustAmount("10.00"), Currency: "USD"}
	apptest.Must(r.Orders.Put(r.t.Context(), audit.System, order))(r.t)
	r.Settle()
}

// expectFindings compares a run's findings, each as "outcome kind payment-or-order", in any order.
func (r rig) expectFindings(run reconcile.Run, want ...string) {
	r.t.Helper()
	var got []string
	err := reconcile.WalkFindings(r.t.Context(), r.Pool, run.ID, func(findings []reconcile.Finding) error {
		for _, f := range findings {
			subject := f.PaymentID
			if subject == "" {
				subject = f.OrderID
			}
			got = append(got, strings.Join(strings.Fields(fmt.Sprint(f.Outcome, " ", f.Kind, " ", subject)), " "))
		}
		return nil
	})
	slices.Sort(got)
	want = slices.Sorted(slices.Values(want))
	if err != nil || !slices.Equal(got, want) {
		r.t.Fatalf("the run found %q (%v), want %q", got, err, want)
	}
	if counted := run.Findings(); counted != int64(len(want)) {
		r.t.Fatalf("the run counts %d findings and lists %d", counted, len(want))
	}
}

func (r rig) credits(source string) []rules.Entry {
	r.t.Helper()
	return r.Entries(ledger.EntryFilter{Source: source, Kind: rules.EntryCredit})
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// invoice is a paid invoice of 10.00 USD whose order is named after it.
func invoice(id string, changes ...func(*payment.Report)) payment.Report {
	report := apptest.Paid(id, "order-"+id, "10.00", "USD")
	for _, change := range changes {
		change(&report)
	}
	return report
}

func in(state payment.State) func(*payment.Report) {
	return func(report *payment.Report) { report.State = state }
}

func aged(age time.Duration) func(*payment.Report) {
	return func(report *payment.Report) { report.CreatedAt = time.Now().Add(-age) }
}

// invoices are created a second apart, over the last hours.
func invoices(count int) []payment.Report {
	reports := make([]payment.Report, count)
	for i := range reports {
		reports[i] = invoice(fmt.Sprint(1_000_000+i), aged(time.Duration(count-i)*time.Second))
	}
	return reports
}

func withoutSettings(spec *sources.Spec) { spec.Settings = nil }
