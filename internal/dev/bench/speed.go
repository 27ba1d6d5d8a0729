package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"tallyhook/internal/dev/testbed"
	"tallyhook/internal/notify"
)

const rounds = 3

// run is one measurement. credited and notified are a second, from the first request to the last of each.
type run struct {
	load
	credited, notified float64
	// peakMB is the server's memory, and diskKB how much the database grew for each payment.
	peakMB, diskKB float64
}

// contender is one thing to measure.
type contender struct {
	name    string
	measure func(context.Context, time.Duration) (run, error)
}

// figures are what is printed of a run.
type figures struct {
	acknowledged, p99, credited, notified, peakMB, diskKB float64
}

func (r run) figures() figures {
	return figures{r.rate(), r.p99.Seconds() * 1000, r.credited, r.notified, r.peakMB, r.diskKB}
}

// Speed compares this build with the release, each run on an empty database.
func (r *Rig) Speed(ctx context.Context, duration time.Duration) error {
	release, err := testbed.BuildRevision(ctx, r.scratch, testbed.Release)
	if err != nil {
		return err
	}
	results, err := r.interleave(ctx, duration,
		contender{"release", r.onEmpty(release, measurePlain)},
		contender{"this build", r.onEmpty(r.binary, measurePlain)},
		contender{"release, connected", r.onEmpty(release, measureConnected)},
		contender{"this build, connected", r.onEmpty(r.binary, measureConnected)})
	if err != nil {
		return err
	}
	r.printf("\ncredited: %.2f x the release (target 1.3)\nwith look-ups and a destination: %.2f x (target 1.5)\n",
		results[1].credited/results[0].credited, results[3].credited/results[2].credited)
	return nil
}

// interleave measures each contender in turn, round after round, so that a change in the machine's speed falls on all. It returns their medians.
func (r *Rig) interleave(ctx context.Context, duration time.Duration, contenders ...contender) ([]figures, error) {
	r.printf("%-7s %-22s %8s %7s %10s %11s %8s %11s %8s\n", "round", "", "acked/s", "p99 ms", "credits/s", "notified/s", "peak MB", "KB/payment", "not 200")
	show := func(round, name string, f figures) {
		r.printf("%-7s %-22s %8.0f %7.1f %10.0f %11.0f %8.0f %11.2f", round, name, f.acknowledged, f.p99, f.credited, f.notified, f.peakMB, f.diskKB)
	}
	runs := make([][]figures, len(contenders))
	for round := range rounds {
		for i, c := range contenders {
			result, err := c.measure(ctx, duration)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", c.name, err)
			}
			runs[i] = append(runs[i], result.figures())
			show(fmt.Sprint(round+1), c.name, result.figures())
			r.printf(" %8d\n", result.refused)
		}
	}
	results := make([]figures, len(contenders))
	for i, c := range contenders {
		results[i] = medians(runs[i])
		show("median", c.name, results[i])
		r.printf("\n")
	}
	return results, nil
}

func medians(runs []figures) figures {
	median := func(figure func(figures) float64) float64 {
		values := make([]float64, len(runs))
		for i, f := range runs {
			values[i] = figure(f)
		}
		return percentile(values, 50)
	}
	return figures{
		acknowledged: median(func(f figures) float64 { return f.acknowledged }), p99: median(func(f figures) float64 { return f.p99 }),
		credited: median(func(f figures) float64 { return f.credited }), notified: median(func(f figures) float64 { return f.notified }),
		peakMB: median(func(f figures) float64 { return f.peakMB }), diskKB: median(func(f figures) float64 { return f.diskKB }),
	}
}

// scenario puts a running server under load.
type scenario func(context.Context, *server, time.Duration) (run, error)

func (r *Rig) onEmpty(binary string, measure scenario) func(context.Context, time.Duration) (run, error) {
	return func(ctx context.Context, duration time.Duration) (run, error) {
		databaseURL, err := r.emptyDatabase(ctx, "empty")
		if err != nil {
			return run{}, err
		}
		return measureOn(ctx, binary, databaseURL, duration, measure)
	}
}

// measureOn starts a server for one scenario, and adds its memory and the growth of its database to the result.
func measureOn(ctx context.Context, binary, databaseURL string, duration time.Duration, measure scenario) (result run, err error) {
	s, err := startServer(ctx, binary, databaseURL)
	if err != nil {
		return run{}, err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	const size = `SELECT pg_database_size(current_database())`
	before, err := s.count(ctx, size)
	if err != nil {
		return run{}, err
	}
	loaded, finish := context.WithCancel(ctx)
	var memory []float64
	var sampler errgroup.Group
	sampler.Go(func() (err error) {
		memory, err = sampleWhile(loaded, 500*time.Millisecond, func() (float64, error) { return s.residentMB(ctx) })
		return err
	})
	result, err = measure(ctx, s, duration)
	finish()
	if err := errors.Join(err, sampler.Wait()); err != nil {
		return run{}, err
	}
	after, err := s.count(ctx, size)
	result.peakMB, result.diskKB = slices.Max(memory), float64(after-before)/1000/float64(result.acknowledged)
	return result, err
}

func measurePlain(ctx context.Context, s *server, duration time.Duration) (run, error) {
	return s.creditLoad(ctx, "", duration)
}

// measureConnected adds a provider API that confirms every payment and a shop that accepts every notification.
func measureConnected(ctx context.Context, s *server, duration time.Duration) (result run, err error) {
	var told atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("GET /invoices/{id}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, "{"+invoiceFields(r.PathValue("id"))+"}")
	})
	mux.HandleFunc("POST /shop", func(http.ResponseWriter, *http.Request) { told.Add(1) })
	outside := httptest.NewServer(mux)
	defer outside.Close()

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
