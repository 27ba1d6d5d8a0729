package chaos

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
)

// proxy is one server's way to the database, with a port for each member.
type proxy struct {
	// url names both ports, and reaches whichever leads to the primary.
	url       string
	listeners []net.Listener
	// While one of these is locked, nothing passes in its direction, not even a close.
	requests, replies sync.RWMutex

	mu   sync.Mutex
	open map[net.Conn]bool
}

func startProxy(ctx context.Context, sockets []string) (*proxy, error) {
	p := &proxy{open: map[net.Conn]bool{}}
	var hosts []string
	for _, socket := range sockets {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			p.close()
			return nil, err
		}
		p.listeners, hosts = append(p.listeners, listener), append(hosts, listener.Addr().String())
		go func() {
			for {
				client, err := listener.Accept()
				if err != nil {
					return
				}
				go p.relay(ctx, client, socket)
			}
		}()
	}
	p.url = fmt.Sprintf("postgres://%s@%s/postgres?sslmode=disable&target_session_attrs=primary", databaseUser, strings.Join(hosts, ","))
	return p, nil
}

func (p *proxy) relay(ctx context.Context, client net.Conn, socket string) {
	database, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		_ = client.Close()
		return
	}
	p.mu.Lock()
	p.open[client], p.open[database] = true, true
	p.mu.Unlock()
	go p.pump(client, database, &p.requests)
	p.pump(database, client, &p.replies)
}

func (p *proxy) pump(from, to net.Conn, gate *sync.RWMutex) {
	buffer := make([]byte, 32<<10)
	for err := error(nil); err == nil; {
		var n int
		n, err = from.Read(buffer)
		gate.RLock()
		gate.RUnlock() //nolint:staticcheck // Waiting for the lock is the point.
		if n > 0 {
			_, err = to.Write(buffer[:n])
		}
	}
	_ = to.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, to)
}

// cut closes every connection, and loses whatever is held up in them.
func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for connection := range p.open {
		_ = connection.Close()
	}
}

func (p *proxy) close() {
	for _, listener := range p.listeners {
		_ = listener.Close()
	}
	p.cut()
}
