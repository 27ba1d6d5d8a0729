package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// poolerSamples leave a pooler that shares sessions less than one chance in a billion to pass.
	poolerSamples = 32
	poolerTimeout = 10 * time.Second
)

var (
	errSharedSessions = errors.New("the database URL leads to a connection pooler in transaction or statement mode, and Tallyhook needs sessions of its own " +
		"for its locks, settings and LISTEN: connect to PostgreSQL directly, or set PgBouncer's pool_mode to session for this database")
	errNoAnswer = errors.New("the database took a connection and then answered nothing for 10 seconds, as a pooler with no free connection does: " +
		"connect to PostgreSQL directly, or set PgBouncer's pool_mode to session and raise its pool_size")
)

// refuseSharedSessions returns an error unless each connection has a PostgreSQL session to itself.
// It sets, prepares and locks nothing, since a pooler would pass that on to its other clients.
func refuseSharedSessions(ctx context.Context, config *pgx.ConnConfig) error {
	first, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return fmt.Errorf("reach the database: %w", err)
	}
	defer func() { _ = first.Close(ctx) }()
	asking, cancel := context.WithTimeout(ctx, poolerTimeout)
	defer cancel()
	err = compareSessions(asking, first)
	switch {
	case err == nil || errors.Is(err, errSharedSessions):
		return err
	case ctx.Err() == nil && asking.Err() != nil:
		return errNoAnswer
	}
	return fmt.Errorf("reach the database: %w", err)
}

// compareSessions asks two connections for their server process in a random order. With a session each, the answers follow that order.
// A pooler that lends out processes without regard to the client cannot follow it, whether it is idle or busy and however it chooses.
func compareSessions(ctx context.Context, first *pgx.Conn) error {
	firstProcess, err := serverProcess(ctx, first)
	// A pooler makes up the process id that it announces, so only a direct connection stops here.
	if err != nil || firstProcess == first.PgConn().PID() {
		return err
	}
	second, err := pgx.ConnectConfig(ctx, first.Config())
	if err != nil {
		return err
	}
	defer func() { _ = second.Close(ctx) }()
	for range poolerSamples {
		conn := []*pgx.Conn{first, second}[rand.IntN(2)]
		process, err := serverProcess(ctx, conn)
		if err != nil {
			return err
		}
		if (process == firstProcess) != (conn == first) {
			return errSharedSessions
		}
	}
	return nil
}

func serverProcess(ctx context.Context, conn *pgx.Conn) (id uint32, err error) {
	err = conn.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeExec).Scan(&id)
	return id, err
}
