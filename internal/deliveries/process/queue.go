package process

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/postgres"
	"tallyhook/internal/provider"
)

// hourlyRetries go on after an event is shown as failed: three days of them.
const hourlyRetries = 72

func defaultRetryWaits() []time.Duration {
	const s = time.Second
	return []time.Duration{s, 2 * s, 4 * s, 8 * s, 15 * s, 30 * s, time.Minute, 2 * time.Minute}
}

// job is an event taken from the queue, with its delivery.
type job struct {
	id              int64
	attempts        int
	forward, replay bool
	lane            string
	source, eventID string
	stored          deliveries.StoredRequest
	request         provider.Request
	receivedAt      time.Time
	// The delivery's status, decision and reason; processing changes them.
	status       deliveries.Status
	decision     deliveries.Decision
	reason       string
	replayReason string

	// parsed is what an earlier step read, which is used if the sources have not changed since.
	parsed *deliveries.Parsed
	// answered is the zero Answer unless the delivery's row still lacks it.
	answered deliveries.Answer

	event provider.Event
	// expanded is set once event is the whole one that a thin event stands for.
	expanded bool
	// wait is how long until the next attempt, when there is to be one; nil is never.
	wait *time.Duration
}

// decide records the outcome. A replay that changes nothing leaves the first decision standing.
func (j *job) decide(decision deliveries.Decision, reason string) {
	if j.replay {
		j.replayReason = reason
		if j.status == deliveries.Processed && (decision == deliveries.Repeat || decision == deliveries.Stale) {
			return
		}
	}
	j.status, j.decision, j.reason = decision.Status(), decision, reason
}

// postpone schedules another attempt. When the quick ones have run out, the delivery is shown as failed.
func (j *job) postpone(cause error, waits []time.Duration) {
	j.attempts++
	status, next := deliveries.Failed, "It will not be tried again unless it is replayed."
	if slow := j.attempts - len(waits); slow <= 0 {
		status, j.wait, next = deliveries.Pending, &waits[j.attempts-1], "It will be tried again shortly."
	} else if slow <= hourlyRetries {
		j.wait, next = new(min(time.Duration(slow)*5*time.Minute, time.Hour)), "It will be tried again within the hour."
	}
	reason := fmt.Sprintf("%s That was attempt %d. %s", deliveries.Sentence(cause), j.attempts, next)
	if j.replay {
		j.replayReason = reason
	}
	if j.status != deliveries.Processed {
		j.status, j.reason = status, reason
	}
}

// finish writes what became of the jobs, and puts those that are not done back in the queue.
func finish(ctx context.Context, tx pgx.Tx, jobs, again []*job, now time.Time) error {
	var batch pgx.Batch
	batch.Queue(`
		UPDATE deliveries SET status = input.status, decision = input.decision, reason = input.reason,
			replayed_at = CASE WHEN input.replay_reason = '' THEN replayed_at ELSE $8 END,
			code = coalesce(input.code, deliveries.code), latency_us = coalesce(input.latency_us, deliveries.latency_us),
			replay_reason = coalesce(nullif(input.replay_reason, ''), deliveries.replay_reason)
		FROM `+outcomeSet.From()+` WHERE deliveries.id = input.id AND deliveries.id = ANY ($1)`, append(outcomeSet.Args(jobs), now)...)
	queueLabels(&batch, jobs)
	if len(again) > 0 {
		batch.Queue(`
			INSERT INTO event_queue (delivery_id, attempts, forward, replay, lane, due_at)
			SELECT id, attempts, forward, replay, lane, coalesce(now() + wait, 'infinity') FROM `+requeueSet.From(), requeueSet.Args(again)...)
	}
	return tx.SendBatch(ctx, &batch).Close()
}

var outcomeSet = postgres.Set[*job]{
	postgres.Col("id", "bigint", func(j *job) int64 { return j.id }),
	postgres.Col("status", "text", func(j *job) string { return string(j.status) }),
	postgres.Col("decision", "text", func(j *job) string { return string(j.decision) }),
	postgres.Col("reason", "text", func(j *job) string { return j.reason }),
	postgres.Col("replay_reason", "text", func(j *job) string { return j.replayReason }),
	postgres.Col("code", "smallint", func(j *job) *int { return postgres.Null(j.answered.Code) }),
	postgres.Col("latency_us", "integer", func(j *job) *int64 { return postgres.Null(deliveries.LatencyMicroseconds(j.answered.Latency)) }),
}

var requeueSet = postgres.Set[*job]{
	postgres.Col("id", "bigint", func(j *job) int64 { return j.id }),
	postgres.Col("attempts", "integer", func(j *job) int { return j.attempts }),
	postgres.Col("forward", "boolean", func(j *job) bool { return j.forward }),
	postgres.Col("replay", "boolean", func(j *job) bool { return j.replay }),
	postgres.Col("lane", "text", func(j *job) string { return j.lane }),
	postgres.Col("wait", "interval", func(j *job) *time.Duration { return j.wait }),
}
