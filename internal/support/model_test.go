package support_test

import (
	"fmt"
	"slices"
	"time"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
)

// The model: what happened to one order and its payments, in whole dollars. It shares no reasoning with package support.

const (
	sourceName = "shop"
	orderID    = "A-1"
)

// plan is how the order is paid.
type plan int

const (
	single plan = iota
	instalments
	subscription
	// takeover has its first payment from before the source went live.
	takeover
)

// setup is what stays the same throughout a history.
type setup struct {
	seed                         uint64
	inMemory, review, needsOrder bool
	plan                         plan
	// A destination's name is its kind: app and crm take payment notifications, events takes forwarded events, and handler is the provider's.
	destinations []string
}

func setupOf(seed uint64, inMemory bool) setup {
	s := setup{seed: seed, inMemory: inMemory, review: seed%3 == 2, needsOrder: seed%5 == 4, destinations: [][]string{{"app"}, {"events"}, {"app", "crm"}}[seed%3]}
	if inMemory {
		s.plan = plan(seed % 4)
		s.destinations = [][]string{nil, {"app"}, {"app"}, {"events"}, {"handler"}, {"app", "handler"}, {"app", "crm"}}[seed%7]
	}
	return s
}

// fate is what becomes of a webhook.
type fate string

const (
	processed fate = "processed"
	lost      fate = "lost"
	rejected  fate = "rejected"
	pending   fate = "left pending"
	broken    fate = "failing"
)

// topic is what a webhook or a notification is about.
type topic string

const (
	creditTopic   topic = "credit"
	refundTopic   topic = "refund"
	reversalTopic topic = "reversal"
	otherTopic    topic = "other"
)

func topicOfType(messageType string) topic {
	if about, found := map[string]topic{rules.PaymentCredited: creditTopic, rules.PaymentRefunded: refundTopic, rules.PaymentReversed: reversalTopic}[messageType]; found {
		return about
	}
	return otherTopic
}

// notice is a notification as the shop knows it.
type notice struct {
	id, destination string
	about           topic
	// taken is set once the shop has answered 200, and refused once it has answered anything else.
	taken, refused    bool
	givenUp, orphaned bool
}

type refund struct {
	amount int
	status payment.RefundStatus
	madeAt time.Duration
}

// sale is a payment at the provider. Its state is empty until it exists.
type sale struct {
	id                        string
	state                     payment.State
	price, received, disputed int
	refunds                   []refund
	dispute                   payment.DisputeStatus
	// inCoin is paid in another currency than its price and its refunds.
	inCoin, instalment, subscribed, renewal, old bool
}

func dollars(amount int) payment.Money {
	return payment.Money{Amount: payment.MustAmount(fmt.Sprint(amount)), Currency: "USD"}
}

func (s sale) refunded(statuses ...payment.RefundStatus) (sum int) {
	for _, r := range s.refunds {
		if slices.Contains(statuses, r.status) {
			sum += r.amount
		}
	}
	return sum
}

// report is the whole sale, without its refunds and its dispute.
func (s sale) report() payment.Report {
	report := payment.Report{PaymentID: s.id, OrderID: orderID, State: s.state, Price: dollars(s.price), Instalment: s.instalment, Renewal: s.renewal}
	if report.Coin, report.Due, report.Received = "USD", dollars(s.price).Amount, dollars(s.received).Amount; s.inCoin {
		report.Coin = "XRP"
	}
	if s.subscribed {
		report.Details = report.Details.With(payment.SubscriptionID, "sub_1")
	}
	return report
}

// record is a sale as it is now, and as Tallyhook has heard of it.
type record struct {
	now, known sale
	wasExpired bool
	// stuck is the fate of the latest webhook that is still unprocessed, and rejected is set while a rejected one is the last word.
	stuck     fate
	rejected  bool
	checkedAt *time.Duration
}

func (r *record) learn() {
	r.known, r.wasExpired = r.now, r.wasExpired || r.now.state == payment.Expired
}

// truth is everything that a verdict on one payment may rest on.
type truth struct {
	*record
	notices    []notice
	mismatches []*rules.Mismatch
	// order is the status of the order, or empty if it is not registered.
	order rules.OrderStatus
	// credit is the sum of the credit entries, and reversed what disputes have taken back.
	credit, reversed int
	justChecked      bool
	// paidOtherwise is set when another payment, not refunded in full, is credited for the whole order.
	paidOtherwise bool
}

func (h *history) booked(id string, kinds ...rules.EntryKind) (sum int) {
	for _, entry := range h.product.entries(id) {
		if slices.Contains(kinds, entry.Kind) {
			sum += int(entry.Money.Amount.Decimal().IntPart())
		}
	}
	return sum
}

