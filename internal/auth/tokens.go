package auth

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

const (
	adminTokenName     = "TALLYHOOK_ADMIN_TOKEN"
	maxTokenNameLength = 100
	tokenEndingLength  = 4
)

// Token is an API token without its secret.
type Token struct {
	ID   int64
	Name string
	Role Role
	// Ending is the last characters of the secret, to tell tokens apart.
	Ending    string
	CreatedBy string
	CreatedAt time.Time
	// LastUsed is right to a minute. Like Revoked, it is nil for never.
	LastUsed, Revoked *time.Time
}

// Tokens lists the API tokens, live ones first.
func (a *Accounts) Tokens(ctx context.Context) ([]Token, error) {
	return postgres.Collect(ctx, a.pool, pgx.RowToStructByName[Token], `
		SELECT id, name, role, ending, created_by, created_at, last_used_at AS last_used, revoked_at AS revoked
		FROM api_tokens ORDER BY revoked_at DESC NULLS FIRST, id DESC`)
}

// HasAdminToken reports whether the provisioning token is set.
func (a *Accounts) HasAdminToken() bool { return a.adminTokenHash != nil }

// CreateToken makes an API token and returns its secret, which cannot be read again.
func (a *Accounts) CreateToken(ctx context.Context, actor audit.Actor, name string, role Role) (string, error) {
	name = strings.TrimSpace(name)
	if name == "" || utf8.RuneCountInString(name) > maxTokenNameLength {
		return "", fault.At("name", fault.New(fault.Invalid, "A token needs a name of up to %d characters.", maxTokenNameLength))
	}
	if strings.EqualFold(name, adminTokenName) {
		return "", fault.At("name", fault.New(fault.Invalid, "%s is the name of the provisioning token. Choose another.", adminTokenName))
	}
	if err := checkRole(role, TokenRoles()); err != nil {
		return "", err
	}
	secret := "thk_" + strings.ToLower(rand.Text()+rand.Text())
	err := pgx.BeginFunc(ctx, a.pool, func(tx pgx.Tx) error {
		_, err := postgres.One(ctx, tx, pgx.RowTo[int64],
			fault.At("name", fault.New(fault.Conflict, "A token named %q already exists. Revoke it, or choose another name.", name)), `
			INSERT INTO api_tokens (name, role, secret_hash, ending, created_by) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT DO NOTHING RETURNING id`, name, role, digest(secret), secret[len(secret)-tokenEndingLength:], actor)
		if err != nil {
			return err
		}
		return audit.Record(ctx, tx, audit.Action{Actor: actor, Name: "token.create", Subject: "token " + name, After: roleState{role}})
	})
	if err != nil {
		return "", err
	}
	return secret, nil
}

// RevokeToken stops a token from working, on every copy of the server at once, and returns its name.
func (a *Accounts) RevokeToken(ctx context.Context, actor audit.Actor, id int64) (name string, err error) {
	err = pgx.BeginFunc(ctx, a.pool, func(tx pgx.Tx) error {
		name, err = postgres.One(ctx, tx, pgx.RowTo[string], fault.New(fault.NotFound, "That token does not exist or is already revoked."),
			`UPDATE api_tokens SET revoked_at = now() WHERE id = $1 AND revoked_at IS NULL RETURNING name`, id)
		if err != nil {
			return err
		}
		return audit.Record(ctx, tx, audit.Action{Actor: actor, Name: "token.revoke", Subject: "token " + name})
	})
	return name, err
}

// Bearer returns the token with this secret, or the zero Principal.
func (a *Accounts) Bearer(ctx context.Context, secret string) (Principal, error) {
	hash := digest(secret)
	if subtle.ConstantTimeCompare(hash, a.adminTokenHash) == 1 {
		return Principal{Name: adminTokenName, Role: RoleAdmin}, nil
	}
	var token Principal
	err := a.pool.QueryRow(ctx, `
		WITH used AS (
			UPDATE api_tokens SET last_used_at = now()
			WHERE secret_hash = $1 AND revoked_at IS NULL AND coalesce(last_used_at < now() - interval '1 minute', true))
		SELECT name, role FROM api_tokens WHERE secret_hash = $1 AND revoked_at IS NULL`, hash).Scan(&token.Name, &token.Role)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return Principal{}, fmt.Errorf("look up API token: %w", err)
	}
	return token, nil
}
