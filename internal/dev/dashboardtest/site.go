// Package dashboardtest serves features over real HTTP and visits them as users do.
package dashboardtest

import (
	"log/slog"
	"net/http/httptest"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/auth"
	"tallyhook/internal/dashboard"
	"tallyhook/internal/dev/authtest"
)

// Site is a running dashboard.
type Site struct {
	URL      string
	Accounts *auth.Accounts
	Shell    *dashboard.Shell
	t        testing.TB
}

// New serves features until the test ends.
func New(t testing.TB, pool *pgxpool.Pool, features ...dashboard.Feature) *Site {
	t.Helper()
	return NewWith(t, dashboard.Config{Accounts: authtest.New(t, pool, auth.Config{})}, features...)
}

// NewWith is New with a Config of the caller's, such as one with a Zone.
func NewWith(t testing.TB, config dashboard.Config, features ...dashboard.Feature) *Site {
	t.Helper()
	if config.Log == nil {
		config.Log = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	shell := dashboard.NewShell(config)
	shell.Mount(features...)
	server := httptest.NewServer(shell)
	t.Cleanup(server.Close)
	return &Site{URL: server.URL, Accounts: config.Accounts, Shell: shell, t: t}
}

// User makes sure that the role has a user, and returns what to sign in with.
func (s *Site) User(role auth.Role) (email, password string) {
	s.t.Helper()
	return authtest.User(s.t, s.Accounts, role), authtest.Password
}

// As returns a visitor who is signed in with the role.
func (s *Site) As(role auth.Role) *Visitor {
	s.t.Helper()
	visitor := s.Anonymous()
	visitor.SignIn(s.User(role))
	return visitor
}

// Anonymous returns a visitor who is not signed in.
func (s *Site) Anonymous() *Visitor { return NewVisitor(s.t, s.URL) }
