// Package authtest makes accounts for tests.
package authtest

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/keyring"
)

// Password is that of every user made here.
const Password = "correct horse battery staple"

// New returns the accounts in pool, under a fixed secret key.
func New(t testing.TB, pool *pgxpool.Pool, config auth.Config) *auth.Accounts {
	t.Helper()
	keys, err := keyring.New(strings.Repeat("ab", 32))
	if err != nil {
		t.Fatal(err)
	}
	accounts, err := auth.New(pool, keys, config)
	if err != nil {
		t.Fatal(err)
	}
	return accounts
}

// User makes sure that the role has a user, such as admin@example.com, and returns that address.
func User(t testing.TB, accounts *auth.Accounts, role auth.Role) string {
	t.Helper()
	email := string(role) + "@example.com"
	_, err := accounts.CreateUser(t.Context(), audit.System, email, Password, role)
	if err != nil && fault.KindOf(err) != fault.Conflict {
		t.Fatal(err)
	}
	return email
}
