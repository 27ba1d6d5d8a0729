package account_test

import (
	"fmt"
	"slices"
	"time"

	"tallyhook/internal/ledger/rules"
)

// failure ends a history. It is a panic rather than t.Fatal, so that the history can be played again in shorter forms.
type failure string

func failf(format string, args ...any) { panic(failure(fmt.Sprintf(format, args...))) }

// watch is what the checks remember from one step to the next.
type watch struct {
	booked []entry
	told   int
	// closed holds each closed month's net as it was reported then.
	closed     map[string]cents
	wasHeld    map[string]bool
	creditedAt map[string]time.Time
	// deciders are the admins who have decided on each mismatch.
	deciders map[int64]map[string]bool
}

func newWatch() watch {
	return watch{closed: map[string]cents{}, wasHeld: map[string]bool{}, creditedAt: map[string]time.Time{}, deciders: map[int64]map[string]bool{}}
}

// cause says whether the product was last given a file or a decision.
type cause struct {
	file       bool
	admin      string
	mismatchID int64
}

func (h *history) sale(id string) *sale {
	return h.sales[slices.IndexFunc(h.sales, func(s *sale) bool { return s.id == id })]
}

func (h *history) sum(counts func(entry) bool) (total cents) {
	for _, e := range h.booked {
		if counts(e) {
			total += e.amount
		}
	}
	return total
}

func (h *history) bookedNet(id string) cents {
	return h.sum(func(e entry) bool { return e.paymentID == id })
}

func (h *history) effectiveMonth(e entry) string {
	return monthName(e.effectiveAt.In(h.now.Location()))
}

// ownMonth is the month in which the books say that an entry's money moved.
func (h *history) ownMonth(e entry) string {
	if e.adjusts != "" {
		return e.adjusts
	}
	return h.effectiveMonth(e)
}

// check holds after everything that the product is given.
func (h *history) check(by cause) {
	if by.admin != "" {
		if h.deciders[by.mismatchID] == nil {
			h.deciders[by.mismatchID] = map[string]bool{}
		}
		h.deciders[by.mismatchID][by.admin] = true
	}
	for _, e := range h.product.entries()[len(h.booked):] {
		h.note("    entry: %s of %s for %s on %s %s", e.kind, e.amount, e.paymentID, e.effectiveAt.In(h.now.Location()).Format("Jan 2"), e.adjusts)
		h.checkEntry(e, by)
		if e.kind == rules.EntryCredit {
			h.checkCreditAgainstOrder(h.sale(e.paymentID))
			h.creditedAt[e.paymentID] = h.now
		}
		h.booked = append(h.booked, e)
	}
	for _, n := range h.product.notices()[h.told:] {
		h.told++
		if n.kind == rules.PaymentReversed && (h.bookedNet(n.paymentID) > 0 || !h.sale(n.paymentID).mayLookChargedBack()) {
			failf("the app was told that a payment is reversed, although something is left: %s", n.paymentID)
		}
	}
	standings, mismatches := h.product.standings(), h.product.mismatches()
	for id, standing := range standings {
		h.wasHeld[id] = h.wasHeld[id] || standing == rules.Held
	}
	for _, m := range h.mismatchesIn(rules.Open) {
		// This provider never takes back that a sale was paid, so only a misread old file could say so.
		if m.Kind == rules.NotPaid {
			failf("a false alarm was raised: %s: %s", m.PaymentID, m.Summary)
		}
	}
	for _, s := range h.sales {
		h.checkInformed(s)
		h.checkOrder(s, standings[s.id], mismatches)
	}
}

// checkInformed does not wait for the last run, which would hide harm done by old evidence. Once the record
// of every refund has arrived in its final status, nothing may make the books differ from them.
func (h *history) checkInformed(s *sale) {
	if h.totalsOnly || !slices.ContainsFunc(h.booked, func(e entry) bool { return e.paymentID == s.id }) ||
		slices.ContainsFunc(s.refunds, func(r refund) bool { return r.status == pending || h.lacksWebhook(r) }) {
		return
	}
	if got := -h.sum(func(e entry) bool { return e.paymentID == s.id && e.kind == rules.EntryRefund }); got != s.refunded() {
		failf("the refunds are wrong although all their webhooks have arrived: %s has %s, want %s", s.id, got, s.refunded())
	}
}

