// Package metrics serves Prometheus metrics. Label values come only from fixed lists and from names that an admin chose.
package metrics

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/notify"
	"tallyhook/internal/platform/admission"
)

// unknownSource is the label of every source that does not exist. No source can have this name.
const unknownSource = "(unknown)"

// Metrics counts what one server does.
type Metrics struct {
	registry                               *prometheus.Registry
	answers, refusals, decisions, attempts *prometheus.CounterVec
	answerTime, attemptTime                *prometheus.HistogramVec

	// bySource holds each source's series, because finding one by its labels allocates.
	mu       sync.RWMutex
	bySource map[string]*sourceSeries
}

type sourceSeries struct {
	answers    map[int]prometheus.Counter
	decisions  map[deliveries.Decision]prometheus.Counter
	answerTime prometheus.Observer
}

// New returns Metrics at zero.
func New(version string) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	with.NewGauge(prometheus.GaugeOpts{Name: "tallyhook_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version}}).Set(1)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	seconds := func(name, help, label string) *prometheus.HistogramVec {
		buckets := []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10}
		return with.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, []string{label})
	}
	return &Metrics{
		registry: registry, bySource: map[string]*sourceSeries{},
		answers:     counter("tallyhook_deliveries_total", "Webhooks answered.", "source", "code"),
		refusals:    counter("tallyhook_refused_requests_total", "Requests to webhook URLs that were refused before they became deliveries.", "source", "reason"),
		answerTime:  seconds("tallyhook_delivery_duration_seconds", "Time to answer a webhook, commit included.", "source"),
		decisions:   counter("tallyhook_events_total", "Events processed.", "source", "decision"),
		attempts:    counter("tallyhook_notification_attempts_total", "Attempts to send a notification.", "destination", "outcome"),
		attemptTime: seconds("tallyhook_notification_duration_seconds", "Time that a destination took to answer.", "destination"),
	}
}

// Answered counts a webhook. source is empty if it does not exist.
func (m *Metrics) Answered(source string, code int, took time.Duration) {
	series := m.series(source)
	if counter, expected := series.answers[code]; expected {
		counter.Inc()
	}
	series.answerTime.Observe(took.Seconds())
}

// Refused counts a request that did not become a delivery. source is empty if it does not exist.
func (m *Metrics) Refused(source string, reason admission.Reason) {
	m.refusals.WithLabelValues(cmp.Or(source, unknownSource), string(reason)).Inc()
}

// Decided counts a processed event.
func (m *Metrics) Decided(source string, decision deliveries.Decision) {
	if counter, expected := m.series(source).decisions[decision]; expected {
		counter.Inc()
	}
}

// Attempted counts an attempt at a notification.
func (m *Metrics) Attempted(destination string, attempt notify.Attempt) {
	outcome := "failed"
	if attempt.Succeeded() {
		outcome = "delivered"
	}
	m.attempts.WithLabelValues(destination, outcome).Inc()
	m.attemptTime.WithLabelValues(destination).Observe(attempt.Duration.Seconds())
}

func (m *Metrics) series(source string) *sourceSeries {
	if source == "" {
		source = unknownSource
	}
	m.mu.RLock()
	series := m.bySource[source]
	m.mu.RUnlock()
	if series != nil {
		return series
	}
	series = &sourceSeries{
		answers: map[int]prometheus.Counter{}, decisions: map[deliveries.Decision]prometheus.Counter{}, answerTime: m.answerTime.WithLabelValues(source),
	}
	for _, code := range []int{http.StatusOK, http.StatusBadRequest, http.StatusNotFound, http.StatusRequestEntityTooLarge, http.StatusServiceUnavailable} {
		series.answers[code] = m.answers.WithLabelValues(source, strconv.Itoa(code))
	}
	for _, decision := range deliveries.Decisions() {
		if decision.Status() != deliveries.Rejected && source != unknownSource {
			series.decisions[decision] = m.decisions.WithLabelValues(source, string(decision))
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bySource[source] = series
	return series
}

// Handler serves the metrics to the bearer of one of tokens. It asks the database nothing about them, so it works while that is down.
func (m *Metrics) Handler(tokens ...string) http.Handler {
	metrics := promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		givenSum := sha256.Sum256([]byte(strings.TrimSpace(given)))
		if !strings.EqualFold(scheme, "Bearer") || !slices.ContainsFunc(tokens, func(token string) bool {
			sum := sha256.Sum256([]byte(token))
			return token != "" && subtle.ConstantTimeCompare(sum[:], givenSum[:]) == 1
		}) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "Send the server's --metrics-token in the header Authorization: Bearer TOKEN.", http.StatusUnauthorized)
			return
		}
		metrics.ServeHTTP(w, r)
	})
}
