package deliveries_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"tallyhook/internal/audit"
	. "tallyhook/internal/deliveries" //nolint:revive // The decisions read better unqualified.
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/tasks"
)

func (in inbox) expectResult(task tasks.Task, want string) {
	in.t.Helper()
	expect.Eventually(in.t, "the task ends", func() bool {
		task = apptest.Must(tasks.Get(in.t.Context(), in.Pool, task.ID))(in.t)
		return task.Finished()
	})
	if task.Sentence != want {
		in.t.Errorf("the task says %q%s, want %q", task.Sentence, task.Error, want)
	}
	in.Settle()
}

func TestReplayAndRecheck(t *testing.T) {
	eachWithItsOwnSource(t, map[string]func(*testing.T, inbox){
		"replay-never-credits-twice": func(t *testing.T, in inbox) {
			in.send(invoice("e", "paid", "p", "", ""), invoice("e", "paid", "smuggled", "", ""), "junk")
			in.expectCode(http.StatusBadRequest, signed("forged", time.Now(), invoice("f", "paid", "forged", "", "")))
			for i, want := range []int{http.StatusAccepted, http.StatusAccepted, http.StatusConflict, http.StatusConflict} {
				in.Admin.Send(http.MethodPost, fmt.Sprintf("/deliveries/%d/replay", in.history()[i].ID), "").Expect(want)
			}
			task := apptest.Must(in.Deliveries.BulkReplay.Start(t.Context(), audit.System, Filter{Source: in.name}))(t)
			in.expectResult(task, "Queued 2 deliveries to be processed again. Skipped 1 delivery: unreadable, purged, booked under another id or from a removed source.")
			in.expectDecisions(Applied, Repeat, Malformed, BadSignature)
			in.expectEntries(oneCredit)
			if first := in.history()[0]; first.ReplayedAt == nil || first.ReplayReason != "Nothing new: the payment is already paid." {
				t.Errorf("the replay is recorded as %+v", first)
			}
			if in.Scalar(`SELECT count(*) FROM audit_entries WHERE action LIKE 'delivery.replay%'`) != 3 {
				t.Error("the replays were not all audited")
			}
		},
		"recheck-goes-oldest-first-across-batches": func(t *testing.T, in inbox) {
			const count = 205
			for range count {
				in.expectCode(http.StatusBadRequest, signed("right", time.Now(), invoice("1", "paid", "1", "", "")))
			}
			in.Admin.Send(http.MethodPut, "/sources/"+in.name, `{"provider":"cryptomerchant","secrets":["right"],"api_base_url":"http://127.0.0.1:1"}`).Expect(http.StatusOK)
			task := apptest.Must(in.Deliveries.BulkRecheck.Start(t.Context(), audit.System, Filter{Source: in.name}))(t)
			in.expectResult(task, "205 deliveries passed the re-check.")
			if history := in.history(); history[0].Decision != Applied || history[count-1].Decision != Repeat {
				t.Errorf("the first is %s, and the last %s", history[0].Decision, history[count-1].Decision)
			}
		},
		"recheck-goes-by-the-time-of-receipt": func(t *testing.T, in inbox) {
			then := time.Now().Add(-48 * time.Hour)
			in.SetClock(then)
			for _, request := range []struct {
				key string
				at  time.Time
				id  string
			}{{"right", then, "1"}, {"right", then, "1"}, {"right", then.Add(-time.Hour), "2"}, {"forged", then, "3"}} {
				in.expectCode(http.StatusBadRequest, signed(request.key, request.at, invoice(request.id, "paid", request.id, "", "")))
			}
			in.SetClock(time.Now())
			in.Admin.Send(http.MethodPut, "/sources/"+in.name, `{"provider":"cryptomerchant","secrets":["right"],"api_base_url":"http://127.0.0.1:1"}`).Expect(http.StatusOK)
			task := apptest.Must(in.Deliveries.BulkRecheck.Start(t.Context(), audit.System, Filter{Source: in.name}))(t)
			in.expectResult(task, "2 deliveries passed the re-check. 2 deliveries stayed rejected.")
			in.expectDecisions(Applied, Repeat, BadSignature, BadSignature)
			in.expectEntries(oneCredit)
			if first := in.history()[0]; first.OriginalDecision != BadSignature || first.Code != http.StatusBadRequest {
				t.Errorf("the original verdict is lost: %+v", first)
			}
		},
	})
}

func TestReplayGoesByThePresentKey(t *testing.T) {
	pending, paid := sale("e1", "pending", "p"), sale("e2", "paid", "p")
	// Under the wrong setting, every event of a payment has the same key.
	sendUnderTheWrongKey := func(in inbox, bodies ...string) *apptest.Shop {
		shop := in.forwardTo()
		in.configure(secret, "event_id_path=data.id")
		in.post(bodies...)
		in.expectCredits()
		in.configure(secret)
		return shop
	}
	eachWithACustomSource(t, map[string]func(*testing.T, inbox){
		"the-chosen-one": func(t *testing.T, in inbox) {
			shop := sendUnderTheWrongKey(in, pending, paid)
			if queued, chosen := in.act("replay", 1), in.history()[1]; queued != chosen.ID || chosen.EventID != "e2" || chosen.OriginalDecision != Repeat {
				t.Errorf("delivery %d was queued for %+v", queued, chosen)
			}
			in.act("replay", 1)
			in.post(paid)
			in.expectDecisions(Applied, Applied, Repeat)
			in.expectCredits("p")
			in.expectForwarded(shop, pending, paid)
		},
		"in-bulk": func(_ *testing.T, in inbox) {
			shop := sendUnderTheWrongKey(in, pending, paid, paid, pending)
			in.replayAll("Queued 4 deliveries to be processed again.")
			in.post(pending, paid)
			in.expectDecisions(Applied, Applied, Repeat, Repeat, Repeat, Repeat)
			in.expectCredits("p")
			in.expectForwarded(shop, pending, paid)
		},
		"a-true-repeat-is-not-forwarded-again": func(_ *testing.T, in inbox) {
			shop := sendUnderTheWrongKey(in, pending, pending)
			in.act("replay", 1)
			in.expectForwarded(shop, pending)
		},
		"after-the-provider-sent-it-again": func(t *testing.T, in inbox) {
			shop := sendUnderTheWrongKey(in, pending, paid)
			in.post(paid)
			if queued := in.act("replay", 1); queued != in.history()[2].ID {
				t.Errorf("delivery %d was queued, and not the one that holds the key", queued)
			}
			in.expectCredits("p")
			in.expectForwarded(shop, pending, paid)
		},
		"a-key-that-another-had-by-mistake": func(_ *testing.T, in inbox) {
			sendUnderTheWrongKey(in, pending, sale("p", "paid", "p"))
			in.act("replay", 1)
			in.expectCredits("p")
		},
		"a-recheck": func(_ *testing.T, in inbox) {
			in.configure("other", "event_id_path=data.id")
			in.expectCode(http.StatusBadRequest, signedWhole(pending))
			in.expectCode(http.StatusBadRequest, signedWhole(paid))
			in.configure(secret)
			in.act("recheck", 0)
			in.act("recheck", 1)
			in.post(paid)
			in.expectDecisions(Applied, Applied, Repeat)
		},
	})
}
