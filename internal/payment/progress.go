package payment

import (
	"maps"
	"time"
)

// Progress is the latest report of one unpaid state.
type Progress struct {
	// At is the provider's time, and is zero when it gave none.
	At       time.Time `json:"at,omitzero"`
	Received Amount    `json:"received,omitzero"`
	Status   string    `json:"status,omitempty"`
}

// compare says which of two reports is later: by the provider's time, or else by how much had arrived. It is 0 if they do not tell.
func (p Progress) compare(other Progress) int {
	switch {
	case !p.At.IsZero() && !other.At.IsZero() && !p.At.Equal(other.At):
		return p.At.Compare(other.At)
	case p.Received.Known() && other.Received.Known():
		return p.Received.Cmp(other.Received)
	}
	return 0
}

// progressWith returns the payment's progress with one more report.
func (f Facts) progressWith(report Report) map[State]Progress {
	progress := map[State]Progress{}
	if f.State != "" {
		// The first release kept only the state that showed.
		progress[f.State] = Progress{Received: f.Received, Status: f.Status}
	}
	maps.Copy(progress, f.Progress)
	known := progress[report.State]
	if report.At.After(known.At) {
		known.At = report.At
	}
	known.Received, known.Status = known.Received.Max(report.Received), max(known.Status, report.Status)
	progress[report.State] = known
	return progress
}

// latestState chooses among the unpaid states. Where the reports do not tell, the order of States does, except that
// confirming follows expired: an invoice expires because nothing had arrived, and providers go on watching it.
func latestState(progress map[State]Progress) (latest State) {
	for _, state := range States() {
		report, reported := progress[state]
		if !reported {
			continue
		}
		order := report.compare(progress[latest])
		if order > 0 || (order == 0 && (state != Expired || latest != Confirming)) {
			latest = state
		}
	}
	return latest
}
