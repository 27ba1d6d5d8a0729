package sources_test

import (
	"strings"
	"testing"
	"time"

	"tallyhook/internal/audit"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/keyring"
	"tallyhook/internal/sources"
)

func spec(change func(*sources.Spec)) sources.Spec {
	spec := sources.NewSpec()
	spec.Provider, spec.Secrets, spec.APIBaseURL = "nowpayments", []string{"hunter-one"}, "http://127.0.0.1:1"
	change(&spec)
	return spec
}

func TestBadSourcesAreRefusedWithTheCause(t *testing.T) {
	for cause, change := range map[string]func(*sources.Spec){
		"cannot be empty":         func(s *sources.Spec) { s.Secrets = []string{"good", " "} },
		"from 1 to 10":            func(s *sources.Spec) { s.Secrets = nil },
		"provider must be one of": func(s *sources.Spec) { s.Provider = "nobody" },
		"optional or required":    func(s *sources.Spec) { s.Orders = "sometimes" },
		"api_base_url":            func(s *sources.Spec) { s.APIBaseURL = "ftp://127.0.0.1" },
		"one line":                func(s *sources.Spec) { s.APIKey = "a\r\nb" },
		"colour":                  func(s *sources.Spec) { s.Settings = map[string]string{"colour": "red"} },
	} {
		if _, err := sources.Build("shop", spec(change)); fault.KindOf(err) != fault.Invalid || !strings.Contains(err.Error(), cause) {
			t.Errorf("wanted %q, got %v", cause, err)
		}
	}
	if _, err := sources.Build("a/b", spec(func(*sources.Spec) {})); fault.KindOf(err) != fault.Invalid {
		t.Errorf("a name with a slash: %v", err)
	}
}

func TestSecretsRotateAndAreNeverStoredInTheClear(t *testing.T) {
	pool, ctx := pgtest.New(t), t.Context()
	keys, err := keyring.New(strings.Repeat("ab", 32))
	if err != nil {
		t.Fatal(err)
	}
	must := func(source *sources.Source, err error) *sources.Source {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return source
	}
	store := sources.NewStore(pool, keys, time.Now)
	must(store.Put(ctx, audit.System, "shop", spec(func(s *sources.Spec) {
		s.APIKey, s.Settings = "hunter-key", map[string]string{"email": "shop@example.com", "password": "hunter-password"}
	})))
	if _, err := store.AddSecret(ctx, audit.System, "shop", "hunter-two"); err != nil {
		t.Fatal(err)
	}
	must(store.RetireSecret(ctx, audit.System, "shop", 1))
	if _, err := store.RetireSecret(ctx, audit.System, "shop", 2); fault.KindOf(err) != fault.Invalid {
		t.Errorf("retiring the last secret: %v", err)
	}

	source := must(sources.NewStore(pool, keys, time.Now).Get(ctx, "shop"))
	if len(source.Secrets) != 1 || source.Secrets[0].Number != 2 || source.Fetcher() == nil || !source.HasSecretSetting("password") {
		t.Errorf("read back as %+v", source)
	}
	var everything string
	err = pool.QueryRow(ctx, `
		SELECT (SELECT string_agg(s::text || encode(credentials, 'escape'), '') FROM sources s) || (SELECT string_agg(a::text, '') FROM audit_entries a)`).
		Scan(&everything)
	if err != nil || strings.Contains(everything, "hunter") {
		t.Errorf("a secret is in the clear (%v): %s", err, everything)
	}
}
