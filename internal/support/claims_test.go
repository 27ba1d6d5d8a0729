package support_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/support"
)

// claim is a statement or a piece of advice, with when it may appear in a verdict and when it must.
type claim struct {
	words     string
	may, must bool
}

func exactly(words string, when bool) claim { return claim{words, when, when} }
func onlyIf(words string, when bool) claim  { return claim{words: words, may: when} }

// amounts stands for the figures in a claim's words, so that a claim keeps one name.
var amounts = regexp.MustCompile(`\b\d+(\.\d+)? (USD|XRP)`)

func (t truth) creditClaims() []claim {
	lateAndOpen := t.quiet() && t.wasExpired && !t.shopHasItPaid()
	plain := t.quiet() && t.stuck == "" && !t.refundOwedAgain()
	return []claim{
		exactly(fmt.Sprintf("redited %d USD", t.credit), t.stands()),
		exactly("Paid late", t.stands() && t.wasExpired),
		exactly(fmt.Sprintf("of which %d USD was refunded", t.sentBack()), t.stands() && t.sentBack() > 0),
		exactly(fmt.Sprintf("with %d USD lost in a dispute", t.reversed), t.stands() && t.reversed > 0),
		exactly("an admin chose not to book", t.stands() && t.known.dispute == payment.DisputeLost && t.has(rules.Dismissed, rules.DisputeLost)),
		exactly("but it needs review", t.stands() && t.contested()),
		{"the customer disputes", t.stands() && t.known.dispute == payment.DisputeOpen, t.stands() && t.known.dispute == payment.DisputeOpen && !t.contested()},
		onlyIf("Respond to the dispute", t.known.dispute == payment.DisputeOpen),
		onlyIf("stays credited in the meantime", t.stands()),
		{"A-1 is cancelled.", t.order == rules.OrderCancelled, t.stands() && t.order == rules.OrderCancelled && !t.contested() && t.known.dispute != payment.DisputeOpen},
		onlyIf("Refund the customer at the provider, or restore", t.stands() && t.order == rules.OrderCancelled),
		onlyIf("To keep the money instead", t.has(rules.Open, rules.CancelledOrder)),
		onlyIf("decided to keep the credit", t.has(rules.Approved, rules.CancelledOrder) || t.has(rules.Dismissed, rules.CancelledOrder)),
		onlyIf("The mismatch has the reason", len(t.mismatches) > 0),
		exactly("the shop has fulfilled the order", t.quiet() && t.fulfilled()),
		{"Nothing is left to do", plain && (t.told() || t.shopHasItPaid()), plain && t.told() && !t.wasExpired},
		onlyIf("not received their order, check in the shop", plain),
		onlyIf("The shop reports the order as paid", t.order == rules.OrderPaid),
		onlyIf("Make sure that the order is marked as paid in the shop", t.quiet() && !t.told() && !t.shopHasItPaid()),
		onlyIf("did not cancel the order", lateAndOpen),
		onlyIf("as a historical payment", t.now.old),
		onlyIf("before the source went live, so the shop was not notified", t.now.old && !t.told()),
		exactly("A refund failed", t.quiet() && t.refundOwedAgain()),
		onlyIf("refund again", t.refundOwedAgain()),
		exactly("has not been processed, so this may change", t.quiet() && t.stuck != "" && !t.refundOwedAgain()),
		exactly("was reversed, so this payment no longer counts", t.void()),
		exactly("Dispute lost.", t.void() && t.known.dispute == payment.DisputeLost),
		onlyIf("Do not fulfil", t.void()),
		onlyIf("The timeline has the reason", t.void()),
	}
}

