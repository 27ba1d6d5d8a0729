package support_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/notes"
	"tallyhook/internal/notify"
	"tallyhook/internal/payment"
	"tallyhook/internal/support"
)

// memory is the rules and the verdicts, with lists in place of the tables.
type memory struct {
	setup
	t          *testing.T
	start, now time.Time
	policies   rules.Policies
	provider   map[string]sale

	payments   map[string]*rules.Payment
	orders     map[string]rules.Order
	mismatches []*rules.Mismatch
	booked     []rules.Entry
	deliveries []deliveries.Delivery
	topics     map[string]deliveries.Topic
	notes      []notes.Note
	outbox     []*queued
}

// queued is a notification as it is stored, and as the shop knows it.
type queued struct {
	stored notify.Notification
	notice
	tries int
}

func newMemory(t *testing.T, s setup) *memory {
	start := time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
	policy := rules.Source{OrdersRequired: s.needsOrder, AutoRepair: !s.review}
	if s.plan == takeover {
		policy.LiveFrom = start.Add(-time.Hour)
	}
	return &memory{
		setup: s, t: t, start: start, now: start, policies: rules.Policies{Sources: map[string]rules.Source{sourceName: policy}},
		provider: map[string]sale{}, payments: map[string]*rules.Payment{}, orders: map[string]rules.Order{}, topics: map[string]deliveries.Topic{},
	}
}

func keyOf(id string) rules.Key { return rules.Key{Source: sourceName, PaymentID: id} }

// change keeps only what the Book says has changed, in the form in which it is stored.
func (m *memory) change(edit func(*rules.Book)) {
	rows := rules.Rows{Orders: m.orders}
	for _, id := range slices.Sorted(maps.Keys(m.payments)) {
		rows.Payments = append(rows.Payments, new(*m.payments[id]))
	}
	for _, stored := range m.mismatches {
		rows.Mismatches = append(rows.Mismatches, new(*stored))
	}
	book := rules.NewBook(m.now, m.policies, rows)
	edit(book)
	changes := book.Changes()
	for _, p := range changes.Payments {
		stored := &rules.Payment{}
		expect.NoError(m.t, json.Unmarshal(apptest.Must(json.Marshal(p))(m.t), stored))
		stored.ID, m.payments[p.PaymentID] = 1, stored
	}
	for _, changed := range changes.Mismatches {
		if changed.ID == 0 {
			m.mismatches = append(m.mismatches, nil)
			changed.ID = int64(len(m.mismatches))
		}
		m.mismatches[changed.ID-1] = changed
	}
	for _, entry := range changes.Entries {
		m.booked = append(m.booked, *entry)
	}
	for _, message := range changes.Messages {
		m.enqueue(notify.Notification{Type: message.Type, PaymentID: message.Payment.PaymentID}, topicOfType(message.Type), "app", "crm")
	}
}

func (m *memory) enqueue(n notify.Notification, about topic, takers ...string) {
	for _, name := range m.destinations {
		if slices.Contains(takers, name) {
			n.ID, n.Destination, n.ForHandler, n.Status = fmt.Sprint("msg_", len(m.outbox)), name, name == "handler", notify.Pending
			m.outbox = append(m.outbox, &queued{stored: n, notice: notice{id: n.ID, destination: name, about: about}})
		}
	}
}

func (m *memory) wait(d time.Duration) { m.now = m.now.Add(d) }

func (m *memory) reportOf(s sale) payment.Report {
	report := s.report()
	if report.At = m.now; s.old && s.state == payment.Paid {
		report.PaidAt = m.start.AddDate(0, 0, -1)
	}
	for i, r := range s.refunds {
		report.Refunds = append(report.Refunds, payment.Refund{ID: fmt.Sprintf("re_%02d", i), Money: dollars(r.amount), Status: r.status, Dates: payment.Dates{CreatedAt: m.start.Add(r.madeAt)}})
	}
	if s.dispute != "" {
		report.Disputes = payment.Disputes{{ID: "dp_1", Money: dollars(s.disputed), Status: s.dispute}}
	}
	return report
}

func (m *memory) publish(s sale, about topic, met fate) {
	if m.provider[s.id] = s; met == lost {
		return
	}
	event := fmt.Sprint("evt_", len(m.deliveries))
	status := map[fate]deliveries.Status{processed: deliveries.Processed, rejected: deliveries.Rejected, pending: deliveries.Pending, broken: deliveries.Failed}[met]
	m.deliveries = append(m.deliveries, deliveries.Delivery{ID: int64(len(m.deliveries) + 1), ReceivedAt: m.now, Status: status, Labels: deliveries.Labels{PaymentID: s.id, EventID: event}})
	if met != processed {
		return
	}
	m.topics[event] = map[topic]deliveries.Topic{creditTopic: deliveries.PaidTopic, refundTopic: deliveries.RefundTopic}[about]
	m.enqueue(notify.Notification{PaymentID: s.id, Forwarded: true, EventID: event}, about, "events", "handler")
	m.change(func(book *rules.Book) {
		book.Observe(rules.Observation{Source: sourceName, EventKey: event, Via: rules.ViaWebhook, Report: m.reportOf(s), ReceivedAt: m.now})
	})
}

