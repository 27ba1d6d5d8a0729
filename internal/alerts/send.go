package alerts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

const (
	queueName   = "alerts"
	alertsPath  = "/alerts"
	sendTimeout = 15 * time.Second
	// noteTimeout bounds the writes that an alert can do without, since the database may be what is wrong.
	noteTimeout = 2 * time.Second
	// sendAttempts span some 17 hours on River's schedule, which waits n⁴ seconds after attempt n.
	sendAttempts = 13
	// rescueAfter is how long a message stays with a server that died while sending it.
	// It is the client's setting, but River spares any job that is within its own timeout.
	rescueAfter = 2 * time.Minute
)

// Message is what a channel is told. Title and Text are our own words; Cause may be anybody's.
type Message struct {
	Title, Text, Cause, URL string
}

// Channel is somewhere that alerts are sent.
type Channel interface {
	// Name is SlackName or EmailName.
	Name() string
	// Target says where messages go, without any secret.
	Target() string
	Send(context.Context, Message) error
}

// change is what happened to an alert.
type change string

const (
	opened   change = "opened"
	grown    change = "grown"
	resolved change = "resolved"
)

type sendArgs struct {
	Alert   int64  `json:"alert"`
	Change  change `json:"change"`
	Channel string `json:"channel"`
}

func (sendArgs) Kind() string { return "alert_send" }

// messages makes a job for each channel, so that one channel's retries repeat nothing on another.
func (s *Service) messages(alert int64, change change) (jobs []river.InsertManyParams) {
	for _, channel := range s.options.Channels {
		jobs = append(jobs, river.InsertManyParams{
			Args: sendArgs{alert, change, channel.Name()}, InsertOpts: &river.InsertOpts{Queue: queueName, MaxAttempts: sendAttempts},
		})
	}
	return jobs
}

// Register adds the sender to a River client's config.
func (s *Service) Register(config *river.Config) {
	river.AddWorker(config.Workers, river.WorkFunc(s.work))
	config.Queues[queueName] = river.QueueConfig{MaxWorkers: 4}
	config.RescueStuckJobsAfter = rescueAfter
}

func (s *Service) work(ctx context.Context, job *river.Job[sendArgs]) error {
	ctx = postgres.For(ctx, postgres.Background)
	index := slices.IndexFunc(s.options.Channels, func(channel Channel) bool { return channel.Name() == job.Args.Channel })
	if index < 0 {
		return fmt.Errorf("the %s channel is not set up on this server", job.Args.Channel)
	}
	alert, err := postgres.Row[Alert](ctx, s.pool, `SELECT `+columns+` FROM alerts WHERE id = $1`, job.Args.Alert)
	if err != nil {
		return err
	}
	return s.send(ctx, s.options.Channels[index], s.compose(alert, job.Args.Change))
}

func (s *Service) compose(alert Alert, change change) Message {
	message := Message{Title: "Alert: " + alert.Title, Text: alert.Detail, Cause: alert.Cause, URL: s.options.PublicURL + alert.Link}
	switch {
	case change == resolved && alert.Outcome == Closed:
		message.Title, message.Cause = "Closed: "+alert.Title, ""
		message.Text = fmt.Sprintf("%s The alert was open from %s.", alert.OutcomeDetail, s.period(alert))
	case change == resolved:
		message.Title, message.Cause = "Resolved: "+alert.Title, ""
		message.Text = strings.TrimSpace(fmt.Sprintf("It lasted from %s. %s", s.period(alert), alert.OutcomeDetail))
	// A retry can arrive after the message that ends the alert.
	case alert.Outcome == Closed:
		message.Text += " This alert has since been closed. " + alert.OutcomeDetail
	case alert.ResolvedAt != nil:
		message.Text += " This has since been resolved."
	case change == grown:
		message.Title = "Update: " + alert.Title
	}
	return message
}

func (s *Service) period(ended Alert) string {
	return clock(ended.OpenedAt, s.options.Zone) + " to " + clock(*ended.ResolvedAt, s.options.Zone)
}

func (s *Service) send(ctx context.Context, channel Channel, message Message) error {
	sending, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	var problem string
	err := channel.Send(sending, message)
	if err != nil {
		problem = postgres.Storable(fmt.Sprintf("%.300v", err))
		s.options.Logger.WarnContext(ctx, "an alert could not be sent", "channel", channel.Name(), "error", problem)
		err = errors.New(problem)
	}
	// Failing to note a success must not send the message again.
	noting, cancel := context.WithTimeout(ctx, noteTimeout)
	defer cancel()
	if _, noteErr := s.pool.Exec(noting, `
		INSERT INTO alert_channels VALUES ($1, now(), $2)
		ON CONFLICT (name) DO UPDATE SET attempted_at = now(), error = $2`, channel.Name(), problem); noteErr != nil {
		s.options.Logger.WarnContext(ctx, "noting an alert channel's state", "error", noteErr)
	}
	return err
}

// SendTest sends a message to every channel now, and names those that refused it.
func (s *Service) SendTest(ctx context.Context, actor audit.Actor) error {
	if len(s.options.Channels) == 0 {
		return fault.New(fault.Invalid, "No channel is set up. Start the server with --alert-slack-url or --alert-smtp-url.")
	}
	if err := audit.Record(ctx, s.pool, audit.Action{Actor: actor, Name: "alert.test", Subject: "alert channels"}); err != nil {
		return err
	}
	message := Message{Title: "Test alert", Text: "Alerts from Tallyhook will arrive here. Nothing is wrong.", URL: s.options.PublicURL + alertsPath}
	var refusals []string
	for _, channel := range s.options.Channels {
		if err := s.send(ctx, channel, message); err != nil {
			refusals = append(refusals, fmt.Sprintf("The test did not reach %s: %v.", channel.Name(), err))
		}
	}
	if len(refusals) > 0 {
		return fault.New(fault.Invalid, "%s", strings.Join(refusals, " "))
	}
	return nil
}

// ChannelState is how a channel stands. Target is empty if it is not set up.
type ChannelState struct {
	Name, Target string
	// AttemptedAt is zero before the first message, and Error is empty if the latest was accepted.
	AttemptedAt time.Time
	Error       string
}

// Channels describes both channels, whether or not they are set up.
func (s *Service) Channels(ctx context.Context) ([]ChannelState, error) {
	states := []ChannelState{{Name: SlackName}, {Name: EmailName}}
	for _, channel := range s.options.Channels {
		state := &states[slices.IndexFunc(states, func(state ChannelState) bool { return state.Name == channel.Name() })]
		state.Target = channel.Target()
		err := s.pool.QueryRow(ctx, `SELECT attempted_at, error FROM alert_channels WHERE name = $1`, state.Name).Scan(&state.AttemptedAt, &state.Error)
		if err != nil && !errors.Is(err, pgx.ErrNoRows) {
			return nil, err
		}
	}
	return states, nil
}
