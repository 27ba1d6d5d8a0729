package auth

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

// InvitationPath is the page that an invitation opens.
const InvitationPath = "/invitation"

const invitationLife = 7 * 24 * time.Hour

// Invite adds a user, and returns the path and query of the one-time link at which they choose a password.
func (a *Accounts) Invite(ctx context.Context, actor audit.Actor, email string, role Role) (link string, err error) {
	err = pgx.BeginFunc(ctx, a.pool, func(tx pgx.Tx) error {
		user, err := insertUser(ctx, tx, actor, email, role, nil)
		if err != nil {
			return err
		}
		link, err = issueLink(ctx, tx, InvitationPath, &user.ID, invitationLife)
		return err
	})
	return link, err
}

// Reinvite replaces a user's link, for one who has lost it, their password or their second step.
func (a *Accounts) Reinvite(ctx context.Context, actor audit.Actor, id int64) (link string, err error) {
	err = a.changeUser(ctx, id, func(tx pgx.Tx, user User) error {
		if user.Disabled {
			return fault.New(fault.Conflict, "%s is disabled. Enable them first.", user.Email)
		}
		if link, err = issueLink(ctx, tx, InvitationPath, &user.ID, invitationLife); err != nil {
			return err
		}
		return user.record(ctx, tx, audit.Action{Actor: actor, Name: "user.reinvite"})
	})
	return link, err
}

// issueLink puts the token in the query, which request logs leave out.
func issueLink(ctx context.Context, tx pgx.Tx, path string, userID *int64, life time.Duration) (string, error) {
	token := rand.Text()
	_, err := tx.Exec(ctx, `
		INSERT INTO invitations VALUES ($1, $2, now() + $3)
		ON CONFLICT (user_id) DO UPDATE SET secret_hash = excluded.secret_hash, expires_at = excluded.expires_at`,
		digest(token), userID, life)
	if err != nil {
		return "", fmt.Errorf("store an invitation: %w", err)
	}
	return path + "?token=" + token, nil
}

// Invitee returns the user whom the token of an invitation is for.
func (a *Accounts) Invitee(ctx context.Context, token string) (User, error) {
	return invitee(ctx, a.pool, token)
}

func invitee(ctx context.Context, db postgres.Querier, token string) (User, error) {
	user, err := findUser(ctx, db,
		`NOT disabled AND id = (SELECT user_id FROM invitations WHERE secret_hash = $1 AND expires_at > now())`, digest(token))
	if fault.KindOf(err) == fault.NotFound {
		err = fault.New(fault.NotFound, "This link has been used or has expired. Ask an admin for a new one.")
	}
	return user, err
}

// AcceptInvitation uses up the token, makes password the user's only credential, and signs them in.
func (a *Accounts) AcceptInvitation(w http.ResponseWriter, r *http.Request, token, password string) error {
	ctx := r.Context()
	hash, err := a.hasher.hash(ctx, password)
	if err != nil {
		return err
	}
	return a.startSignIn(w, r, "invitation", func(tx pgx.Tx) (User, bool, error) {
		if err := lockUsers(ctx, tx); err != nil {
			return User{}, false, err
		}
		user, err := invitee(ctx, tx, token)
		if err != nil {
			return User{}, false, err
		}
		if err := resetCredentials(ctx, tx, user, hash); err != nil {
			return User{}, false, err
		}
		return user, false, user.record(ctx, tx, audit.Action{Actor: user.actor(), Name: "user.accept_invitation"})
	})
}

// resetCredentials removes every way in but a new password.
func resetCredentials(ctx context.Context, tx pgx.Tx, user User, passwordHash string) error {
	// The user's row first, so that a sign-in in progress ends before the others are deleted.
	_, err := tx.Exec(ctx, `
		UPDATE users SET password_hash = $2, sso_subject = NULL, totp_secret = NULL, totp_enabled = false WHERE id = $1`,
		user.ID, passwordHash)
	if err == nil {
		_, err = tx.Exec(ctx, `
			WITH ended AS (DELETE FROM sign_ins WHERE user_id = $1), used AS (DELETE FROM invitations WHERE user_id = $1)
			DELETE FROM recovery_codes WHERE user_id = $1`, user.ID)
	}
	if err != nil {
		return fmt.Errorf("reset credentials: %w", err)
	}
	return nil
}
