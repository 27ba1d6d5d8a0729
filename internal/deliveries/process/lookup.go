package process

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/panics"
	"tallyhook/internal/platform/wait"
	"tallyhook/internal/postgres"
	"tallyhook/internal/provider"
	"tallyhook/internal/sources"
)

const (
	// lookupsPerSource is how many requests one server has open at one provider account.
	lookupsPerSource = 16
	// A lease's look-ups share one deadline, so it is small unless the last was through within quickLease.
	leaseBatch, largeLeaseBatch = 64, 256
	quickLease                  = 250 * time.Millisecond
	// maxCarriedBytes bounds the memory of the answers that wait to be committed.
	maxCarriedBytes = 8 << 10
	// lease hides an event from other servers while its look-up runs outside any
	// transaction. If this server dies, the event comes back when the lease ends.
	lease = ledger.FetchTimeout + 5*time.Second
)

var lanes = listing.Facets{Table: "event_queue", Columns: []string{"lane"}}

// lookUpQueue gives each source with due look-ups its own worker, so that a slow
// provider delays no other, and commits the answers in batches as they come.
func (s *Service) lookUpQueue(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	// If this loop panics, its workers must end before it can be started again.
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	answers := make(chan answer, maxBatch)
	workers.Go(func() {
		panics.Supervise(ctx, s.options.Logger, func(ctx context.Context) { s.commitAnswers(ctx, answers) })
	})

	wakers := map[string]wait.Signal{}
	for ctx.Err() == nil {
		began := time.Now()
		due, err := postgres.Collect(ctx, s.deps.Pool, pgx.RowTo[string], lanes.With()+`
			SELECT lane FROM facets WHERE lane <> '' AND (SELECT min(due_at) FROM event_queue WHERE lane = facets.lane) <= now()`)
		if err != nil {
			// The other worker logs an unreachable database.
			_ = wait.For(ctx, time.Second)
		}
		for _, name := range due {
			if wakers[name] == nil {
				wake := wait.NewSignal()
				wakers[name] = wake
				workers.Go(func() {
					panics.Supervise(ctx, s.options.Logger, func(ctx context.Context) { s.lookUpLane(ctx, name, wake, answers) })
				})
			}
			wakers[name].Send()
		}
		if len(due) > 0 {
			pauseAfterBatch(ctx, began)
		}
		s.deps.Queued.Lookups.Sleep(ctx, pollEvery)
	}
}

func (s *Service) lookUpLane(ctx context.Context, name string, wake wait.Signal, answers chan<- answer) {
	var fetches sync.WaitGroup
	defer fetches.Wait()
	type leased struct {
		question
		deadline time.Time
	}
	waiting := make(chan leased)
	defer close(waiting)
	for range lookupsPerSource {
		fetches.Go(func() {
			for next := range waiting {
				select {
				case answers <- s.answer(ctx, next.question, next.deadline):
				case <-ctx.Done():
				}
			}
		})
	}
	for limit := leaseBatch; ctx.Err() == nil; {
		began := time.Now()
		questions, err := s.leaseQuestions(ctx, name, limit)
		wait.LogError(ctx, s.options.Logger, "taking events to look up", err)
		for _, q := range questions {
			waiting <- leased{q, began.Add(ledger.FetchTimeout)}
		}
		isFull := len(questions) == limit
		if limit = leaseBatch; !isFull {
			wake.Sleep(ctx, time.Hour)
		} else if time.Since(began) < quickLease {
			limit = largeLeaseBatch
		}
	}
}

// question is one look-up. Without a source there is nothing to ask, and processing says why.
type question struct {
	id     int64
	source *sources.Source
	lookup provider.Lookup
	// saysPaid is the event's word, and paidHere that of the books.
	saysPaid, paidHere bool
	// afterSale marks a refund or a dispute, which seldom needs an answer. lostDispute is set if the books have taken one from its payment.
	afterSale, lostDispute bool
	// thin is the webhook of a thin event, whose payment is not known yet.
	thin *provider.Request
	// parsed goes on to processing with the answer. It is nil for a large body.
	parsed *deliveries.Parsed
}

// about sets what an event's own words decide, and returns its look-up.
func (q *question) about(source *sources.Source, event provider.Event) provider.Lookup {
	report := event.Report
	q.source, q.saysPaid = source, report.State == payment.Paid
	q.afterSale = !q.saysPaid && !event.Incomplete
	return provider.Lookup{PaymentID: report.PaymentID, Kind: report.Kind, Store: report.Store, OrderID: report.OrderID, Told: report}
}

// needsAnswer spares most refunds and disputes their look-up. One may be the first word of a payment from history. And a failed
// refund may have been made again: if that were not known, the app would be told that a charged-back payment counts once more.
func (q question) needsAnswer() bool {
	mayBeHistory := !q.paidHere && q.source.LiveFrom != nil
	mayReinstate := q.lostDispute && q.lookup.Told.Refunds.Count(payment.RefundFailed) > 0
	return !q.afterSale || mayBeHistory || mayReinstate
}

