// Package postgres connects to the database, migrates it and backs it up.
//
// Many of the product's queries end a subquery with OFFSET 0, which fixes the plan and skips no row.
// docs/architecture.md explains it, under "Why queries say OFFSET 0".
package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	connectTimeout = 5 * time.Second
	pingTimeout    = 2 * time.Second
)

// sessionSettings overrides synchronous_commit only when it is off, because a
// 200 promises that the delivery is on disk and every other level keeps that
// promise. Compiling a query takes longer than running any of ours, and the
// queues rely on index scans, which the default page cost puts at a spinning
// disk's price. The keepalives free a vanished host's locks within a minute.
// failUnreplicatedCommit needs warnings to be sent. Migration 15 explains lists_records.
const sessionSettings = `
	SET jit = off; SET random_page_cost = 1.1; SET client_min_messages = warning;
	SET tallyhook.lists_records = on;
	SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
	SELECT set_config('synchronous_commit', 'on', false)
	WHERE current_setting('synchronous_commit') = 'off'`

// Open returns a pool that has reached the database once. The pool replaces
// broken connections by itself, so it outlives a restart or a failover.
// A maxConns of zero leaves the size to the URL's pool_max_conns.
func Open(ctx context.Context, url string, maxConns int32) (*pgxpool.Pool, error) {
	return open(ctx, url, maxConns, nil)
}

func open(ctx context.Context, url string, maxConns int32, tracer pgx.QueryTracer) (*pgxpool.Pool, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	config.ConnConfig.Tracer = tracer
	if maxConns > 0 {
		config.MaxConns = maxConns
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	if config.PingTimeout == 0 {
		config.PingTimeout = pingTimeout
	}
	if config.ConnConfig.RuntimeParams["application_name"] == "" {
		config.ConnConfig.RuntimeParams["application_name"] = "tallyhook"
	}
	config.ConnConfig.OnNotice = failUnreplicatedCommit
	config.MaxConnLifetimeJitter = config.MaxConnLifetime / 4
	config.ConnConfig.OnPgError = closingReadOnly(config.ConnConfig.OnPgError)
	// pgx keeps a broken connection's place in the pool while it dials the same host to cancel its statement.
	config.ConnConfig.DialFunc = (&net.Dialer{Timeout: config.ConnConfig.ConnectTimeout}).DialContext
	current := &primary{conns: map[*pgx.Conn]serverLink{}}
	config.BeforeConnect, config.PrepareConn = current.tryFirst, current.isCurrent
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		ctx, cancel := context.WithTimeout(ctx, config.ConnConfig.ConnectTimeout)
		defer cancel()
		if _, err := conn.Exec(ctx, sessionSettings); err != nil {
			return err
		}
		return current.admit(ctx, conn)
	}
	if err := refuseSharedSessions(ctx, config.ConnConfig); err != nil {
		return nil, err
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	return pool, nil
}

// parseURL drops the parser's error, which quotes the URL and cannot always
// find the password in a malformed one.
func parseURL(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errors.New("the database URL is not valid: write it as postgres://user:password@host:5432/database, " +
			"percent-encode any punctuation in the password, and check its options and the files they name")
	}
	return config, nil
}
