package sources

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/provider"
)

// APIKeyName stands for the API key in Revision.Forget.
const APIKeyName = "api_key"

// Revision is an edit by someone who cannot see the credentials: a blank API key
// or secret setting keeps its value, and the webhook secrets are left alone.
type Revision struct {
	Spec
	// Forget names the credentials to delete: APIKeyName, or a secret setting.
	Forget []string
}

// Revised returns the Spec that a revision would give the source.
func (s *Source) Revised(revision Revision) (Spec, error) {
	spec := Spec{Policies: revision.Policies, Secrets: slices.Clone(s.credentials.Values)}
	spec.Provider, spec.Settings = s.Provider, map[string]string{}
	maps.Copy(spec.Settings, revision.Settings)
	keepsAny := false
	revised := func(name, typed, stored string) string {
		if typed != "" || slices.Contains(revision.Forget, name) {
			return typed
		}
		keepsAny = keepsAny || stored != ""
		return stored
	}
	spec.APIKey = revised(APIKeyName, revision.APIKey, s.credentials.APIKey)
	for name, stored := range s.credentials.Settings {
		spec.Settings[name] = revised(name, spec.Settings[name], stored)
	}
	// Otherwise pointing the source at one's own server would reveal what is never shown again.
	fallback := s.Definition.DefaultAPIBaseURL
	if keepsAny && cmp.Or(tidyURL(spec.APIBaseURL), fallback) != cmp.Or(s.APIBaseURL, fallback) {
		return Spec{}, fault.New(fault.Invalid, "Stored credentials are never sent to a new API address. Enter them again, or remove them.")
	}
	return spec, nil
}

func tidyURL(address string) string { return strings.TrimRight(strings.TrimSpace(address), "/") }

// Revise saves a revision.
func (s *Store) Revise(ctx context.Context, actor audit.Actor, name string, revision Revision) (*Source, error) {
	return s.save(ctx, actor, name, func(set *Set) (Spec, error) {
		source, err := set.Get(name)
		if err != nil {
			return Spec{}, err
		}
		return source.Revised(revision)
	})
}

// AddSecret accepts one more webhook secret, beside those that the source has.
func (s *Store) AddSecret(ctx context.Context, actor audit.Actor, name, secret string) (Secret, error) {
	saved, err := s.save(ctx, actor, name, func(set *Set) (Spec, error) {
		source, err := set.Get(name)
		if err != nil {
			return Spec{}, err
		}
		if index := slices.Index(source.credentials.Values, strings.TrimSpace(secret)); index >= 0 {
			return Spec{}, fault.New(fault.Conflict, "The source already has this secret, as secret %d.", source.Secrets[index].Number)
		}
		return source.Changed(func(spec *Spec) { spec.Secrets = append(spec.Secrets, secret) }), nil
	})
	if err != nil {
		return Secret{}, err
	}
	return saved.Secrets[len(saved.Secrets)-1], nil
}

// HasAPI reports whether an API key is of any use with a provider.
func HasAPI(definition provider.Definition) bool {
	adapter, _ := definition.New(provider.Config{}) // Every provider works with its defaults.
	_, fetches := adapter.(provider.Fetcher)
	_, lists := adapter.(provider.Lister)
	return fetches || lists
}
