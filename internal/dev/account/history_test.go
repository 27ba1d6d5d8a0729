package account_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"tallyhook/internal/ledger/rules"
)

const (
	day = 24 * time.Hour
	// threshold is the amount above which two admins must agree.
	threshold cents = 1000_00
)

var (
	prices = []cents{10_00, 49_99, 100_00, 100_00, threshold, threshold + 1, 7000_00}
	admins = []string{"ada@example.com", "bo@example.com"}
)

// setup is what stays the same throughout a history.
type setup struct {
	// totalsOnly is a provider that tells of refunds by a running total alone. The other kind also has records, as Stripe does.
	totalsOnly bool
	hasKey     bool
	autoRepair bool
	needsOrder bool
	closes     bool
	// ordersName is a shop whose orders name their payments, since the provider reports no order id.
	ordersName bool
	// fulfilWithin is how long a credited order may stay open, if there is a limit.
	fulfilWithin time.Duration
	zone         string
	// maxSales is low in some histories, so that much happens to one payment.
	maxSales int
}

// setupOf goes through every combination as the seeds rise.
func setupOf(seed uint64) setup {
	bit := func(n int) bool { return seed>>n&1 != 0 }
	s := setup{hasKey: bit(0), closes: bit(1), autoRepair: bit(2), needsOrder: bit(3), totalsOnly: bit(4), zone: "UTC"}
	s.maxSales = []int{5, 2, 1}[seed%3]
	s.ordersName = seed%5 >= 3
	if seed%7 >= 4 {
		s.fulfilWithin = 2 * day
	}
	if bit(5) {
		s.zone = "America/New_York"
	}
	return s
}

// product is Tallyhook, or the part of it that is under test, together with the provider's way of speaking to it.
type product interface {
	setClock(now time.Time)
	// publish makes a change known to the provider's API, and returns a way to deliver each of its webhooks.
	publish(change) []func()
	registerOrder(order)
	// run calls meanwhile after the provider has been read, and if it can, before that is compared with the books.
	run(since time.Time, meanwhile func())
	upload(statement)
	closeMonth(start time.Time)
	// The three decisions may be refused, as they are when the facts have changed.
	approve(m *rules.Mismatch, admin string)
	dismiss(m *rules.Mismatch, admin string)
	reopen(m *rules.Mismatch, admin string)

	mismatches() []*rules.Mismatch
	standings() map[string]rules.Standing
	// entries and notices are all there have been, oldest first.
	entries() []entry
	notices() []notice
	reportedNet(monthStart time.Time) cents
}

type entry struct {
	paymentID   string
	kind        rules.EntryKind
	amount      cents
	effectiveAt time.Time
	// adjusts is the closed month in which the entry's own money moved.
	adjusts string
}

// notice is a notification to the merchant's app.
type notice struct{ paymentID, kind string }

// step carries its own time and seed, so that the steps around it can be left out when a failing history is shortened.
type step struct {
	at   time.Time
	seed uint64
}

func stepsOf(seed uint64, zone *time.Location, count int) []step {
	random := rand.New(rand.NewPCG(seed, 0))
	steps, now := make([]step, count), time.Date(2025, time.January, 20, 12, 0, 0, 0, zone)
	for i := range steps {
		now = now.Add(time.Minute + time.Duration(random.Int64N(int64(pick(random, time.Hour, day, 10*day)))).Truncate(time.Second))
		// Mistakes of date show at the turn of a month.
		if eve := monthStart(now).AddDate(0, 1, 0).Add(-10 * time.Minute); random.IntN(40) == 0 && eve.After(now) {
			now = eve
		}
		steps[i] = step{now, random.Uint64()}
	}
	return steps
}

func pick[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }

func monthStart(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), 1, 0, 0, 0, 0, t.Location())
}

func monthName(t time.Time) string { return t.Format("2006-01") }

// webhook is one event on its way. One that is never delivered was dropped.
type webhook struct {
	change
	name      string
	send      func()
	delivered bool
}

// history plays the provider, the merchant's app and the staff against a product.
type history struct {
	setup
	product product
	random  *rand.Rand
	start   time.Time
	now     time.Time
	log     []string

	sales    []*sale
	webhooks []*webhook
	files    []statement
	// orders are by the id of their sale.
	orders map[string]order
	watch
}

func (h *history) note(format string, args ...any) {
	h.log = append(h.log, h.now.Format("Jan _2 15:04  ")+fmt.Sprintf(format, args...))
}

func (h *history) setClock(now time.Time) {
	h.now = now
	h.product.setClock(now)
}

func (h *history) play(steps []step) {
	h.start = monthStart(steps[0].at)
	actions := []func(){
		h.sell, h.sell, h.pay, h.refund, h.refund, h.refund, h.moveRefund, h.moveRefund, h.dispute, h.moveDispute, h.moveDispute,
		h.deliverAny, h.deliverAny, h.deliverLate, h.deliverLate, h.order, h.order,
		h.run, h.export, h.uploadAny, h.decide, h.decide, h.decide, h.closeMonth,
	}
	for _, step := range steps {
		h.random = rand.New(rand.NewPCG(step.seed, 0))
		h.setClock(step.at)
		pick(h.random, actions...)()
	}
	h.finish()
}

