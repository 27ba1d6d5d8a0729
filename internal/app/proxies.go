package app

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// behindProxies gives a request its client's address and scheme, as far as trusted proxies vouch for them.
func behindProxies(proxies []netip.Prefix, next http.Handler) http.Handler {
	trusted := func(address netip.Addr) bool {
		return slices.ContainsFunc(proxies, func(prefix netip.Prefix) bool { return prefix.Contains(address.Unmap()) })
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A client can put a scheme in the request line, so it is never taken from there.
		r.URL.Scheme = ""
		if peer, err := netip.ParseAddrPort(r.RemoteAddr); err == nil && trusted(peer.Addr()) {
			r.RemoteAddr = netip.AddrPortFrom(client(r.Header, peer.Addr(), trusted), 0).String()
			if r.Header.Get("X-Forwarded-Proto") == "https" {
				r.URL.Scheme = "https"
			}
		}
		next.ServeHTTP(w, r)
	})
}

// client walks X-Forwarded-For from the right, since everything left of the first stranger is that stranger's word.
func client(header http.Header, peer netip.Addr, trusted func(netip.Addr) bool) netip.Addr {
	for _, hop := range slices.Backward(strings.Split(strings.Join(header.Values("X-Forwarded-For"), ","), ",")) {
		address, err := netip.ParseAddr(strings.TrimSpace(hop))
		if err != nil || !trusted(peer) {
			break
		}
		peer = address.WithZone("")
	}
	return peer
}
