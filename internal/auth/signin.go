package auth

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
)

const (
	signInCookie  = "tallyhook_sign_in"
	browserCookie = "tallyhook_browser"
	signInLife    = 12 * time.Hour
	codeStepLife  = 10 * time.Minute
)

// Visitor returns the user who is signed in on r's browser, or the zero Principal.
func (a *Accounts) Visitor(r *http.Request) (Principal, error) {
	user, err := a.signedInUser(r, false)
	return Principal{UserID: user.ID, Name: user.Email, Role: user.Role}, err
}

// signedInUser returns the zero User if there is none.
func (a *Accounts) signedInUser(r *http.Request, awaitsCode bool) (User, error) {
	secret := a.cookies.Get(r, signInCookie)
	if secret == "" {
		return User{}, nil
	}
	user, err := findUser(r.Context(), a.pool, `NOT disabled AND id = (
		SELECT user_id FROM sign_ins WHERE secret_hash = $1 AND awaits_code = $2 AND expires_at > now())`, digest(secret), awaitsCode)
	if fault.KindOf(err) == fault.NotFound {
		return User{}, nil
	}
	return user, err
}

// SignIn checks a password and sets the cookie. If needsCode, the sign-in opens
// nothing until SubmitCode accepts a code.
func (a *Accounts) SignIn(w http.ResponseWriter, r *http.Request, email, password string) (needsCode bool, err error) {
	ctx, email := r.Context(), foldEmail(email)
	var hash string
	err = a.throttled(ctx, a.passwordAllowances(r, email), func() error {
		hash, err = a.checkPassword(ctx, email, password, wrongPassword())
		return err
	})
	if err != nil {
		return false, a.auditFailure(r, email, byPassword, err)
	}
	err = a.startSignIn(w, r, byPassword, func(tx pgx.Tx) (User, bool, error) {
		// The password may have been changed while it was being hashed.
		user, err := findUser(ctx, tx, "email = $1 AND password_hash = $2 AND NOT disabled FOR UPDATE", email, hash)
		if fault.KindOf(err) == fault.NotFound {
			err = wrongPassword()
		}
		needsCode = user.TOTP
		return user, needsCode, err
	})
	return needsCode, a.auditFailure(r, email, byPassword, err)
}

func wrongPassword() error {
	return fault.New(fault.Invalid, "The e-mail address or the password is wrong.")
}

// checkPassword returns the stored hash that password matches, or the error wrong.
func (a *Accounts) checkPassword(ctx context.Context, email, password string, wrong error) (string, error) {
	var hash string
	err := a.pool.QueryRow(ctx, `SELECT coalesce(password_hash, '') FROM users WHERE email = $1 AND NOT disabled`, email).Scan(&hash)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return "", fmt.Errorf("read password hash: %w", err)
	}
	matches, err := a.hasher.matches(ctx, hash, password)
	if err == nil && !matches {
		err = wrong
	}
	return hash, err
}

// startSignIn replaces the browser's sign-in with one for the user that
// identify returns, in identify's transaction.
func (a *Accounts) startSignIn(w http.ResponseWriter, r *http.Request, method string,
	identify func(pgx.Tx) (user User, awaitsCode bool, err error),
) error {
	ctx, secret := r.Context(), rand.Text()
	var user User
	var awaitsCode bool
	err := pgx.BeginFunc(ctx, a.pool, func(tx pgx.Tx) (err error) {
		if user, awaitsCode, err = identify(tx); err != nil {
			return err
		}
		life := signInLife
		if awaitsCode {
			life = codeStepLife
		}
		_, err = tx.Exec(ctx, `
			WITH replaced AS (DELETE FROM sign_ins WHERE secret_hash = $5)
			INSERT INTO sign_ins VALUES ($1, $2, $3, now() + $4)`, digest(secret), user.ID, awaitsCode, life, a.signInHash(r))
		if err != nil || awaitsCode {
			return err
		}
		return recordSignIn(ctx, tx, user, method, clientAddress(r))
	})
	if err != nil {
		return err
	}
	if !awaitsCode && a.knownBrowser(r, user.Email) == "" {
		if err := a.cookies.Set(w, r, browserCookie, rand.Text()+" "+user.Email, longestCookieLife); err != nil {
			return err
		}
	}
	return a.cookies.Set(w, r, signInCookie, secret, signInLife)
}

func recordSignIn(ctx context.Context, tx pgx.Tx, user User, method string, address netip.Addr) error {
	if _, err := tx.Exec(ctx, `UPDATE users SET last_sign_in_at = now() WHERE id = $1`, user.ID); err != nil {
		return fmt.Errorf("note the sign-in: %w", err)
	}
	// The log then shows how many failures came before this success.
	if err := closeFailureWindows(ctx, tx, "subject = $1", user.subject()); err != nil {
		return err
	}
	return user.record(ctx, tx, audit.Action{Actor: user.actor(), Name: "user.sign_in", After: struct {
		Method  string     `json:"method"`
		Address netip.Addr `json:"address"`
	}{method, address}})
}

// SignOut ends the browser's sign-in on the server.
func (a *Accounts) SignOut(w http.ResponseWriter, r *http.Request) error {
	if _, err := a.pool.Exec(r.Context(), `DELETE FROM sign_ins WHERE secret_hash = $1`, a.signInHash(r)); err != nil {
		return fmt.Errorf("end the sign-in: %w", err)
	}
	a.cookies.Clear(w, r, signInCookie)
	return nil
}

func (a *Accounts) signInHash(r *http.Request) []byte { return digest(a.cookies.Get(r, signInCookie)) }

// knownBrowser returns the id of r's browser, if it has signed in as email before.
func (a *Accounts) knownBrowser(r *http.Request, email string) string {
	if id, owner, _ := strings.Cut(a.cookies.Get(r, browserCookie), " "); owner == email {
		return id
	}
	return ""
}