// saleWhere returns one of the sales that fit, or nil.
func (h *history) saleWhere(fits func(*sale) bool) *sale {
	fitting := slices.DeleteFunc(slices.Clone(h.sales), func(s *sale) bool { return !fits(s) })
	if len(fitting) == 0 {
		return nil
	}
	return pick(h.random, fitting...)
}

// publish delivers some of a change's webhooks at once. The rest come late, or never.
func (h *history) publish(s *sale, c change, format string, args ...any) {
	what := s.id + " " + fmt.Sprintf(format, args...)
	h.note("provider: %s", what)
	c.at, c.after = h.now, s.snapshot()
	first := len(h.webhooks)
	for i, send := range h.product.publish(c) {
		h.webhooks = append(h.webhooks, &webhook{change: c, name: fmt.Sprintf("%d of %q", i+1, what), send: send})
	}
	for _, w := range h.webhooks[first:] {
		if h.random.IntN(5) < 3 {
			h.deliver(w)
		}
	}
}

func saleID(number int) string { return fmt.Sprint("pi_", number) }

func (h *history) sell() {
	if len(h.sales) == h.maxSales {
		return
	}
	id := saleID(len(h.sales))
	s := &sale{id: id, price: pick(h.random, prices...), createdAt: h.now}
	if !h.ordersName {
		s.orderID = orderID(id)
	}
	if h.sales = append(h.sales, s); h.random.IntN(4) > 0 {
		s.paidAt = h.now
	}
	h.publish(s, change{}, "is made for %s (paid: %t)", s.price, s.isPaid())
}

func (h *history) pay() {
	if s := h.saleWhere(func(s *sale) bool { return !s.isPaid() }); s != nil {
		s.paidAt = h.now
		h.publish(s, change{}, "is paid")
	}
}

// part favours equal amounts, which are the hardest to tell apart.
func (h *history) part(s *sale, most cents) cents {
	return min(most, pick(h.random, most, s.price/2, s.price/4, s.price/4, 1+cents(h.random.Int64N(int64(most)))))
}

func (h *history) refund() {
	left := func(s *sale) cents { return s.price - s.refunded() - s.disputed(open, lost) }
	s := h.saleWhere(func(s *sale) bool { return s.isPaid() && left(s) > 0 })
	if s == nil {
		return
	}
	// A provider's ids are in no order.
	id := fmt.Sprintf("re_%c%d_%s", 'a'+h.random.IntN(26), len(s.refunds), s.id)
	r := refund{id: id, amount: h.part(s, left(s)), status: pick(h.random, succeeded, succeeded, pending), madeAt: h.now}
	s.refunds = append(s.refunds, r)
	h.publish(s, change{refund: &r}, "refund %s of %s is made, %s", r.id, r.amount, r.status)
}

func (h *history) moveRefund() {
	s := h.saleWhere(func(s *sale) bool { return s.refunded() > 0 })
	if s == nil {
		return
	}
	r := &s.refunds[h.random.IntN(len(s.refunds))]
	switch {
	case r.status == failed:
		return
	case r.status == pending && h.random.IntN(2) == 0:
		r.status = succeeded
	default:
		r.status, r.failedAt = failed, h.now
	}
	h.publish(s, change{refund: new(*r)}, "refund %s has %s", r.id, r.status)
}

func (h *history) dispute() {
	s := h.saleWhere(func(s *sale) bool { return s.isPaid() && s.disputed(open, lost) < s.price })
	if s == nil {
		return
	}
	// A bank may also dispute money that was already refunded, which takes the net below zero.
	most := s.price - s.disputed(open, lost)
	if h.random.IntN(4) > 0 && most > s.refunded() {
		most -= s.refunded()
	}
	id := fmt.Sprintf("dp_%c%d_%s", 'a'+h.random.IntN(26), len(s.disputes), s.id)
	d := dispute{id: id, amount: h.part(s, most), status: open, openedAt: h.now}
	s.disputes = append(s.disputes, d)
	h.publish(s, change{dispute: &d}, "dispute %s of %s is opened", d.id, d.amount)
}

func (h *history) moveDispute() {
	s := h.saleWhere(func(s *sale) bool { return s.disputed(open, lost) > 0 })
	if s == nil {
		return
	}
	d := &s.disputes[h.random.IntN(len(s.disputes))]
	switch {
	case d.status == open && h.random.IntN(4) > 0:
		d.status, d.everLost = lost, true
	case d.status == open, d.status == lost && h.random.IntN(3) == 0:
		d.status = won
	default:
		return
	}
	h.publish(s, change{dispute: new(*d)}, "dispute %s is %s", d.id, d.status)
}

func (h *history) deliver(w *webhook) {
	h.note("webhook %s", w.name)
	w.delivered = true
	w.send()
	h.check(cause{})
}

// deliverAny mostly repeats a webhook.
func (h *history) deliverAny() {
	if len(h.webhooks) > 0 {
		h.deliver(pick(h.random, h.webhooks...))
	}
}

