// Package authtest makes accounts for tests.
package authtest

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/crypto/argon2"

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

// QuickUser is User with a password hash of the lowest cost, for tests that are about something other than accounts.
// A stored hash names its own cost, so signing in runs the usual code.
func QuickUser(t testing.TB, pool *pgxpool.Pool, accounts *auth.Accounts, role auth.Role) string {
	t.Helper()
	email, salt, encode := string(role)+"@example.com", []byte("sixteen bytes..."), base64.RawStdEncoding.EncodeToString
	_, err := accounts.Invite(t.Context(), audit.System, email, role)
	if err == nil {
		hash := fmt.Sprintf("$argon2id$v=%d$m=8,t=1,p=1$%s$%s", argon2.Version, encode(salt), encode(argon2.IDKey([]byte(Password), salt, 1, 8, 1, 32)))
		_, err = pool.Exec(t.Context(), `
			WITH accepted AS (UPDATE users SET password_hash = $2 WHERE email = $1 RETURNING id)
			DELETE FROM invitations USING accepted WHERE user_id = accepted.id`, email, hash)
	}
	if err != nil && fault.KindOf(err) != fault.Conflict {
		t.Fatal(err)
	}
	return email
}
