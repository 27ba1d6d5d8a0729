package admission

import (
	"crypto/tls"
	"net"
	"sync/atomic"
	"time"
)

// connectionGrace is how long a connection is safe from being closed for a newer one. It spares
// a busy client between two requests, and leaves the excess of a flood in the kernel's backlog.
const connectionGrace = 250 * time.Millisecond

// listener accepts connections up to MaxConnections, and then only in place of others.
type listener struct {
	net.Listener
	guard  *Guard
	closed atomic.Bool
}

func (l *listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: accepted, socket: accepted, guard: l.guard}
	var served net.Conn = c
	if secure, ok := accepted.(*tls.Conn); ok {
		c.socket, served = secure.NetConn(), tlsConn{c, secure}
	}
	for !l.guard.tryToOpen(c) {
		if time.Sleep(firstRetry); l.closed.Load() {
			_ = c.socket.Close()
			return nil, net.ErrClosed
		}
	}
	return served, nil
}

func (l *listener) Close() error {
	l.closed.Store(true)
	return l.Listener.Close()
}

func (g *Guard) tryToOpen(c *conn) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.open) >= MaxConnections {
		slowest, since := longestWaiting(g.open)
		if slowest == nil || g.now()-since < int64(connectionGrace) || !slowest.drop(since) {
			return false
		}
		slowest.severed.Store(true)
		_ = slowest.socket.Close() // Its client may have closed it already.
		delete(g.open, slowest)
	}
	c.waitingSince.Store(g.now())
	g.open[c] = struct{}{}
	return true
}

// tlsConn tells net/http that its requests come over TLS. The handshake is part of the first read.
type tlsConn struct {
	*conn
	secure *tls.Conn
}

func (c tlsConn) ConnectionState() tls.ConnectionState { return c.secure.ConnectionState() }

func connOf(served net.Conn) *conn {
	if secure, ok := served.(tlsConn); ok {
		return secure.conn
	}
	return served.(*conn)
}
