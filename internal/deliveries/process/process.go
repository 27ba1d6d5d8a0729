package process

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/notify"
	"tallyhook/internal/payment"
	"tallyhook/internal/payouts"
	"tallyhook/internal/platform/panics"
	"tallyhook/internal/platform/wait"
	"tallyhook/internal/provider"
	"tallyhook/internal/sources"
)

const (
	maxBatch      = 500
	maxBatchBytes = 4 << 20
	// pollEvery finds retries, and events that another server stored and did not get to.
	pollEvery    = 250 * time.Millisecond
	longestPause = 50 * time.Millisecond
	batchTimeout = time.Minute
)

// answer is what is known of a job before its transaction: the provider's word, or a failure.
type answer struct {
	id int64
	// asked is set once the provider's API has had its say, even if it could say nothing.
	asked   bool
	askedAt time.Time
	current *payment.Report
	err     error
	// expanded replaces a thin event.
	expanded *provider.Event
	// parsed is what the look-up read of the delivery.
	parsed *deliveries.Parsed
}

func (s *Service) processQueue(ctx context.Context) {
	for ctx.Err() == nil {
		began := time.Now()
		taken, err := s.processBatch(ctx, nil)
		switch {
		case err != nil:
			wait.LogError(ctx, s.options.Logger, "processing events", err)
			_ = wait.For(ctx, time.Second)
		case taken == 0:
			s.deps.Queued.Events.Sleep(ctx, pollEvery)
		case taken < maxBatch:
			pauseAfterBatch(ctx, began)
		}
	}
}

// pauseAfterBatch pauses after a batch that was not full, since each batch has a fixed cost.
// The pause grows with the batch, so a trickle of events hardly waits.
func pauseAfterBatch(ctx context.Context, batchBegan time.Time) {
	_ = wait.For(ctx, min(2*time.Since(batchBegan), longestPause))
}

// processBatch processes the answered jobs, or else the next that are due, in one
// transaction. If that fails, each is tried alone, so that one bad event blocks nothing.
func (s *Service) processBatch(ctx context.Context, answers map[int64]answer) (int, error) {
	jobs, err := s.process(ctx, answers)
	if err == nil || len(jobs) == 0 {
		return len(jobs), err
	}
	for _, j := range jobs {
		alone := answers[j.id]
		alone.parsed = nil // The failed attempt may have changed it.
		_, err := s.process(ctx, map[int64]answer{j.id: alone})
		if err == nil {
			continue
		}
		wait.LogError(ctx, s.options.Logger, fmt.Sprint("processing delivery ", j.id), err)
		if _, err := s.process(ctx, map[int64]answer{j.id: {err: err}}); err != nil {
			return 0, err
		}
	}
	return len(jobs), nil
}

// process commits the jobs' payment states, credits, notifications and done-marks together.
func (s *Service) process(ctx context.Context, answers map[int64]answer) (jobs []*job, err error) {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	defer panics.Recover(ctx, s.options.Logger, "processing events", &err)
	var done []*job
	var announced []payouts.Announcement
	err = pgx.BeginTxFunc(ctx, s.deps.Pool, indexedTx, func(tx pgx.Tx) (err error) {
		if answers == nil {
			jobs, err = claimJobs(ctx, tx, s.deps.Recent.Take, `DELETE FROM event_queue WHERE `+dueIn, "", maxBatch)
		} else {
			lookedUp := func(id int64) *deliveries.Parsed { return answers[id].parsed }
			jobs, err = claimJobs(ctx, tx, lookedUp, `DELETE FROM event_queue WHERE `+among, slices.Collect(maps.Keys(answers)))
		}
		if err != nil || len(jobs) == 0 {
			return err
		}
		set, err := s.deps.Sources.CurrentIn(ctx, tx)
		if err != nil {
			return err
		}
		var again []*job
		done, again = s.partition(set, jobs, answers)
		details, err := shareDetails(ctx, tx, set, done)
		if err != nil {
			return err
		}
		tooSoon, err := s.apply(ctx, tx, done, answers)
		if err != nil {
			return err
		}
		done, again = slices.DeleteFunc(done, func(j *job) bool { return slices.Contains(tooSoon, j) }), append(again, tooSoon...)
		if err := s.deps.Ledger.AddDetails(ctx, tx, details, false); err != nil {
			return err
		}
		announced = announcements(set, done)
		if err := s.deps.Balance.Add(ctx, tx, announced); err != nil {
			return err
		}
		for _, j := range jobs {
			j.answered = s.deps.Answers.Find(j.id)
		}
		return finish(ctx, tx, jobs, again, s.options.Now())
	})
	if len(announced) > 0 {
		s.deps.Balance.Wake()
	}
	if err == nil {
		s.committed(jobs, done)
	}
	return jobs, err
}

