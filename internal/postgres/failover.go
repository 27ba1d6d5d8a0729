package postgres

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"tallyhook/internal/platform/wait"
)

// Error codes of PostgreSQL.
const (
	readOnlyTransaction = "25006"
	diskFull            = "53100"
	// shutdownClass starts the codes of a server that is stopping, starting or has crashed.
	shutdownClass = "57P0"
)

const outageRetryWait = time.Second

// primary knows which server each connection leads to, and closes those that a failover has left behind. A host that has
// vanished closes nothing itself, so a statement under way would otherwise keep its connection for a quarter of an hour.
type primary struct {
	mu    sync.Mutex
	conns map[*pgx.Conn]serverLink
	// address is where the latest writable connection went, if that was over TCP.
	address atomic.Pointer[net.TCPAddr]
}

type serverLink struct {
	// started tells one server from another, also behind one address.
	started time.Time
	// socket and closed, unlike the connection, may be used from any goroutine.
	socket net.Conn
	closed <-chan struct{}
}

// admit notes a new connection. If it can write, its server is the primary, and the connections to any other are closed.
func (p *primary) admit(ctx context.Context, conn *pgx.Conn) error {
	link := serverLink{socket: conn.PgConn().Conn(), closed: conn.PgConn().CleanupDone()}
	var writable bool
	err := conn.QueryRow(ctx, `SELECT pg_postmaster_start_time(), current_setting('transaction_read_only') = 'off'`, pgx.QueryExecModeExec).
		Scan(&link.started, &writable)
	if err != nil {
		return err
	}
	if address, tcp := link.socket.RemoteAddr().(*net.TCPAddr); tcp && writable {
		p.address.Store(address)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for other, old := range p.conns {
		select {
		case <-old.closed:
			delete(p.conns, other)
		default:
			if writable && !old.started.Equal(link.started) {
				_ = old.socket.Close() // It fails only if it is closed already.
				delete(p.conns, other)
			}
		}
	}
	p.conns[conn] = link
	return nil
}

// tryFirst moves the primary to the front of a URL's hosts. Otherwise every new connection would wait out a former
// primary that does not answer, which takes longer than a webhook may, or go back to one that has been started again.
func (p *primary) tryFirst(ctx context.Context, config *pgx.ConnConfig) error {
	address := p.address.Load()
	hosts := append([]*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}}, config.Fallbacks...)
	isOther := func(host *pgconn.FallbackConfig) bool { return host.Host != config.Host || host.Port != config.Port }
	if address == nil || !slices.ContainsFunc(hosts, isOther) {
		return nil
	}
	// A host is listed once for each way to use TLS, and those keep their order.
	var front, back []*pgconn.FallbackConfig
	for _, host := range hosts {
		found, _ := config.LookupFunc(ctx, host.Host) // Connecting reports a name that cannot be found.
		if int(host.Port) == address.Port && slices.Contains(found, address.IP.String()) {
			front = append(front, host)
		} else {
			back = append(back, host)
		}
	}
	hosts = slices.Concat(front, back)
	config.Host, config.Port, config.TLSConfig, config.Fallbacks = hosts[0].Host, hosts[0].Port, hosts[0].TLSConfig, hosts[1:]
	return nil
}

// isCurrent has the pool replace an idle connection that admit has closed.
func (p *primary) isCurrent(_ context.Context, conn *pgx.Conn) (bool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, current := p.conns[conn]
	return current, nil
}

// closingReadOnly also closes a connection whose server refuses a write, so that the next one looks for the primary afresh.
func closingReadOnly(staysOpen pgconn.PgErrorHandler) pgconn.PgErrorHandler {
	return func(conn *pgconn.PgConn, refusal *pgconn.PgError) bool {
		return staysOpen(conn, refusal) && refusal.Code != readOnlyTransaction
	}
}

// RetryOutages repeats a step of the start for as long as it fails because the database has gone away.
// Use it once Open has succeeded, which shows that the URL is right.
func RetryOutages(ctx context.Context, logger *slog.Logger, step func() error) error {
	for {
		err := step()
		if !isOutage(err) || ctx.Err() != nil {
			return err
		}
		logger.WarnContext(ctx, "waiting for the database", "error", err)
		if err := wait.For(ctx, outageRetryWait); err != nil {
			return err
		}
	}
}

func isOutage(err error) bool {
	return isDisconnection(err) || codeOf(err) == readOnlyTransaction
}

func isDisconnection(err error) bool {
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[*net.OpError](err)
	return connecting || network || strings.HasPrefix(codeOf(err), shutdownClass) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, driver.ErrBadConn)
}

// codeOf is empty unless PostgreSQL itself reported the error.
func codeOf(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}
