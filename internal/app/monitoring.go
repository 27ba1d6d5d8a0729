package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"tallyhook/internal/alerts"
	"tallyhook/internal/api"
	"tallyhook/internal/dashboard"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/metrics"
	"tallyhook/internal/notify"
	"tallyhook/internal/retention"
)

// MonitoringConfig is the settings of alerts, metrics and retention.
type MonitoringConfig struct {
	AlertSlackURL  string        `group:"Monitoring" name:"alert-slack-url" placeholder:"URL" help:"Send alerts to this Slack-compatible incoming webhook."`
	AlertSMTPURL   string        `group:"Monitoring" name:"alert-smtp-url" placeholder:"URL" help:"Send alerts through this mail server, such as smtp://user:password@mail.example.com:587."`
	AlertEmailFrom string        `group:"Monitoring" placeholder:"ADDRESS" help:"The sender of alert e-mails."`
	AlertEmailTo   []string      `group:"Monitoring" placeholder:"ADDRESS" help:"Who gets alert e-mails."`
	AlertRunLength int64         `group:"Monitoring" default:"5" help:"This many rejected or malformed deliveries in 15 minutes raise an alert."`
	AlertPatience  time.Duration `group:"Monitoring" default:"5m" help:"An event pending, or a destination failing, for this long raises an alert."`
	MetricsToken   string        `group:"Monitoring" placeholder:"TEXT" help:"The bearer token for /metrics, of 16 characters or more."`

	KeepBodiesDays     int `group:"Retention" placeholder:"DAYS" help:"Delete the headers and bodies of deliveries after this many days. By default they are kept."`
	KeepDeliveriesDays int `group:"Retention" placeholder:"DAYS" help:"Delete deliveries after this many days. Event keys, credits and the audit log are always kept."`
}

const (
	minMetricsToken = 16
	maxKeepDays     = 36_500
	maxRunLength    = 10_000
)

func (c *MonitoringConfig) checkMonitoring() error {
	_, err := c.alertChannels()
	problems := []error{err}
	require := func(holds bool, format string, args ...any) {
		if !holds {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	require(c.AlertRunLength >= 1 && c.AlertRunLength <= maxRunLength, "--alert-run-length must be from 1 to %d", maxRunLength)
	require(c.AlertPatience >= time.Second, "--alert-patience must be at least 1s")
	require(c.MetricsToken == "" || len(c.MetricsToken) >= minMetricsToken, "--metrics-token must have at least %d characters", minMetricsToken)
	require(c.KeepBodiesDays >= 0 && c.KeepBodiesDays <= maxKeepDays, "--keep-bodies-days must be from 1 to %d, or 0 to keep them", maxKeepDays)
	require(c.KeepDeliveriesDays >= 0 && c.KeepDeliveriesDays <= maxKeepDays, "--keep-deliveries-days must be from 1 to %d, or 0 to keep them", maxKeepDays)
	return errors.Join(problems...)
}

func (c *MonitoringConfig) alertChannels() (channels []alerts.Channel, err error) {
	if c.AlertSlackURL != "" {
		slack, err := alerts.NewSlack(c.AlertSlackURL)
		if err != nil {
			return nil, fmt.Errorf("--alert-slack-url: %w", err)
		}
		channels = append(channels, slack)
	}
	if c.AlertSMTPURL != "" || c.AlertEmailFrom != "" || len(c.AlertEmailTo) > 0 {
		email, err := alerts.NewEmail(c.AlertSMTPURL, c.AlertEmailFrom, c.AlertEmailTo)
		if err != nil {
			return nil, fmt.Errorf("e-mail (--alert-smtp-url, --alert-email-from, --alert-email-to): %w", err)
		}
		channels = append(channels, email)
	}
	return channels, nil
}

// Monitoring is the services that watch the rest.
type Monitoring struct {
	Alerts    *alerts.Service
	Retention *retention.Service

	metrics *metrics.Metrics
}

func (a *App) wireMetrics(context.Context) error {
	a.metrics = metrics.New(a.Version)
	return nil
}

func (a *App) wireMonitoring(context.Context) error {
	channels, err := a.Config.alertChannels()
	if err != nil {
		return err
	}
	a.Alerts = alerts.New(a.Pool, a.Sources, a.jobs, alerts.Options{
		Logger: a.Logger, Now: a.Now, Zone: a.Zone, PublicURL: cmp.Or(a.Config.PublicURL, a.Config.localURL()),
		Channels: channels, RunLength: a.Config.AlertRunLength, Patience: a.Config.AlertPatience,
	})
	a.Alerts.Register(a.workers)
	a.loops = append(a.loops, a.Alerts.Run)
	a.Pages.Mount(dashboard.AlertPages{DB: a.Pool, Alerts: a.Alerts})
	a.API.Mount(api.Alerts{DB: a.Pool})
	a.site.Handle("GET "+api.OpenAPIPath, a.API.OpenAPI())

	a.Retention = &retention.Service{
		BodyDays: a.Config.KeepBodiesDays, DeliveryDays: a.Config.KeepDeliveriesDays,
		Pool: a.Pool, Notify: a.Notify, Accounts: a.Accounts, Now: a.Now, Logger: a.Logger,
	}
	a.Retention.Register(a.workers)

	a.metrics.Watch(metrics.State{Pool: a.Pool, Sources: a.Sources, Alerts: a.Alerts, Ready: a.writable, Now: a.Now, Logger: a.Logger})
	a.site.Handle("GET /metrics", a.metrics.Handler(a.Config.MetricsToken, a.Config.AdminToken))
	return nil
}

// localURL stands in for the public URL where no request says what that is.
func (c *Config) localURL() string {
	if c.TLSCert != "" {
		return "https://" + Dialable(c.Listen)
	}
	return "http://" + Dialable(c.Listen)
}

func (a *App) onAnswer(source string, code int, took time.Duration) {
	a.metrics.Answered(source, code, took)
}

func (a *App) onDecision(source string, decision deliveries.Decision) {
	a.metrics.Decided(source, decision)
}

func (a *App) onAttempt(destination string, attempt notify.Attempt) {
	a.metrics.Attempted(destination, attempt)
}
