package auth

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

const (
	// submissionLife is also the longest wait for a copy of the server that died holding a claim.
	submissionLife  = time.Minute
	submissionPoll  = 50 * time.Millisecond
	submissionLabel = "form outcome"
)

// ClaimForm returns the outcome of a form that was sent in the last minute,
// waiting for it if need be. If it returns none, the caller handles the form
// and then calls SettleForm.
func (a *Accounts) ClaimForm(ctx context.Context, form string) (outcome string, err error) {
	hash := digest(form)
	for {
		// Not cancelled midway, which could leave a claim that nobody knows they hold.
		claim, err := a.pool.Exec(context.WithoutCancel(ctx), `
			INSERT INTO submissions AS old (form_hash, expires_at) VALUES ($1, now() + $2)
			ON CONFLICT (form_hash) DO UPDATE SET outcome = NULL, expires_at = excluded.expires_at WHERE old.expires_at < now()`,
			hash, submissionLife)
		if err != nil || claim.RowsAffected() == 1 {
			return "", err
		}
		var sealed []byte
		err = a.pool.QueryRow(ctx, `SELECT outcome FROM submissions WHERE form_hash = $1`, hash).Scan(&sealed)
		if err != nil && !errors.Is(err, pgx.ErrNoRows) {
			return "", fmt.Errorf("read a form's outcome: %w", err)
		}
		if sealed != nil {
			plain, err := a.keys.Open(submissionLabel, sealed)
			return string(plain), err
		}
		select {
		case <-time.After(submissionPoll):
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

// SettleForm keeps the outcome of a claimed form, sealed because it may hold a
// new secret. An empty outcome frees the form to be sent again.
func (a *Accounts) SettleForm(ctx context.Context, form, outcome string) (err error) {
	if outcome == "" {
		_, err = a.pool.Exec(ctx, `DELETE FROM submissions WHERE form_hash = $1`, digest(form))
		return err
	}
	_, err = a.pool.Exec(ctx, `UPDATE submissions SET outcome = $2, expires_at = now() + $3 WHERE form_hash = $1`,
		digest(form), a.keys.Seal(submissionLabel, []byte(outcome)), submissionLife)
	return err
}