func (m *memory) fetch(id string) rules.Record {
	return rules.Record{PaymentID: id, Report: new(m.reportOf(m.provider[id])), ReadAt: m.now}
}

func (m *memory) check(id string) {
	_, found := m.provider[id]
	if found {
		m.change(func(book *rules.Book) {
			apptest.Must(book.Compare(rules.Comparison{Source: sourceName, Via: rules.ViaCheck, Records: []rules.Record{m.fetch(id)}}))(m.t)
		})
	}
	m.notes = append(m.notes, notes.Note{Key: keyOf(id), Kind: notes.Check, At: m.now, Found: &found})
}

func (m *memory) register(order rules.Order) {
	order.UpdatedAt = m.now
	m.orders[order.ID] = order
	for _, id := range slices.Sorted(maps.Keys(m.payments)) {
		m.change(func(book *rules.Book) { book.Settle(rules.Settling{Keys: []rules.Key{keyOf(id)}, Via: rules.ViaOrder}) })
	}
}

// decide keeps what a refused approval has learned, as the product does.
func (m *memory) decide(stored *rules.Mismatch, approve bool) {
	m.change(func(book *rules.Book) {
		mismatch := book.Decide(stored, rules.ViaApproval)
		if !approve {
			book.Dismiss(mismatch, rules.Approval{Actor: "ada", Plan: book.DismissalPlan(mismatch)})
			return
		}
		evidence, err := book.Recheck(mismatch, rules.Evidence{Record: m.fetch(stored.PaymentID), Fresh: true})
		if err != nil {
			return
		}
		if plan, err := book.Plan(mismatch, evidence, ""); err == nil {
			apptest.Must(book.Approve(mismatch, evidence, rules.Approval{Actor: "ada", Plan: plan}))(m.t)
		}
	})
}

// send gives up after two tries.
func (m *memory) send(up func(string) bool) {
	for _, q := range m.outbox {
		if q.stored.Status != notify.Pending {
			continue
		}
		q.stored.Attempts++
		if up(q.destination) {
			q.taken, q.stored.Status, q.stored.DeliveredAt = true, notify.Delivered, new(m.now)
		} else if q.refused, q.tries = true, q.tries+1; q.tries == 2 {
			q.givenUp, q.stored.Status = true, notify.Failed
		}
	}
}

func (m *memory) resend(id string) {
	q := m.outbox[slices.IndexFunc(m.outbox, func(q *queued) bool { return q.id == id })]
	q.stored.Status, q.tries, q.givenUp = notify.Pending, 0, false
}

func (m *memory) remove(destination string) {
	m.destinations = slices.DeleteFunc(slices.Clone(m.destinations), func(name string) bool { return name == destination })
	for _, q := range m.outbox {
		if q.destination != destination {
			continue
		}
		if q.orphaned, q.stored.Orphaned, q.stored.ForHandler = true, true, false; q.stored.Status == notify.Pending {
			q.stored.Status = notify.Failed
		}
	}
}

func only[T any](rows []T, fits func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(rows), func(row T) bool { return !fits(row) })
}

func (m *memory) caseOf(id string) support.Case {
	c := support.Case{
		Key: keyOf(id), Payment: m.payments[id], Topics: m.topics, Now: m.now,
		Deliveries: only(m.deliveries, func(d deliveries.Delivery) bool { return d.PaymentID == id }),
		Mismatches: only(m.mismatches, func(raised *rules.Mismatch) bool { return raised.PaymentID == id }),
		Notes:      only(m.notes, func(note notes.Note) bool { return note.PaymentID == id }),
	}
	if order, registered := m.orders[orderID]; registered && c.Payment != nil {
		c.Order = &order
	}
	for _, q := range only(m.outbox, func(q *queued) bool { return q.stored.PaymentID == id }) {
		c.Notifications = append(c.Notifications, q.stored)
	}
	for _, other := range m.payments {
		if c.Payment != nil && c.Payment.Standing == rules.Unpaid && other.Standing == rules.Credited && other.State() == payment.Paid && (m.plan == single || m.plan == takeover) {
			c.PaidInstead = other
		}
	}
	return c
}

func (m *memory) entries(id string) []rules.Entry {
	return only(m.booked, func(entry rules.Entry) bool { return entry.PaymentID == id })
}

func (m *memory) notices(id string) (found []notice) {
	for _, q := range only(m.outbox, func(q *queued) bool { return q.stored.PaymentID == id }) {
		found = append(found, q.notice)
	}
	return found
}
