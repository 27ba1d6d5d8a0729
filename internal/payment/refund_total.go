package payment

import (
	"slices"
	"time"
)

// StatedTotal is a running total of refunds, and when it was first stated.
type StatedTotal struct {
	// Amount is unknown for "refunded in full".
	Amount Amount `json:"amount"`
	Origin
}

// RefundedAmount is the total that one report says is refunded, or unknown if it mentions no refund.
func (r Report) RefundedAmount() Amount { return r.runningTotal().Max(r.Refunds.Sum(RefundSucceeded)) }

func (r Report) runningTotal() Amount {
	if r.FullyRefunded && r.State == Paid {
		return r.RefundedTotal.Max(r.Price.Amount)
	}
	return r.RefundedTotal
}

// RefundedAmount is the sum of the successful refunds, and of what they leave unexplained.
func (f Facts) RefundedAmount() Amount { return f.Refunds.Sum(RefundSucceeded).Add(f.unexplained()) }

// unexplained is the part of the highest running total that no finished refund accounts for. A failed refund
// accounts for its amount too, because the total may have been stated before it failed. A pending one does not:
// it counts as soon as the provider counts it in its total.
func (f Facts) unexplained() Amount {
	total := f.runningTotal()
	if !total.Known() {
		return total
	}
	return total.Sub(f.Refunds.Sum(RefundSucceeded, RefundFailed)).Max(Zero())
}

// CountedRefunds lists what RefundedAmount adds up, with the failed refunds.
func (f Facts) CountedRefunds() Refunds {
	counted, unnamed := f.explainTotal()
	return append(counted, unnamed...)
}

// ListedRefunds are the refunds that people see: those with an id, and one for each rise of the total that these do not explain.
func (f Facts) ListedRefunds() Refunds {
	_, unnamed := f.explainTotal()
	return slices.Concat(f.Refunds, unnamed)
}

// explainTotal shares out the unexplained amount: first among the pending refunds, then by when the total rose.
func (f Facts) explainTotal() (counted, unnamed Refunds) {
	left := f.unexplained()
	for _, refund := range f.Refunds {
		if refund.Status == RefundPending {
			refund.Amount = refund.Amount.Min(left)
			left = left.Sub(refund.Amount)
		}
		counted = append(counted, refund)
	}
	var shared Amount
	var latest time.Time
	share := func(upTo Amount, at time.Time) {
		if rise := upTo.Sub(shared); rise.Sign() > 0 {
			unnamed, shared = append(unnamed, Refund{Money: Money{Amount: rise}, Status: RefundSucceeded, Dates: Dates{SeenAt: at}}), upTo
		}
	}
	for _, total := range f.Totals {
		earlier := slices.DeleteFunc(slices.Clone(f.Refunds), func(refund Refund) bool { return refund.Date().After(total.At) })
		share(total.Amount.Or(f.runningTotal()).Sub(earlier.Sum(RefundStatuses()...)).Min(left), total.At)
		latest = total.At
	}
	share(left, latest)
	return counted, unnamed
}

// addTotal notes the running total of a report.
func (f *Facts) addTotal(report Report, origin Origin) {
	if len(f.Totals) == 0 && (f.RefundedTotal.Sign() > 0 || f.FullyRefunded) {
		// The first release kept no date, and a later report of the same total must not give it one.
		f.Totals = []StatedTotal{{Amount: f.RefundedTotal}}
		if f.FullyRefunded {
			f.Totals = append(f.Totals, StatedTotal{})
		}
	}
	// An event that now reads differently was replayed after a setting was corrected.
	reread := slices.IndexFunc(f.Totals, func(total StatedTotal) bool {
		return origin.Event != "" && total.Event == origin.Event && total.Amount.Known() && total.Amount.Equal(f.RefundedTotal)
	})
	if reread >= 0 && report.RefundedTotal.Known() && report.RefundedTotal.Cmp(f.RefundedTotal) < 0 {
		f.Totals, f.RefundedTotal = slices.Delete(slices.Clone(f.Totals), reread, reread+1), Amount{}
		for _, total := range f.Totals {
			f.RefundedTotal = f.RefundedTotal.Max(total.Amount)
		}
	}
	f.RefundedTotal, f.FullyRefunded = f.RefundedTotal.Max(report.RefundedTotal), f.FullyRefunded || report.FullyRefunded
	if report.RefundedTotal.Sign() > 0 {
		f.noteTotal(StatedTotal{report.RefundedTotal, origin})
	}
	if report.FullyRefunded {
		f.noteTotal(StatedTotal{Origin: origin})
	}
}

func (f *Facts) noteTotal(stated StatedTotal) {
	same := func(total StatedTotal) bool { return total.Amount.Equal(stated.Amount) }
	if i := slices.IndexFunc(f.Totals, same); i >= 0 && !stated.At.Before(f.Totals[i].At) {
		return
	}
	f.Totals = append(slices.DeleteFunc(slices.Clone(f.Totals), same), stated)
	slices.SortStableFunc(f.Totals, func(a, b StatedTotal) int { return a.At.Compare(b.At) })
}

// WithRefunded returns facts whose RefundedAmount is total, which the provider or an admin vouches for.
// If the successful refunds add up to more, the newest are set aside until the rest fit.
func (f Facts) WithRefunded(total Amount, at time.Time) Facts {
	if f.RefundedAmount().Cmp(total) == 0 {
		return f
	}
	for f.Refunds.Sum(RefundSucceeded).Cmp(total) > 0 {
		succeeded := slices.DeleteFunc(slices.Clone(f.Refunds), func(refund Refund) bool { return refund.Status != RefundSucceeded })
		newest := slices.MaxFunc(succeeded, func(a, b Refund) int { return a.Date().Compare(b.Date()) })
		f.Refunds = slices.DeleteFunc(slices.Clone(f.Refunds), func(refund Refund) bool { return refund.ID == newest.ID })
		f.SetAside, f.SetAsideAt = f.SetAside.merge(Refunds{newest}, newest.SeenAt), at.UTC()
	}
	stated := f.Totals
	f.RefundedTotal, f.FullyRefunded, f.Totals = total.Add(f.Refunds.Sum(RefundFailed)), false, nil
	// The total includes the refunds made since then, and must not count them as part of that day's rise.
	later := slices.DeleteFunc(slices.Clone(f.Refunds), func(refund Refund) bool { return !refund.Date().After(at) })
	then := StatedTotal{f.RefundedTotal.Sub(later.Sum(RefundSucceeded, RefundFailed)), Origin{At: at}}
	for _, earlier := range append(slices.Clone(stated), then) {
		earlier.Amount = earlier.Amount.Or(f.RefundedTotal).Min(f.RefundedTotal)
		f.noteTotal(earlier)
	}
	return f
}

// restoreSetAside brings back the refunds that were set aside, once a failure from before then becomes known.
// A lower total does not say which refund failed, so the choice was a guess, and the record replaces it.
func (f *Facts) restoreSetAside(before Refunds) {
	if len(f.SetAside) == 0 {
		return
	}
	earlierFailures := func(refunds Refunds) int {
		later := func(refund Refund) bool { return refund.FailedAt.After(f.SetAsideAt) }
		return slices.DeleteFunc(slices.Clone(refunds), later).Count(RefundFailed)
	}
	if earlierFailures(f.Refunds) == earlierFailures(before) {
		return
	}
	for _, refund := range f.SetAside {
		f.Refunds = f.Refunds.merge(Refunds{refund}, refund.SeenAt)
	}
	f.SetAside, f.SetAsideAt = nil, time.Time{}
}
