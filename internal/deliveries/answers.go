package deliveries

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/postgres"
)

const (
	// maxAnswers bounds the answers that wait in memory. A delivery whose answer finds no room keeps what its row was written with.
	maxAnswers = 50_000
	// answerTries is how many writes may miss an answer's row, because it is locked or its commit is still on its way.
	answerTries = 60
	answerBatch = 2000
)

// Answer is what a provider was told, and how long that took from its request's headers.
type Answer struct {
	Code    int
	Latency time.Duration
}

// LatencyMicroseconds is a latency as it is stored.
func LatencyMicroseconds(latency time.Duration) int64 {
	return min(latency.Microseconds(), math.MaxInt32)
}

// Written tells which rows a request has when their ids are not known: those of a batch, or one whose commit was never confirmed.
type Written struct {
	Source     string
	ReceivedAt time.Time
	Latency    time.Duration
}

type waitingAnswer struct {
	Answer
	// due is in Unix nanoseconds, which unlike a time.Time the garbage collector need not scan.
	due   int64
	tries int
}

// Answers completes the history. A delivery's row is committed before its request is answered, so it starts with the code that was
// intended and the latency so far. Processing rewrites most rows anyway and takes their answers along, and Write stores the rest.
type Answers struct {
	mu        sync.Mutex
	byID      map[int64]waitingAnswer
	byWritten map[Written]waitingAnswer
}

// NewAnswers returns Answers with none waiting.
func NewAnswers() *Answers {
	return &Answers{byID: map[int64]waitingAnswer{}, byWritten: map[Written]waitingAnswer{}}
}

// Add notes a delivery's answer, which Write leaves for processing to take until patience has passed.
func (a *Answers) Add(id int64, answer Answer, patience time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	hold(a.byID, id, waitingAnswer{Answer: answer, due: time.Now().Add(patience).UnixNano()})
}

// AddUnidentified notes the answer to a request whose rows have to be found, and may not exist.
func (a *Answers) AddUnidentified(rows Written, answer Answer) {
	a.mu.Lock()
	defer a.mu.Unlock()
	hold(a.byWritten, rows, waitingAnswer{Answer: answer})
}

func hold[K comparable](answers map[K]waitingAnswer, key K, answer waitingAnswer) {
	if len(answers) < maxAnswers {
		answers[key] = answer
	}
}

// Find returns a delivery's answer, or the zero Answer if there is none or it is left to Write.
func (a *Answers) Find(id int64) Answer {
	a.mu.Lock()
	defer a.mu.Unlock()
	if waiting := a.byID[id]; time.Now().UnixNano() < waiting.due {
		return waiting.Answer
	}
	return Answer{}
}

// Forget is called once a delivery's answer is stored.
func (a *Answers) Forget(id int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.byID, id)
}

// Write stores the answers that are due by a time.
func (a *Answers) Write(ctx context.Context, db *pgxpool.Pool, by time.Time) error {
	if err := a.identify(ctx, db); err != nil {
		return err
	}
	due := a.dueBy(by)
	set := postgres.Set[int64]{
		postgres.Col("id", "bigint", func(id int64) int64 { return id }),
		postgres.Col("code", "smallint", func(id int64) int { return due[id].Code }),
		postgres.Col("latency_us", "integer", func(id int64) int64 { return LatencyMicroseconds(due[id].Latency) }),
	}
	for ids := range slices.Chunk(slices.Sorted(maps.Keys(due)), answerBatch) {
		// Waiting for a locked row could deadlock with processing. After an outage, the row's block may already be summarized.
		written, err := postgres.Collect(ctx, db, pgx.RowTo[int64], `
			WITH written AS (
				UPDATE deliveries SET code = input.code, latency_us = input.latency_us FROM `+set.From()+`
				WHERE deliveries.id = input.id AND deliveries.id = ANY (ARRAY(SELECT id FROM deliveries WHERE id = ANY ($1) FOR NO KEY UPDATE SKIP LOCKED))
				RETURNING deliveries.id, deliveries.latency_us
			), summarized AS (
				UPDATE delivery_blocks SET holds = holds || ARRAY(SELECT latency_us FROM written WHERE id BETWEEN first_id AND last_id)
				WHERE first_id = ANY (ARRAY(SELECT (SELECT first_id FROM delivery_blocks WHERE first_id <= id ORDER BY first_id DESC LIMIT 1) FROM written))
				AND EXISTS (SELECT FROM written WHERE id BETWEEN first_id AND last_id))
			SELECT id FROM written`, append([]any{postgres.FreshPlan}, set.Args(ids)...)...)
		if err != nil {
			return err
		}
		a.mu.Lock()
		settle(a.byID, ids, written)
		a.mu.Unlock()
	}
	return nil
}

func (a *Answers) dueBy(by time.Time) map[int64]Answer {
	a.mu.Lock()
	defer a.mu.Unlock()
	due := map[int64]Answer{}
	for id, waiting := range a.byID {
		if waiting.due <= by.UnixNano() {
			due[id] = waiting.Answer
		}
	}
	return due
}

var writtenSet = postgres.Set[Written]{
	postgres.Col("of_source", "text", func(w Written) string { return w.Source }),
	postgres.Col("at", "timestamptz", func(w Written) time.Time { return w.ReceivedAt }),
	postgres.Col("latency", "integer", func(w Written) int64 { return LatencyMicroseconds(w.Latency) }),
}

// identify finds the rows of the unidentified requests, and files their answers by id.
func (a *Answers) identify(ctx context.Context, db *pgxpool.Pool) error {
	a.mu.Lock()
	wanted := slices.Collect(maps.Keys(a.byWritten))
	a.mu.Unlock()
	if len(wanted) == 0 {
		return nil
	}
	type identified struct {
		ID    int64
		Index int
	}
	var rows []identified
	err := pgx.BeginFunc(ctx, db, func(tx pgx.Tx) (err error) {
		rows, err = postgres.Collect(ctx, tx, pgx.RowToStructByPos[identified], facets.With()+`
			SELECT id, number - 1 FROM (SELECT *, row_number() OVER () AS number FROM `+writtenSet.From()+`) input
			JOIN facets ON facets.source = of_source,
			LATERAL (SELECT id FROM deliveries WHERE `+facets.Same()+` AND received_at = at AND latency_us = latency OFFSET 0) found`,
			append([]any{postgres.FreshPlan}, writtenSet.Args(wanted)...)...)
		if err != nil || len(rows) == 0 {
			return err
		}
		// A failover can lose a row that the standby lacks and give its id to another delivery, which would then get this answer.
		return postgres.AwaitStandby(ctx, tx)
	})
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	found := make([]Written, len(rows))
	for i, row := range rows {
		found[i] = wanted[row.Index]
		hold(a.byID, row.ID, a.byWritten[found[i]])
	}
	settle(a.byWritten, wanted, found)
	return nil
}

// settle forgets the answers that are done, and counts a try for the others.
func settle[K comparable](answers map[K]waitingAnswer, tried, done []K) {
	for _, key := range done {
		delete(answers, key)
	}
	for _, key := range tried {
		if waiting, left := answers[key]; left && waiting.tries+1 < answerTries {
			waiting.tries++
			answers[key] = waiting
		} else {
			delete(answers, key)
		}
	}
}