func (h *history) truthOf(r *record, mismatches []*rules.Mismatch) truth {
	t := truth{record: r, notices: h.product.notices(r.now.id), mismatches: mismatches, justChecked: r.checkedAt != nil && h.elapsed-*r.checkedAt < time.Hour}
	t.credit, t.reversed = h.booked(r.now.id, rules.EntryCredit), -h.booked(r.now.id, rules.EntryReversal, rules.EntryReinstatement)
	if h.order != nil {
		t.order = h.order.Status
	}
	for _, other := range h.sales {
		stands := other != r && h.booked(other.now.id, rules.EntryCredit, rules.EntryRefund, rules.EntryReversal, rules.EntryReinstatement) > 0
		t.paidOtherwise = t.paidOtherwise || (stands && !t.sharesOrder())
	}
	return t
}

func (t truth) sharesOrder() bool { return t.now.instalment || t.now.subscribed }
func (t truth) paid() bool        { return t.known.state == payment.Paid }
func (t truth) sentBack() int     { return t.known.refunded(payment.RefundSucceeded) }
func (t truth) refunding() bool   { return t.known.refunded(payment.RefundPending) > 0 }
func (t truth) anyRefund() bool   { return t.sentBack() > 0 || t.refunding() }
func (t truth) void() bool        { return t.reversed > 0 && t.credit-t.reversed-t.sentBack() <= 0 }
func (t truth) allRefunded() bool { return t.paid() && t.sentBack() == t.known.price && !t.void() }
func (t truth) stands() bool      { return t.credit > 0 && !t.void() && !t.allRefunded() }
func (t truth) uncredited() bool  { return t.paid() && t.credit == 0 && !t.allRefunded() }
func (t truth) fulfilled() bool   { return t.order == rules.OrderFulfilled && !t.now.renewal }

func (t truth) shopHasItPaid() bool {
	return t.fulfilled() || (t.order == rules.OrderPaid && !t.now.renewal)
}

// unpaid is a payment that is not paid as far as anyone has heard, with no webhook in doubt.
func (t truth) unpaid() bool { return !t.paid() && t.stuck == "" && !t.rejected }

// short is an unpaid payment for which money has arrived.
func (t truth) short() bool {
	return t.unpaid() && t.known.received > 0 && t.known.state != payment.Confirming
}

func (t truth) owed() bool {
	return !t.paidOtherwise && (t.order == "" || t.order == rules.OrderOpen || t.sharesOrder())
}

// has reports whether a mismatch is in a state, and of one of the kinds if any are given.
func (t truth) has(state rules.MismatchState, kinds ...rules.MismatchKind) bool {
	return slices.ContainsFunc(t.mismatches, func(m *rules.Mismatch) bool {
		return m.State == state && (kinds == nil || slices.Contains(kinds, m.Kind))
	})
}

// contested reports whether an admin has yet to decide something about the money.
func (t truth) contested() bool {
	return slices.ContainsFunc(t.mismatches, func(m *rules.Mismatch) bool { return m.State == rules.Open && m.Kind != rules.CancelledOrder })
}

// sound is a credit that nothing but its notifications can be wrong with.
func (t truth) sound() bool {
	return t.stands() && !t.contested() && t.known.dispute != payment.DisputeOpen && t.order != rules.OrderCancelled
}

// hearing says of each destination that is to hear of a topic whether it has. It hears of a credit by any of the events that
// say paid, and of anything else by the latest message.
func (t truth) hearing(about topic) map[string]notice {
	latest := map[string]notice{}
	for _, n := range t.notices {
		byEvents := n.destination == "events" || n.destination == "handler"
		switch {
		case n.about == reversalTopic && about == creditTopic:
			delete(latest, n.destination)
		case n.about == about && (!byEvents || about != creditTopic || !latest[n.destination].taken):
			latest[n.destination] = n
		}
	}
	return latest
}

func (t truth) someone(about topic, fits func(notice) bool) bool {
	for _, n := range t.hearing(about) {
		if fits(n) {
			return true
		}
	}
	return false
}

func waits(n notice) bool { return !n.taken && !n.orphaned }

func (t truth) told() bool   { return t.someone(creditTopic, func(n notice) bool { return n.taken }) }
func (t truth) untold() bool { return t.someone(creditTopic, waits) }

func (t truth) handlerMissed() bool {
	return slices.ContainsFunc(t.notices, func(n notice) bool { return n.destination == "handler" && waits(n) })
}

// quiet is a sound credit of which no destination is still to hear.
func (t truth) quiet() bool { return t.sound() && !t.untold() && !t.handlerMissed() }

// awaited reports whether some notification that the shop has never taken, and still can, fits.
func (t truth) awaited(fits func(notice) bool) bool {
	return slices.ContainsFunc(t.notices, func(n notice) bool { return waits(n) && fits(n) })
}

// refundOwedAgain reports whether the latest refund to be made has failed.
func (t truth) refundOwedAgain() bool {
	return len(t.known.refunds) > 0 && t.known.refunds[len(t.known.refunds)-1].status == payment.RefundFailed
}
