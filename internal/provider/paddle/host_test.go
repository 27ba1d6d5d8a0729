package paddle_test

import (
	"testing"

	"tallyhook/internal/provider"
	"tallyhook/internal/provider/paddle"
)

func TestTheKeyOrTheHostTellsASandbox(t *testing.T) {
	const liveHost, sandboxHost = "api.paddle.com", "sandbox-api.paddle.com"
	for _, c := range []struct {
		key, address, host string
		sandbox            bool
	}{
		{"pdl_live_apikey_1", "", liveHost, false},
		{" pdl_sdbx_apikey_1", "", sandboxHost, true},
		{"pdl_sdbx_apikey_1", "http://127.0.0.1:9000", "127.0.0.1", true},
		{"an older key", "https://Sandbox-API.paddle.com/", sandboxHost, true},
		{"", "http://127.0.0.1:9000/sandbox-api.paddle.com", "127.0.0.1", false},
	} {
		if host, sandbox := paddle.HostOf(provider.Config{APIKey: c.key, APIBaseURL: c.address}); host != c.host || sandbox != c.sandbox {
			t.Errorf("%q at %q gave %s, %t", c.key, c.address, host, sandbox)
		}
	}
}
