package rules

import (
	"cmp"
	"slices"
	"time"
)

// Rank says how far a kind of evidence is believed.
type Rank string

// The ranks, from the weakest.
const (
	ByFile    Rank = "file"
	ByWebhook Rank = "webhook"
	ByAPI     Rank = "api"
)

// Basis is the rank and the date of a piece of evidence. A file's date is the end of its period.
// It is zero for a mismatch that follows from what is on record here.
type Basis struct {
	Rank Rank
	At   time.Time
}

// newsAt dates whatever the evidence tells without a date. For a file that is the last second of its period.
func (e Basis) newsAt(now time.Time) time.Time {
	if e.Rank == ByFile && !e.At.IsZero() {
		return e.At.Add(-time.Second)
	}
	return now
}

// yieldsTo reports whether the evidence is weaker than the other, or as strong and older.
func (e Basis) yieldsTo(other Basis) bool {
	ranks := []Rank{ByFile, ByWebhook, ByAPI}
	return e.Rank != "" && cmp.Or(slices.Index(ranks, e.Rank)-slices.Index(ranks, other.Rank), e.At.Compare(other.At)) < 0
}

// clearBy clears a mismatch on the strength of evidence. Against weaker or older evidence it stays open, and is found again.
func (b *Book) clearBy(evidence Basis, subject string, kind MismatchKind) {
	switch m := b.mismatches[mismatchKey{subject, kind}]; {
	case m == nil || m.State != Open:
	case evidence.yieldsTo(m.Basis):
		b.raised = append(b.raised, m)
	default:
		b.close(m, Cleared, System, "The two sides now agree.")
	}
}
