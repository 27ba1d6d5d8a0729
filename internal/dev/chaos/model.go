package chaos

import (
	"fmt"
	"math/big"
	"net/http"
	"slices"
	"time"
)

// Invariant is a promise of the product's.
type Invariant string

// The invariants. AnswersInTime and BoundedMemory depend on the machine; the others hold on any.
const (
	Stored          Invariant = "every delivery answered 200 is stored"
	CreditedOnce    Invariant = "every paid payment has exactly one credit"
	RightAmount     Invariant = "every payment has the right net, from the right entries"
	NothingUnpaid   Invariant = "nothing unpaid has a credit"
	HasItsOrder     Invariant = "every paid payment has its order"
	Listed          Invariant = "refunds and disputes are listed as the provider has them"
	ShopHeard       Invariant = "the shop heard of every credit, and of no other"
	OneID           Invariant = "the shop heard of each credit under one id"
	ShopUpToDate    Invariant = "the shop heard of refunds, their failures and disputes"
	RightFees       Invariant = "the fees are those that the provider charged"
	RightBalances   Invariant = "each balance has the right payments, refunds, disputes and payouts"
	BalancedJournal Invariant = "every transaction of the journal balances"
	RightJournal    Invariant = "the journal has the right sum for each role and currency"
	ProviderBalance Invariant = "the books equal the provider's balance"
	NoMismatch      Invariant = "no mismatch is left open"
	Verified        Invariant = "tallyhook verify passes"
	Recovers        Invariant = "the servers recover by themselves"
	AnswersInTime   Invariant = "every webhook is answered within 3 s"
	OnlyTwoCodes    Invariant = "every answer is 200 or 503"
	BoundedMemory   Invariant = "a server stays under 200 MB"
)

const (
	answerWithin = 3 * time.Second
	mostMB       = 200
)

func invariants() []Invariant {
	return []Invariant{
		Stored, CreditedOnce, RightAmount, NothingUnpaid, HasItsOrder, Listed, ShopHeard, OneID, ShopUpToDate,
		RightFees, RightBalances, BalancedJournal, RightJournal, ProviderBalance, NoMismatch, Verified,
		Recovers, OnlyTwoCodes, AnswersInTime, BoundedMemory,
	}
}

// Violations describes each breach, by invariant.
type Violations map[Invariant][]string

func (v Violations) add(broken Invariant, format string, args ...any) {
	v[broken] = append(v[broken], fmt.Sprintf(format, args...))
}

// check holds the books, and what was seen from outside, against the plan.
func check(sales []sale, seen observed, kept books) Violations {
	v := Violations{}
	for sent, times := range seen.acknowledged {
		if stored := kept.stored[sent]; stored < times {
			v.add(Stored, "%s: body %x was answered 200 %d times and stored %d times", sent.source, sent.sum[:6], times, stored)
		}
	}
	paid := map[key]bool{}
	for _, s := range sales {
		if paid[s.key] = s.paid(); s.paid() {
			v.checkPaid(s, kept.entries[s.key])
		}
		if s.paid() && kept.orders[s.key] != s.orderID {
			v.add(HasItsOrder, "%s is for order %s, and has %q", s.key, s.orderID, kept.orders[s.key])
		}
		v.checkListed(s, kept.lists[s.key])
		v.checkNews(s, seen.news[s.key])
	}
	for payment, rows := range kept.lists {
		if _, planned := paid[payment]; !planned {
			v.add(Listed, "%s is unknown to its provider, and lists %v", payment, rows)
		}
	}
	for payment, entries := range kept.entries {
		if !paid[payment] {
			v.add(NothingUnpaid, "%s was never paid, and has %v", payment, entries)
		}
		if credits := ofKind(entries, "credit"); len(credits) > 0 {
			v.checkTold(payment, credits[0], seen.notices[payment])
		}
	}
	for payment, notices := range seen.notices {
		if len(ofKind(kept.entries[payment], "credit")) == 0 {
			v.add(ShopHeard, "%s has no credit, and the shop was told %v", payment, notices)
		}
	}
	for _, mismatch := range kept.openMismatches {
		v.add(NoMismatch, "%s", mismatch)
	}
	if kept.verifyFailure != "" {
		v.add(Verified, "%s", kept.verifyFailure)
	}
	v.checkConduct(seen)
	return v
}

func (v Violations) checkPaid(s sale, entries []entry) {
	credits, refunds, reversals := ofKind(entries, "credit"), ofKind(entries, "refund"), ofKind(entries, "reversal")
	if len(credits) != 1 {
		v.add(CreditedOnce, "%s has %d credits", s.key, len(credits))
		return
	}
	refunded, taken := s.sum(refund, succeeded), s.sum(dispute, lost)
	if !sumsTo(credits, s.price, s.currency) || !sumsTo(refunds, -refunded, s.currency) || !sumsTo(reversals, -taken, s.currency) ||
		len(credits)+len(refunds)+len(reversals) < len(entries) {
		v.add(RightAmount, "%s paid %s %s, less %s refunded and %s lost in disputes, which leaves %s, and has %v",
			s.key, s.price, s.currency, refunded, taken, s.net(), entries)
	}
}

func (v Violations) checkTold(payment key, credit entry, notices []notice) {
	switch {
	case len(notices) > 1:
		v.add(OneID, "%s was announced as %v", payment, notices)
	case len(notices) == 0 || !notices[0].accepted:
		v.add(ShopHeard, "%s was credited, and the shop never accepted word of it", payment)
	case !sameNumber(notices[0].amount, credit.amount) || notices[0].currency != credit.currency:
		v.add(ShopHeard, "%s has %v, and the shop was told %v", payment, credit, notices[0])
	}
}

// checkConduct judges how the servers behaved along the way.
func (v Violations) checkConduct(seen observed) {
	if seen.badSignatures > 0 {
		v.add(ShopHeard, "%d notifications had a bad signature or body", seen.badSignatures)
	}
	for _, breakdown := range seen.breakdowns {
		v.add(Recovers, "%s", breakdown)
	}
	for code, times := range seen.codes {
		if code != 0 && code != http.StatusOK && code != http.StatusServiceUnavailable {
			v.add(OnlyTwoCodes, "%d was answered %d times", code, times)
		}
	}
	if seen.late > 0 {
		v.add(AnswersInTime, "%d webhooks waited longer, one of them %s", seen.late, seen.slowest.Round(time.Millisecond))
	}
	if seen.peakMB > mostMB {
		v.add(BoundedMemory, "a server held %.0f MB", seen.peakMB)
	}
}

func ofKind(entries []entry, kind string) []entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return e.kind != kind })
}

func sumsTo(entries []entry, want cents, currency string) bool {
	sum := new(big.Rat)
	for _, e := range entries {
		amount, known := new(big.Rat).SetString(e.amount)
		if !known || e.currency != currency {
			return false
		}
		sum.Add(sum, amount)
	}
	return sum.Cmp(big.NewRat(int64(want), 100)) == 0
}

func sameNumber(a, b string) bool {
	x, xKnown := new(big.Rat).SetString(a)
	y, yKnown := new(big.Rat).SetString(b)
	return xKnown && yKnown && x.Cmp(y) == 0
}
