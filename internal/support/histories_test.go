package support_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/support"
)

var (
	firstSeed    = flag.Uint64("seed", 0, "the seed of the first history")
	historyCount = flag.Uint64("histories", 400, "how many histories to play against the rules in memory")
	serverCount  = flag.Uint64("product-histories", 2, "how many histories to play against the whole product")
	stepCount    = flag.Int("steps", 40, "how many steps a history has")
)

// product is Tallyhook, or the part of it that is under test, with its provider and the shop's endpoints.
type product interface {
	wait(time.Duration)
	// publish changes a sale at the provider. Its webhook meets the given fate, and is about the given topic.
	publish(sale, topic, fate)
	check(id string)
	register(rules.Order)
	decide(m *rules.Mismatch, approve bool)

	// send lets the destinations try what is pending. Those that are not up refuse it.
	send(up func(destination string) bool)
	resend(noticeID string)
	remove(destination string)

	caseOf(id string) support.Case
	entries(id string) []rules.Entry
	notices(id string) []notice
}

// history plays the provider, the shop and the staff against a product, and judges every verdict after every step.
type history struct {
	setup
	t       *testing.T
	product product
	random  *rand.Rand
	elapsed time.Duration
	sales   []*record
	order   *rules.Order
	down    map[string]bool
	log     []string
	// said counts how often each claim was made.
	said map[string]int
}

func pick[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }

func play(t *testing.T, s setup, p product, said map[string]int) {
	h := &history{setup: s, t: t, product: p, random: rand.New(rand.NewPCG(s.seed, 17)), down: map[string]bool{}, said: said}
	actions := []func(){
		h.sell, h.advance, h.advance, h.refund, h.moveRefund, h.dispute, h.check, h.register, h.decide, h.decide,
		h.outage, h.resend, h.remove, h.wait, func() {},
	}
	for step := range *stepCount {
		if step == 0 {
			h.sell()
		} else {
			pick(h.random, actions...)()
		}
		if !h.inMemory || h.random.IntN(4) > 0 {
			p.send(func(destination string) bool { return !h.down[destination] })
		}
		h.pass(time.Second)
		for _, r := range h.sales {
			h.judge(r)
		}
	}
}

func (h *history) note(format string, args ...any) {
	h.log = append(h.log, fmt.Sprintf(format, args...))
}

func (h *history) pass(time time.Duration) {
	h.elapsed += time
	h.product.wait(time)
}

func (h *history) wait() {
	h.note("two hours pass")
	h.pass(2 * time.Hour)
}

func (h *history) saleWhere(fits func(*record) bool) *record {
	if fitting := slices.DeleteFunc(slices.Clone(h.sales), func(r *record) bool { return !fits(r) }); len(fitting) > 0 {
		return pick(h.random, fitting...)
	}
	return nil
}

func (h *history) publish(r *record, about topic, fates ...fate) {
	met := pick(h.random, fates...)
	if !h.inMemory && (met == pending || met == broken) {
		met = lost
	}
	h.note("provider: %+v, and its webhook is %s", r.now, met)
	h.product.publish(r.now, about, met)
	switch met {
	case processed:
		if r.known.state == "" {
			// A check that found no payment says nothing about the one that has now come.
			r.checkedAt = nil
		}
		r.learn()
		r.rejected = false
	case rejected:
		r.rejected, r.checkedAt = true, nil
	case pending, broken:
		r.stuck, r.rejected, r.checkedAt = met, false, nil
	case lost:
	}
}

func (h *history) sell() {
	if len(h.sales) == 3 {
		return
	}
	s := sale{id: fmt.Sprint("inv_", len(h.sales)), price: pick(h.random, 100, 100, 100, 100, 90, 110), inCoin: h.inMemory && h.random.IntN(4) == 0}
	switch h.plan {
	case instalments:
		s.instalment, s.price = true, 50
	case subscription:
		s.subscribed, s.renewal = true, len(h.sales) > 0
	case takeover:
		s.old = len(h.sales) == 0
	case single:
	}
	r := &record{now: s}
	h.sales = append(h.sales, r)
	// Until it first moves, the provider has no payment with this id.
	if h.random.IntN(8) > 0 {
		h.move(r)
	}
}

func (h *history) advance() {
	if r := h.saleWhere(func(r *record) bool { return r.now.state != payment.Paid && len(r.now.refunds) == 0 }); r != nil {
		h.move(r)
	}
}

func (h *history) move(r *record) {
	state := pick(h.random, payment.Paid, payment.Paid, payment.Paid, payment.Underpaid, payment.Underpaid, payment.Expired, payment.Confirming, payment.Failed, payment.Cancelled)
	// The simulated provider has no event for a failure, and dates none of its events.
	if !h.inMemory && (state == payment.Failed || (r.now.state != "" && state != payment.Paid)) {
		return
	}
	about := otherTopic
	switch r.now.state = state; state {
	case payment.Paid:
		r.now.received, about = r.now.price, creditTopic
	case payment.Underpaid:
		r.now.received = 40
	default:
	}
	h.publish(r, about, processed, processed, processed, processed, processed, processed, lost, lost, rejected, pick(h.random, pending, broken, processed))
}

