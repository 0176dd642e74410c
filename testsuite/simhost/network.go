package simhost

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
)

// These files hold what DHCP has configured on the private interfaces, in the formats of AddressesPath and RoutesPath.
const (
	leasedAddressesPath = "run/leased_addresses"
	leasedRoutesPath    = "run/leased_routes"
)

// Link is a machine's attachment to a private network.
type Link struct {
	IP, Gateway netip.Addr
	Range       netip.Prefix
}

// Connect sets the machine's private interfaces. As at Hetzner, an interface that is up already keeps the route to its
// network's former range until the next boot.
func (m *Machine) Connect(links []Link) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if slices.Equal(links, m.links) {
		return nil
	}
	m.links = links

	leases := slices.Clone(links)
	for i, link := range links {
		held := slices.IndexFunc(m.leases, func(lease Link) bool { return lease.IP == link.IP })
		if held >= 0 {
			leases[i] = m.leases[held]
		}
	}
	return m.lease(leases)
}

func (m *Machine) lease(leases []Link) error {
	m.leases = leases

	var addresses, routes strings.Builder
	for i, lease := range leases {
		device := fmt.Sprintf("enp%ds0", 7+i)
		fmt.Fprintf(&addresses, "%s/32 dev %s\n", lease.IP, device)
		fmt.Fprintf(&routes, "%s via %s dev %s\n", lease.Range, lease.Gateway, device)
	}
	return errors.Join(m.replace(leasedRoutesPath, routes.String()), m.replace(leasedAddressesPath, addresses.String()))
}

// replace is write for a file that a script may be reading.
func (m *Machine) replace(path, content string) error {
	if err := m.write(path+".next", content); err != nil {
		return err
	}
	return os.Rename(m.Path(path+".next"), m.Path(path))
}

// hasRouteTo reports whether one of the machine's routes to a private range covers the address.
func (m *Machine) hasRouteTo(address string) bool {
	ip, _ := netip.ParseAddr(address) // No range contains the zero value.
	return slices.ContainsFunc(strings.Fields(m.read(leasedRoutesPath)+m.read(RoutesPath)), func(word string) bool {
		destination, err := netip.ParsePrefix(word)
		return err == nil && destination.Contains(ip)
	})
}
