package alerts

import (
	"context"
	"fmt"
	"time"

	"tallyhook/internal/platform/disk"
	"tallyhook/internal/platform/panics"
	"tallyhook/internal/platform/wait"
	"tallyhook/internal/postgres"
)

// Every other alert is stored and queued in the database. This one is about the database, so each server keeps it in memory and sends it itself.

const (
	lookEvery = 250 * time.Millisecond
	// outageAfter lets a restart or a quick failover pass unreported, and recoveredAfter keeps a database that comes and goes to one alert.
	outageAfter    = 15 * time.Second
	recoveredAfter = 30 * time.Second

	maxUnsent        = 16
	longestRetryWait = 5 * time.Minute
	retryFor         = 17 * time.Hour
)

// WatchDatabase tells the channels when the database stops taking writes, and when it takes them again, until ctx ends.
func (s *Service) WatchDatabase(ctx context.Context) {
	var loops []func(context.Context)
	var outboxes []chan Message
	for _, channel := range s.options.Channels {
		outbox := make(chan Message, maxUnsent)
		outboxes, loops = append(outboxes, outbox), append(loops, func(ctx context.Context) { s.sendInOrder(ctx, channel, outbox) })
	}
	tell := func(message Message) {
		for _, outbox := range outboxes {
			select {
			case outbox <- message:
			default: // The channel has been failing for many outages, and the log says so.
			}
		}
	}
	panics.Supervise(ctx, s.options.Logger, append(loops, func(ctx context.Context) { s.followOutages(ctx, tell) })...)
}

func (s *Service) followOutages(ctx context.Context, tell func(Message)) {
	// These are the first and the latest failure of the present spell. The injected clock may jump, so it only dates the alert.
	var first, latest time.Time
	for wait.For(ctx, lookEvery) == nil {
		status, open := s.options.Health.Latest(), s.outage.Load()
		switch {
		case status.Problem != "":
			if latest = time.Now(); first.IsZero() {
				first = latest
			}
			if open == nil && latest.Sub(first) >= min(outageAfter, s.options.Patience) {
				alert := &Alert{Subject: Subject{Kind: Database}, Description: s.describeOutage(status), OpenedAt: s.dateOf(first)}
				s.outage.Store(alert)
				s.options.Logger.ErrorContext(ctx, "the database takes no writes", "problem", status.Problem, "error", status.Err)
				tell(s.compose(*alert, opened))
			}
		case !first.IsZero() && time.Since(latest) >= min(recoveredAfter, s.options.Patience):
			first = time.Time{}
			if open != nil {
				s.endOutage(ctx, *open, s.dateOf(latest), tell)
			}
		}
	}
}

func (s *Service) dateOf(moment time.Time) time.Time { return s.options.Now().Add(-time.Since(moment)) }

func (s *Service) describeOutage(status postgres.Status) Description {
	detail := status.Problem.Sentence()
	if status.Problem == postgres.Stalled {
		detail += " A synchronous standby may be gone, a table locked, or the disk too slow."
	}
	// PostgreSQL stops when it cannot write its log, and then only this figure shows why.
	if space, err := disk.Measure(s.options.DatabaseDir); s.options.DatabaseDir != "" && err == nil {
		detail += " " + freeSpace(space)
	}
	return Description{
		Title:  fmt.Sprintf("Server %s cannot store webhooks", s.options.Server),
		Detail: detail + " Webhooks that cannot be stored are answered 503, and crediting may have stopped.",
		Cause:  postgres.Storable(fmt.Sprintf("%.*v", maxCauseBytes, status.Err)), Link: alertsPath,
	}
}

// endOutage also adds the alert to the past ones, now that it can be stored.
func (s *Service) endOutage(ctx context.Context, alert Alert, at time.Time, tell func(Message)) {
	alert.ResolvedAt = &at
	alert.Ending = fixed("The database takes writes again. Reconcile any source whose provider does not retry webhooks.")
	s.options.Logger.InfoContext(ctx, "the database takes writes again")
	tell(s.compose(alert, resolved))
	storing, cancel := context.WithTimeout(ctx, noteTimeout)
	defer cancel()
	_, err := s.pool.Exec(storing, `
		INSERT INTO alerts (kind, source, destination, title, detail, cause, link, opened_at, resolved_at, outcome, outcome_detail, told_at)
		VALUES ($1, '', '', $2, $3, $4, $5, $6, $7, $8, $9, $7)`,
		alert.Kind, alert.Title, alert.Detail, alert.Cause, alert.Link, alert.OpenedAt, at, alert.Outcome, alert.OutcomeDetail)
	wait.LogError(ctx, s.options.Logger, "storing the alert about the database", err)
	s.outage.Store(nil)
}

// sendInOrder retries each message until the channel takes it, so that a recovery never arrives before its outage.
func (s *Service) sendInOrder(ctx context.Context, channel Channel, outbox <-chan Message) {
	for {
		select {
		case <-ctx.Done():
			return
		case message := <-outbox:
			began := time.Now()
			for pause := time.Second; s.send(ctx, channel, message) != nil && time.Since(began) < retryFor; pause = min(2*pause, longestRetryWait) {
				if wait.For(ctx, pause) != nil {
					return
				}
			}
		}
	}
}

// ListOpen is the stored open alerts, after the one about the database if this server has it.
func (s *Service) ListOpen(ctx context.Context) ([]Alert, error) {
	stored, err := ListOpen(ctx, s.pool)
	if outage := s.outage.Load(); outage != nil {
		stored = append([]Alert{*outage}, stored...)
		if status := s.options.Health.Latest(); status.Problem != "" {
			stored[0].Description = s.describeOutage(status)
		} else {
			stored[0].Detail, stored[0].Cause = "The database takes writes again. This alert is resolved if that lasts.", ""
		}
	}
	return stored, err
}
