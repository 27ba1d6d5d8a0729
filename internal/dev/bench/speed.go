package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"tallyhook/internal/notify"
)

const rounds = 3

// run is one measurement. credited and notified are a second, from the first request to the last of each.
type run struct {
	load
	credited, notified float64
}

// contender is one thing to measure.
type contender struct {
	name    string
	measure func(context.Context, time.Duration) (run, error)
}

// medians is a contender's middle figures over the rounds.
type medians struct {
	acknowledged, credited, notified float64
	p99                              time.Duration
}

// Speed compares Tallyhook with the baseline, each run on an empty database.
func (r *Rig) Speed(ctx context.Context, duration time.Duration) error {
	results, err := r.interleave(ctx, duration,
		contender{"baseline", r.onEmpty(measureBaseline)},
		contender{"tallyhook", r.onEmpty(r.measureProduct)},
		contender{"with look-ups and a destination", r.onEmpty(r.measureConnected)})
	if err != nil {
		return err
	}
	baseline, product := results[0], results[1]
	r.printf("\nacknowledged: %.2f x the baseline (target 1.5); p99 %s against %s\ncredited: %.2f x the baseline (target 1.0)\n",
		product.acknowledged/baseline.acknowledged, product.p99.Round(time.Millisecond), baseline.p99.Round(time.Millisecond),
		product.credited/baseline.acknowledged)
	return nil
}

// Full compares the rate on a database that holds many deliveries with the rate on an empty one.
// The full one first takes load for warmUp, since it starts with none of its indexes in memory.
func (r *Rig) Full(ctx context.Context, deliveries int, warmUp, duration time.Duration) error {
	full, err := r.filledDatabase(ctx, deliveries)
	if err != nil {
		return err
	}
	// Dropping a database forces a checkpoint, which between rounds would make each of them rewrite every index page.
	empties := make([]string, rounds)
	for i := range empties {
		if empties[i], err = r.emptyDatabase(ctx, fmt.Sprint("empty_", i)); err != nil {
			return err
		}
	}
	cold, err := r.measureProduct(ctx, full, warmUp)
	if err != nil {
		return err
	}
	r.printf("the first %s from cold: %.0f acknowledged a second, p99 %s\n", warmUp, cold.rate(), cold.p99.Round(time.Millisecond))
	results, err := r.interleave(ctx, duration,
		contender{"empty", func(ctx context.Context, duration time.Duration) (run, error) {
			empty := empties[0]
			empties = empties[1:]
			return r.measureProduct(ctx, empty, duration)
		}},
		contender{fmt.Sprint(deliveries, " stored"), func(ctx context.Context, duration time.Duration) (run, error) {
			return r.measureProduct(ctx, full, duration)
		}})
	if err != nil {
		return err
	}
	r.printf("\nacknowledged: %.2f x the empty database; credited: %.2f x (target 0.8)\n",
		results[1].acknowledged/results[0].acknowledged, results[1].credited/results[0].credited)
	return nil
}

// interleave measures each contender in turn, round after round, so that a change in the machine's mood falls on all.
func (r *Rig) interleave(ctx context.Context, duration time.Duration, contenders ...contender) ([]medians, error) {
	const row = "%-8s %-32s %9.0f %8.1f %9.0f %9.0f"
	r.printf("%-8s %-32s %9s %8s %9s %9s %8s\n", "round", "", "acked/s", "p99 ms", "credits/s", "told/s", "not 200")
	runs := make([][]run, len(contenders))
	for round := range rounds {
		for i, c := range contenders {
			result, err := c.measure(ctx, duration)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			runs[i] = append(runs[i], result)
			r.printf(row+" %8d\n", fmt.Sprint(round+1), c.name, result.rate(), result.p99.Seconds()*1000, result.credited, result.notified, result.refused)
		}
	}
	results := make([]medians, len(contenders))
	for i, c := range contenders {
		results[i] = medians{
			acknowledged: median(runs[i], run.rate), p99: median(runs[i], func(r run) time.Duration { return r.p99 }),
			credited: median(runs[i], func(r run) float64 { return r.credited }), notified: median(runs[i], func(r run) float64 { return r.notified }),
		}
		r.printf(row+"\n", "median", c.name, results[i].acknowledged, results[i].p99.Seconds()*1000, results[i].credited, results[i].notified)
	}
	return results, nil
}