func (h *history) lacksWebhook(r refund) bool {
	return slices.ContainsFunc(h.webhooks, func(w *webhook) bool { return w.refund != nil && w.refund.id == r.id && !w.delivered })
}

func (h *history) checkEntry(e entry, by cause) {
	s := h.sale(e.paymentID)
	_, inClosed := h.closed[h.effectiveMonth(e)]
	_, adjustsClosed := h.closed[e.adjusts]
	credited := slices.ContainsFunc(h.booked, func(earlier entry) bool { return earlier.paymentID == s.id })
	switch isCredit := e.kind == rules.EntryCredit; {
	case by.file:
		failf("a file alone added an entry")
	case inClosed:
		failf("a closed month gained an entry")
	case e.adjusts != "" && !adjustsClosed:
		failf("an entry adjusts a month that is open")
	case isCredit == credited:
		failf("a payment's first entry must be its only credit")
	case isCredit && (!s.isPaid() || e.amount != s.price || h.ownMonth(e) != monthName(s.paidAt)):
		failf("a credit is not the sale's price in the sale's month")
	case isCredit && s.price > threshold && h.wasHeld[s.id] && len(h.deciders[by.mismatchID]) < 2:
		failf("a held payment above the threshold was credited without two admins")
	}
}

func (h *history) checkNothingOpen() {
	for _, m := range h.mismatchesIn(rules.Open) {
		failf("a mismatch stays open: %s of %s: %s", m.Kind, m.PaymentID, m.Summary)
	}
}

func (h *history) checkPayments() {
	standings := h.product.standings()
	for _, s := range h.sales {
		if got := h.bookedNet(s.id); got != s.net() {
			failf("a payment's net is wrong: %s has %s, want %s", s.id, got, s.net())
		}
		if !s.isPaid() {
			continue
		}
		want, wantNotice, lastNotice := rules.Credited, rules.PaymentCredited, ""
		if s.isChargedBack() {
			want, wantNotice = rules.Reversed, rules.PaymentReversed
		}
		for _, n := range h.product.notices() {
			if n.paymentID == s.id && (n.kind == rules.PaymentCredited || n.kind == rules.PaymentReversed) {
				lastNotice = n.kind
			}
		}
		if standings[s.id] != want || lastNotice != wantNotice {
			failf("a payment's standing is wrong: %s is %s and the app last heard %q, want %s", s.id, standings[s.id], lastNotice, want)
		}
	}
}

// isUndated reports whether only a running total can have told of a refund, or of what became of it.
func (h *history) isUndated(r refund) bool {
	if h.hasKey && !h.totalsOnly {
		return false
	}
	return h.lacksWebhook(r) || (h.totalsOnly && r.status == failed)
}

// checkMonths compares the net up to the end of each month, for each payment and then as the reports give it.
func (h *history) checkMonths() {
	var reported cents
	for month := h.start; month.Before(h.now); month = month.AddDate(0, 1, 0) {
		name, end := monthName(month), month.AddDate(0, 1, 0)
		var least, most cents
		for _, s := range h.sales {
			below, above := s.leeway(end, h.isUndated)
			if !h.hasKey {
				// The earliest report of a total dates it, even when that total's own webhook comes later.
				below += s.predated(end, func(r refund) bool { return h.totalsOnly || h.isUndated(r) }, h.files)
			}
			want, got := s.netBefore(end), h.sum(func(e entry) bool { return e.paymentID == s.id && h.ownMonth(e) <= name })
			if got < want-below || got > want+above {
				failf("a month is wrong: %s has %s up to the end of %s, want %s (-%s, +%s)", s.id, got, name, want, below, above)
			}
			least, most = least+want-below, most+want+above
		}
		reported += h.ownNet(month)
		if reported < least || reported > most {
			failf("the reports are wrong: they give %s up to the end of %s, want %s to %s", reported, name, least, most)
		}
	}
}

// ownNet is a month's reported net, with the later entries that adjust it, and without those that adjust other months.
func (h *history) ownNet(month time.Time) cents {
	name, net := monthName(month), h.product.reportedNet(month)
	if atClose, closed := h.closed[name]; closed && net != atClose {
		failf("a closed month changed: %s went from %s to %s", name, atClose, net)
	}
	return net + h.sum(func(e entry) bool { return e.adjusts == name }) -
		h.sum(func(e entry) bool { return e.adjusts != "" && h.effectiveMonth(e) == name })
}
