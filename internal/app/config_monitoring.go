package app

import (
	"errors"
	"fmt"
	"time"

	"tallyhook/internal/alerts"
)

// MonitoringConfig is the settings of alerts, metrics and retention.
type MonitoringConfig struct {
	AlertSlackURL  string        `group:"Monitoring" name:"alert-slack-url" placeholder:"URL" help:"Send alerts to this Slack-compatible incoming webhook."`
	AlertSMTPURL   string        `group:"Monitoring" name:"alert-smtp-url" placeholder:"URL" help:"Send alerts through this mail server, such as smtp://user:password@mail.example.com:587."`
	AlertEmailFrom string        `group:"Monitoring" placeholder:"ADDRESS" help:"The sender of alert e-mails."`
	AlertEmailTo   []string      `group:"Monitoring" placeholder:"ADDRESS" help:"Who gets alert e-mails."`
	AlertRunLength int64         `group:"Monitoring" default:"5" help:"This many rejected or malformed deliveries in 15 minutes raise an alert."`
	AlertPatience  time.Duration `group:"Monitoring" default:"5m" help:"An event pending, or a destination failing, for this long raises an alert."`
	AlertFreeMiB   uint32        `group:"Monitoring" name:"alert-free-mib" placeholder:"MIB" help:"Less free space than this on the private database's disk raises an alert. By default it is a fifth of the disk, up to 20 GiB."`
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
