package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/dev/testbed"
)

// orderConnections bounds the orders that the shop is registering at once. Each holds one of a
// server's database connections while it waits for the books, and staff need some too.
const orderConnections = 16

// diskMB leaves room for the WAL, and for several times what the payments take. A tmpfs uses memory only for what it holds.
func (o Options) diskMB() int { return 2048 + o.Payments/25 }

// world is the product and all that surrounds it.
type world struct {
	options Options
	started time.Time
	record  *record
	// binary is this checkout's build. release is empty unless the trial starts on it.
	binary, release string
	upgrade         upgrade
	// log is the servers' standard error.
	log *os.File

	database cluster
	// pool is the harness's own, and passes through no proxy.
	pool     *pgxpool.Pool
	nodes    []*node
	gateways map[string]*gateway
	shop     *shop

	webhooks                 *http.Client
	inFlight, inFlightOrders chan struct{}
	outages                  outageLog
}

func newWorld(options Options) *world {
	return &world{
		options: options, started: time.Now(), record: newRecord(), gateways: map[string]*gateway{},
		upgrade: upgrade{replaced: [2]chan struct{}{make(chan struct{}), make(chan struct{})}},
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
	if w.options.Upgrade {
		if w.release, err = testbed.BuildRevision(ctx, dir, testbed.Release); err != nil {
			return err
		}
	}
	if w.log, err = os.Create(filepath.Join(dir, "servers.log")); err != nil {
		return err
	}
	if err := w.database.start(ctx, dir, w.options.diskMB()); err != nil {
		return err
	}
	if !w.database.primary.disk.mounted {
		w.printf("this user cannot mount a tmpfs, so a read-only database will stand in for a full disk")
	}
	if w.pool, err = pgxpool.New(ctx, w.database.url()); err != nil {
		return err
	}
	for _, name := range []string{"server A", "server B"} {
		n := &node{name: name}
		if n.proxy, err = startProxy(ctx, w.database.sockets()); err != nil {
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
		if at.afterRelease && w.options.Upgrade {
			continue
		}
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

func (w *world) close(keep bool) (err error) {
	w.quiesce()
	if w.pool != nil {
		w.pool.Close()
	}
	err = w.database.stop(keep)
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
	_, _ = fmt.Fprintf(w.options.Progress, "%6.1fs  %s%s\n", time.Since(w.started).Seconds(), w.options.label, fmt.Sprintf(format, args...))
}
