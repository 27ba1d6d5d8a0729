package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/platform/keyring"
	"tallyhook/internal/postgres"
)

// Limits on kept forms.
const (
	KeptFormLife     = 30 * time.Minute
	MaxKeptForms     = 20
	MaxKeptFormBytes = 1 << 20
)

const keptFormLabel = "kept form"

// keptFormKey includes the role, because a page shows what its user was allowed to see when it was made.
func keptFormKey(who Principal, id string) []byte {
	return digest(fmt.Sprintln(who.UserID, who.Role, id))
}

// KeepForm stores the answer to a form that a user sent from the page at path. It is sealed, because
// it may hold a typed secret. Past MaxKeptForms, the user's oldest is dropped.
func (a *Accounts) KeepForm(ctx context.Context, who Principal, id, path string, content []byte) error {
	_, err := a.pool.Exec(ctx, `
		WITH dropped AS (
			DELETE FROM kept_forms WHERE key_hash IN (SELECT key_hash FROM kept_forms WHERE user_id = $2 ORDER BY expires_at DESC OFFSET $6))
		INSERT INTO kept_forms VALUES ($1, $2, $3, $4, now() + $5)`,
		keptFormKey(who, id), who.UserID, path, a.keys.Seal(keptFormLabel, content), KeptFormLife, MaxKeptForms-1)
	if err != nil {
		return fmt.Errorf("keep a form: %w", err)
	}
	return nil
}

// KeptForm returns what KeepForm stored for this user, or nil if it is not kept any more.
func (a *Accounts) KeptForm(ctx context.Context, who Principal, id string) ([]byte, error) {
	var sealed []byte
	err := a.pool.QueryRow(ctx, `SELECT sealed FROM kept_forms WHERE key_hash = $1 AND expires_at > now()`, keptFormKey(who, id)).Scan(&sealed)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read a kept form: %w", err)
	}
	content, err := a.keys.Open(keptFormLabel, sealed)
	if errors.Is(err, keyring.ErrWrongKey) {
		return nil, nil // Kept forms are not sealed again when the key changes.
	}
	return content, err
}

// ForgetForms drops the forms that a user sent from the page at path.
func (a *Accounts) ForgetForms(ctx context.Context, who Principal, path string) error {
	_, err := a.pool.Exec(ctx, `DELETE FROM kept_forms WHERE user_id = $1 AND path = $2`, who.UserID, path)
	return err
}

// ForgetAllForms drops everyone's kept forms. An erasure needs it, since any of them may show the customer.
func ForgetAllForms(ctx context.Context, db postgres.Querier) error {
	_, err := db.Exec(ctx, `DELETE FROM kept_forms`)
	return err
}

// LastUser is the e-mail address with which r's browser last signed in, or empty. It proves nothing about who uses it now.
func (a *Accounts) LastUser(r *http.Request) string {
	_, email, _ := strings.Cut(a.cookies.Get(r, browserCookie), " ")
	return email
}
