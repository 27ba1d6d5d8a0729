package account_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
)

const source = "shop"

// memory is the rules alone. Like the ledger, it loads a fresh Book for each change, and keeps only what the Book says has changed.
type memory struct {
	setup
	policies rules.Policies
	now      time.Time
	provider map[string]sale
	events   int

	payments map[string][]byte
	standing map[string]rules.Standing
	orders   map[string]rules.Order
	links    []rules.Link
	queue    []*rules.Mismatch
	booked   []entry
	told     []notice
}

func newMemory(s setup, zone *time.Location) *memory {
	return &memory{
		setup: s, provider: map[string]sale{}, payments: map[string][]byte{}, standing: map[string]rules.Standing{}, orders: map[string]rules.Order{},
		policies: rules.Policies{
			Sources:        map[string]rules.Source{source: {OrdersRequired: s.needsOrder, AutoRepair: s.autoRepair, FulfilWithin: s.fulfilWithin}},
			SecondApproval: rules.Thresholds{"USD": threshold.amount()}, Zone: zone,
		},
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		failf("%v", err)
	}
	return value
}

func decoded[T any](text []byte) *T {
	value := new(T)
	return must(value, json.Unmarshal(text, value))
}

// change loads the payments with their mismatches, and saves what edit does to them.
func (m *memory) change(ids []string, edit func(*rules.Book)) {
	rows := rules.Rows{Orders: m.orders}
	for _, id := range ids {
		if stored, found := m.payments[id]; found {
			rows.Payments = append(rows.Payments, decoded[rules.Payment](stored))
		}
	}
	for _, stored := range m.queue {
		if slices.Contains(ids, stored.PaymentID) {
			rows.Mismatches = append(rows.Mismatches, new(*stored))
		}
	}
	for _, link := range m.links {
		if slices.Contains(ids, link.PaymentID) {
			rows.Links = append(rows.Links, link)
		}
	}
	book := rules.NewBook(m.now.UTC(), m.policies, rows)
	edit(book)
	made, removed := book.LinkChanges()
	m.links = append(slices.DeleteFunc(m.links, func(link rules.Link) bool { return slices.Contains(removed, link) }), made...)
	m.save(book.Changes())
}

func (m *memory) save(changes rules.Changes) {
	for _, p := range changes.Payments {
		if p.ID == 0 {
			p.ID = int64(len(m.payments) + 1)
		}
		m.payments[p.PaymentID], m.standing[p.PaymentID] = must(json.Marshal(p)), p.Standing
	}
	for _, changed := range changes.Mismatches {
		if changed.ID == 0 {
			m.queue = append(m.queue, nil)
			changed.ID = int64(len(m.queue))
		}
		m.queue[changed.ID-1] = decoded[rules.Mismatch](must(json.Marshal(changed)))
	}
	for _, e := range changes.Entries {
		m.booked = append(m.booked, entry{e.PaymentID, e.Kind, centsOf(e.Money.Amount), e.EffectiveAt, e.Adjusts})
	}
	for _, message := range changes.Messages {
		m.told = append(m.told, notice{message.Payment.PaymentID, message.Type})
	}
}

// setClock also lets deadlines pass.
func (m *memory) setClock(now time.Time) {
	m.now = now
	for _, id := range slices.Sorted(maps.Keys(m.standing)) {
		if m.fulfilWithin > 0 && m.standing[id] == rules.Credited {
			m.settle(id, rules.ViaDeadline)
		}
	}
}

func (m *memory) settle(id string, via rules.Via) {
	m.change([]string{id}, func(book *rules.Book) {
		book.Settle(rules.Settling{Keys: []rules.Key{{Source: source, PaymentID: id}}, Via: via})
	})
}

// fetch is the answer of the provider's API.
func (m *memory) fetch(id string) rules.Record {
	s := m.provider[id]
	report := s.withRecords(s.withTotal(s.plain()))
	if m.totalsOnly {
		report.Refunds = nil
	}
	return rules.Record{PaymentID: id, Report: &report, ReadAt: m.now.UTC()}
}

// eventsOf follows Stripe, whose events on a refund or a dispute say nothing else of the payment.
// The provider of running totals sends the whole payment instead.
func (m *memory) eventsOf(c change) []payment.Report {
	s := c.after
	switch {
	case c.dispute != nil:
		return []payment.Report{{PaymentID: s.id, Disputes: payment.Disputes{c.dispute.record()}}}
	case c.refund == nil:
		return []payment.Report{s.plain()}
	case m.totalsOnly:
		return []payment.Report{s.withTotal(s.plain())}
	}
	record := c.refund.record()
	record.FailedAt = time.Time{}
	events := []payment.Report{{PaymentID: s.id, Refunds: payment.Refunds{record}}}
	if c.refund.madeAt.Equal(c.at) {
		events = append(events, s.withTotal(payment.Report{PaymentID: s.id}))
	}
	return events
}

