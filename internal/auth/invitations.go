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

// Link is an invitation or a reset link that works, without its secret.
type Link struct {
	UserID               int64
	CreatedBy            audit.Actor
	CreatedAt, ExpiresAt time.Time
	// KeepsTwoStep is false if using the link turns two-step sign-in off.
	KeepsTwoStep bool
}

const linkColumns = `user_id, created_by, created_at, expires_at, keeps_two_step`

// Links returns the links that work, by the id of the user whom each is for.
func (a *Accounts) Links(ctx context.Context) (map[int64]*Link, error) {
	links, err := postgres.Collect(ctx, a.pool, pgx.RowToAddrOfStructByName[Link], `SELECT `+linkColumns+` FROM live_links`)
	byUser := make(map[int64]*Link, len(links))
	for _, link := range links {
		byUser[link.UserID] = link
	}
	return byUser, err
}

// Invite adds a user, and returns the path and query of the one-time link at which they choose a password.
func (a *Accounts) Invite(ctx context.Context, actor audit.Actor, email string, role Role) (link string, err error) {
	err = pgx.BeginFunc(ctx, a.pool, func(tx pgx.Tx) error {
		if err := HoldAdmin(ctx, tx, actor); err != nil {
			return err
		}
		user, err := insertUser(ctx, tx, actor, email, role, nil)
		if err != nil {
			return err
		}
		link, err = issueLink(ctx, tx, InvitationPath, &user.ID, invitationLife, false)
		return err
	})
	return link, err
}

// Reinvite replaces a user's link, for one who has lost it, their password or their second step.
// With keepTwoStep, whoever uses the link must still give the user's code.
func (a *Accounts) Reinvite(ctx context.Context, actor audit.Actor, id int64, keepTwoStep bool) (link string, err error) {
	err = a.manageUser(ctx, actor, id, func(tx pgx.Tx, user User) error {
		if user.Disabled {
			return fault.New(fault.Conflict, "%s is disabled. Enable them first.", user.Email)
		}
		if link, err = issueLink(ctx, tx, InvitationPath, &user.ID, invitationLife, keepTwoStep); err != nil {
			return err
		}
		action := audit.Action{Actor: actor, Name: "user.reinvite"}
		if user.TOTP && !keepTwoStep {
			action.Reason = "The link turns two-step sign-in off."
		}
		return user.record(ctx, tx, action)
	})
	return link, err
}

// issueLink puts the token in the query, which request logs leave out. A link for a user works only
// with the audit entry user.create or user.reinvite, from which the view live_links learns who made it.
func issueLink(ctx context.Context, tx pgx.Tx, path string, userID *int64, life time.Duration, keepTwoStep bool) (string, error) {
	token := rand.Text()
	_, err := tx.Exec(ctx, `
		INSERT INTO invitations (secret_hash, user_id, expires_at, keeps_two_step) VALUES ($1, $2, now() + $3, $4)
		ON CONFLICT (user_id) DO UPDATE SET secret_hash = excluded.secret_hash, expires_at = excluded.expires_at, keeps_two_step = excluded.keeps_two_step`,
		digest(token), userID, life, keepTwoStep)
	if err != nil {
		return "", fmt.Errorf("store an invitation: %w", err)
	}
	return path + "?token=" + token, nil
}

// CancelLink stops a user's link from working. createdAt names the link that was shown, so that a newer one is left alone.
func (a *Accounts) CancelLink(ctx context.Context, actor audit.Actor, id int64, createdAt time.Time) error {
	return a.changeUser(ctx, id, func(tx pgx.Tx, _ User) error {
		cancelled, err := cancelLinks(ctx, tx, actor, "", "user_id = $1 AND created_at = $2", id, createdAt)
		if err == nil && cancelled == 0 {
			return fault.New(fault.Conflict, "That link has already been used, cancelled or replaced, or has expired. Nothing was changed.")
		}
		return err
	})
}

