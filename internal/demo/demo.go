// Package demo fills a server with a made-up merchant: simulated providers that
// post signed webhooks to the real endpoint, a shop, and staff at work.
package demo

import (
	"context"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"tallyhook/internal/app"
	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/notify"
	"tallyhook/internal/sources"
	"tallyhook/web/templates"
)

// The source that is left to the visitor. It has no API key, so it credits what a signed webhook says.
const (
	PlaygroundSource = "playground"
	PlaygroundSecret = "whsec_demo"
)

const password = "tallyhook-demo"

// The staff.
const (
	support audit.Actor = "support@example.com"
	finance audit.Actor = "finance@example.com"
	admin   audit.Actor = "admin@example.com"
)

// shopToken registers the orders.
const shopToken audit.Actor = "token:shop"

// SignIns are the demo's accounts, one for each role.
func SignIns() []templates.DemoSignIn {
	return []templates.DemoSignIn{
		{Email: string(admin), Password: password, Role: auth.RoleAdmin},
		{Email: string(support), Password: password, Role: auth.RoleSupport},
		{Email: string(finance), Password: password, Role: auth.RoleFinance},
	}
}

// Clock is the server's clock, which the demo winds back to make history.
type Clock struct{ behind atomic.Int64 }

// Now is the time on the clock.
func (c *Clock) Now() time.Time { return time.Now().Add(-time.Duration(c.behind.Load())) }

func (c *Clock) set(to time.Time) { c.behind.Store(int64(max(time.Since(to), 0))) }

// World is everything around the server. Its methods are for one goroutine.
type World struct {
	server *app.App
	// url is where the server takes webhooks.
	url    string
	clock  *Clock
	random *rand.Rand
	// outside serves the providers' APIs and the shop, on loopback.
	outside  *httptest.Server
	accounts []*account
	// agenda is what has yet to happen.
	agenda    []happening
	lastOrder int
	// reserved holds the ids of the payments whose mismatches are decided at a time of their own, and not in the weekly round.
	reserved map[string]bool
	// bankLines are the rows of the merchant's bank statement so far.
	bankLines []string
}

// New sets up the staff, the sources and the shop on a server that runs by clock. Close the World afterwards.
func New(ctx context.Context, server *app.App, clock *Clock, url string) (*World, error) {
	mux := http.NewServeMux()
	w := &World{
		server: server, url: url, clock: clock, outside: httptest.NewServer(mux),
		random: rand.New(rand.NewPCG(1, 2)), lastOrder: 10_000, reserved: map[string]bool{},
	}
	for _, setUp := range []func(context.Context, *http.ServeMux) error{w.hireStaff, w.openAccounts, w.openShop} {
		if err := setUp(ctx, mux); err != nil {
			w.Close()
			return nil, err
		}
	}
	return w, nil
}

// Close stops the providers' APIs and the shop.
func (w *World) Close() { w.outside.Close() }

func (w *World) hireStaff(ctx context.Context, _ *http.ServeMux) error {
	for _, user := range SignIns() {
		if _, err := w.server.Accounts.CreateUser(ctx, audit.System, user.Email, user.Password, user.Role); err != nil {
			return err
		}
	}
	// Without this, a visitor's token of that name would be given the shop's audit trail.
	if _, err := w.server.Accounts.CreateToken(ctx, admin, "shop", auth.RoleOrders); err != nil {
		return err
	}
	spec := sources.NewSpec()
	// Whatever the visitor posts should count, be it marked as a test or not.
	spec.Provider, spec.Secrets, spec.Mode = "cryptomerchant", []string{PlaygroundSecret}, sources.BothModes
	_, err := w.server.Sources.Put(ctx, admin, PlaygroundSource, spec)
	return err
}

func (w *World) openShop(ctx context.Context, mux *http.ServeMux) error {
	secret := notify.NewSecret()
	shop, err := newShop(secret)
	if err != nil {
		return err
	}
	mux.Handle("POST /shop/payments", shop)
	_, err = w.server.Notify.Save(ctx, admin, notify.Change{
		Name: "shop", Secret: secret, Settings: notify.Settings{URL: w.outside.URL + "/shop/payments", Payments: true},
	})
	return err
}

// chance is true so many times in a hundred.
func (w *World) chance(percent float64) bool { return w.random.Float64()*100 < percent }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
