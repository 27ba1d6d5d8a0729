package sources_test

import (
	"encoding/json"
	"testing"

	"github.com/tidwall/gjson"

	"tallyhook/internal/dev/expect"
	"tallyhook/internal/sources"
)

func TestEveryPolicyAcceptsItsDefaultAndNamesItsJSONField(t *testing.T) {
	spec := sources.NewSpec()
	spec.Provider, spec.Secrets = "stripe", []string{"whsec_1"}
	source, err := sources.Build("shop", spec)
	expect.NoError(t, err)
	encoded, err := json.Marshal(source)
	expect.NoError(t, err)
	for _, policy := range sources.AllPolicies() {
		if got := gjson.GetBytes(encoded, policy.Name).String(); got != policy.Default {
			t.Errorf("%s is %q in JSON, want its default %q", policy.Name, got, policy.Default)
		}
		if policy.Words(source) == "" {
			t.Errorf("%s has no words for the source's page", policy.Name)
		}
	}
}
