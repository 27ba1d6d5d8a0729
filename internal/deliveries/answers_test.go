package deliveries_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/provider"
)

// lockDeliveries holds up every commit of a webhook until unlock is called.
func (in inbox) lockDeliveries() (unlock func()) {
	tx := apptest.Must(in.Pool.Begin(in.t.Context()))(in.t)
	apptest.Must(tx.Exec(in.t.Context(), `LOCK deliveries IN SHARE MODE`))(in.t)
	return func() { _ = tx.Rollback(context.Background()) }
}

func (in inbox) expectAnswer(index, code int, atLeast time.Duration) {
	in.t.Helper()
	expect.Eventually(in.t, "the history has the answer", func() bool {
		history := in.history()
		return len(history) > index && history[index].Code == code && history[index].Latency >= atLeast
	})
}

func TestADeliveryStoredAfterIts503IsListedWithIt(t *testing.T) {
	t.Parallel()
	in := newInbox(t, apptest.Start(t), "shop", "")
	event := invoice("e", "paid", "p", "", "")
	unlock := in.lockDeliveries()
	in.expectCode(http.StatusServiceUnavailable, signed(secret, time.Now(), event))
	unlock()
	in.expectAnswer(0, http.StatusServiceUnavailable, 2500*time.Millisecond)

	in.send(event)
	in.expectAnswer(1, http.StatusOK, 0)
	in.expectDecisions(deliveries.Applied, deliveries.Repeat)
	in.expectEntries(oneCredit)
	expect.Eventually(t, "the 503 is counted", func() bool {
		refused := apptest.Must(deliveries.ListRefused(t.Context(), in.Pool, in.Now()))(t)
		return len(refused) == 1 && refused[0].Reason == deliveries.NotConfirmed && refused[0].Requests == 1
	})
}

func TestLatencyIncludesTheCommit(t *testing.T) {
	t.Parallel()
	in := newInbox(t, apptest.Start(t), "shop", "")
	const commit = 60 * time.Millisecond
	in.Exec(`
		CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.06); RETURN NULL; END';
		CREATE CONSTRAINT TRIGGER slow_commit AFTER INSERT ON deliveries INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION pause()`)
	event := invoice("e", "paid", "p", "", "")
	in.send(event, event, "not json")
	in.expectCode(http.StatusBadRequest, provider.Request{Body: []byte(event)})
	for i, code := range []int{http.StatusOK, http.StatusOK, http.StatusOK, http.StatusBadRequest} {
		in.expectAnswer(i, code, commit)
	}
}

func TestAnAnswerFindsARowWhoseCommitWasNeverConfirmed(t *testing.T) {
	t.Parallel()
	in := newInbox(t, apptest.Start(t), "shop", "")
	in.send(invoice("e1", "paid", "p1", "", ""), invoice("e2", "paid", "p2", "", ""))
	in.Exec(`UPDATE deliveries SET received_at = '2026-01-01Z', latency_us = id`)
	in.Exec(`INSERT INTO delivery_blocks VALUES (1, 2, '[2026-01-01Z,2026-01-01Z]', '{1,2}')`)
	answers := deliveries.NewAnswers()
	for _, latency := range []time.Duration{2 * time.Microsecond, time.Hour} {
		answers.AddUnidentified(deliveries.Written{Source: "shop", ReceivedAt: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), Latency: latency},
			deliveries.Answer{Code: http.StatusServiceUnavailable, Latency: time.Second})
	}
	if err := answers.Write(t.Context(), in.Pool, time.Now()); err != nil {
		t.Fatal(err)
	}
	in.expectAnswer(0, http.StatusOK, 0)
	in.expectAnswer(1, http.StatusServiceUnavailable, time.Second)
	if found := in.History(deliveries.Filter{Latency: time.Second}); len(found) != 1 {
		t.Errorf("the filter by latency finds %v", found)
	}
}
