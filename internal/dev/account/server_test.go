package account_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/app"
	"tallyhook/internal/audit"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/reports"
	"tallyhook/internal/sources"
)

// server is the whole product, with a simulated Stripe account and a merchant's app on loopback.
type server struct {
	*apptest.Server
	t      *testing.T
	stripe *apptest.Provider
	shop   *apptest.Shop
}

func newServer(t *testing.T, s setup, start time.Time) *server {
	t.Helper()
	running := apptest.Start(t, func(config *app.Config, _ *app.Environment) {
		config.TimeZone, config.SecondApproval = s.zone, []string{threshold.String() + " USD"}
	})
	running.SetClock(start)
	stripe := running.Connect(source, "stripe", func(spec *sources.Spec) {
		if spec.Repair = sources.RepairReview; s.autoRepair {
			spec.Repair = sources.RepairAuto
		}
		if !s.hasKey {
			apptest.WithoutKey(spec)
		}
		if s.needsOrder {
			apptest.RequiringOrders(spec)
		}
	})
	return &server{Server: running, t: t, stripe: stripe, shop: running.OpenShop("app")}
}

func (s *server) setClock(now time.Time) { s.SetClock(now) }

func (s *server) publish(c change) (webhooks []func()) {
	report := c.after.withRecords(c.after.plain())
	report.At = c.at
	for _, webhook := range s.stripe.Change(report) {
		webhooks = append(webhooks, func() {
			s.stripe.Deliver(webhook)
			s.Settle()
		})
	}
	return webhooks
}

func (s *server) registerOrder(o order) {
	must(s.Orders.Put(s.t.Context(), audit.System, o.record()))
	s.Settle()
}

func (s *server) run(since time.Time, meanwhile func()) {
	var run struct{ ID int64 }
	body := fmt.Sprintf(`{"source":%q,"since":%q}`, source, since.Format(time.RFC3339))
	s.Admin.Send(http.MethodPost, "/reconciliations", body).Expect(http.StatusAccepted).Decode(&run)
	s.await(run.ID)
	meanwhile()
}

func (s *server) await(id int64) {
	var run reconcile.Run
	expect.Eventually(s.t, "the run ends", func() bool {
		run = must(reconcile.Get(s.t.Context(), s.Pool, id))
		return run.Finished()
	})
	if run.Status != reconcile.Complete {
		failf("a run is %s: %s", run.Status, run.Summary())
	}
}

func (s *server) upload(file statement) {
	text := "payment_id,order_id,amount,currency,status,refunded_amount,date\n"
	for _, row := range file.rows {
		status := pending
		if row.refunded() == row.price {
			status = "refunded"
		} else if row.isPaid() {
			status = "paid"
		}
		text += fmt.Sprintf("%s,%s,%s,USD,%s,%s,%s\n", row.id, row.orderID, row.price, status, row.refunded(), row.listedAt().Format(time.RFC3339))
	}
	ctx, actor := s.t.Context(), audit.Actor(admins[0])
	draft := must(s.Runs.OpenDraft(ctx, actor, source, must(s.Runs.Upload(ctx, actor, "payments.csv", strings.NewReader(text))), "UTC"))
	defer func() { _ = draft.Close() }()
	s.await(must(s.Runs.StartStatement(ctx, actor, draft, must(draft.Preview(ctx)), reconcile.Request{Source: source, Since: file.since, Until: file.until})).ID)
}

func (s *server) closeMonth(start time.Time) {
	must(s.Reports.Close(s.t.Context(), audit.Actor(admins[0]), reports.Month(monthName(start)), ""))
}

func decision(m *rules.Mismatch, admin string) mismatches.Decision {
	return mismatches.Decision{MismatchID: m.ID, Actor: audit.Actor(admin), Reason: "Seen."}
}

func mayBeRefused(_ mismatches.Result, err error) {
	if err != nil && fault.KindOf(err) != fault.Conflict {
		failf("a decision failed: %v", err)
	}
}

func (s *server) approve(m *rules.Mismatch, admin string) {
	mayBeRefused(s.Decisions.Approve(s.t.Context(), decision(m, admin)))
}

func (s *server) dismiss(m *rules.Mismatch, admin string) {
	mayBeRefused(s.Decisions.Dismiss(s.t.Context(), decision(m, admin)))
}

func (s *server) reopen(m *rules.Mismatch, admin string) {
	mayBeRefused(s.Decisions.Reopen(s.t.Context(), decision(m, admin)))
}

func (s *server) mismatches() []*rules.Mismatch { return s.Mismatches(mismatches.Filter{}) }

func (s *server) standings() map[string]rules.Standing {
	type row struct {
		ID       string
		Standing rules.Standing
	}
	standings := map[string]rules.Standing{}
	for _, p := range must(postgres.Collect(s.t.Context(), s.Pool, pgx.RowToStructByPos[row], `SELECT payment_id, standing FROM payments`)) {
		standings[p.ID] = p.Standing
	}
	return standings
}

// entries reads the table, because the list also marks an entry as an adjustment when only its payment's credit is in a closed month.
func (s *server) entries() []entry {
	return must(postgres.Collect(s.t.Context(), s.Pool, func(row pgx.CollectableRow) (e entry, err error) {
		var amount payment.Amount
		err = row.Scan(&e.paymentID, &e.kind, &amount, &e.effectiveAt, &e.adjusts)
		e.amount = centsOf(amount)
		return e, err
	}, `SELECT p.payment_id, e.kind, e.amount, e.effective_at, coalesce(e.adjusts, '') FROM entries e JOIN payments p ON p.id = e.payment ORDER BY e.id`))
}

func (s *server) notices() (notices []notice) {
	s.SettleNotifications()
	for _, heard := range s.shop.Heard() {
		notices = append(notices, notice{heard.Payment.PaymentID, heard.Type})
	}
	return notices
}

func (s *server) reportedNet(start time.Time) cents {
	report := must(s.Reports.Report(s.t.Context(), reports.Query{Month: reports.Month(monthName(start))}))
	return centsOf(report.In("USD").Net)
}
