// Package apptest runs the whole product for a test: real HTTP, real PostgreSQL, simulated providers.
package apptest

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"tallyhook/internal/app"
	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apitest"
	"tallyhook/internal/dev/authtest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/platform/keyring"
)

// AdminToken is the provisioning token of every test server.
const AdminToken = "test-admin-token-0123456789abcdef"

// Server is a running copy of the product.
type Server struct {
	*app.App
	URL string
	// Admin calls the API with AdminToken.
	Admin *apitest.Client
	// Stop drains and stops the server. It is called when the test ends.
	Stop func()

	t      testing.TB
	offset *atomic.Int64
}

// Option changes how a server starts.
type Option func(*app.Config, *app.Environment)

// Start runs a server on a fresh database, with retries short enough for a test.
func Start(t testing.TB, options ...Option) *Server {
	t.Helper()
	return StartOn(t, pgtest.URL(t), options...)
}

// StartOn is Start on a given database.
func StartOn(t testing.TB, databaseURL string, options ...Option) *Server {
	t.Helper()
	return start(t, databaseURL, new(atomic.Int64), options)
}

// Another runs a second copy on the same database and clock.
func (s *Server) Another(options ...Option) *Server {
	s.t.Helper()
	return start(s.t, s.DatabaseURL, s.offset, options)
}

func start(t testing.TB, databaseURL string, offset *atomic.Int64, options []Option) *Server {
	t.Helper()
	config := Must(app.DefaultConfig())(t)
	config.Listen, config.AdminToken, config.Connections = "127.0.0.1:0", AdminToken, 8
	config.EventRetries = []time.Duration{10 * time.Millisecond, 10 * time.Millisecond}
	config.NotifyRetries = config.EventRetries
	environment := app.Environment{
		DatabaseURL: databaseURL, Keys: Must(keyring.New(strings.Repeat("5e", 32)))(t), Version: "test",
		Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
		Now:    func() time.Time { return time.Now().Add(time.Duration(offset.Load())) },
	}
	for _, option := range options {
		option(&config, &environment)
	}
	listeners := Must(app.Listen(t.Context(), config))(t)
	s := &Server{App: Must(app.New(t.Context(), config, environment))(t), URL: listeners.URL(), t: t, offset: offset}
	s.Admin = apitest.NewClient(t, s.URL, AdminToken)

	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- s.Serve(ctx, listeners) }()
	s.Stop = sync.OnceFunc(func() {
		cancel()
		if err := <-stopped; err != nil {
			t.Errorf("the server stopped with: %v", err)
		}
		s.Close()
	})
	t.Cleanup(s.Stop)
	return s
}

// SetClock moves the clock of deliveries and the books, which runs on from there.
func (s *Server) SetClock(now time.Time) { s.offset.Store(int64(time.Until(now))) }

// User creates a user and returns how to sign in.
func (s *Server) User(role auth.Role) (email, password string) {
	s.t.Helper()
	return authtest.QuickUser(s.t, s.Pool, s.Accounts, role), authtest.Password
}

// As returns a new user of the role, signed in to the dashboard.
func (s *Server) As(role auth.Role) *dashboardtest.Visitor {
	s.t.Helper()
	visitor := dashboardtest.NewVisitor(s.t, s.URL)
	visitor.SignIn(s.User(role))
	return visitor
}

// Client returns an API client with a new token of the role.
func (s *Server) Client(role auth.Role) *apitest.Client {
	s.t.Helper()
	token := Must(s.Accounts.CreateToken(s.t.Context(), audit.System, string(role)+" "+time.Now().Format(time.RFC3339Nano), role))(s.t)
	return apitest.NewClient(s.t, s.URL, token)
}

// Must fails the test on an error: Must(f())(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
