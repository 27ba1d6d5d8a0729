// Package auth holds users, roles, sign-ins and API tokens.
package auth

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/keyring"
)

const minAdminTokenLength = 32

// Config is what the operator sets. Every part is optional.
type Config struct {
	// AdminToken is an admin API token for provisioning. It is never stored,
	// so it stops working as soon as the server starts without it.
	AdminToken string
	SSO        SSOConfig
	// OnAdminRemoved runs in the transaction in which actor disables an admin or gives them another role.
	OnAdminRemoved func(ctx context.Context, tx pgx.Tx, actor, formerAdmin audit.Actor) error
}

// Accounts manages users and tokens, and tells who makes a request.
type Accounts struct {
	pool           *pgxpool.Pool
	keys           *keyring.Keyring
	cookies        *Cookies
	hasher         hasher
	adminTokenHash []byte
	sso            *singleSignOn
	onAdminRemoved func(context.Context, pgx.Tx, audit.Actor, audit.Actor) error
}

// New returns the accounts kept in pool.
func New(pool *pgxpool.Pool, keys *keyring.Keyring, config Config) (*Accounts, error) {
	sso, err := newSingleSignOn(config.SSO)
	if err != nil {
		return nil, err
	}
	accounts := &Accounts{pool: pool, keys: keys, cookies: newCookies(keys), hasher: newHasher(), sso: sso, onAdminRemoved: config.OnAdminRemoved}
	if config.AdminToken = strings.TrimSpace(config.AdminToken); config.AdminToken != "" {
		if len(config.AdminToken) < minAdminTokenLength {
			return nil, fmt.Errorf("%s must have %d characters or more; make one with: openssl rand -hex 32",
				adminTokenName, minAdminTokenLength)
		}
		accounts.adminTokenHash = digest(config.AdminToken)
	}
	return accounts, nil
}

// Cookies returns the signed and encrypted cookies of this server.
func (a *Accounts) Cookies() *Cookies { return a.cookies }

// Sweep deletes what has expired, and audits the failed sign-ins that were only counted.
func (a *Accounts) Sweep(ctx context.Context) error {
	for _, table := range []string{"sign_ins", "invitations", "sign_in_attempts", "submissions", "kept_forms"} {
		if _, err := a.pool.Exec(ctx, "DELETE FROM "+table+" WHERE expires_at < now()"); err != nil {
			return fmt.Errorf("sweep %s: %w", table, err)
		}
	}
	return pgx.BeginFunc(ctx, a.pool, func(tx pgx.Tx) error {
		return closeFailureWindows(ctx, tx, "started_at < now() - $1::interval", failureWindow)
	})
}

// digest is how a random secret is stored. Unlike a password, it is too long to guess.
func digest(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}
