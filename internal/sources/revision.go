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

// Revision is a source as stated by someone who cannot see its credentials.
// A blank API key or secret setting keeps its value.
type Revision struct {
	Policies
	APIKey string
	// Secrets, when nil, stay as they are.
	Secrets []StatedSecret
	// Forget names the credentials to delete: APIKeyName, or a secret setting.
	Forget []string
	// AddressUnstated keeps the API address too, if any credential is kept.
	AddressUnstated bool
	// ForgetIfMoved lets a new API address delete the credentials that are not stated, where it would otherwise be refused.
	ForgetIfMoved bool
	// IfMatch, unless it is empty, refuses the revision if the source has none of these ETags.
	IfMatch []string
}

// StatedSecret is a webhook secret: its value, or else the number of one that is stored.
type StatedSecret struct {
	Value  string
	Number int
}

// Revised returns the Spec that a revision would give the source.
func (s *Source) Revised(revision Revision) (spec Spec, err error) {
	spec = Spec{Policies: revision.Policies, APIKey: revision.APIKey}
	if spec.Secrets, err = s.revisedSecrets(revision.Secrets); err != nil || spec.Provider != s.Provider {
		return spec, err // One provider's API credentials are never offered to another.
	}
	spec.Settings = map[string]string{}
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
	if keepsAny && revision.AddressUnstated {
		spec.APIBaseURL = s.APIBaseURL
	}
	// Otherwise pointing the source at one's own server would reveal what is never shown again.
	fallback := s.Definition.DefaultAPIBaseURL
	if keepsAny && cmp.Or(tidyURL(spec.APIBaseURL), fallback) != cmp.Or(s.APIBaseURL, fallback) {
		if revision.ForgetIfMoved {
			return Spec{Policies: revision.Policies, APIKey: revision.APIKey, Secrets: spec.Secrets}, nil
		}
		return Spec{}, fault.At("api_base_url", fault.New(fault.Invalid, "Stored credentials are never sent to a new API address. Enter them again, or remove them."))
	}
	return spec, nil
}

func (s *Source) revisedSecrets(stated []StatedSecret) ([]string, error) {
	if stated == nil {
		return slices.Clone(s.credentials.Values), nil
	}
	values := make([]string, len(stated))
	for i, secret := range stated {
		values[i] = secret.Value
		if secret.Number == 0 {
			continue
		}
		index := slices.IndexFunc(s.Secrets, func(stored Secret) bool { return stored.Number == secret.Number })
		if index < 0 {
			return nil, fault.New(fault.Invalid, "The source has no stored secret %d to keep. Give the secret itself, as a string.", secret.Number)
		}
		values[i] = s.credentials.Values[index]
	}
	return values, nil
}

func tidyURL(address string) string { return strings.TrimRight(strings.TrimSpace(address), "/") }

// Revise saves a revision. It creates the source if there is none, and then has nothing to keep.
func (s *Store) Revise(ctx context.Context, actor audit.Actor, name string, revision Revision) (*Source, error) {
	return s.save(ctx, actor, name, func(set *Set) (Spec, error) {
		if err := set.checkETag(name, revision.IfMatch); err != nil {
			return Spec{}, err
		}
		return cmp.Or(set.Find(name), &Source{}).Revised(revision)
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
			return Spec{}, fault.At("secret", fault.New(fault.Conflict, "The source already has this secret, as secret %d.", source.Secrets[index].Number))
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
