package support_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"tallyhook/internal/audit"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/notify"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/sources"
	"tallyhook/internal/support"
)

// server is the whole product, with a simulated provider and shops on loopback.
type server struct {
	*apptest.Server
	t        *testing.T
	provider *apptest.Provider
	desk     *support.Service
	topics   map[string]topic
	removed  map[string]bool

	mu sync.Mutex
	up func(string) bool
	// taken holds the shops' own record: the ids that they have answered, and whether ever with 200.
	taken map[string]bool
}

func newServer(t *testing.T, s setup) *server {
	p := &server{Server: apptest.Start(t), t: t, topics: map[string]topic{}, removed: map[string]bool{}, taken: map[string]bool{}, up: func(string) bool { return true }}
	p.desk = support.New(p.Pool, p.Sources, p.Ledger, p.Notes, p.Now)
	p.provider = p.Connect(sourceName, "cryptomerchant", func(spec *sources.Spec) {
		if s.review {
			spec.Repair = sources.RepairReview
		}
		if s.needsOrder {
			spec.Orders = sources.OrdersRequired
		}
	})
	for _, name := range s.destinations {
		shop := p.OpenShop(name, func(settings *notify.Settings) {
			settings.Events, settings.Payments = name == "events", name != "events"
		})
		shop.AnswerWith(func(w http.ResponseWriter, r *http.Request) {
			p.mu.Lock()
			defer p.mu.Unlock()
			id, up := r.Header.Get("Webhook-Id"), p.up(name)
			if p.taken[id] = p.taken[id] || up; !up {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})
	}
	return p
}

func (p *server) wait(d time.Duration) { p.SetClock(p.Now().Add(d)) }

func (p *server) publish(s sale, about topic, met fate) {
	report := s.report()
	if refunded := s.refunded(payment.RefundSucceeded); refunded > 0 {
		report.RefundedTotal = dollars(refunded).Amount
	}
	for _, webhook := range p.provider.Change(report) {
		switch p.topics[webhook.EventID] = about; met {
		case processed:
			p.provider.Deliver(webhook)
		case rejected:
			request := apptest.Must(webhook.Request(p.Now()))(p.t)
			request.Body = append(request.Body, ' ')
			p.Post(sourceName, request)
		default:
		}
	}
	p.Settle()
}

func (p *server) check(id string) {
	apptest.Must(p.desk.Check(p.t.Context(), audit.System, keyOf(id)))(p.t)
}

func (p *server) register(order rules.Order) {
	p.Admin.Send(http.MethodPut, "/orders/"+order.ID, fmt.Sprintf(`{"amount":"100","currency":"USD","status":%q}`, order.Status)).Expect(http.StatusOK)
	p.Settle()
}

func (p *server) decide(m *rules.Mismatch, approve bool) {
	decide := p.Decisions.Dismiss
	if approve {
		decide = p.Decisions.Approve
	}
	if _, err := decide(p.t.Context(), mismatches.Decision{MismatchID: m.ID, Actor: "ada", Reason: "Seen."}); fault.KindOf(err) != fault.Conflict {
		expect.NoError(p.t, err)
	}
}

// send waits, since the product has begun by itself. The shops are up or down from now on.
func (p *server) send(up func(string) bool) {
	p.SettleNotifications()
	state := map[string]bool{"app": up("app"), "crm": up("crm"), "events": up("events")}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.up = func(name string) bool { return state[name] }
}

func (p *server) resend(id string) {
	apptest.Must(p.Notify.Resend(p.t.Context(), audit.System, id))(p.t)
}

func (p *server) remove(destination string) {
	p.removed[destination] = true
	expect.NoError(p.t, p.Notify.Remove(p.t.Context(), audit.System, destination))
}

func (p *server) caseOf(id string) support.Case {
	history, err := p.desk.History(p.t.Context(), keyOf(id))
	if fault.KindOf(err) != fault.NotFound {
		expect.NoError(p.t, err)
	}
	return history.Case
}

func (p *server) entries(id string) []rules.Entry {
	return p.Entries(ledger.EntryFilter{PaymentID: id})
}

func (p *server) notices(id string) (found []notice) {
	stored := p.Notifications(notify.Filter{Query: id})
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, n := range stored {
		about := topicOfType(n.Type)
		if n.Forwarded {
			about = p.topics[n.EventID]
		}
		taken, answered := p.taken[n.ID]
		found = append(found, notice{id: n.ID, destination: n.Destination, about: about, taken: taken, refused: answered && !taken, givenUp: !taken, orphaned: p.removed[n.Destination]})
	}
	return found
}