// publish lets a repeated webhook reach the rules, as a replay does.
func (m *memory) publish(c change) (webhooks []func()) {
	id := c.after.id
	m.provider[id] = c.after
	for _, report := range m.eventsOf(c) {
		m.events++
		report.At = c.at.UTC()
		key := fmt.Sprint("evt_", m.events)
		webhooks = append(webhooks, func() {
			seen := rules.Observation{Source: source, EventKey: key, Via: rules.ViaWebhook, Report: report, ReceivedAt: m.now.UTC()}
			if m.hasKey && report.State == payment.Paid {
				seen.Current, seen.AskedAt = m.fetch(id).Report, m.now.UTC()
			}
			m.change([]string{id}, func(book *rules.Book) { book.Observe(seen) })
		})
	}
	return webhooks
}

func (m *memory) registerOrder(o order) {
	m.orders[o.id] = o.record()
	for id, standing := range m.standing {
		if id == o.paymentID || (orderID(id) == o.id && slices.Contains([]rules.Standing{rules.Waiting, rules.Held, rules.Credited}, standing)) {
			m.settle(id, rules.ViaOrder)
		}
	}
}

func (m *memory) compare(comparison rules.Comparison) {
	var ids []string
	for _, record := range comparison.Records {
		ids = append(ids, record.PaymentID)
	}
	comparison.Source = source
	m.change(ids, func(book *rules.Book) { must(book.Compare(comparison)) })
}

func (m *memory) run(since time.Time, meanwhile func()) {
	comparison := rules.Comparison{Via: rules.ViaRun}
	for _, id := range slices.Sorted(maps.Keys(m.provider)) {
		if !m.provider[id].createdAt.Before(since) {
			comparison.Records = append(comparison.Records, m.fetch(id))
		}
	}
	meanwhile()
	m.compare(comparison)
}

func (m *memory) upload(file statement) {
	comparison := rules.Comparison{Via: rules.ViaStatement, Statement: rules.Statement{PeriodEnd: file.until.UTC()}}
	for _, s := range file.rows {
		row := s.withTotal(s.plain())
		if row.CreatedAt, row.PaidAt = s.listedAt(), (time.Time{}); !s.isPaid() {
			row.State, row.Status = "", pending
		}
		comparison.Records = append(comparison.Records, rules.Record{PaymentID: s.id, Report: &row, ReadAt: m.now.UTC()})
	}
	m.compare(comparison)
}

func (m *memory) closeMonth(start time.Time) {
	m.policies.Closed = append(m.policies.Closed, rules.ClosedMonth{Month: monthName(start), From: start, To: start.AddDate(0, 1, 0)})
}

func (m *memory) decide(stored *rules.Mismatch, decide func(*rules.Book, *rules.Mismatch)) {
	m.change([]string{stored.PaymentID}, func(book *rules.Book) { decide(book, book.Decide(stored, rules.ViaApproval)) })
}

// approve takes the steps of mismatches.Service.Approve, which also saves what a refused approval has learned.
func (m *memory) approve(stored *rules.Mismatch, admin string) {
	m.decide(stored, func(book *rules.Book, mismatch *rules.Mismatch) {
		var evidence rules.Evidence
		if m.hasKey {
			evidence = rules.Evidence{Record: m.fetch(stored.PaymentID), Fresh: true}
		}
		evidence, err := book.Recheck(mismatch, evidence)
		if err != nil {
			return
		}
		plan, err := book.Plan(mismatch, evidence, "")
		if err != nil || book.CheckApprover(mismatch, evidence, plan, admin) != nil {
			return
		}
		if approval := (rules.Approval{Actor: admin, Plan: plan}); plan.NeedsTwoAdmins && plan.FirstApprover == "" {
			book.AwaitSecondApproval(mismatch, approval)
		} else {
			must(book.Approve(mismatch, evidence, approval))
		}
	})
}

func (m *memory) dismiss(stored *rules.Mismatch, admin string) {
	m.decide(stored, func(book *rules.Book, mismatch *rules.Mismatch) {
		plan := book.DismissalPlan(mismatch)
		switch dismissal := (rules.Approval{Actor: admin, Plan: plan}); {
		case plan.CheckActor(admin) != nil:
		case plan.NeedsTwoAdmins && plan.FirstApprover == "":
			book.AwaitSecondApproval(mismatch, dismissal)
		default:
			book.Dismiss(mismatch, dismissal)
		}
	})
}

func (m *memory) reopen(stored *rules.Mismatch, _ string) {
	m.decide(stored, func(book *rules.Book, mismatch *rules.Mismatch) { _, _ = book.Reopen(mismatch) })
}

func (m *memory) mismatches() []*rules.Mismatch        { return slices.Clone(m.queue) }
func (m *memory) standings() map[string]rules.Standing { return m.standing }
func (m *memory) entries() []entry                     { return m.booked }
func (m *memory) notices() []notice                    { return m.told }

func (m *memory) reportedNet(start time.Time) (net cents) {
	for _, e := range m.booked {
		if !e.effectiveAt.Before(start) && e.effectiveAt.Before(start.AddDate(0, 1, 0)) {
			net += e.amount
		}
	}
	return net
}
