package bench

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/testbed"
	"tallyhook/internal/platform/wait"
	"tallyhook/internal/postgres"
)

const (
	// beside starts this build while the release is serving. The other way stops the release and its PostgreSQL first.
	beside = "beside"
	// steadyFor is how long the load runs before and after each change of servers.
	steadyFor    = 3 * time.Second
	upgradedName = "upgrading"
)

// Upgrade times an upgrade from the release in each way, under a light load. Only the last way waits for
// stored rows to be filled in, and its database is kept as the stored one of that size.
func (r *Rig) Upgrade(ctx context.Context, size int, ways []string) error {
	release, err := testbed.BuildRevision(ctx, r.scratch, testbed.Release)
	if err != nil {
		return err
	}
	// A disk may not hold two.
	if _, err := r.admin.Exec(ctx, `DROP DATABASE IF EXISTS `+storedName(size)+` WITH (FORCE)`); err != nil {
		return err
	}
	h := history{deliveries: size}
	for i, way := range ways {
		h.end = time.Now()
		if err := r.fillAsRelease(ctx, release, h); err != nil {
			return fmt.Errorf("fill the release's database: %w", err)
		}
		r.printf("\n%s: the release has %d deliveries, stored in %s\n", way, size, time.Since(h.end).Round(time.Second))
		if err := r.upgrade(ctx, release, way, i == len(ways)-1); err != nil {
			return fmt.Errorf("%s: %w", way, err)
		}
	}
	pool, err := postgres.Open(ctx, r.databaseURL(upgradedName), 2)
	if err != nil {
		return err
	}
	err = fillLaterTables(ctx, pool, h)
	if pool.Close(); err != nil {
		return err
	}
	_, err = r.admin.Exec(ctx, `ALTER DATABASE `+upgradedName+` RENAME TO `+storedName(size))
	return err
}

// fillAsRelease has the release make its own schema and sources.
func (r *Rig) fillAsRelease(ctx context.Context, release string, h history) error {
	databaseURL, err := r.emptyDatabase(ctx, upgradedName)
	if err != nil {
		return err
	}
	s, err := startServer(ctx, release, databaseURL)
	if err != nil {
		return err
	}
	defer s.db.Close()
	if err := errors.Join(s.putHistorySources(ctx), s.putSource(ctx, loadSource, ""), s.process.Stop()); err != nil {
		return err
	}
	return fillReleaseTables(ctx, s.db, h, false)
}

func (r *Rig) upgrade(ctx context.Context, release, way string, toTheEnd bool) (err error) {
	old, err := startServer(ctx, release, r.databaseURL(upgradedName))
	if err != nil {
		return err
	}
	defer old.process.Kill()
	const size = `SELECT pg_database_size(current_database())`
	before, err := old.count(ctx, size)
	err = errors.Join(err, old.awaitFolding(ctx))
	if old.db.Close(); err != nil {
		return err
	}
	load := startTrickle(ctx, old.address)
	defer load.stop()
	if err := wait.For(ctx, steadyFor); err != nil {
		return err
	}

	log, logWriter := io.Pipe()
	defer func() { _ = logWriter.Close() }()
	go r.printSteps(log)
	started := time.Now()
	s, err := r.changeServers(ctx, old.process, way, load, logWriter)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	r.printFigure("longest time without a 200 (target 60 s)", load.longestPause(started))

	changed := time.Now()
	if err := r.awaitBackground(ctx, s, started, toTheEnd); err != nil {
		return err
	}
	r.printFigure("longest time without a 200 since the change", load.longestPause(changed))
	load.stop()
	longestWait, err := load.checkCredits(ctx, s)
	if err != nil {
		return err
	}
	r.printFigure("longest time from a 200 to its credit", longestWait)
	r.printf("  all %d acknowledged payments are credited; %d requests got no 200\n", len(load.payments), load.failed)
	after, err := s.count(ctx, size)
	if err == nil {
		r.printf("  the database grew from %.2f to %.2f GB\n", float64(before)/1e9, float64(after)/1e9)
	}
	return err
}

// changeServers moves the load from the release to this build, and stops the release.
func (r *Rig) changeServers(ctx context.Context, old *testbed.Process, way string, load *trickle, log io.Writer) (*server, error) {
	started := time.Now()
	if way != beside {
		if err := errors.Join(old.Stop(), r.startPostgres(ctx, r.dataDir)); err != nil {
			return nil, err
		}
		r.printFigure("the release stopped and PostgreSQL restarted after", time.Since(started))
	}
	databaseURL := r.databaseURL(upgradedName)
	process, err := testbed.Serve(ctx, log, r.binary, databaseURL, "--log-level=info", "--log-format=json")
	if err != nil {
		return nil, err
	}
	r.printFigure("this build was ready after", time.Since(started))
	if way == beside {
		// The release must go on working on the new schema.
		err = wait.For(ctx, steadyFor)
	}
	load.redirect(process.Address)
	if err := errors.Join(err, wait.For(ctx, steadyFor), old.Stop()); err != nil {
		return nil, errors.Join(err, process.Stop())
	}
	return connect(ctx, process, databaseURL)
}

// awaitBackground has no time limit, since the work is in proportion to the database.
func (r *Rig) awaitBackground(ctx context.Context, s *server, started time.Time, toTheEnd bool) error {
	err := s.awaitIndexes(ctx)
	if err != nil {
		return err
	}
	if r.printFigure("the indexes were built after", time.Since(started)); !toTheEnd {
		return nil
	}
	reported := time.Now()
	err = testbed.WaitUntil(ctx, time.Second, func() (bool, error) {
		if task, err := deliveries.Filling(ctx, s.db); err == nil && task != nil && time.Since(reported) > time.Minute {
			reported = time.Now()
			r.printFigure(fmt.Sprintf("%d of %d rows were read for details after", task.Done, task.Total), time.Since(started))
		}
		// The summaries always lag a little behind the load.
		left, err := s.count(ctx, `
			SELECT count(*) FROM (
				SELECT FROM tasks WHERE status IN ('queued', 'running') UNION ALL SELECT FROM payments_to_upgrade
				UNION ALL SELECT WHERE NOT EXISTS (SELECT FROM delivery_blocks WHERE upper(received) > $1)
				UNION ALL SELECT WHERE NOT EXISTS (SELECT FROM entry_blocks WHERE upper(booked) > $1)) work`, started)
		return left == 0, err
	})
	if err == nil {
		r.printFigure("stored rows were filled in after", time.Since(started))
	}
	return err
}

func (r *Rig) printFigure(what string, took time.Duration) {
	r.printf("  %-58s %9.2f s\n", what, took.Seconds())
}

// printSteps prints the time of each migration and index in a server's log, and passes on its warnings.
func (r *Rig) printSteps(log io.Reader) {
	for lines := bufio.NewScanner(log); lines.Scan(); {
		var line struct {
			Level, Msg, Name string
			Took             time.Duration
		}
		switch err := json.Unmarshal(lines.Bytes(), &line); {
		case err != nil || line.Level != "INFO":
			fmt.Fprintln(os.Stderr, lines.Text())
		case line.Msg == "applied a migration" || line.Msg == "changed an index":
			r.printFigure("  "+line.Name, line.Took)
		}
	}
	// A line too long to scan must not block the server.
	_, _ = io.Copy(io.Discard, log)
}
