package paypal_test

import (
	"net/url"
	"strings"
	"testing"

	"tallyhook/internal/provider/paypal"
)

func TestOnlyPayPalsOwnAddressesAndThoseUnderTheBaseAreFetched(t *testing.T) {
	const liveBaseURL, sandboxBaseURL = "https://api-m.paypal.com", "https://api-m.sandbox.paypal.com"
	const own, proxy = "https://api.paypal.com/v1/notifications/certs/CERT-360caa42-fca2a594", "http://127.0.0.1:8080/paypal"
	for _, c := range []struct{ base, named, want string }{
		{liveBaseURL, own, own},
		{sandboxBaseURL, "https://api.sandbox.paypal.com/v1/notifications/certs/CERT-1", "https://api.sandbox.paypal.com/v1/notifications/certs/CERT-1"},
		{proxy, own, proxy + "/v1/notifications/certs/CERT-360caa42-fca2a594"},
		{proxy, proxy + "/certs/signer.pem", proxy + "/certs/signer.pem"},
	} {
		base, _ := url.Parse(c.base)
		if got, allowed := paypal.CertificateAddress(c.named, base); !allowed || got != c.want {
			t.Errorf("with the base %s, %s is fetched from %q", c.base, c.named, got)
		}
	}
	refused := []string{
		"", "urn:tallyhook:test-certificate", own + "?x=1", own + "#x", own + "/more", own + "\n", own + "%2F..", own + strings.Repeat("a", 500),
		"https://api.paypal.com/v1/notifications/certs/", "https://api.paypal.com/v1/notifications/certs/..",
		"https://api.paypal.com/v1/notifications/certs/../../oauth2/token", liveBaseURL + "/v1/oauth2/token",
		proxy + "-other/cert", proxy + "/../cert", proxy + "/%2e%2e/cert", proxy + "//cert", proxy + "/cert?to=elsewhere",
		"http://127.0.0.1:8080/cert", "http://127.0.0.1:80801/paypal/cert", "http://127.0.0.1:8080@other.example/paypal/cert",
	}
	for _, origin := range []string{
		"http://api.paypal.com", "https://api.paypal.com:8443", "https://api.paypal.com.other.example", "https://api.paypal.com@other.example",
		"https://user@api.paypal.com", "https://notapi.paypal.com", "https://www.paypal.com", "https://other.example/api.paypal.com", `https://api.paypal.com\@other.example`,
	} {
		refused = append(refused, origin+"/v1/notifications/certs/CERT-1")
	}
	for _, text := range []string{liveBaseURL, proxy} {
		base, _ := url.Parse(text)
		for _, named := range refused {
			if got, allowed := paypal.CertificateAddress(named, base); allowed {
				t.Errorf("with the base %s, %q is fetched from %s", base, named, got)
			}
		}
	}
}
