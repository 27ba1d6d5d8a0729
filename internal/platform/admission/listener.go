package admission

import (
	"crypto/tls"
	"net"
	"sync/atomic"
	"time"
)

const (
	// shortGrace is how long a connection is safe from being closed for a newer one. It spares
	// a busy client between two requests, and leaves the excess of a flood in the kernel's backlog.
	shortGrace = 250 * time.Millisecond
	// longGrace applies while half the connections are being worked for. The one that has waited
	// longest is then likely to be honest, and only far away.
	longGrace = 2 * time.Second
)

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
		g.options.OnFull()
		slowest, since := longestWaiting(g.open)
		if slowest == nil || !g.isPastGrace(time.Duration(g.now()-since)) || !slowest.drop(since) {
			return false
		}
		slowest.severed.Store(true)
		_ = slowest.socket.Close() // Its client may have closed it already.
		delete(g.open, slowest)
	}
	g.open[c] = struct{}{}
	return true
}

func (g *Guard) isPastGrace(waited time.Duration) bool {
	if waited < shortGrace || waited >= longGrace {
		return waited >= longGrace
	}
	atWork := 0
	for c := range g.open {
		if c.waitingSince.Load() == working {
			atWork++
		}
	}
	return atWork < MaxConnections/2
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
