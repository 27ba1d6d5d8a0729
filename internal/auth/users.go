package auth

import (
	"context"
	"fmt"
	"net/mail"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

const maxEmailLength = 254

// User is a person who may sign in.
type User struct {
	ID       int64
	Email    string
	Role     Role
	Disabled bool
	// Invited is true until the user sets a password or uses single sign-on.
	Invited     bool
	HasPassword bool
	TOTP        bool
	// LastSignIn is nil for a user who never signed in.
	LastSignIn *time.Time
}

const userColumns = `id, email, role, disabled, password_hash IS NULL AND sso_subject IS NULL AS invited,
	password_hash IS NOT NULL AS has_password, totp_enabled AS totp, last_sign_in_at AS last_sign_in`

func (u User) record(ctx context.Context, tx postgres.Querier, action audit.Action) error {
	action.Subject = u.subject()
	return audit.Record(ctx, tx, action)
}

func (u User) subject() string { return "user " + u.Email }

func (u User) actor() audit.Actor { return audit.Actor(u.Email) }

type roleState struct {
	Role Role `json:"role"`
}

// Users lists everyone by e-mail address, disabled users last.
func (a *Accounts) Users(ctx context.Context) ([]User, error) {
	return postgres.Collect(ctx, a.pool, pgx.RowToStructByName[User], `SELECT `+userColumns+` FROM users ORDER BY disabled, email`)
}

// User returns one user.
func (a *Accounts) User(ctx context.Context, id int64) (User, error) {
	return findUser(ctx, a.pool, "id = $1", id)
}

func findUser(ctx context.Context, db postgres.Querier, condition string, args ...any) (User, error) {
	return postgres.One(ctx, db, pgx.RowToStructByName[User], fault.New(fault.NotFound, "There is no such user."),
		`SELECT `+userColumns+` FROM users WHERE `+condition, args...)
}

// CreateUser adds a user who can sign in with password at once.
func (a *Accounts) CreateUser(ctx context.Context, actor audit.Actor, email, password string, role Role) (user User, err error) {
	hash, err := a.hasher.hash(ctx, password)
	if err != nil {
		return User{}, err
	}
	err = pgx.BeginFunc(ctx, a.pool, func(tx pgx.Tx) error {
		user, err = insertUser(ctx, tx, actor, email, role, &hash)
		return err
	})
	return user, err
}

func insertUser(ctx context.Context, tx pgx.Tx, actor audit.Actor, email string, role Role, passwordHash *string) (User, error) {
	email = foldEmail(email)
	if address, err := mail.ParseAddress(email); err != nil || address.Address != email || len(email) > maxEmailLength {
		return User{}, fault.At("email", fault.New(fault.Invalid, "Enter an e-mail address such as name@example.com."))
	}
	if err := checkRole(role, UserRoles()); err != nil {
		return User{}, err
	}
	user, err := postgres.One(ctx, tx, pgx.RowToStructByName[User], fault.At("email", fault.New(fault.Conflict, "%s is already a user.", email)), `
		INSERT INTO users (email, role, password_hash) VALUES ($1, $2, $3) ON CONFLICT (email) DO NOTHING
		RETURNING `+userColumns, email, role, passwordHash)
	if err != nil {
		return User{}, err
	}
	return user, user.record(ctx, tx, audit.Action{Actor: actor, Name: "user.create", After: roleState{role}})
}

// SetRole changes a user's role, with effect from their next request. If it does change, it revokes
// those of tokenIDs that the user created.
func (a *Accounts) SetRole(ctx context.Context, actor audit.Actor, id int64, role Role, tokenIDs ...int64) error {
	if err := checkRole(role, UserRoles()); err != nil {
		return err
	}
	return a.manageUser(ctx, actor, id, func(tx pgx.Tx, user User) error {
		if user.Role == role {
			return nil
		}
		if err := a.removeAdmin(ctx, tx, actor, user, tokenIDs); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `UPDATE users SET role = $2 WHERE id = $1`, id, role); err != nil {
			return fmt.Errorf("change role: %w", err)
		}
		return user.record(ctx, tx, audit.Action{Actor: actor, Name: "user.change_role", Before: roleState{user.Role}, After: roleState{role}})
	})
}

