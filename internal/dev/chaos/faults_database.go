package chaos

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

// onDatabase has PostgreSQL to itself while both servers go without it.
func (w *world) onDatabase(ctx context.Context, disturb func(*cluster) error) error {
	w.database.Lock()
	defer w.database.Unlock()
	return w.outage(ctx, w.nodes, func() error {
		if err := disturb(&w.database); err != nil {
			return err
		}
		return w.database.awaitStandby(ctx)
	})
}

func (w *world) crashDatabase(ctx context.Context, _ *rand.Rand, duration time.Duration) error {
	return w.onDatabase(ctx, func(c *cluster) error { return c.restart(ctx, c.primary, duration) })
}

func (w *world) crashStandby(ctx context.Context, _ *rand.Rand, duration time.Duration) error {
	return w.onDatabase(ctx, func(c *cluster) error { return c.restart(ctx, c.standby, duration) })
}

func (c *cluster) restart(ctx context.Context, m *member, downFor time.Duration) error {
	if err := c.kill(ctx, m); err != nil {
		return err
	}
	pause(ctx, downFor)
	return c.resume(ctx, m)
}

// failOver kills the primary, promotes the standby and makes a new one. Two times in three, the primary
// first shows its clients commits that the standby does not have, which the promotion then loses.
func (w *world) failOver(ctx context.Context, random *rand.Rand, duration time.Duration) error {
	return w.onDatabase(ctx, func(c *cluster) (err error) {
		switch c.failovers++; c.failovers % 3 {
		case 1:
			w.record.count("failovers after cancelled waits for the standby")
			err = c.cancelWaits(ctx, duration)
		case 2:
			w.record.count("failovers after a restart without the standby")
			err = c.restartAlone(ctx, duration)
		}
		if err != nil {
			return err
		}
		if err := c.kill(ctx, c.primary); err != nil {
			return err
		}
		if err := c.promote(ctx, chance(random, 50)); err != nil {
			return err
		}
		return c.rebuildStandby(ctx)
	})
}

// cancelWaits does what an operator might about stuck commits. PostgreSQL then reports each as a success, with a warning.
func (c *cluster) cancelWaits(ctx context.Context, duration time.Duration) error {
	const cancel = `SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'`
	err := c.cutOffStandby(ctx)
	for end := time.Now().Add(duration); err == nil && time.Now().Before(end) && pause(ctx, probeEvery); {
		err = c.execute(ctx, c.primary, cancel)
	}
	return err
}

// restartAlone has crash recovery make visible the commits that were waiting for the standby.
func (c *cluster) restartAlone(ctx context.Context, duration time.Duration) error {
	if err := c.cutOffStandby(ctx); err != nil {
		return err
	}
	pause(ctx, shortestFault)
	err := c.restart(ctx, c.primary, 0)
	pause(ctx, duration)
	return err
}

// fillDisk leaves the primary no space. Without a disk of its own it refuses writes instead, as hosted databases do when they are full.
func (w *world) fillDisk(ctx context.Context, _ *rand.Rand, duration time.Duration) error {
	return w.onDatabase(ctx, func(c *cluster) error {
		if !c.primary.disk.mounted {
			w.record.count("full disks played by a read-only database, since this user cannot mount a tmpfs")
			err := c.alter(ctx, c.primary, "SET default_transaction_read_only = on")
			pause(ctx, duration)
			return errors.Join(err, c.alter(ctx, c.primary, "RESET default_transaction_read_only"))
		}
		err := c.primary.disk.fill(ctx)
		pause(ctx, duration)
		if err := errors.Join(err, c.primary.disk.free(ctx)); err != nil {
			return err
		}
		// PostgreSQL ends if it has no room for its WAL, and then none to recover.
		return c.resume(ctx, c.primary)
	})
}
