package chaos

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/dev/testbed"
	"tallyhook/internal/postgres"
	"tallyhook/internal/postgres/private"
)

// orderConnections bounds the orders that the shop is registering at once. Each holds one of a
// server's database connections while it waits for the books, and staff need some too.
const orderConnections = 16

// world is the product and all that surrounds it.
type world struct {
	options Options
	started time.Time
	record  *record
	binary  string
	// log is the servers' standard error.
	log *os.File

	database *private.Server
	// pool is the harness's own, and passes through no proxy.
	pool     *pgxpool.Pool
	nodes    []*node
	gateways map[string]*gateway
	shop     *shop

	webhooks                 *http.Client
	inFlight, inFlightOrders chan struct{}
	// databaseOutage is held by the fault that has PostgreSQL.
	databaseOutage sync.Mutex
	outages        outageLog
}

func newWorld(options Options) *world {
	return &world{
		options: options, started: time.Now(), record: newRecord(), gateways: map[string]*gateway{},
		webhooks: &http.Client{Timeout: webhookTimeout, Transport: &http.Transport{
			MaxIdleConnsPerHost: webhookConnections, IdleConnTimeout: time.Minute,
		}},
		inFlight: make(chan struct{}, webhookConnections), inFlightOrders: make(chan struct{}, orderConnections),
	}
}

// open builds and starts everything, in a folder. Call close even if it fails.
func (w *world) open(ctx context.Context, dir string, broken sabotage) (err error) {
	buildFlags, err := broken.overlay(ctx, dir)
	if err != nil {
		return err
	}
	w.binary = filepath.Join(dir, "tallyhook")
	if err := testbed.Build(ctx, w.binary, buildFlags...); err != nil {
		return err
	}
	if w.log, err = os.Create(filepath.Join(dir, "servers.log")); err != nil {
		return err
	}
	if w.database, err = private.Start(ctx, dir, slog.New(slog.NewTextHandler(w.log, nil))); err != nil {
		return err
	}
	if w.pool, err = postgres.Open(ctx, w.database.URL(), 2); err != nil {
		return err
	}
	for _, name := range []string{"server A", "server B"} {
		n := &node{name: name}
		if n.proxy, err = startProxy(ctx, w.database.URL()); err != nil {
			return err
		}
		w.nodes = append(w.nodes, n)
		if err := w.start(ctx, n); err != nil {
			return err
		}
	}
	if err := broken.plant(ctx, w.pool); err != nil {
		return err
	}
	return w.openOutside(ctx)
}

// openOutside starts the providers and the shop, and tells the product of them.
func (w *world) openOutside(ctx context.Context) (err error) {
	for _, at := range accounts() {
		g, err := startGateway(at)
		if err != nil {
			return err
		}
		w.gateways[at.name] = g
		if err := w.connect(ctx, g); err != nil {
			return err
		}
	}
	if w.shop, err = startShop(w.record); err != nil {
		return err
	}
	return w.nodes[0].call(ctx, http.MethodPut, "/destinations/shop", fmt.Sprintf(`{"url":%q,"secret":%q}`, w.shop.server.URL, shopSecret), nil)
}

// quiesce ends all that could add to the record or the books.
func (w *world) quiesce() {
	for _, n := range w.nodes {
		n.kill()
		n.proxy.close()
	}
	var listeners []*httptest.Server
	for _, g := range w.gateways {
		listeners = append(listeners, g.api)
	}
	if w.shop != nil {
		listeners = append(listeners, w.shop.server)
	}
	for _, listener := range listeners {
		listener.Close()
	}
	w.webhooks.CloseIdleConnections()
}

func (w *world) close() (err error) {
	w.quiesce()
	if w.pool != nil {
		w.pool.Close()
	}
	if w.database != nil {
		err = w.database.Stop()
	}
	if w.log != nil {
		err = errors.Join(err, w.log.Close())
	}
	return err
}

func (w *world) keyedGateways() (keyed []*gateway) {
	for _, at := range slices.DeleteFunc(accounts(), func(at account) bool { return !at.keyed }) {
		keyed = append(keyed, w.gateways[at.name])
	}
	return keyed
}

func (w *world) printf(format string, args ...any) {
	_, _ = fmt.Fprintf(w.options.Progress, "%6.1fs  %s\n", time.Since(w.started).Seconds(), fmt.Sprintf(format, args...))
}
