package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"regexp"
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
	// MaxTokenDays is the longest life of a token that expires.
	MaxTokenDays = 3650
	// ExpiryWarning is how long before its expiry a token is marked, and raises an alert.
	ExpiryWarning = 14 * 24 * time.Hour

	// tokenExpired is the condition on a token that expired before anyone revoked it.
	tokenExpired = `coalesce(expires_at <= least(revoked_at, now()), false)`
)

// idSuffix is how the actor of a token ends if an earlier one had its name. No name may end so.
var idSuffix = regexp.MustCompile(`\(id \d+\)$`)

// ErrTokenExpired is in the chain of Bearer's error for a token whose time has run out.
var ErrTokenExpired = errors.New("the API token has expired")

// Token is an API token without its secret.
type Token struct {
	ID    int64
	Name  string
	Actor audit.Actor
	Role  Role
	// Ending is the last characters of the secret, to tell tokens apart.
	Ending    string
	CreatedBy string
	// CreatorRemoved is true if CreatedBy has been disabled or is no longer an admin.
	CreatorRemoved bool
	CreatedAt      time.Time
	// LastUsed is right to a minute. Like the other two, it is nil for never.
	LastUsed, Revoked, ExpiresAt *time.Time
	Expired                      bool
}

// Works reports whether the token is neither revoked nor expired.
func (t Token) Works() bool { return t.Revoked == nil && !t.Expired }

// Label is the token's name, with its id if an earlier token had that name.
func (t Token) Label() string { return strings.TrimPrefix(string(t.Actor), "token:") }

func (t Token) subject() string { return "token " + t.Label() }

const tokenColumns = `id, name, actor, role, ending, created_by, created_at, last_used_at AS last_used, revoked_at AS revoked, expires_at,
	` + tokenExpired + ` AS expired, EXISTS (SELECT FROM users WHERE email = created_by AND (disabled OR users.role <> 'admin')) AS creator_removed`

// Tokens lists the API tokens, those that work first.
func (a *Accounts) Tokens(ctx context.Context) ([]Token, error) {
	return postgres.Collect(ctx, a.pool, pgx.RowToStructByName[Token], `
		SELECT `+tokenColumns+` FROM api_tokens
		ORDER BY CASE WHEN `+tokenExpired+` THEN expires_at ELSE revoked_at END DESC NULLS FIRST, id DESC`)
}

// UsedTokensExpiring returns the tokens that have been used and expire between from and to, unless they were revoked first. The earliest is first.
func UsedTokensExpiring(ctx context.Context, db postgres.Querier, from, to time.Time) ([]Token, error) {
	return postgres.Collect(ctx, db, pgx.RowToStructByName[Token], `
		SELECT `+tokenColumns+` FROM api_tokens
		WHERE last_used_at IS NOT NULL AND expires_at > $1 AND expires_at <= $2 AND coalesce(revoked_at >= expires_at, true) ORDER BY expires_at`, from, to)
}

// HasAdminToken reports whether the provisioning token is set.
func (a *Accounts) HasAdminToken() bool { return a.adminTokenHash != nil }

// CreateToken makes an API token that never expires, and returns its secret, which cannot be read again.
func (a *Accounts) CreateToken(ctx context.Context, actor audit.Actor, name string, role Role) (string, error) {
	return a.CreateExpiringToken(ctx, actor, name, role, 0)
}

// CreateExpiringToken is CreateToken for a token that expires after days, unless that is zero.
func (a *Accounts) CreateExpiringToken(ctx context.Context, actor audit.Actor, name string, role Role, days int) (string, error) {
	name = strings.TrimSpace(name)
	if err := cmp.Or(checkTokenName(name), checkRole(role, TokenRoles())); err != nil {
		return "", err
	}
	if days < 0 || days > MaxTokenDays {
		return "", fault.At("days", fault.New(fault.Invalid, "A token expires after 1 to %d days, or never.", MaxTokenDays))
	}
	secret := "thk_" + strings.ToLower(rand.Text()+rand.Text())
	err := pgx.BeginFunc(ctx, a.pool, func(tx pgx.Tx) error {
		if err := HoldAdmin(ctx, tx, actor); err != nil {
			return err
		}
		// An expired token gives up its name.
		_, err := tx.Exec(ctx, `UPDATE api_tokens SET revoked_at = expires_at WHERE name = $1 AND revoked_at IS NULL AND expires_at <= now()`, name)
		if err != nil {
			return fmt.Errorf("retire an expired token: %w", err)
		}
		token, err := postgres.One(ctx, tx, pgx.RowToStructByName[Token],
			fault.At("name", fault.New(fault.Conflict, "A token named %q already exists. Revoke it, or choose another name.", name)), `
			INSERT INTO api_tokens (name, role, secret_hash, ending, created_by, expires_at)
			VALUES ($1, $2, $3, $4, $5, now() + nullif($6::integer, 0) * interval '24 hours')
			ON CONFLICT DO NOTHING RETURNING `+tokenColumns, name, role, digest(secret), secret[len(secret)-tokenEndingLength:], actor, days)
		if err != nil {
			return err
		}
		return audit.Record(ctx, tx, audit.Action{Actor: actor, Name: "token.create", Subject: token.subject(), After: struct {
			Role      Role       `json:"role"`
			ExpiresAt *time.Time `json:"expires_at,omitempty"`
		}{role, token.ExpiresAt}})
	})
	if err != nil {
		return "", err
	}
	return secret, nil
}

