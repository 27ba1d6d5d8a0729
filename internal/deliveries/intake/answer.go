package intake

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/platform/wait"
)

const (
	// answerPatience is how long a queued event's latency waits for processing to store it, which saves a write.
	// It is less than listing.Blocks waits before it summarizes a row.
	answerPatience = 20 * time.Second
	// slowCommit is a difference in latency that is too large to wait for that.
	slowCommit = 250 * time.Millisecond
	// answerEvery is how often the other answers are stored.
	answerEvery = 250 * time.Millisecond
)

// answered notes what the provider was told. The writer may still be busy with the arrival, and commit it after a 503.
func (s *Service) answered(a *arrival, code int) {
	a.answer = deliveries.Answer{Code: code, Latency: time.Since(a.started)}
	s.finish(a)
}

// finish is called by the handler and by the writer. The second call has both the answer and the outcome of the commit.
func (s *Service) finish(a *arrival) {
	switch {
	case a.finished.Add(1) < 2:
	case a.unconfirmed || a.id != 0 && a.Batch != nil:
		s.deps.Answers.AddUnidentified(deliveries.Written{Source: a.source, ReceivedAt: a.receivedAt, Latency: a.latency}, a.answer)
	case a.queued && a.answer.Code == a.Code && a.answer.Latency-a.latency < slowCommit:
		s.deps.Answers.Add(a.id, a.answer, answerPatience)
	case a.id != 0:
		s.deps.Answers.Add(a.id, a.answer, 0)
	}
}

// mayHaveCommitted reports whether a statement that failed may have reached the database all the same.
func mayHaveCommitted(err error) bool {
	_, neverConnected := errors.AsType[*pgconn.ConnectError](err)
	return err != nil && !neverConnected && !isRefusal(err) && !pgconn.SafeToRetry(err)
}

// isRefusal reports whether the database turned a statement down, and carries on.
func isRefusal(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && refusal.SeverityUnlocalized == "ERROR"
}

// writeAnswers stores the answers as they fall due, and all that are left when ctx ends.
func (s *Service) writeAnswers(ctx context.Context) {
	for wait.For(ctx, answerEvery) == nil {
		s.deps.Recent.Expire()
		if s.deps.Answers.Write(ctx, s.deps.Pool, time.Now()) != nil {
			// The writers log an unreachable database.
			_ = wait.For(ctx, time.Second)
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	wait.LogError(ctx, s.options.Logger, "storing the latest latencies", s.deps.Answers.Write(ctx, s.deps.Pool, time.Now().Add(answerPatience)))
}
