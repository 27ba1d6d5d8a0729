// Package account_test proves the books against a model of an account at a provider.
// The model counts in cents, and uses none of the product's merging or arithmetic.
package account_test

import (
	"fmt"
	"slices"
	"time"
)

type cents int64

func (c cents) String() string {
	if c < 0 {
		return "-" + (-c).String()
	}
	return fmt.Sprintf("%d.%02d", c/100, c%100)
}

// The statuses of refunds and disputes, in the provider's words.
const (
	pending   = "pending"
	succeeded = "succeeded"
	failed    = "failed"
	open      = "open"
	lost      = "lost"
	won       = "won"
)

// A refund leaves the account when it is made, even while it is pending, and comes back when it fails.
type refund struct {
	id               string
	amount           cents
	status           string
	madeAt, failedAt time.Time
}

// A dispute costs its amount, on the day that it was opened, for as long as it stands as lost.
type dispute struct {
	id       string
	amount   cents
	status   string
	openedAt time.Time
	everLost bool
}

// sale is one payment as the provider holds it.
type sale struct {
	id, orderID       string
	price             cents
	createdAt, paidAt time.Time
	refunds           []refund
	disputes          []dispute
}

func (s sale) snapshot() sale {
	s.refunds, s.disputes = slices.Clone(s.refunds), slices.Clone(s.disputes)
	return s
}

func (s sale) isPaid() bool { return !s.paidAt.IsZero() }

// refunded is the provider's running total.
func (s sale) refunded() (total cents) {
	for _, r := range s.refunds {
		if r.status != failed {
			total += r.amount
		}
	}
	return total
}

func (s sale) disputed(statuses ...string) (total cents) {
	for _, d := range s.disputes {
		if slices.Contains(statuses, d.status) {
			total += d.amount
		}
	}
	return total
}

func (s sale) net() cents {
	if !s.isPaid() {
		return 0
	}
	return s.price - s.refunded() - s.disputed(lost)
}

// netBefore is the part of the net that moved before a moment.
func (s sale) netBefore(moment time.Time) (net cents) {
	add := func(at time.Time, amount cents) {
		if !at.IsZero() && at.Before(moment) {
			net += amount
		}
	}
	add(s.paidAt, s.price)
	for _, r := range s.refunds {
		add(r.madeAt, -r.amount)
		add(r.failedAt, r.amount)
	}
	for _, d := range s.disputes {
		if d.status == lost {
			add(d.openedAt, -d.amount)
		}
	}
	return net
}

func (s sale) isChargedBack() bool { return s.disputed(lost) > 0 && s.net() <= 0 }

// mayLookChargedBack reports whether nothing is left for someone who has heard all the bad news and none of the good.
func (s sale) mayLookChargedBack() bool {
	left, anyLost := s.price, false
	for _, r := range s.refunds {
		left -= r.amount
	}
	for _, d := range s.disputes {
		if d.everLost {
			left, anyLost = left-d.amount, true
		}
	}
	return anyLost && left <= 0
}

// change is one thing that happened to a sale. It names a refund, a dispute, or neither if the sale was made or paid.
type change struct {
	at      time.Time
	after   sale
	refund  *refund
	dispute *dispute
}

// statement is a file of the sales of a period, as they stood when it was exported.
type statement struct {
	since, until time.Time
	rows         []sale
}

// The limits of what a provider's reports can tell. The net of a payment is always exact, and so is everything else unless:
//
//   - A refund is known only from a running total, and its own webhook never arrived. It is then dated by a later
//     report, so it may count in a later month than its own.
//   - Such a refund was made after a file's period and before its export. It may then count in that period; see predated.
//   - A refund failed on a payment whose refunds are known only from running totals. A total that falls does not say
//     which refund failed or when, so that payment's refunds may count in any month since it was paid.
//   - There is no API key. Files list no disputes, so the webhooks of disputes are then late or repeated, but never lost.
//
// predated adds up a sale's undated refunds from a moment on that a file of an earlier period already counts.
func (s sale) predated(moment time.Time, undated func(refund) bool, files []statement) (sum cents) {
	for _, r := range s.refunds {
		lists := func(row sale) bool {
			return slices.ContainsFunc(row.refunds, func(listed refund) bool { return listed.id == r.id })
		}
		if undated(r) && !r.madeAt.Before(moment) &&
			slices.ContainsFunc(files, func(file statement) bool { return !file.until.After(moment) && slices.ContainsFunc(file.rows, lists) }) {
			sum += r.amount
		}
	}
	return sum
}

// leeway returns how far the books' net before a moment may lie below and above the model's.
// undated names the refunds of which only a running total tells.
func (s sale) leeway(moment time.Time, undated func(refund) bool) (below, above cents) {
	if !s.isPaid() || !s.paidAt.Before(moment) || !slices.ContainsFunc(s.refunds, undated) {
		return 0, 0
	}
	anyFailed := slices.ContainsFunc(s.refunds, func(r refund) bool { return r.status == failed })
	for _, r := range s.refunds {
		switch {
		case !r.madeAt.Before(moment):
		case anyFailed:
			below, above = below+r.amount, above+r.amount
		case undated(r):
			above += r.amount
		}
	}
	return below, above
}
