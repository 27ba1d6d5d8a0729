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
			task := apptest.Must(in.Deliveries.ReplayAll(t.Context(), audit.System, Filter{Source: in.name}))(t)
			in.expectResult(task, "Queued 2 deliveries to be processed again. Skipped 1 delivery: unreadable, purged or from a removed source.")
			in.expectDecisions(Applied, Repeat, Malformed, BadSignature)
			in.expectEntries(oneCredit)
			if first := in.history()[0]; first.ReplayedAt == nil || first.ReplayReason != "Nothing new: the payment is already paid." {
				t.Errorf("the replay is recorded as %+v", first)
			}
			if in.Scalar(`SELECT count(*) FROM audit_entries WHERE action LIKE 'delivery.replay%'`) != 3 {
				t.Error("the replays were not all audited")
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
			task := apptest.Must(in.Deliveries.RecheckAll(t.Context(), audit.System, Filter{Source: in.name}))(t)
			in.expectResult(task, "2 deliveries passed the check this time. 2 deliveries stayed rejected.")
			in.expectDecisions(Applied, Repeat, BadSignature, BadSignature)
			in.expectEntries(oneCredit)
			if first := in.history()[0]; first.OriginalDecision != BadSignature || first.Code != http.StatusBadRequest {
				t.Errorf("the original verdict is lost: %+v", first)
			}
		},
	})
}