func median[T float64 | time.Duration](runs []run, figure func(run) T) T {
	values := make([]T, len(runs))
	for i, r := range runs {
		values[i] = figure(r)
	}
	return percentile(values, 50)
}

func (r *Rig) onEmpty(measure func(context.Context, string, time.Duration) (run, error)) func(context.Context, time.Duration) (run, error) {
	return func(ctx context.Context, duration time.Duration) (run, error) {
		databaseURL, err := r.emptyDatabase(ctx, "empty")
		if err != nil {
			return run{}, err
		}
		return measure(ctx, databaseURL, duration)
	}
}

func measureBaseline(ctx context.Context, databaseURL string, duration time.Duration) (result run, err error) {
	s, err := startBaseline(ctx, databaseURL)
	if err != nil {
		return run{}, err
	}
	result.load, err = sendLoad(ctx, s.address, duration)
	return result, errors.Join(err, s.stop())
}

func (r *Rig) measureProduct(ctx context.Context, databaseURL string, duration time.Duration) (run, error) {
	s, err := r.startProduct(ctx, databaseURL)
	if err != nil {
		return run{}, err
	}
	result, err := s.creditLoad(ctx, "", duration)
	return result, errors.Join(err, s.stop())
}

// measureConnected adds a provider API that confirms every payment and a shop that accepts every notification.
func (r *Rig) measureConnected(ctx context.Context, databaseURL string, duration time.Duration) (result run, err error) {
	var told atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("GET /invoices/{id}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, "{"+invoiceFields(r.PathValue("id"))+"}")
	})
	mux.HandleFunc("POST /shop", func(http.ResponseWriter, *http.Request) { told.Add(1) })
	outside := httptest.NewServer(mux)
	defer outside.Close()

	s, err := r.startProduct(ctx, databaseURL)
	if err != nil {
		return run{}, err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	if err := s.put(ctx, "/api/v1/destinations/shop", `{"url":"`+outside.URL+`/shop","secret":"`+notify.NewSecret()+`"}`); err != nil {
		return run{}, err
	}
	if result, err = s.creditLoad(ctx, outside.URL, duration); err != nil {
		return run{}, err
	}
	err = waitUntil(ctx, func() (bool, error) { return told.Load() >= int64(result.acknowledged), nil })
	result.notified = float64(result.acknowledged) / time.Since(result.started).Seconds()
	return result, err
}

// creditLoad sends the load, waits for the last credit, and checks that none is missing.
func (s *server) creditLoad(ctx context.Context, apiURL string, duration time.Duration) (result run, err error) {
	if err := s.putSource(ctx, loadSource, apiURL); err != nil {
		return run{}, err
	}
	lastEntry, err := s.count(ctx, `SELECT coalesce(max(id), 0) FROM entries`)
	if err != nil {
		return run{}, err
	}
	if result.load, err = sendLoad(ctx, s.address, duration); err != nil {
		return run{}, err
	}
	err = waitUntil(ctx, func() (bool, error) {
		newest, err := s.count(ctx, `SELECT coalesce(max(delivery_id), 0) FROM event_queue`)
		return newest == 0, err
	})
	if err != nil {
		return run{}, err
	}
	result.credited = float64(result.acknowledged) / time.Since(result.started).Seconds()
	credits, err := s.count(ctx, `SELECT count(*) FROM entries WHERE id > $1 AND kind = 'credit'`, lastEntry)
	if err == nil && (credits < result.acknowledged || credits > result.acknowledged+int(result.refused)) {
		err = fmt.Errorf("%d deliveries were acknowledged, but %d payments credited", result.acknowledged, credits)
	}
	return result, err
}
