package auth_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/authtest"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/keyring"
)

func TestRoles(t *testing.T) {
	for permission, want := range map[auth.Permission]string{
		auth.Read:             "support finance admin",
		auth.Replay:           "support admin",
		auth.StartRuns:        "support finance admin",
		auth.ExportDeliveries: "support finance admin",
		auth.Report:           "finance admin",
		auth.ImportFiles:      "finance admin",
		auth.RegisterOrders:   "orders finance admin",
		auth.Annotate:         "support finance admin",
		auth.DecideMismatches: "admin",
		auth.Configure:        "admin",
		auth.ManageUsers:      "admin",
		auth.EraseCustomers:   "admin",
		auth.ReadAudit:        "admin",
		"":                    "",
	} {
		for _, role := range append(auth.TokenRoles(), "") {
			if got := role.Can(permission); got != slices.Contains(strings.Fields(want), string(role)) {
				t.Errorf("%q may %s: %t", role, permission, got)
			}
		}
	}
}

func TestAdminsCannotAllRemoveEachOtherAtOnce(t *testing.T) {
	t.Parallel()
	accounts := authtest.New(t, pgtest.New(t), auth.Config{})
	var removals []func() error
	for i, name := range []string{"a", "b", "c", "d", "e", "f"} {
		user, err := accounts.CreateUser(t.Context(), audit.System, name+"@example.com", authtest.Password, auth.RoleAdmin)
		if err != nil {
			t.Fatal(err)
		}
		removals = append(removals, func() error {
			if i%2 == 0 {
				return accounts.SetDisabled(t.Context(), audit.System, user.ID, true)
			}
			return accounts.SetRole(t.Context(), audit.System, user.ID, auth.RoleSupport)
		})
	}
	results := make([]error, len(removals))
	var group sync.WaitGroup
	for i, remove := range removals {
		group.Go(func() { results[i] = remove() })
	}
	group.Wait()
	if refusals := slices.DeleteFunc(results, func(err error) bool { return err == nil }); len(refusals) != 1 || fault.KindOf(refusals[0]) != fault.Conflict {
		t.Errorf("refusals: %v", refusals)
	}
	if found, err := accounts.HasAdmin(t.Context()); !found || err != nil {
		t.Errorf("an admin is left: %t, %v", found, err)
	}
}

func TestCopiesStartingTogetherMakeOneAdmin(t *testing.T) {
	t.Parallel()
	pool := pgtest.New(t)
	accounts := authtest.New(t, pool, auth.Config{})
	if _, err := accounts.EnsureAdmin(t.Context(), "admin@example.com", ""); err == nil || !strings.Contains(err.Error(), "set both") {
		t.Errorf("half a first admin gave %v", err)
	}
	var copies sync.WaitGroup
	for range 3 {
		copies.Go(func() {
			if link, err := accounts.EnsureAdmin(t.Context(), "admin@example.com", authtest.Password); link != "" || err != nil {
				t.Errorf("got %q, %v", link, err)
			}
		})
	}
	copies.Wait()
	if link, err := accounts.EnsureAdmin(t.Context(), "", ""); link != "" || err != nil {
		t.Errorf("a later start got %q, %v", link, err)
	}
	var hashes string
	if err := pool.QueryRow(t.Context(), `SELECT string_agg(password_hash, ' ') FROM users`).Scan(&hashes); err != nil ||
		strings.Count(hashes, "$argon2id$v=19$m=12288,t=3,p=1$") != 1 {
		t.Errorf("stored hashes: %q, %v", hashes, err)
	}
}

func TestAdminTokenFollowsItsVariable(t *testing.T) {
	t.Parallel()
	pool, first := pgtest.New(t), strings.Repeat("a", 32)
	for configured, want := range map[string]auth.Role{first: auth.RoleAdmin, strings.Repeat("b", 32): "", "": ""} {
		accounts := authtest.New(t, pool, auth.Config{AdminToken: configured})
		if token, err := accounts.Bearer(t.Context(), first); token.Role != want || err != nil {
			t.Errorf("with %q configured: %+v, %v", configured, token, err)
		}
		if token, err := accounts.Bearer(t.Context(), ""); !token.IsZero() || err != nil {
			t.Errorf("the empty token is %+v, %v", token, err)
		}
	}
	keys, _ := keyring.New(strings.Repeat("0", 64))
	if _, err := auth.New(pool, keys, auth.Config{AdminToken: "short"}); err == nil || !strings.Contains(err.Error(), "32 characters") {
		t.Errorf("a short token gave %v", err)
	}
}

func TestSweepDropsOnlyWhatHasExpired(t *testing.T) {
	t.Parallel()
	pool := pgtest.New(t)
	accounts := authtest.New(t, pool, auth.Config{})
	var tokens []string
	for _, email := range []string{"old@example.com", "new@example.com"} {
		link, err := accounts.Invite(t.Context(), audit.System, email, auth.RoleSupport)
		if err != nil {
			t.Fatal(err)
		}
		tokens = append(tokens, strings.TrimPrefix(link, auth.InvitationPath+"?token="))
	}
	if _, err := pool.Exec(t.Context(), `UPDATE invitations SET expires_at = now() WHERE user_id = 1`); err != nil {
		t.Fatal(err)
	}
	if _, err := accounts.Invitation(t.Context(), tokens[0]); fault.KindOf(err) != fault.NotFound {
		t.Errorf("the expired invitation gave %v", err)
	}
	if err := accounts.Sweep(t.Context()); err != nil {
		t.Fatal(err)
	}
	var left int
	if err := pool.QueryRow(t.Context(), `SELECT count(*) FROM invitations`).Scan(&left); err != nil || left != 1 {
		t.Errorf("%d invitations are left, %v", left, err)
	}
	if user, err := accounts.Invitation(t.Context(), tokens[1]); err != nil || user.Email != "new@example.com" {
		t.Errorf("the live invitation gave %+v, %v", user, err)
	}
}
