package sources

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/catalog"
)

// Limits on a source.
const (
	MaxNameLength = 64
	MaxSecrets    = 10
	maxValueBytes = 4096
)

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// Spec is the whole of a source as an admin states it. Settings include the secret ones.
type Spec struct {
	Policies
	Secrets []string `json:"secrets"`
	APIKey  string   `json:"api_key"`
}

// NewSpec returns a Spec that holds the defaults.
func NewSpec() Spec {
	var spec Spec
	for _, policy := range AllPolicies() {
		_ = policy.Set(&spec.Policies, policy.Default, time.UTC) // A test holds every default to its own policy.
	}
	return spec
}

// spec is the inverse of build, for edits that change one part.
func (s *Source) spec() Spec {
	spec := Spec{Policies: s.Policies, Secrets: slices.Clone(s.credentials.Values), APIKey: s.credentials.APIKey}
	spec.Settings = map[string]string{}
	maps.Copy(spec.Settings, s.Settings)
	maps.Copy(spec.Settings, s.credentials.Settings)
	return spec
}

// Build checks a Spec and returns the source it describes, without saving it.
func Build(name string, spec Spec) (*Source, error) {
	return build(name, spec, &Source{}, time.Now())
}

func build(name string, spec Spec, before *Source, now time.Time) (*Source, error) {
	spec.APIBaseURL = tidyURL(spec.APIBaseURL)
	if err := cmp.Or(checkName(name), spec.checkPolicies(), spec.checkText()); err != nil {
		return nil, err
	}
	source, previous := &Source{Name: name, Policies: spec.Policies, CreatedAt: now}, before.credentials
	var stored map[string]string
	if before.Provider == spec.Provider {
		stored = before.Settings
	}
	source.credentials = credentials{APIKey: strings.TrimSpace(spec.APIKey), LastNumber: previous.LastNumber}
	if err := source.connect(stored); err != nil {
		return nil, err
	}
	for _, value := range spec.Secrets {
		if err := source.addSecret(strings.TrimSpace(value), previous, now); err != nil {
			return nil, err
		}
	}
	source.Secrets = source.credentials.Secrets
	return source, nil
}

// connect makes the adapter, and moves secret settings to the sealed part.
func (s *Source) connect(stored map[string]string) (err error) {
	var found bool
	if s.Definition, found = catalog.Find(s.Provider); !found {
		return fault.New(fault.Invalid, "provider must be one of %s.", strings.Join(catalog.Names(), ", "))
	}
	all := s.spec().Settings
	s.Definition = s.Definition.For(all)
	s.Adapter, err = s.Definition.New(provider.Config{APIKey: s.credentials.APIKey, APIBaseURL: s.APIBaseURL, Settings: all, Stored: stored})
	if err != nil {
		return err
	}
	s.HasAPIKey, s.Secrets = s.credentials.APIKey != "", s.credentials.Secrets
	s.Settings, s.credentials.Settings = map[string]string{}, map[string]string{}
	for _, setting := range s.Definition.Settings {
		switch value := all[setting.Name]; {
		case value == "":
		case setting.Secret:
			s.credentials.Settings[setting.Name] = value
		default:
			s.Settings[setting.Name] = value
		}
	}
	return nil
}

// addSecret keeps the number and date of a secret that the source already had.
func (s *Source) addSecret(value string, previous credentials, now time.Time) error {
	if value == "" {
		return fault.At("secret", fault.New(fault.Invalid, "A webhook secret cannot be empty: anyone could sign with it."))
	}
	if err := s.Adapter.CheckSecret(value); err != nil {
		return fault.At("secret", fault.New(fault.Invalid, "%s", err))
	}
	own := &s.credentials
	if slices.Contains(own.Values, value) {
		return nil
	}
	own.Values = append(own.Values, value)
	if index := slices.Index(previous.Values, value); index >= 0 {
		own.Secrets = append(own.Secrets, previous.Secrets[index])
		return nil
	}
	own.LastNumber++
	own.Secrets = append(own.Secrets, Secret{Number: own.LastNumber, AddedAt: now})
	return nil
}

func checkName(name string) error {
	if len(name) > MaxNameLength || !namePattern.MatchString(name) {
		return fault.At("name", fault.New(fault.Invalid,
			"A source's name must be 1 to %d letters, digits, dots, hyphens or underscores, and start with a letter or digit.", MaxNameLength))
	}
	return nil
}

func (s *Spec) checkPolicies() error {
	if len(s.Secrets) == 0 || len(s.Secrets) > MaxSecrets {
		return fault.At("secret", fault.New(fault.Invalid, "A source needs from 1 to %d webhook secrets.", MaxSecrets))
	}
	for _, policy := range AllPolicies() {
		if err := policy.normalize(&s.Policies); err != nil {
			return err
		}
	}
	if s.APIBaseURL == "" {
		return nil
	}
	base, err := url.Parse(s.APIBaseURL)
	if err != nil || (base.Scheme != "http" && base.Scheme != "https") || base.Host == "" || base.User != nil {
		return fault.At("api_base_url", fault.New(fault.Invalid, "api_base_url must start with https:// or http://, name a host and hold no password."))
	}
	return nil
}

func (s *Spec) checkText() error {
	problems := []error{checkLine(APIKeyName, s.APIKey), checkLine("api_base_url", s.APIBaseURL)}
	for _, secret := range s.Secrets {
		problems = append(problems, checkLine("secret", secret))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Settings)) {
		problems = append(problems, checkLine(provider.SettingField(name), s.Settings[name]))
	}
	return cmp.Or(problems...)
}

func checkLine(field, value string) error {
	if len(value) > maxValueBytes || strings.ContainsFunc(strings.TrimSpace(value), unicode.IsControl) {
		return fault.At(field, fault.New(fault.Invalid, "A secret, key, URL or setting must be one line of at most %d bytes.", maxValueBytes))
	}
	return nil
}
