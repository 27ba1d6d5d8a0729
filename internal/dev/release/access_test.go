package release_test

import (
	"net/http"
	"net/url"
	"testing"

	"tallyhook/internal/dev/apitest"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/authtest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/dev/release"
)

func TestTheFirstReleasesLinksAndTokensKeepToTheirMakers(t *testing.T) {
	t.Parallel()
	db := restore(t, release.Recorded(t, archive)[0])
	// Two tokens had one name in turn. Bob made a link and was disabled for a while, and Cy made one and is still an admin.
	db.exec(t, `
		INSERT INTO api_tokens (name, role, secret_hash, ending, created_by, created_at, revoked_at) VALUES
			('script', 'support', sha256('old'), '', 'system', now() - interval '9 hours', now() - interval '6 hours'),
			('script', 'support', sha256('new'), '', 'system', now() - interval '5 hours', NULL);
		INSERT INTO tasks (kind, title, actor, params, fingerprint, status, created_at) VALUES
			('export', 'By the old', 'token:script', '{}', 'a', 'done', now() - interval '7 hours'),
			('export', 'By the new', 'token:script', '{}', 'b', 'done', now() - interval '4 hours');
		INSERT INTO files VALUES
			('old', 'deliveries-1.csv', 'text/csv', 'token:script', 0, now() + interval '17 hours'),
			('new', 'deliveries-2.csv', 'text/csv', 'token:script', 0, now() + interval '20 hours');
		INSERT INTO users (email, role, password_hash)
			SELECT name || '@example.com', 'admin', password_hash FROM users, unnest(ARRAY['bob', 'cy']) name WHERE email = 'finance@example.com';
		INSERT INTO invitations SELECT sha256(email::bytea), id, now() + interval '1 day' FROM users WHERE email IN ('admin@example.com', 'support@example.com');
		INSERT INTO audit_entries (at, actor, action, subject, reason) VALUES
			(now() - interval '7 hours', 'token:script', 'export.download', 'by the old', ''),
			(now() - interval '4 hours', 'token:script', 'export.download', 'by the new', ''),
			(clock_timestamp(), 'bob@example.com', 'user.reinvite', 'user admin@example.com', ''),
			(clock_timestamp(), 'cy@example.com', 'user.reinvite', 'user support@example.com', ''),
			(clock_timestamp() + interval '1 ms', 'cy@example.com', 'user.disable', 'user bob@example.com', ''),
			(clock_timestamp() + interval '2 ms', 'cy@example.com', 'user.enable', 'user bob@example.com', '')`)
	s := apptest.StartOn(t, db.databaseURL, withReleaseSettings(t))

	visitor := dashboardtest.NewVisitor(t, s.URL)
	visitor.Get("/invitation?token=admin@example.com").Expect(http.StatusNotFound)
	visitor.Get("/invitation?token=support@example.com").Expect(http.StatusOK, "replaces your password")
	visitor.SignIn("cy@example.com", authtest.Password)
	visitor.Get("/users").Expect(http.StatusOK, "support@example.com Reset cy@example.com")
	visitor.Get("/audit?action=user.cancel_link").Expect(http.StatusOK, "user admin@example.com").Lacks("user support@example.com")

	const later = "token:script (id 3)"
	visitor.Get("/audit?actor=token:script").Expect(http.StatusOK, "by the old", later).Lacks("by the new")
	visitor.Get("/audit?actor="+url.QueryEscape(later)).Expect(http.StatusOK, later+" export.download by the new").Lacks("by the old")
	script := apitest.NewClient(t, s.URL, "new")
	var listed struct {
		Data []struct{ Title, Actor string }
	}
	script.Get("/tasks").Expect(http.StatusOK).Decode(&listed)
	if len(listed.Data) != 1 || listed.Data[0].Title != "By the new" || listed.Data[0].Actor != later {
		t.Errorf("the later token has the tasks %v", listed.Data)
	}
	principal := apptest.Must(s.Accounts.Bearer(t.Context(), "new"))(t)
	_, _, err := s.Reports.OpenExport(t.Context(), principal, "new")
	expect.NoError(t, err)
	_, _, err = s.Reports.OpenExport(t.Context(), principal, "old")
	expect.Error(t, err, "Only the user who made this export")

	// These are the first release's own statements, as it runs them beside an upgraded server.
	s.Exec(`UPDATE api_tokens SET revoked_at = now() WHERE name = 'script'`)
	s.Exec(`INSERT INTO api_tokens (name, role, secret_hash, ending, created_by) VALUES ('script', 'support', sha256('third'), '', 'system') ON CONFLICT DO NOTHING`)
	s.Exec(`INSERT INTO invitations VALUES (sha256('set-up'), NULL, now() + interval '1 day')`)
	apitest.NewClient(t, s.URL, "third").Get("/tasks").Expect(http.StatusOK, `"data":[]`)
}
