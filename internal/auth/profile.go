package auth

import (
	"context"
	"fmt"
	"net/http"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

// Profile is what users see of their own account.
type Profile struct {
	User
	SignIns, RecoveryCodes int
	// Link is set while a reset link for the account works.
	Link *Link `db:"-"`
}

// Profile returns a user with the number of their sign-ins and unused recovery codes.
func (a *Accounts) Profile(ctx context.Context, id int64) (Profile, error) {
	profile, err := postgres.One(ctx, a.pool, pgx.RowToStructByName[Profile], fault.New(fault.NotFound, "There is no such user."), `
		SELECT `+userColumns+`,
			(SELECT count(*) FROM sign_ins WHERE user_id = $1 AND NOT awaits_code AND expires_at > now()) AS sign_ins,
			(SELECT count(*) FROM recovery_codes WHERE user_id = $1) AS recovery_codes
		FROM users WHERE id = $1`, id)
	if err != nil {
		return Profile{}, err
	}
	profile.Link, err = postgres.One(ctx, a.pool, pgx.RowToAddrOfStructByName[Link], nil, `SELECT `+linkColumns+` FROM live_links WHERE user_id = $1`, id)
	return profile, err
}

// ChangePassword also ends every sign-in but that of r's browser, and any link that would reset the password.
func (a *Accounts) ChangePassword(r *http.Request, who Principal, current, replacement string) error {
	ctx := r.Context()
	hash, err := a.hasher.hash(ctx, replacement)
	if err != nil {
		return err
	}
	return a.withPassword(r, who, current, func(tx pgx.Tx, user User) error {
		if _, err := tx.Exec(ctx, `UPDATE users SET password_hash = $2 WHERE id = $1`, user.ID, hash); err != nil {
			return fmt.Errorf("change password: %w", err)
		}
		if _, err := cancelLinks(ctx, tx, user.actor(), "The user changed their password.", "user_id = $1", user.ID); err != nil {
			return err
		}
		return a.endOtherSignIns(r, tx, user, "user.change_password")
	})
}

// SignOutElsewhere ends every sign-in of the user but that of r's browser.
func (a *Accounts) SignOutElsewhere(r *http.Request, who Principal) error {
	return a.changeUser(r.Context(), who.UserID, func(tx pgx.Tx, user User) error {
		return a.endOtherSignIns(r, tx, user, "user.sign_out_elsewhere")
	})
}

// endOtherSignIns also records the action that ended them.
func (a *Accounts) endOtherSignIns(r *http.Request, tx pgx.Tx, user User, action string) error {
	_, err := tx.Exec(r.Context(), `DELETE FROM sign_ins WHERE user_id = $1 AND secret_hash <> $2`, user.ID, a.signInHash(r))
	if err != nil {
		return fmt.Errorf("end other sign-ins: %w", err)
	}
	return user.record(r.Context(), tx, audit.Action{Actor: user.actor(), Name: action})
}

// withPassword makes a change only for the user's password, so that an unattended browser is not enough.
func (a *Accounts) withPassword(r *http.Request, who Principal, password string, change func(pgx.Tx, User) error) error {
	ctx := r.Context()
	err := a.throttled(ctx, []allowance{{"confirmation " + who.Name, failuresPerClient}}, func() error {
		_, err := a.checkPassword(ctx, who.Name, password, fault.At("current_password", fault.New(fault.Invalid, "The current password is wrong, so nothing was changed.")))
		return err
	})
	if err != nil {
		return a.auditFailure(r, who.Name, byCurrentPassword, err)
	}
	return a.changeUser(ctx, who.UserID, change)
}