func (h *history) refund() {
	left := func(r *record) int {
		return r.now.received - r.now.refunded(payment.RefundSucceeded, payment.RefundPending)
	}
	r := h.saleWhere(func(r *record) bool { return left(r) > 0 && r.now.dispute == "" && r.now.state != payment.Confirming })
	if r == nil {
		return
	}
	status := payment.RefundSucceeded
	if h.inMemory && h.random.IntN(3) == 0 {
		status = payment.RefundPending
	}
	r.now.refunds = append(slices.Clone(r.now.refunds), refund{min(left(r), pick(h.random, 10, 200)), status, h.elapsed})
	h.publish(r, refundTopic, processed)
}

func (h *history) moveRefund() {
	r := h.saleWhere(func(r *record) bool { return r.now.refunded(payment.RefundSucceeded, payment.RefundPending) > 0 })
	if r == nil || !h.inMemory {
		return
	}
	r.now.refunds = slices.Clone(r.now.refunds)
	if moved := &r.now.refunds[h.random.IntN(len(r.now.refunds))]; moved.status != payment.RefundFailed {
		moved.status = pick(h.random, payment.RefundSucceeded, payment.RefundFailed)
		h.publish(r, refundTopic, processed)
	}
}

func (h *history) dispute() {
	r := h.saleWhere(func(r *record) bool { return r.now.state == payment.Paid && r.now.dispute != payment.DisputeWon })
	if r == nil || !h.inMemory {
		return
	}
	switch r.now.dispute {
	case "":
		r.now.dispute, r.now.disputed = payment.DisputeOpen, pick(h.random, 20, r.now.price)
	case payment.DisputeOpen:
		r.now.dispute = pick(h.random, payment.DisputeLost, payment.DisputeLost, payment.DisputeWon)
	default:
		r.now.dispute = payment.DisputeWon
	}
	h.publish(r, otherTopic, processed)
}

func (h *history) check() { h.checkSale(pick(h.random, h.sales...)) }

func (h *history) checkSale(r *record) {
	h.note("check of %s", r.now.id)
	h.product.check(r.now.id)
	if r.now.state != "" {
		r.learn()
	}
	r.checkedAt, r.rejected = new(h.elapsed), false
}

func (h *history) register() {
	h.order = &rules.Order{ID: orderID, Money: dollars(100), Status: pick(h.random, rules.OrderOpen, rules.OrderOpen, rules.OrderOpen, rules.OrderPaid, rules.OrderFulfilled, rules.OrderCancelled)}
	h.note("the order is %s", h.order.Status)
	h.product.register(*h.order)
}

// decide checks first, since an approval also asks the provider.
func (h *history) decide() {
	r := pick(h.random, h.sales...)
	isOpen := func(m *rules.Mismatch) bool { return m.State == rules.Open }
	if !slices.ContainsFunc(h.product.caseOf(r.now.id).Mismatches, isOpen) {
		return
	}
	h.checkSale(r)
	raised := h.product.caseOf(r.now.id).Mismatches
	if i, approve := slices.IndexFunc(raised, isOpen), h.random.IntN(3) > 0; i >= 0 {
		h.note("decision on %s of %s, approved: %t", raised[i].Kind, r.now.id, approve)
		h.product.decide(raised[i], approve)
	}
}

func (h *history) outage() {
	if len(h.destinations) > 0 {
		name := pick(h.random, h.destinations...)
		h.down[name] = !h.down[name]
		h.note("%s is down: %t", name, h.down[name])
	}
}

func (h *history) resend() {
	notices := slices.DeleteFunc(h.product.notices(pick(h.random, h.sales...).now.id), func(n notice) bool { return n.orphaned })
	for _, n := range notices {
		if h.random.IntN(2) == 0 {
			h.note("resend of %+v", n)
			h.product.resend(n.id)
		}
	}
}

func (h *history) remove() {
	if len(h.destinations) > 0 && h.random.IntN(3) == 0 {
		h.note("removal of %s", h.destinations[0])
		h.product.remove(h.destinations[0])
		h.destinations = h.destinations[1:]
	}
}

func (h *history) judge(r *record) {
	c := h.product.caseOf(r.now.id)
	verdict := c.Verdict()
	if problem := h.truthOf(r, c.Mismatches).objectTo(verdict, h.said); problem != "" {
		h.t.Fatalf("with -seed %d %+v, the verdict on %s %s:\n%+v\n%+v\n%s",
			h.seed, h.setup, r.now.id, problem, verdict, h.product.notices(r.now.id), strings.Join(h.log, "\n"))
	}
}