// committed is told of a batch's jobs, and of those among them that are done.
func (s *Service) committed(jobs, done []*job) {
	for _, j := range jobs {
		if j.answered.Code != 0 {
			s.deps.Answers.Forget(j.id)
		}
	}
	if s.options.OnDecision != nil {
		for _, j := range done {
			s.options.OnDecision(j.source, j.decision)
		}
	}
}

// indexedTx keeps the planner off sequential scans, which a plan cached while the
// tables were small would go on using, and frees the claims of a frozen server.
var indexedTx = pgx.TxOptions{BeginQuery: `BEGIN; SET LOCAL enable_seqscan = off; SET LOCAL idle_in_transaction_session_timeout = '30s'`}

// partition parses the jobs, and separates those that can be applied now from those that go back in the queue.
func (s *Service) partition(set *sources.Set, jobs []*job, answers map[int64]answer) (ready, again []*job) {
	for _, j := range jobs {
		known := answers[j.id]
		err := known.err
		if err == nil {
			err = j.parse(set)
		}
		if j.expanded = err == nil && j.event.Thin && known.expanded != nil; j.expanded {
			j.event = *known.expanded
		}
		if err == nil {
			err = j.takeAPIsWord(set.Find(j.source), known)
		}
		switch {
		case err != nil:
			j.postpone(err, s.options.RetryWaits)
			again = append(again, j)
		case !known.asked && deliveries.NeedsLookup(set.Find(j.source), j.event):
			// The source was given an API key after the event arrived.
			j.lane, j.wait = j.source, new(time.Duration(0))
			again = append(again, j)
		default:
			ready = append(ready, j)
		}
	}
	return ready, again
}

func (j *job) parse(set *sources.Set) error {
	source, err := set.Get(j.source)
	if err != nil {
		return err
	}
	if err := j.stored.Open(); err != nil {
		return err
	}
	if j.request = j.stored.Unzipped(); j.request.Body == nil {
		return errors.New("its body has been purged")
	}
	if j.parsed != nil && j.parsed.SourcesVersion == set.Version {
		j.event = j.parsed.Event
	} else {
		j.event, err = source.Parse(j.request)
	}
	// The app behind a live source must not take a test for a sale, whichever way it hears of it.
	j.forward = j.forward && source.OtherMode(j.event.Report) == ""
	if batcher, can := source.Adapter.(provider.Batcher); can && j.request.InBatch {
		j.request.Header = batcher.HeaderOfOne(j.request.Header, j.eventID)
	}
	return err
}

// apply decides on the jobs, except those that must wait for their payments.
func (s *Service) apply(ctx context.Context, tx pgx.Tx, jobs []*job, answers map[int64]answer) (tooSoon []*job, err error) {
	observations, observed, forwarded := make([]rules.Observation, 0, len(jobs)), make([]*job, 0, len(jobs)), make([]notify.Message, 0, len(jobs))
	for _, j := range jobs {
		report := j.event.Report
		if j.forward {
			forwarded = append(forwarded, notify.Message{
				Type: j.event.Type, Source: j.source, PaymentID: report.PaymentID, OrderID: report.OrderID,
				Original: j.request.Body, Header: j.request.Header, EventID: j.eventID,
			})
		}
		if j.event.Ignored != "" {
			j.decide(deliveries.Ignored, j.event.Ignored)
			continue
		}
		seen := rules.Observation{
			Source: j.source, EventKey: j.eventID, Via: rules.ViaWebhook, Report: report, ReceivedAt: j.receivedAt,
			Current: answers[j.id].current, AskedAt: answers[j.id].askedAt, FollowsPayment: j.event.FollowsPayment, Doubt: j.event.Doubt,
		}
		if j.replay {
			seen.Via = rules.ViaReplay
		}
		observations, observed = append(observations, seen), append(observed, j)
	}
	if len(forwarded) > 0 {
		if _, err := s.deps.Outbox.Enqueue(ctx, tx, forwarded); err != nil {
			return nil, err
		}
	}
	outcomes, err := s.deps.Ledger.Apply(ctx, tx, observations)
	if err != nil {
		return nil, err
	}
	for i, j := range observed {
		if outcomes[i].TooSoon {
			j.postpone(errors.New(outcomes[i].Reason), s.options.RetryWaits)
			j.forward, tooSoon = false, append(tooSoon, j) // It has just been forwarded.
		} else {
			j.decide(decisionFor(outcomes[i]), outcomes[i].Reason)
		}
	}
	return tooSoon, nil
}

func decisionFor(outcome rules.Outcome) deliveries.Decision {
	switch {
	case outcome.Refused:
		return deliveries.Malformed
	case outcome.Early:
		return deliveries.UnknownPayment
	case outcome.Stopped == rules.Held:
		return deliveries.Held
	case outcome.Stopped == rules.Waiting:
		return deliveries.UnknownOrder
	case outcome.Advance == payment.Forward:
		return deliveries.Applied
	case outcome.Advance == payment.Behind:
		return deliveries.Stale
	}
	return deliveries.Repeat
}
