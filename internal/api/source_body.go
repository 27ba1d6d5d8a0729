package api

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/sources"
)

// sourceBody takes every field of a Source, so that what GET gave can be PUT back.
type sourceBody struct {
	sources.Policies
	APIBaseURL *string        `json:"api_base_url" doc:"Replaces the provider's whole base URL. If omitted, it is kept as long as a stored credential is kept."`
	Secrets    []statedSecret `json:"secrets" doc:"Each is a secret, or an object as GET gives it, which keeps the stored one of that number. If omitted, all are kept. A new source needs one."`
	APIKey     statedText     `json:"api_key" doc:"If omitted, it is unchanged. An empty string or null removes it."`

	Name       string    `json:"name" readOnly:"true" doc:"If given, it must equal the name in the path."`
	HasAPIKey  bool      `json:"has_api_key" readOnly:"true"`
	CreatedAt  time.Time `json:"created_at" readOnly:"true"`
	WebhookURL string    `json:"webhook_url" readOnly:"true"`
}

// TransformSchema adds the policies' descriptions and the limit on secrets.
func (sourceBody) TransformSchema(_ huma.Registry, schema *huma.Schema) *huma.Schema {
	secrets := schema.Properties["secrets"]
	secrets.MinItems, secrets.MaxItems = new(1), new(sources.MaxSecrets)
	schema.Properties["settings"].Description = "The provider's own settings. An omitted secret setting is kept, and an empty string removes it. " +
		"Any other empty setting has its default, and - clears a path or a list. A custom source names its preset in preset, and its rules in keys such as rule.1.record."
	return describePolicies(schema)
}

func (b sourceBody) revision() sources.Revision {
	revision := sources.Revision{Policies: b.Policies, APIKey: b.APIKey.text, AddressUnstated: b.APIBaseURL == nil}
	if b.APIBaseURL != nil {
		revision.APIBaseURL = *b.APIBaseURL
	}
	// Whatever is stated replaces what is stored, even if it is empty.
	if b.APIKey.stated {
		revision.Forget = append(revision.Forget, sources.APIKeyName)
	}
	for name := range b.Settings {
		revision.Forget = append(revision.Forget, name)
	}
	// Release 1 took only such a body, and let it move a source to a new address without its key.
	revision.ForgetIfMoved = b.Secrets != nil && !b.HasAPIKey && !slices.ContainsFunc(b.Secrets, func(s statedSecret) bool { return s.Number != 0 })
	if b.Secrets != nil {
		revision.Secrets = make([]sources.StatedSecret, len(b.Secrets))
		for i, secret := range b.Secrets {
			revision.Secrets[i] = sources.StatedSecret(secret)
		}
	}
	return revision
}

// statedText tells a field that is left out from one that is null, which a pointer cannot.
type statedText struct {
	stated bool
	text   string
}

func (s *statedText) UnmarshalJSON(data []byte) error {
	s.stated = true
	return json.Unmarshal(data, &s.text)
}

// Schema describes it as the string that it is in JSON.
func (statedText) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeString, Nullable: true}
}

type statedSecret sources.StatedSecret

func (s *statedSecret) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &s.Value) == nil {
		return nil
	}
	var stored sources.Secret
	if json.Unmarshal(data, &stored) != nil || stored.Number < 1 {
		return fault.New(fault.Invalid, `Each of the secrets must be a string, or name a stored one, as {"number": 1} does.`)
	}
	s.Number = stored.Number
	return nil
}

// Schema describes both of its forms.
func (statedSecret) Schema(huma.Registry) *huma.Schema {
	stored := &huma.Schema{Type: huma.TypeObject, Properties: map[string]*huma.Schema{"number": {Type: huma.TypeInteger}}}
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeString}, stored}}
}