func (t truth) notificationClaims() []claim {
	orphaned := t.someone(creditTopic, func(n notice) bool { return n.orphaned })
	return []claim{
		exactly("the shop has been notified", t.quiet() && t.told() && !t.fulfilled()),
		exactly("has not been notified yet", t.sound() && t.untold()),
		exactly("the shop has not been notified yet", t.sound() && t.untold() && !t.told()),
		exactly("one of its events has not reached the shop", t.sound() && !t.untold() && t.handlerMissed()),
		exactly("was removed before it was notified", t.quiet() && !t.told() && !t.fulfilled() && orphaned),
		onlyIf("no notification of the credit on record", len(t.hearing(creditTopic)) == 0),
		onlyIf("not been notified of the refund", t.someone(refundTopic, waits)),
		{"Every attempt to reach", t.awaited(func(n notice) bool { return n.givenUp }), t.sound() && t.someone(creditTopic, func(n notice) bool { return waits(n) && n.givenUp })},
		onlyIf("Resend the notification once", t.awaited(func(n notice) bool { return n.givenUp })),
		onlyIf("will be tried again", t.awaited(func(n notice) bool { return n.refused && !n.givenUp })),
		onlyIf("Resend to try now", t.awaited(func(n notice) bool { return n.refused })),
		onlyIf("is on its way to destination", t.awaited(func(n notice) bool { return !n.refused })),
	}
}

func (t truth) holdClaims() []claim {
	undecided := t.uncredited() && t.contested() && !t.has(rules.Dismissed)
	waiting := t.uncredited() && t.order == ""
	return []claim{
		{"An admin must approve or dismiss", t.contested(), (t.stands() && t.contested()) || (undecided && !t.has(rules.Open, rules.UnknownOrder))},
		onlyIf("the credit awaits approval", t.uncredited() && t.has(rules.Open, rules.MissingCredit)),
		onlyIf("Paid, but held", t.uncredited() && t.contested()),
		onlyIf(fmt.Sprintf("Paid %d USD less than the 100 USD", 100-t.now.price), t.uncredited() && t.order != "" && !t.now.instalment),
		onlyIf(fmt.Sprintf("Paid %d USD more than the 100 USD", t.now.price-100), t.uncredited() && t.order != "" && !t.now.instalment),
		onlyIf("Instalments that add up", t.now.instalment),
		onlyIf("an admin decided not to credit it", t.uncredited() && t.has(rules.Dismissed)),
		onlyIf("Read the admin's reason", t.has(rules.Dismissed)),
		onlyIf("may be owed a refund", t.uncredited()),
		onlyIf("waiting for order A-1", waiting),
		onlyIf("must register the order", waiting),
		onlyIf("then checked against it", waiting),
	}
}

func (t truth) refundClaims() []claim {
	comparable := t.short() && !t.refunding() && !t.now.inCoin && t.sentBack() > 0
	allBack := t.allRefunded() || (comparable && t.sentBack() == t.known.received)
	return []claim{
		exactly(fmt.Sprintf("Refunded in full: %d USD", t.sentBack()), t.allRefunded()),
		exactly("the provider has sent the money back", allBack),
		exactly("All of it was refunded", allBack && !t.paid()),
		exactly(fmt.Sprintf("Of that, %d USD was refunded", t.sentBack()), comparable && !allBack),
		exactly(fmt.Sprintf("The other %d USD has not been refunded", t.known.received-t.sentBack()), comparable && !allBack),
		exactly(fmt.Sprintf("Since then, %d USD was refunded", t.sentBack()), t.short() && t.now.inCoin && t.sentBack() > 0 && !t.refunding()),
		onlyIf("shows whether it covers all", t.now.inCoin),
		onlyIf("Tell the customer about the refund", t.sentBack() > 0),
		exactly("A refund is pending", t.short() && t.refunding()),
		onlyIf("the refund is on its way", t.refunding()),
		exactly("A dispute is still open", t.allRefunded() && t.known.dispute == payment.DisputeOpen),
		onlyIf("A mismatch is still open", t.contested()),
	}
}

