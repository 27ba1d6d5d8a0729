package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

// SetUpPath is the page that a set-up link opens.
const SetUpPath = "/setup"

const setUpLife = 24 * time.Hour

// HasAdmin reports whether some admin can sign in.
func (a *Accounts) HasAdmin(ctx context.Context) (bool, error) { return hasAdmin(ctx, a.pool) }

// EnsureAdmin does nothing once there is an admin. Until then it creates one
// from email and password or, if both are empty, returns the path and query of
// a one-time set-up link.
func (a *Accounts) EnsureAdmin(ctx context.Context, email, password string) (setUpLink string, err error) {
	err = a.withUsersLocked(ctx, func(tx pgx.Tx) error {
		found, err := hasAdmin(ctx, tx)
		switch {
		case err != nil || found:
			return err
		case email == "" && password == "":
			setUpLink, err = issueLink(ctx, tx, SetUpPath, nil, setUpLife, false)
			return err
		case email == "" || password == "":
			return errors.New("set both TALLYHOOK_ADMIN_EMAIL and TALLYHOOK_ADMIN_PASSWORD, or neither")
		}
		hash, err := a.hasher.hash(ctx, password)
		if err != nil {
			return fmt.Errorf("TALLYHOOK_ADMIN_PASSWORD: %w", err)
		}
		if _, err := insertUser(ctx, tx, audit.System, email, RoleAdmin, &hash); err != nil {
			return fmt.Errorf("TALLYHOOK_ADMIN_EMAIL: %w", err)
		}
		return nil
	})
	return setUpLink, err
}

// CheckSetUp returns a NotFound fault unless the token of a set-up link still works.
func (a *Accounts) CheckSetUp(ctx context.Context, token string) error {
	return checkSetUp(ctx, a.pool, token)
}

func checkSetUp(ctx context.Context, db postgres.Querier, token string) error {
	found, err := hasAdmin(ctx, db)
	if err != nil {
		return err
	}
	if found {
		return fault.New(fault.NotFound, "Tallyhook is already set up. Sign in instead.")
	}
	_, err = postgres.One(ctx, db, pgx.RowTo[bool],
		fault.New(fault.NotFound, "This set-up link is incomplete or has expired. Restart the server to get a new one."),
		`SELECT true FROM invitations WHERE secret_hash = $1 AND user_id IS NULL AND expires_at > now()`, digest(token))
	return err
}

// SetUp creates the first admin and signs them in.
func (a *Accounts) SetUp(w http.ResponseWriter, r *http.Request, token, email, password string) error {
	ctx := r.Context()
	if err := a.CheckSetUp(ctx, token); err != nil {
		return err
	}
	hash, err := a.hasher.hash(ctx, password)
	if err != nil {
		return err
	}
	return a.startSignIn(w, r, "set-up link", func(tx pgx.Tx) (User, bool, error) {
		if err := lockUsers(ctx, tx); err != nil {
			return User{}, false, err
		}
		if err := checkSetUp(ctx, tx, token); err != nil {
			return User{}, false, err
		}
		user, err := insertUser(ctx, tx, audit.Actor(foldEmail(email)), email, RoleAdmin, &hash)
		return user, false, err
	})
}

// ResetAdmin lets a locked-out operator back in. It makes email an enabled admin,
// new or not, with no two-step sign-in, and returns its new random password.
func (a *Accounts) ResetAdmin(ctx context.Context, email string) (password string, err error) {
	password = strings.ToLower(rand.Text())
	hash, err := a.hasher.hash(ctx, password)
	if err != nil {
		return "", err
	}
	err = a.withUsersLocked(ctx, func(tx pgx.Tx) error {
		user, err := findUser(ctx, tx, "email = $1 FOR UPDATE", foldEmail(email))
		if fault.KindOf(err) == fault.NotFound {
			user, err = insertUser(ctx, tx, audit.System, email, RoleAdmin, nil)
		}
		if err != nil {
			return err
		}
		if err := resetCredentials(ctx, tx, user, hash, false); err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `
			WITH forgiven AS (DELETE FROM sign_in_attempts)
			UPDATE users SET role = 'admin', disabled = false WHERE id = $1`, user.ID)
		if err != nil {
			return fmt.Errorf("reset admin: %w", err)
		}
		return user.record(ctx, tx, audit.Action{Actor: audit.System, Name: "user.reset_admin", Before: roleState{user.Role}, After: roleState{RoleAdmin}})
	})
	if err != nil {
		return "", err
	}
	return password, nil
}
