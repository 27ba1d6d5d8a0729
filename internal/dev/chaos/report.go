package chaos

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
)

// shownBreaches is how many examples of each violation are printed.
const shownBreaches = 5

// Report is the outcome of a trial.
type Report struct {
	Violations Violations
	// Counts say what the trial put the product through.
	Counts                                              map[string]int
	Slowest, Slowest503, SlowestHealth, SlowestRecovery time.Duration
	PeakMB                                              float64
}

func (s sale) countIn(counts map[string]int) {
	counts["payments that end "+string(s.outcome())]++
	for _, kind := range []string{refund, dispute} {
		claims := s.claims(kind)
		for _, c := range claims {
			counts[kind+"s that end "+c.status]++
		}
		if len(claims) > 1 {
			counts["payments with a second "+kind]++
		}
	}
	if s.sum(refund, failed) > 0 && s.sum(refund, succeeded) > 0 {
		counts["refunds made again"]++
	}
	if s.payout.amount > 0 {
		counts["payouts that end "+s.payout.status]++
	}
	if s.chargedBack() {
		counts["payments that disputes leave nothing of"]++
	}
}

func newReport(sales []sale, seen observed, kept books, money accounting) Report {
	counts := maps.Clone(seen.tally)
	for _, s := range sales {
		s.countIn(counts)
	}
	for code, times := range seen.codes {
		if code == 0 {
			counts["webhooks broken off"] = times
		} else {
			counts[fmt.Sprint("webhooks answered ", code)] = times
		}
	}
	for _, entries := range kept.entries {
		for _, e := range entries {
			if e.kind == refund && !strings.HasPrefix(e.amount, "-") {
				counts["refunds taken back via "+e.via]++
			} else {
				counts[e.kind+"s via "+e.via]++
			}
		}
	}
	violations := check(sales, seen, kept)
	violations.checkMoney(sales, money)
	for _, breaches := range violations {
		slices.Sort(breaches)
	}
	return Report{
		Violations: violations, Counts: counts,
		Slowest: seen.slowest, Slowest503: seen.slowest503, SlowestHealth: seen.slowestHealth,
		SlowestRecovery: seen.slowestRecovery, PeakMB: seen.peakMB,
	}
}

// add takes in the report of a part, whose label goes before each of its breaches.
func (r *Report) add(label string, part Report) {
	for invariant, breaches := range part.Violations {
		for _, breach := range breaches {
			r.Violations.add(invariant, "%s%s", label, breach)
		}
	}
	for name, count := range part.Counts {
		r.Counts[name] += count
	}
	r.Slowest, r.Slowest503 = max(r.Slowest, part.Slowest), max(r.Slowest503, part.Slowest503)
	r.SlowestHealth, r.SlowestRecovery = max(r.SlowestHealth, part.SlowestHealth), max(r.SlowestRecovery, part.SlowestRecovery)
	r.PeakMB = max(r.PeakMB, part.PeakMB)
}

// Print writes the counts, the measurements and a verdict on each invariant.
func (r Report) Print(out io.Writer) {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(r.Counts)) {
		fmt.Fprintf(&text, "%9d  %s\n", r.Counts[name], name)
	}
	fmt.Fprintf(&text, "\n%7.2f s  slowest answer to a webhook\n", r.Slowest.Seconds())
	fmt.Fprintf(&text, "%7.2f s  slowest 503\n", r.Slowest503.Seconds())
	fmt.Fprintf(&text, "%7.2f s  slowest /healthz, which is the machine's own delay\n", r.SlowestHealth.Seconds())
	fmt.Fprintf(&text, "%7.2f s  slowest return to 200 after a database fault\n", r.SlowestRecovery.Seconds())
	fmt.Fprintf(&text, "%6.0f MB  most memory in a server\n\n", r.PeakMB)
	for _, invariant := range invariants() {
		breaches := r.Violations[invariant]
		if len(breaches) == 0 {
			fmt.Fprintf(&text, "ok        %s\n", invariant)
			continue
		}
		fmt.Fprintf(&text, "VIOLATED  %s (%d)\n", invariant, len(breaches))
		for _, breach := range breaches[:min(len(breaches), shownBreaches)] {
			fmt.Fprintf(&text, "            %s\n", breach)
		}
	}
	_, _ = io.WriteString(out, text.String())
}
