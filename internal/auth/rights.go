package auth

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

// rights are what a user or a token may do at present.
type rights struct {
	Role Role
	// Ended says how the actor lost every right, such as "has been revoked". It is empty for one who has not.
	Ended string
}

// rightsOf returns nil for the server itself and for the provisioning token, whose rights are not stored.
func rightsOf(ctx context.Context, db postgres.Querier, actor audit.Actor) (*rights, error) {
	return postgres.One(ctx, db, pgx.RowToAddrOfStructByName[rights], nil, `
		SELECT role, CASE WHEN disabled THEN 'has been disabled' ELSE '' END AS ended FROM users WHERE email = $1
		UNION ALL
		SELECT role, CASE WHEN `+tokenExpired+` THEN 'has expired' WHEN revoked_at IS NOT NULL THEN 'has been revoked' ELSE '' END
		FROM api_tokens WHERE actor = $1`, actor)
}

// CheckRights returns a Forbidden fault if actor has lost a permission, as may be by the time that their work runs.
func CheckRights(ctx context.Context, db postgres.Querier, actor audit.Actor, permission Permission) error {
	present, err := rightsOf(ctx, db, actor)
	switch {
	case err != nil || present == nil:
		return err
	case present.Ended != "":
		return fault.New(fault.Forbidden, "%s %s.", actor, present.Ended)
	case !present.Role.Can(permission):
		return fault.New(fault.Forbidden, "%s may no longer %s.", actor, permission)
	}
	return nil
}

// HoldAdmin fails for an actor who is no longer an admin, and keeps a user one until tx ends.
func HoldAdmin(ctx context.Context, tx pgx.Tx, actor audit.Actor) error {
	if _, err := tx.Exec(ctx, `SELECT FROM users WHERE email = $1 FOR SHARE`, actor); err != nil {
		return fmt.Errorf("lock an admin: %w", err)
	}
	present, err := rightsOf(ctx, tx, actor)
	if present != nil && (present.Ended != "" || present.Role != RoleAdmin) {
		return fault.New(fault.Forbidden, "%s is no longer an admin.", actor)
	}
	return err
}