// answer treats a panic in a provider's code like an outage of its API: the event is tried again.
func (s *Service) answer(ctx context.Context, q question, deadline time.Time) (found answer) {
	err := panics.Catch(ctx, s.options.Logger, "looking up a payment", func() error {
		if q.thin != nil {
			found = s.expand(ctx, q, deadline)
		} else {
			found = q.ask(ctx, s.options.Now(), deadline)
		}
		return nil
	})
	if err != nil {
		return answer{id: q.id, err: fmt.Errorf("the payment could not be confirmed with the provider: %w", err)}
	}
	found.parsed = q.parsed
	return found
}

func (s *Service) leaseQuestions(ctx context.Context, name string, limit int) (questions []question, err error) {
	err = pgx.BeginTxFunc(ctx, s.deps.Pool, leaseTx, func(tx pgx.Tx) error {
		set, err := s.deps.Sources.CurrentIn(ctx, tx)
		if err != nil {
			return err
		}
		jobs, err := claimJobs(ctx, tx, s.deps.Recent.Take, `UPDATE event_queue SET due_at = now() + $3 WHERE `+dueIn, name, limit, lease)
		if err != nil {
			return err
		}
		questions = make([]question, len(jobs))
		lookups := make([]provider.Lookup, len(jobs))
		for i, j := range jobs {
			questions[i].id = j.id
			// An event that cannot be parsed is leased all the same, or it would block its source for good.
			err := panics.Catch(ctx, s.options.Logger, "parsing an event", func() error { return j.parse(set) })
			if err == nil && deliveries.NeedsLookup(set.Find(name), j.event) {
				if lookups[i] = questions[i].about(set.Find(name), j.event); j.event.Thin {
					questions[i].thin = &j.request
				}
				if len(j.request.Body) <= maxCarriedBytes {
					questions[i].parsed = &deliveries.Parsed{
						Source: j.source, EventID: j.eventID, ReceivedAt: j.receivedAt, Request: j.stored, Event: j.event, SourcesVersion: set.Version,
					}
				}
			}
		}
		return completeQuestions(ctx, tx, name, questions, lookups)
	})
	if err != nil {
		return nil, err
	}
	return questions, nil
}

// completeQuestions adds what the books know to each question.
func completeQuestions(ctx context.Context, db postgres.Querier, source string, questions []question, lookups []provider.Lookup) error {
	known, err := ledger.CompleteLookups(ctx, db, source, lookups)
	for i, lookup := range lookups {
		p := known[lookup.PaymentID]
		questions[i].lookup, questions[i].paidHere = lookup, p != nil && p.Facts.IsPaid()
		questions[i].lostDispute = p != nil && p.BookedDispute.Sign() > 0
	}
	return err
}

// leaseTx does not wait for the disk: losing a lease in a crash only repeats a look-up. It does wait for a
// standby. A failover can lose a delivery that the standby lacks and give its id to another, which would then get this one's answer.
var leaseTx = pgx.TxOptions{BeginQuery: indexedTx.BeginQuery + `;
	SELECT set_config('synchronous_commit', 'off', true) WHERE current_setting('synchronous_standby_names') = ''`}

// ask lets the provider decide. An API that is down, or behind its own webhook, is asked again later.
// If it denies a payment that is already paid here, the books must hear of that at once.
func (q question) ask(ctx context.Context, now, deadline time.Time) answer {
	if q.source == nil {
		return answer{id: q.id}
	}
	if !q.needsAnswer() {
		return answer{id: q.id, asked: true}
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	current, err := q.source.Fetcher().Fetch(ctx, q.lookup)
	if err == nil {
		err = q.source.CheckAnswer(current)
	}
	switch {
	case errors.Is(err, provider.ErrCannotLookUp), q.afterSale && errors.Is(err, provider.ErrNotFound):
		return answer{id: q.id, asked: true}
	case q.paidHere && errors.Is(err, provider.ErrNotFound):
		return answer{id: q.id, asked: true, askedAt: now}
	case err != nil:
		return answer{id: q.id, err: fmt.Errorf("the payment could not be confirmed with the provider: %w", err)}
	case q.saysPaid && !q.paidHere && current.State != payment.Paid && !current.FullyRefunded:
		return answer{id: q.id, err: fmt.Errorf("the event says paid, but the provider's API says %s", current.Shown())}
	case q.source.Definition.SignsChecksum && !bearsOut(current, q.lookup.Told):
		return answer{id: q.id, err: errNotBorneOut}
	}
	current.PaymentID = q.lookup.PaymentID
	return answer{id: q.id, asked: true, askedAt: now, current: &current}
}

func (s *Service) commitAnswers(ctx context.Context, queue <-chan answer) {
	for {
		ready := wait.Batch(ctx, queue, maxBatch, maxBatchBytes, func(answer) int { return 0 })
		if ready == nil {
			return
		}
		began, answers := time.Now(), make(map[int64]answer, len(ready))
		for _, a := range ready {
			answers[a.id] = a
		}
		_, err := s.processBatch(ctx, answers)
		wait.LogError(ctx, s.options.Logger, "processing events", err)
		if len(queue) < maxBatch {
			pauseAfterBatch(ctx, began)
		}
	}
}