// SetDisabled disables a user, which ends their sign-ins and their invitation, or enables them again.
// Disabling revokes those of tokenIDs that the user created.
func (a *Accounts) SetDisabled(ctx context.Context, actor audit.Actor, id int64, disabled bool, tokenIDs ...int64) error {
	return a.manageUser(ctx, actor, id, func(tx pgx.Tx, user User) error {
		if user.Disabled == disabled {
			return nil
		}
		name := "user.enable"
		if disabled {
			name = "user.disable"
			if _, err := cancelLinks(ctx, tx, actor, "The user was disabled.", "user_id = $1", id); err != nil {
				return err
			}
			if err := a.removeAdmin(ctx, tx, actor, user, tokenIDs); err != nil {
				return err
			}
		}
		_, err := tx.Exec(ctx, `
			WITH ended AS (DELETE FROM sign_ins WHERE user_id = $1)
			UPDATE users SET disabled = $2 WHERE id = $1`, id, disabled)
		if err != nil {
			return fmt.Errorf("disable or enable user: %w", err)
		}
		return user.record(ctx, tx, audit.Action{Actor: actor, Name: name})
	})
}

// removeAdmin ends what rests on a user's being an admin, if they are one. Call it before the change, while their links are still live.
func (a *Accounts) removeAdmin(ctx context.Context, tx pgx.Tx, actor audit.Actor, user User, tokenIDs []int64) error {
	// A former admin may still have tokens.
	_, err := revokeTokens(ctx, tx, actor, user.Email+" created it, and is no longer an admin.", "created_by = $1 AND id = ANY ($2)", user.Email, tokenIDs)
	if err != nil || user.Role != RoleAdmin {
		return err
	}
	_, err = cancelLinks(ctx, tx, actor, user.Email+" made the link, and is no longer an admin.", "created_by = $1", user.Email)
	if err != nil || a.onAdminRemoved == nil {
		return err
	}
	return a.onAdminRemoved(ctx, tx, actor, user.actor())
}

// manageUser is changeUser for an admin. A request is authorised before its form has arrived, and they may have been removed since.
func (a *Accounts) manageUser(ctx context.Context, actor audit.Actor, id int64, change func(pgx.Tx, User) error) error {
	return a.changeUser(ctx, id, func(tx pgx.Tx, user User) error {
		if err := HoldAdmin(ctx, tx, actor); err != nil {
			return err
		}
		return change(tx, user)
	})
}

// changeUser runs change in a transaction, and undoes it if it removed the last admin.
func (a *Accounts) changeUser(ctx context.Context, id int64, change func(pgx.Tx, User) error) error {
	return a.withUsersLocked(ctx, func(tx pgx.Tx) error {
		user, err := findUser(ctx, tx, "id = $1 FOR UPDATE", id)
		if err != nil {
			return err
		}
		if err := change(tx, user); err != nil || user.Role != RoleAdmin || user.Disabled || user.Invited {
			return err
		}
		if found, err := hasAdmin(ctx, tx); err != nil || found {
			return err
		}
		return fault.New(fault.Conflict, "%s is the last admin who can sign in. Make someone else an admin first.", user.Email)
	})
}

// withUsersLocked takes turns with every other change that depends on who the admins are.
func (a *Accounts) withUsersLocked(ctx context.Context, change func(pgx.Tx) error) error {
	return pgx.BeginFunc(ctx, a.pool, func(tx pgx.Tx) error {
		if err := lockUsers(ctx, tx); err != nil {
			return err
		}
		return change(tx)
	})
}

func lockUsers(ctx context.Context, tx pgx.Tx) error {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock('users'::regclass::oid::integer, 0)`); err != nil {
		return fmt.Errorf("lock users: %w", err)
	}
	return nil
}

func hasAdmin(ctx context.Context, db postgres.Querier) (found bool, err error) {
	err = db.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM users
			WHERE role = 'admin' AND NOT disabled AND (password_hash IS NOT NULL OR sso_subject IS NOT NULL))`).Scan(&found)
	return found, err
}

// foldEmail lowers ASCII letters only: Unicode would turn a stranger's Kelvin sign into a user's k.
func foldEmail(email string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII {
			return r
		}
		return unicode.ToLower(r)
	}, strings.TrimSpace(email))
}

func checkRole(role Role, allowed []Role) error {
	if slices.Contains(allowed, role) {
		return nil
	}
	names := make([]string, len(allowed))
	for i, option := range allowed {
		names[i] = string(option)
	}
	return fault.At("role", fault.New(fault.Invalid, "The role must be one of %s.", strings.Join(names, ", ")))
}
