package chaos

import (
	"slices"
)

// checkListed holds a payment's rows in the lists of refunds and disputes against its provider's.
func (v Violations) checkListed(s sale, rows []listed) {
	claims := slices.Concat(s.claims(refund), s.claims(dispute))
	matches := len(rows) == len(claims)
	for _, c := range claims {
		matches = matches && slices.ContainsFunc(rows, func(row listed) bool {
			return row.kind == c.kind && row.id == c.id(s.paymentID) && row.status == c.status &&
				row.currency == s.currency && sameNumber(row.amount, c.amount.String())
		})
	}
	if s.totalsOnly {
		// Two refunds are one rise of the total if word of the first was lost, so only their sum is certain.
		var rises []entry
		for _, row := range rows {
			if row.kind == refund && row.status == succeeded {
				rises = append(rises, entry{amount: row.amount, currency: row.currency})
			}
		}
		matches = len(rises) == len(rows) && len(rows) <= len(claims) && sumsTo(rises, s.sum(refund, succeeded), s.currency)
	}
	if !matches {
		v.add(Listed, "%s has %v in %s at its provider, and lists %v", s.key, claims, s.currency, rows)
	}
}

// checkNews asks whether a shop that keeps the highest version of a payment ends with the truth, and was told why.
func (v Violations) checkNews(s sale, heard news) {
	refunded := s.sum(refund, succeeded)
	for _, rule := range []struct {
		messageType  string
		due, allowed bool
	}{
		// A refund whose failure was known first never changed the total.
		{"payment.refunded", refunded > 0, len(s.claims(refund)) > 0},
		{"payment.refund_failed", s.sum(refund, failed) > 0, s.sum(refund, failed) > 0},
		{"payment.disputed", len(s.claims(dispute)) > 0, len(s.claims(dispute)) > 0},
		{"payment.reversed", s.chargedBack(), s.chargedBack()},
	} {
		if accepted, sent := heard.types[rule.messageType]; rule.due && !accepted {
			v.add(ShopUpToDate, "%s: the shop never accepted %s", s.key, rule.messageType)
		} else if sent && !rule.allowed {
			v.add(ShopUpToDate, "%s: the shop was sent %s without cause", s.key, rule.messageType)
		}
	}
	// A shop that has heard nothing breaks ShopHeard or CreditedOnce.
	if !s.paid() || heard.latest.Version == 0 {
		return
	}
	want := view{
		Version: heard.latest.Version, Credited: !s.chargedBack(),
		Refunded: refunded.String(), Disputed: s.sum(dispute, open, lost).String(), Reversed: s.sum(dispute, lost).String(),
	}
	for _, status := range []string{won, lost, open} {
		if len(s.claims(dispute, status)) > 0 {
			want.Dispute = status
		}
	}
	if heard.latest.Disputed == "" && s.duringRelease {
		// The release's notifications have neither amount, and its sales no disputes.
		heard.latest.Disputed, heard.latest.Reversed = "0", "0"
	}
	if got := heard.latest; got.Credited != want.Credited || got.Dispute != want.Dispute ||
		!sameNumber(got.Refunded, want.Refunded) || !sameNumber(got.Disputed, want.Disputed) || !sameNumber(got.Reversed, want.Reversed) {
		v.add(ShopUpToDate, "%s is %+v, and the shop last heard %+v", s.key, want, got)
	}
}
