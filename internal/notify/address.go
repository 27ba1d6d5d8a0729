package notify

import (
	"errors"
	"net/netip"
	"syscall"
)

var errRefusedAddress = errors.New("the address is link-local or a cloud metadata service")

// isRefused reports whether an address could hand out the credentials of the host.
// Loopback and private addresses are allowed: that is where a merchant's app often runs.
func isRefused(address netip.Addr) bool {
	address = address.WithZone("").Unmap()
	if netip.MustParsePrefix("64:ff9b::/96").Contains(address) { // NAT64 reaches the IPv4 address inside.
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	switch address.String() {
	case "fd00:ec2::254", "fd00:ec2::23", // AWS
		"fd20:ce::254",    // Google Cloud
		"168.63.129.16",   // Azure
		"100.100.100.200", // Alibaba Cloud
		"192.0.0.192":     // Oracle Cloud
		return true
	}
	return address.IsLinkLocalUnicast() || address.IsLinkLocalMulticast()
}

// checkDial sees the address after the name is resolved, so DNS cannot get around it.
func checkDial(_, hostPort string, _ syscall.RawConn) error {
	address, err := netip.ParseAddrPort(hostPort)
	if err != nil {
		return err
	}
	if isRefused(address.Addr()) {
		return errRefusedAddress
	}
	return nil
}
