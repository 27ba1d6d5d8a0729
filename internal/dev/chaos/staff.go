package chaos

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	clickEvery = 200 * time.Millisecond
	// runsPerTrial is kept low, since each run reads all that its provider holds.
	runsPerTrial = 40
)

// item is a row of any list in the API.
type item struct {
	ID     json.RawMessage
	Status string
}

func (i item) id() string { return strings.Trim(string(i.ID), `"`) }

// chore is something that staff do to rows of a list.
type chore struct {
	name, collection, filter, action, body string
}

func replaying() chore {
	return chore{"staff replays", "/deliveries", "code=200", "replay", ""}
}

func resending(status string) chore {
	return chore{"staff resends", "/notifications", "status=" + status, "resend", ""}
}

// approvals cover the three kinds of mismatch that the plan brings about. Any other stays open, and is a violation.
func approvals() []chore {
	const reason = `{"reason":"Checked with the provider."}`
	return []chore{
		{"staff approvals", "/mismatches", "state=open&kind=missing_credit", "approve", reason},
		{"staff approvals", "/mismatches", "state=open&kind=amount", "approve", reason},
		{"staff approvals", "/mismatches", "state=open&kind=dispute_lost", "approve", reason},
	}
}

// work has staff click away until ctx ends. Their requests may fail: the faults reach them too.
func (w *world) work(ctx context.Context) {
	var staff sync.WaitGroup
	defer staff.Wait()
	for i, c := range append(approvals(), replaying(), resending("delivered"), resending("failed")) {
		random := stream(w.options.Seed, staffStreams+uint64(i))
		staff.Go(func() {
			for pause(ctx, clickEvery) {
				if rows, _ := w.list(ctx, c, "20"); len(rows) > 0 {
					w.doubleClick(ctx, c, pick(random, rows))
				}
			}
		})
	}
}

// salesPerRun spaces the runs out by sales, at least a second's worth. If they went by the clock, a trial that
// fell behind would start more of them, and fall further behind.
func salesPerRun(sales int, trial time.Duration) int {
	return max(sales/min(runsPerTrial, int(trial/time.Second)), 1)
}

// startRun has staff reconcile any source that has a key.
func (w *world) startRun(ctx context.Context) {
	keyed := w.keyedGateways()
	source := keyed[rand.IntN(len(keyed))].name
	if w.anyNode().call(ctx, http.MethodPost, "/reconciliations", `{"source":"`+source+`"}`, nil) == nil {
		w.record.count("staff runs")
	}
}

func (w *world) list(ctx context.Context, c chore, limit string) ([]item, error) {
	var page struct{ Data []item }
	err := w.anyNode().call(ctx, http.MethodGet, c.collection+"?"+c.filter+"&limit="+limit, "", &page)
	return page.Data, err
}

// doubleClick does a chore at both servers at once.
func (w *world) doubleClick(ctx context.Context, c chore, row item) {
	var clicks sync.WaitGroup
	for _, n := range w.nodes {
		clicks.Go(func() {
			if n.call(ctx, http.MethodPost, c.collection+"/"+row.id()+"/"+c.action, c.body, nil) == nil {
				w.record.count(c.name)
			}
		})
	}
	clicks.Wait()
}