// cancelLinks deletes and audits the live links that meet condition, and returns how many there were.
func cancelLinks(ctx context.Context, tx pgx.Tx, actor audit.Actor, reason, condition string, args ...any) (int, error) {
	users, err := postgres.Collect(ctx, tx, pgx.RowToStructByName[User], `
		WITH cancelled AS (DELETE FROM invitations WHERE user_id IN (SELECT user_id FROM live_links WHERE `+condition+`) RETURNING user_id)
		SELECT `+userColumns+` FROM users JOIN cancelled ON id = user_id`, args...)
	if err != nil {
		return 0, fmt.Errorf("cancel links: %w", err)
	}
	actions := make([]audit.Action, len(users))
	for i, user := range users {
		actions[i] = audit.Action{Actor: actor, Name: "user.cancel_link", Subject: user.subject(), Reason: reason}
	}
	return len(users), audit.Record(ctx, tx, actions...)
}

// Invitation is a link with the user whom it is for.
type Invitation struct {
	User
	Link
}

// NeedsCode reports whether the link signs in only with the user's two-step code.
func (i Invitation) NeedsCode() bool { return i.TOTP && i.KeepsTwoStep }

// Invitation returns what the token of a link is for.
func (a *Accounts) Invitation(ctx context.Context, token string) (Invitation, error) {
	return findInvitation(ctx, a.pool, token)
}

func findInvitation(ctx context.Context, db postgres.Querier, token string) (Invitation, error) {
	return postgres.One(ctx, db, pgx.RowToStructByName[Invitation],
		fault.New(fault.NotFound, "This link has been used or has expired, or it was cancelled. Ask an admin for a new one."), `
		SELECT `+userColumns+`, link.*
		FROM users JOIN (SELECT `+linkColumns+` FROM live_links WHERE secret_hash = $1) link ON id = user_id WHERE NOT disabled`, digest(token))
}

// AcceptInvitation uses up the token, replaces the user's credentials with password, and signs them in.
// If needsCode, the sign-in opens nothing until SubmitCode accepts a code.
func (a *Accounts) AcceptInvitation(w http.ResponseWriter, r *http.Request, token, password string) (needsCode bool, err error) {
	ctx := r.Context()
	hash, err := a.hasher.hash(ctx, password)
	if err != nil {
		return false, err
	}
	err = a.startSignIn(w, r, "invitation", func(tx pgx.Tx) (User, bool, error) {
		if err := lockUsers(ctx, tx); err != nil {
			return User{}, false, err
		}
		invitation, err := findInvitation(ctx, tx, token)
		if err != nil {
			return User{}, false, err
		}
		user := invitation.User
		needsCode = invitation.NeedsCode()
		if err := resetCredentials(ctx, tx, user, hash, needsCode); err != nil {
			return User{}, false, err
		}
		action := audit.Action{Actor: user.actor(), Name: "user.accept_invitation", Reason: "The link was made by " + string(invitation.CreatedBy) + "."}
		if user.TOTP && !needsCode {
			action.Reason += " It turned two-step sign-in off."
		}
		return user, needsCode, user.record(ctx, tx, action)
	})
	return needsCode, err
}

// resetCredentials removes every way in but a new password. With keepTwoStep, the second step and its recovery codes stay.
func resetCredentials(ctx context.Context, tx pgx.Tx, user User, passwordHash string, keepTwoStep bool) error {
	// The user's row first, so that a sign-in in progress ends before the others are deleted.
	_, err := tx.Exec(ctx, `
		UPDATE users SET password_hash = $2, sso_subject = NULL, totp_secret = CASE WHEN $3 THEN totp_secret END, totp_enabled = totp_enabled AND $3
		WHERE id = $1`, user.ID, passwordHash, keepTwoStep)
	if err == nil {
		_, err = tx.Exec(ctx, `
			WITH ended AS (DELETE FROM sign_ins WHERE user_id = $1), used AS (DELETE FROM invitations WHERE user_id = $1)
			DELETE FROM recovery_codes WHERE user_id = $1 AND NOT $2`, user.ID, keepTwoStep)
	}
	if err != nil {
		return fmt.Errorf("reset credentials: %w", err)
	}
	return nil
}
