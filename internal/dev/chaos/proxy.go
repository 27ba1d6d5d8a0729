package chaos

import (
	"context"
	"fmt"
	"net"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
)

// proxy is one server's way to the database.
type proxy struct {
	// url reaches the database through the proxy.
	url              string
	network, address string
	listener         net.Listener
	// While one of these is locked, nothing passes in its direction, not even a close.
	requests, replies sync.RWMutex

	mu   sync.Mutex
	open map[net.Conn]bool
}

func startProxy(ctx context.Context, databaseURL string) (*proxy, error) {
	database, err := pgconn.ParseConfig(databaseURL)
	if err != nil {
		return nil, err
	}
	p := &proxy{open: map[net.Conn]bool{}}
	p.network, p.address = pgconn.NetworkAddress(database.Host, database.Port)
	if p.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0"); err != nil {
		return nil, err
	}
	p.url = fmt.Sprintf("postgres://%s@%s/%s?sslmode=disable", database.User, p.listener.Addr(), database.Database)
	go func() {
		for {
			client, err := p.listener.Accept()
			if err != nil {
				return
			}
			go p.relay(ctx, client)
		}
	}()
	return p, nil
}

func (p *proxy) relay(ctx context.Context, client net.Conn) {
	database, err := new(net.Dialer).DialContext(ctx, p.network, p.address)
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
	_ = p.listener.Close()
	p.cut()
}
