package metrics

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"

	"tallyhook/internal/alerts"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/notify"
	"tallyhook/internal/platform/disk"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sources"
)

// readTimeout and the readiness check together stay within Prometheus's default of 10 seconds.
const readTimeout = 5 * time.Second

// State is what gauges are read from at each scrape.
type State struct {
	Pool    *pgxpool.Pool
	Shares  *postgres.Shares
	Sources *sources.Store
	Alerts  *alerts.Service
	Health  *postgres.Health
	// DatabaseDir is the private database's folder, if there is one.
	DatabaseDir string
	Now         func() time.Time
	Logger      *slog.Logger
}

// Watch adds the gauges of state.
func (m *Metrics) Watch(state State) { m.registry.MustRegister(&state) }

// Describe declares nothing, because most gauges are absent while the database is down.
func (*State) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (s *State) Collect(out chan<- prometheus.Metric) {
	gauge, pool := gauges(out), s.Pool.Stat()
	gauge.set("database_connections_busy", "Connections in use, without those kept for webhooks.", float64(pool.AcquiredConns()))
	gauge.set("database_connections_max", "The limit on those connections.", float64(pool.MaxConns()))
	for work, waiting := range s.Shares.Waiting() {
		gauge.setFor("work", string(work), "database_connections_waiting", "Callers waiting for a connection.", float64(waiting))
	}
	if at := s.Alerts.EvaluatedAt(); !at.IsZero() {
		gauge.set("alerts_evaluated_timestamp_seconds", "When this server last evaluated the alerts.", float64(at.Unix()))
	}
	if space, err := disk.Measure(s.DatabaseDir); s.DatabaseDir != "" && err == nil {
		gauge.set("database_disk_free_bytes", "Free space on the private database's disk.", float64(space.Free))
		gauge.set("database_disk_size_bytes", "The size of that disk.", float64(space.Size))
	}
	found := s.Health.Check(context.Background())
	gauge.set("database_up", "1 if the database takes writes.", oneIf(found == ""))
	for _, problem := range postgres.Problems() {
		gauge.setFor("problem", string(problem), "database_problem", "1 for the reason why the database takes no writes.", oneIf(problem == found))
	}
	if found == postgres.Unreachable || found == postgres.Stalled {
		return
	}
	ctx, cancel := context.WithTimeout(postgres.For(context.Background(), postgres.Background), readTimeout)
	defer cancel()
	if err := errors.Join(s.intake(ctx, gauge), s.destinations(ctx, gauge), s.attention(ctx, gauge)); err != nil {
		s.Logger.Warn("some metrics could not be read", "error", err)
	}
}

func (s *State) intake(ctx context.Context, gauge gauges) error {
	backlog, err := deliveries.FindBacklog(ctx, s.Pool)
	if err != nil {
		return err
	}
	var age time.Duration
	if backlog.Oldest != nil {
		age = s.Now().Sub(*backlog.Oldest)
	}
	gauge.set("events_pending", "Events waiting to be processed, up to 10,000.", float64(backlog.Pending))
	gauge.set("events_failed", "Events whose quick retries have run out, up to 10,000.", float64(backlog.Failed))
	gauge.set("events_oldest_age_seconds", "Age of the oldest pending or failed event.", age.Seconds())
	last, err := deliveries.LastVerified(ctx, s.Pool)
	for _, source := range s.Sources.Cached().Names() {
		if at, found := last[source]; found {
			gauge.setFor("source", source, "source_last_verified_timestamp_seconds", "When the last verified delivery arrived.", float64(at.Unix()))
		}
	}
	return err
}

func (s *State) destinations(ctx context.Context, gauge gauges) error {
	destinations, err := notify.Destinations(ctx, s.Pool)
	for _, d := range destinations {
		pending, err := notify.Count(ctx, s.Pool, notify.Filter{Destination: d.Name, Status: notify.Pending}, deliveries.MaxCountedBacklog)
		if err != nil {
			return err
		}
		gauge.setFor("destination", d.Name, "notifications_pending", "Notifications not yet delivered, up to 10,000.", float64(pending))
		gauge.setFor("destination", d.Name, "destination_failing", "1 if the latest attempt failed.", oneIf(d.FailingSince != nil))
	}
	return err
}

func (s *State) attention(ctx context.Context, gauge gauges) error {
	mismatches, err := mismatches.CountOpen(ctx, s.Pool)
	if err != nil {
		return err
	}
	gauge.set("mismatches_open", "Open mismatches, up to 10,000.", float64(mismatches))
	open, err := s.Alerts.ListOpen(ctx)
	if err != nil {
		return err
	}
	byKind := map[alerts.Kind]float64{}
	for _, alert := range open {
		byKind[alert.Kind]++
	}
	for _, kind := range alerts.Kinds() {
		gauge.setFor("kind", string(kind), "alerts_open", "Open alerts.", byKind[kind])
	}
	return nil
}

type gauges chan<- prometheus.Metric

func (g gauges) set(name, help string, value float64) {
	g <- prometheus.MustNewConstMetric(prometheus.NewDesc("tallyhook_"+name, help, nil, nil), prometheus.GaugeValue, value)
}

func (g gauges) setFor(label, labelValue, name, help string, value float64) {
	g <- prometheus.MustNewConstMetric(prometheus.NewDesc("tallyhook_"+name, help, []string{label}, nil), prometheus.GaugeValue, value, labelValue)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
