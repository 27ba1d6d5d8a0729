package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"tallyhook/internal/payment"
)

// The kinds of claim, and their statuses. They are spelled out, so that the model does not follow a change in the product.
const (
	refund, dispute = "refund", "dispute"

	pending, succeeded, failed = "pending", "succeeded", "failed"
	open, won, lost            = "open", "won", "lost"
)

// claim is a refund or a dispute.
type claim struct {
	kind string
	// number tells apart a payment's claims of one kind.
	number int
	amount cents
	status string
}

func (c claim) id(paymentID string) string {
	return fmt.Sprintf("%s_%s_%d", c.kind, paymentID, c.number)
}

// step is a change at the provider: the payment's state, and any claim that is new or has a new status.
type step struct {
	state payment.State
	claim claim
}

// through takes a claim on a paid payment through statuses.
func (c claim) through(statuses ...string) (steps []step) {
	for _, c.status = range statuses {
		steps = append(steps, step{payment.Paid, c})
	}
	return steps
}

func refundOf(number int, amount cents) claim {
	return claim{kind: refund, number: number, amount: amount}
}

func disputeOf(number int, amount cents) claim {
	return claim{kind: dispute, number: number, amount: amount}
}

func planSteps(random *rand.Rand, price cents, at account) []step {
	paid := []step{{state: payment.Paid}}
	switch n := random.IntN(100); {
	case n < 4:
		return []step{{state: payment.Confirming}}
	case n < 8:
		return []step{{state: payment.Confirming}, {state: payment.Failed}}
	case n < 15:
		return []step{{state: payment.Expired}}
	case n < 20:
		return []step{{state: payment.Expired}, {state: payment.Paid}}
	case n < 40:
		return []step{{state: payment.Confirming}, {state: payment.Paid}}
	case n < 48 && at.refunds:
		return slices.Concat(paid, refundOf(1, price/4).through(succeeded))
	case n < 55 && at.refunds:
		return slices.Concat(paid, refundOf(1, price/5).through(succeeded), refundOf(2, price/3).through(succeeded))
	case n < 70 && at.setbacks:
		return slices.Concat(paid, planFailedRefund(random, pick(random, []cents{price / 4, price / 2, price})))
	case n < 85 && at.setbacks:
		return slices.Concat(paid, planDisputes(random, price))
	case n < 90 && at.setbacks:
		// The payer may dispute only what was not refunded, so a failed refund leaves more to dispute.
		refunds := pick(random, [][]step{refundOf(1, price/5).through(succeeded), planFailedRefund(random, price/5)})
		return slices.Concat(paid, refunds, planDisputes(random, price-sale{steps: refunds}.sum(refund, succeeded)))
	}
	return paid
}

// planFailedRefund has a refund fail, before or after it seemed to succeed. Half of them are made again for the same amount,
// which leaves the provider's running total where it was.
func planFailedRefund(random *rand.Rand, amount cents) []step {
	statuses := pick(random, [][]string{{succeeded, failed}, {pending, failed}, {pending, succeeded, failed}})
	steps := refundOf(1, amount).through(statuses...)
	if chance(random, 50) {
		steps = append(steps, refundOf(2, amount).through(pick(random, [][]string{{succeeded}, {pending, succeeded}})...)...)
	}
	return steps
}

// planDisputes disputes all or a part of what is left of a payment, and at times does so again.
func planDisputes(random *rand.Rand, left cents) (steps []step) {
	for number := 1; number == 1 || (number == 2 && left > 0 && chance(random, 40)); number++ {
		disputed := disputeOf(number, pick(random, []cents{left / 4, left}))
		statuses := pick(random, [][]string{{open}, {open, won}, {open, won}, {open, lost}, {open, lost}, {open, lost}})
		if steps = append(steps, disputed.through(statuses...)...); !slices.Contains(statuses, won) {
			left -= disputed.amount
		}
	}
	return steps
}

func (s sale) outcome() payment.State { return s.steps[len(s.steps)-1].state }

func (s sale) paid() bool { return s.outcome() == payment.Paid }

// claims returns those of a kind as they end, and only those that end in one of the statuses if any is given.
func (s sale) claims(kind string, statuses ...string) (claims []claim) {
	for _, now := range s.steps {
		if now.claim.kind == kind {
			claims = append(slices.DeleteFunc(claims, func(c claim) bool { return c.number == now.claim.number }), now.claim)
		}
	}
	return slices.DeleteFunc(claims, func(c claim) bool { return len(statuses) > 0 && !slices.Contains(statuses, c.status) })
}

func (s sale) sum(kind string, statuses ...string) (sum cents) {
	for _, c := range s.claims(kind, statuses...) {
		sum += c.amount
	}
	return sum
}

// net is what the merchant keeps of a paid sale. An open dispute takes nothing yet.
func (s sale) net() cents { return s.price - s.sum(refund, succeeded) - s.sum(dispute, lost) }

// chargedBack reports whether lost disputes took the last of it.
func (s sale) chargedBack() bool { return s.sum(dispute, lost) > 0 && s.net() == 0 }

// report is a step as the simulator takes it. The simulator keeps the earlier claims, and works out the running total.
func (s sale) report(now step) payment.Report {
	money := func(amount cents) payment.Money {
		return payment.Money{Amount: payment.MustAmount(amount.String()), Currency: s.currency}
	}
	report := payment.Report{PaymentID: s.paymentID, OrderID: s.orderID, State: now.state, Price: money(s.price)}
	if s.namedByOrder {
		report.OrderID = ""
	}
	switch c := now.claim; c.kind {
	case refund:
		report.Refunds = payment.Refunds{{ID: c.id(s.paymentID), Money: money(c.amount), Status: payment.RefundStatus(c.status)}}
	case dispute:
		report.Disputes = payment.Disputes{{ID: c.id(s.paymentID), Money: money(c.amount), Status: payment.DisputeStatus(c.status)}}
	}
	return report
}