func checkTokenName(name string) error {
	switch {
	case name == "" || utf8.RuneCountInString(name) > maxTokenNameLength:
		return fault.At("name", fault.New(fault.Invalid, "A token needs a name of up to %d characters.", maxTokenNameLength))
	case strings.EqualFold(name, adminTokenName):
		return fault.At("name", fault.New(fault.Invalid, "%s is the name of the provisioning token. Choose another.", adminTokenName))
	case idSuffix.MatchString(name):
		return fault.At("name", fault.New(fault.Invalid, "A name cannot end in %s, which tells tokens of the same name apart.", idSuffix.FindString(name)))
	}
	return nil
}

// RevokeToken stops a token from working, on every copy of the server at once, and returns its label.
func (a *Accounts) RevokeToken(ctx context.Context, actor audit.Actor, id int64) (label string, err error) {
	err = pgx.BeginFunc(ctx, a.pool, func(tx pgx.Tx) error {
		if err := HoldAdmin(ctx, tx, actor); err != nil {
			return err
		}
		revoked, err := revokeTokens(ctx, tx, actor, "", "id = $1", id)
		if err != nil {
			return err
		}
		if len(revoked) == 0 {
			return fault.New(fault.NotFound, "That token does not exist or is already revoked.")
		}
		label = revoked[0].Label()
		return nil
	})
	return label, err
}

// revokeTokens revokes and audits the tokens that meet condition, and returns them.
func revokeTokens(ctx context.Context, tx pgx.Tx, actor audit.Actor, reason, condition string, args ...any) ([]Token, error) {
	revoked, err := postgres.Collect(ctx, tx, pgx.RowToStructByName[Token],
		`UPDATE api_tokens SET revoked_at = now() WHERE revoked_at IS NULL AND `+condition+` RETURNING `+tokenColumns, args...)
	if err != nil {
		return nil, fmt.Errorf("revoke tokens: %w", err)
	}
	actions := make([]audit.Action, len(revoked))
	for i, token := range revoked {
		actions[i] = audit.Action{Actor: actor, Name: "token.revoke", Subject: token.subject(), Reason: reason}
	}
	return revoked, audit.Record(ctx, tx, actions...)
}

// Bearer returns the token with this secret, or the zero Principal if there is none or it is revoked.
// For one that has expired it returns ErrTokenExpired, with a fault that says when.
func (a *Accounts) Bearer(ctx context.Context, secret string) (Principal, error) {
	hash := digest(secret)
	if subtle.ConstantTimeCompare(hash, a.adminTokenHash) == 1 {
		return Principal{Name: adminTokenName, Role: RoleAdmin, tokenActor: "token:" + adminTokenName}, nil
	}
	token, err := postgres.One(ctx, a.pool, pgx.RowToAddrOfStructByName[Token], nil, `
		WITH used AS (
			UPDATE api_tokens SET last_used_at = now()
			WHERE secret_hash = $1 AND revoked_at IS NULL AND NOT `+tokenExpired+` AND coalesce(last_used_at < now() - interval '1 minute', true))
		SELECT `+tokenColumns+` FROM api_tokens WHERE secret_hash = $1`, hash)
	switch {
	case err != nil:
		return Principal{}, fmt.Errorf("look up API token: %w", err)
	case token != nil && token.Expired:
		return Principal{}, errors.Join(ErrTokenExpired, fault.New(fault.Forbidden,
			"This API token expired at %s. Ask an admin for a new one.", token.ExpiresAt.UTC().Format(time.RFC3339)))
	case token == nil || !token.Works():
		return Principal{}, nil
	}
	return Principal{Name: token.Name, Role: token.Role, tokenActor: token.Actor}, nil
}
