package auth

import (
	"slices"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
)

// Role is what a user or an API token is for.
type Role string

// The roles. RoleOrders is for tokens only: a shop that registers its orders.
const (
	RoleSupport Role = "support"
	RoleFinance Role = "finance"
	RoleAdmin   Role = "admin"
	RoleOrders  Role = "orders"
)

// UserRoles are the roles that a user can have.
func UserRoles() []Role { return []Role{RoleSupport, RoleFinance, RoleAdmin} }

// TokenRoles are the roles that an API token can have.
func TokenRoles() []Role { return append([]Role{RoleOrders}, UserRoles()...) }

// Permission is what a route requires. Its text completes "The support role may not …".
type Permission string

// The permissions. Anyone marks a route that needs no sign-in.
const (
	Anyone           Permission = "open this page"
	Read             Permission = "search and read"
	Replay           Permission = "replay, resend or check with the provider"
	StartRuns        Permission = "start runs"
	ExportDeliveries Permission = "export delivery history"
	Report           Permission = "use reports, exports and period close"
	ImportFiles      Permission = "import files"
	RegisterOrders   Permission = "register orders"
	Annotate         Permission = "add notes or flag payments"
	DecideMismatches Permission = "approve or dismiss mismatches"
	Configure        Permission = "manage sources, destinations and settings"
	ManageUsers      Permission = "manage users and API tokens"
	EraseCustomers   Permission = "erase customers"
	ReadAudit        Permission = "read the audit log"
)

// Can reports whether the role has the permission.
func (r Role) Can(permission Permission) bool {
	switch permission {
	case Anyone:
		return true
	case Read, StartRuns, ExportDeliveries, Annotate:
		return slices.Contains(UserRoles(), r)
	case Replay:
		return r == RoleSupport || r == RoleAdmin
	case Report, ImportFiles:
		return r == RoleFinance || r == RoleAdmin
	case RegisterOrders:
		return r == RoleOrders || r == RoleFinance || r == RoleAdmin
	case DecideMismatches, Configure, ManageUsers, EraseCustomers, ReadAudit:
		return r == RoleAdmin
	}
	return false
}

// ExportPermission is what it takes to export a dataset, such as "payments".
func ExportPermission(dataset string) Permission {
	switch dataset {
	case "deliveries":
		return ExportDeliveries
	case "audit":
		return ReadAudit
	}
	return Report
}

// Principal is who makes a request: a user or an API token. The zero Principal is nobody.
type Principal struct {
	// UserID is zero for a token.
	UserID int64
	// Name is the user's e-mail address or the token's name.
	Name string
	Role Role
	// tokenActor is set for a token. Unlike its name, no other token ever has it.
	tokenActor audit.Actor
}

// IsZero reports whether nobody is signed in.
func (p Principal) IsZero() bool { return p.Role == "" }

// Can reports whether the principal's role has the permission.
func (p Principal) Can(permission Permission) bool { return p.Role.Can(permission) }

// Require returns a Forbidden fault unless the principal has the permission.
func (p Principal) Require(permission Permission) error {
	if p.Can(permission) {
		return nil
	}
	return fault.New(fault.Forbidden, "The %s role may not %s.", p.Role, permission)
}

// Actor identifies the principal in the audit log, and as the owner of tasks and files.
func (p Principal) Actor() audit.Actor {
	if p.UserID == 0 {
		return p.tokenActor
	}
	return audit.Actor(p.Name)
}
