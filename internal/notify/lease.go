package notify

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/time/rate"

	"tallyhook/internal/postgres"
)

const (
	// leaseTime is how long a dead server keeps others from its destinations.
	leaseTime     = 15 * time.Second
	renewInterval = 500 * time.Millisecond
)

var errLeaseLost = errors.New("another server has taken over the destination")

// takeLease returns nil if the destination is paused or already has a sender.
func (s *Service) takeLease(ctx context.Context, name string) (*sender, error) {
	var fencingToken int64
	err := s.pool.QueryRow(ctx, `
		UPDATE destinations SET turn = turn + 1, leased_until = now() + $2::interval
		WHERE name = $1 AND leased_until < now() AND NOT paused RETURNING turn`, name, leaseTime).Scan(&fencingToken)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("take the lease of %s: %w", name, err)
	}
	return &sender{
		Service: s, name: name, fencingToken: fencingToken, limiter: rate.NewLimiter(rate.Inf, 1),
		waiting: make(chan outgoing, maxHeld), outcomes: make(chan outcome, maxHeld),
		held: map[int64]int{}, renewedAt: time.Now(), lastWorkAt: time.Now(),
	}, nil
}

// keepLease returns the destination as it is now, and extends the lease when that is due.
func (s *sender) keepLease(ctx context.Context) (Destination, error) {
	if time.Since(s.renewedAt) <= renewInterval {
		return postgres.One(ctx, s.pool, scanDestination, errLeaseLost,
			`SELECT `+destinationColumns+` FROM destinations WHERE name = $1 AND turn = $2`, s.name, s.fencingToken)
	}
	s.renewedAt = time.Now()
	return postgres.One(ctx, s.pool, scanDestination, errLeaseLost, `
		UPDATE destinations SET leased_until = now() + $3::interval WHERE name = $1 AND turn = $2
		RETURNING `+destinationColumns, s.name, s.fencingToken, leaseTime)
}

func (s *sender) releaseLease(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, `UPDATE destinations SET leased_until = '-infinity' WHERE name = $1 AND turn = $2`, s.name, s.fencingToken)
	return err
}
