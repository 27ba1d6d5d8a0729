package app

import (
	"context"
	"time"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/notify"
)

// MonitoringConfig is the settings of alerts, metrics and retention.
type MonitoringConfig struct{}

// Monitoring is the services that watch the rest.
type Monitoring struct{}

func (a *App) wireMetrics(context.Context) error    { return nil }
func (a *App) wireMonitoring(context.Context) error { return nil }

func (a *App) onAnswer(string, int, time.Duration)    {}
func (a *App) onDecision(string, deliveries.Decision) {}
func (a *App) onAttempt(string, notify.Attempt)       {}
