package paypal

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	certificatesPath = "/v1/notifications/certs/"
	// maxAddressBytes is PayPal's own limit for a certificate's URL.
	maxAddressBytes = 500
)

// plainPath has no escape, query or segment of dots, so it means the same to every server.
var plainPath = regexp.MustCompile(`^[A-Za-z0-9_-][A-Za-z0-9._-]*(/[A-Za-z0-9_-][A-Za-z0-9._-]*)*$`)

// CertificateAddress returns where to fetch the certificate that a request names, and false if it may not be fetched.
// It must be one of PayPal's own or lie under the source's API base URL. Addresses are compared as text, which leaves
// no room for two parsers to disagree. A source whose API is elsewhere, as behind a proxy, gets PayPal's own from there too.
func CertificateAddress(named string, base *url.URL) (string, bool) {
	if len(named) > maxAddressBytes {
		return "", false
	}
	hosts := slices.Concat(liveHosts(), sandboxHosts())
	isDirect := slices.Contains(hosts, strings.ToLower(base.Hostname()))
	for _, host := range hosts {
		name, isPayPals := strings.CutPrefix(named, "https://"+host+certificatesPath)
		switch {
		case !isPayPals || !plainPath.MatchString(name) || strings.Contains(name, "/"):
		case isDirect:
			return named, true
		default:
			return base.String() + certificatesPath + name, true
		}
	}
	if path, isUnder := strings.CutPrefix(named, base.String()+"/"); isUnder && !isDirect && plainPath.MatchString(path) {
		return named, true
	}
	return "", false
}