func (t truth) unpaidClaims() []claim {
	state, nothing := t.known.state, t.unpaid() && t.known.received == 0
	adviseCheck := !t.paid() && !t.justChecked && t.stuck != pending && !t.short()
	return []claim{
		{"check with the provider", !t.paid() && !t.justChecked, adviseCheck},
		{"A check within the last hour", !t.paid() && t.justChecked, nothing && t.justChecked},
		onlyIf("found no payment with this id", state == ""),
		onlyIf("does not report it as paid", state != "" && !t.paid()),
		onlyIf("ask for the receipt", t.unpaid() && t.justChecked),
		exactly("No payment with this id is on record", t.unpaid() && state == ""),
		exactly("the latest webhook was rejected", !t.paid() && t.stuck == "" && t.rejected),
		onlyIf("says why it was rejected", t.rejected),
		exactly("is still being processed", !t.paid() && t.stuck == pending),
		onlyIf("Wait a moment", t.stuck == pending),
		onlyIf("the delivery says why", t.stuck == pending),
		exactly("could not be processed", !t.paid() && t.stuck == broken),
		onlyIf("Open the delivery for the cause", t.stuck != ""),
		exactly("waiting for it to be confirmed", t.unpaid() && state == payment.Confirming),
		onlyIf("Ask the customer to wait", state == payment.Confirming),
		exactly(fmt.Sprintf("Underpaid by %d ", t.now.price-40), t.unpaid() && state == payment.Underpaid),
		exactly("Expired without being paid", nothing && state == payment.Expired),
		exactly("Expired after", t.short() && state == payment.Expired),
		onlyIf("A late payment is still credited", state == payment.Expired),
		exactly("ailed at the provider", t.unpaid() && state == payment.Failed),
		exactly("Cancelled", t.unpaid() && state == payment.Cancelled),
		{"send the rest", t.short() && !t.anyRefund() && t.owed(), t.short() && !t.anyRefund() && t.owed() && state == payment.Underpaid},
		{"efund what arrived", t.short() && !t.anyRefund(), t.short() && !t.anyRefund() && !t.owed()},
		exactly("pay again", nothing && state == payment.Failed && t.owed()),
		onlyIf("has been credited for the same order", t.paidOtherwise),
		onlyIf("The shop reports the order as", t.order != "" && t.order != rules.OrderOpen),
	}
}

// objectTo says what is wrong with a verdict, if anything is. A sentence that makes no known claim is wrong too.
func (t truth) objectTo(verdict support.Verdict, said map[string]int) string {
	text := strings.ReplaceAll(verdict.Sentence+" "+verdict.NextStep, ".00", "")
	for _, m := range t.mismatches {
		// A mismatch's summary is the rules' word, and is only passed on.
		summary := strings.ReplaceAll(m.Summary, ".00", "")
		text = strings.NewReplacer(summary+" ", "", strings.ToLower(summary[:1])+summary[1:], "it.").Replace(text)
	}
	claims := slices.Concat(t.creditClaims(), t.notificationClaims(), t.holdClaims(), t.refundClaims(), t.unpaidClaims())
	for _, c := range claims {
		name := amounts.ReplaceAllString(strings.ReplaceAll(c.words, " -", " "), "…")
		switch made := strings.Contains(text, c.words); {
		case made && !c.may:
			return fmt.Sprintf("may not say %q", c.words)
		case !made && c.must:
			return fmt.Sprintf("must say %q", c.words)
		case made:
			said[name]++
		default:
			said[name] += 0
		}
	}
	for sentence := range strings.SplitAfterSeq(text, ". ") {
		if !slices.ContainsFunc(claims, func(c claim) bool { return strings.Contains(sentence, c.words) }) {
			return fmt.Sprintf("says %q, of which the model knows nothing", sentence)
		}
	}
	if id := verdict.NotificationID; id != "" && !t.awaited(func(n notice) bool { return n.id == id }) {
		return "offers to resend what the shop has taken, or cannot take"
	}
	return ""
}

func TestVerdictsAgreeWithTheModel(t *testing.T) {
	t.Parallel()
	said := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*historyCount; seed++ {
		s := setupOf(seed, true)
		play(t, s, newMemory(t, s), said)
	}
	for words, count := range said {
		if count == 0 && *historyCount >= 400 {
			t.Errorf("no history led to %q", words)
		}
	}
}

func TestTheProductsVerdictsAgreeWithTheModel(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*serverCount; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := setupOf(seed, false)
			play(t, s, newServer(t, s), map[string]int{})
		})
	}
}