func (h *history) deliverLate() {
	if late := slices.DeleteFunc(slices.Clone(h.webhooks), func(w *webhook) bool { return w.delivered }); len(late) > 0 {
		h.deliver(pick(h.random, late...))
	}
}

func (h *history) run() {
	if !h.hasKey {
		h.upload(h.statementOf(h.start, h.now))
		return
	}
	h.runSince(pick(h.random, h.start, h.now.Add(-3*day), h.now.Add(-30*day)), func() {
		h.check(cause{})
		h.setClock(h.now.Add(20 * time.Second))
		pick(h.random, h.pay, h.refund, h.moveRefund, h.moveDispute, h.deliverLate, func() {})()
	})
}

func (h *history) runSince(since time.Time, meanwhile func()) {
	h.note("run since %s", since.Format("Jan 2"))
	h.product.run(since, meanwhile)
	h.check(cause{})
}

func (h *history) statementOf(since, until time.Time) statement {
	file := statement{since: since, until: until}
	for _, s := range h.sales {
		if at := s.listedAt(); !at.Before(since) && at.Before(until) {
			file.rows = append(file.rows, s.snapshot())
		}
	}
	return file
}

// export keeps a file of this month so far, of last month, or of everything. It grows old before it is uploaded.
func (h *history) export() {
	month := monthStart(h.now)
	period := pick(h.random, [2]time.Time{month, h.now}, [2]time.Time{month.AddDate(0, -1, 0), month}, [2]time.Time{h.start, h.now})
	if file := h.statementOf(period[0], period[1]); len(file.rows) > 0 {
		h.note("provider: a file up to %s is exported", file.until.Format("Jan 2 15:04"))
		h.files = append(h.files, file)
	}
}

func (h *history) uploadAny() {
	if len(h.files) > 0 {
		h.upload(pick(h.random, h.files...))
	}
}

func (h *history) upload(file statement) {
	if len(file.rows) == 0 {
		return
	}
	h.note("upload of the file up to %s", file.until.Format("Jan 2 15:04"))
	h.product.upload(file)
	h.check(cause{file: true})
}

func (h *history) mismatchesIn(state rules.MismatchState) []*rules.Mismatch {
	return slices.DeleteFunc(h.product.mismatches(), func(m *rules.Mismatch) bool { return m.State != state })
}

// decide is an admin who believes whatever a mismatch says, or now and then waves it away.
func (h *history) decide() {
	undecided := h.mismatchesIn(rules.Open)
	if len(undecided) == 0 {
		return
	}
	m, admin := pick(h.random, undecided...), pick(h.random, admins...)
	if h.random.IntN(8) == 0 {
		h.decideBy(admin, "dismisses", m, h.product.dismiss)
	} else {
		h.decideBy(admin, "approves", m, h.product.approve)
	}
}

func (h *history) decideBy(admin, verb string, m *rules.Mismatch, decide func(*rules.Mismatch, string)) {
	h.note("%s %s %s of %s: %s", admin, verb, m.Kind, m.PaymentID, m.Summary)
	decide(m, admin)
	h.check(cause{admin: admin, mismatchID: m.ID})
}

// closeMonth closes any month that has ended, not always the oldest.
func (h *history) closeMonth() {
	month := monthStart(h.now).AddDate(0, -pick(h.random, 1, 1, 2), 0)
	if _, closed := h.closed[monthName(month)]; !h.closes || closed || month.Before(h.start) {
		return
	}
	h.note("close of %s", monthName(month))
	h.product.closeMonth(month)
	h.closed[monthName(month)] = h.product.reportedNet(month)
}

// finish makes one last run, or uploads a new file where there is no key, and approves whatever is then open.
func (h *history) finish() {
	h.setClock(h.now.Add(time.Hour))
	for _, w := range h.webhooks {
		if !h.hasKey && w.dispute != nil && !w.delivered {
			h.deliver(w)
		}
	}
	for _, m := range h.mismatchesIn(rules.Dismissed) {
		h.note("reopening of %s of %s", m.Kind, m.PaymentID)
		h.product.reopen(m, admins[0])
		h.check(cause{})
	}
	h.runOverEverything()
	for range 10 * h.maxSales {
		undecided := h.mismatchesIn(rules.Open)
		if len(undecided) == 0 {
			break
		}
		for _, admin := range admins {
			h.setClock(h.now.Add(time.Minute))
			if m := undecided[0]; slices.ContainsFunc(h.mismatchesIn(rules.Open), func(still *rules.Mismatch) bool { return still.ID == m.ID }) {
				h.decideBy(admin, "approves", m, h.product.approve)
			}
		}
	}
	h.checkNothingOpen()
	h.checkPayments()
	h.checkMonths()

	settled := len(h.booked)
	h.runOverEverything()
	if h.checkNothingOpen(); len(h.booked) > settled {
		failf("a second run added entries")
	}
}

func (h *history) runOverEverything() {
	if h.setClock(h.now.Add(time.Hour)); h.hasKey {
		h.runSince(h.start, func() {})
	} else {
		h.upload(h.statementOf(h.start, h.now))
	}
}
