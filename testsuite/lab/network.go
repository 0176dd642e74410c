package lab

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway/slipway/testsuite/hcloudsim"
)

// veth is a pair of virtual interfaces between a machine and the router. As at Hetzner, the machine has a /32 address,
// and reaches everything else through a gateway.
type veth struct {
	hcloudsim.Link
	device string
	mtu    int
	// stopDHCP is nil if the lab itself has configured the machine's end.
	stopDHCP func()
}

// routerDevice returns the name of the interface at the router's end.
func (c veth) routerDevice() string { return fmt.Sprintf("to%x", c.IP.AsSlice()) }

func (c veth) create(namespace string) error {
	return ip("",
		fmt.Sprintf("link add %s mtu %d type veth peer name %s mtu %[2]d netns %[4]s",
			c.routerDevice(), c.mtu, c.device, namespace),
		fmt.Sprintf("address add %s/32 dev %s", c.Gateway, c.routerDevice()),
		fmt.Sprintf("link set %s up", c.routerDevice()),
		fmt.Sprintf("route replace %s/32 dev %s", c.IP, c.routerDevice()))
}

// configure does for the machine's end what a DHCP client would.
func (c veth) configure(namespace string) error {
	return ip(namespace,
		fmt.Sprintf("address add %s/32 dev %s", c.IP, c.device),
		fmt.Sprintf("link set %s up", c.device),
		fmt.Sprintf("route add %s/32 dev %s", c.Gateway, c.device),
		fmt.Sprintf("route add %s via %s", c.Range, c.Gateway))
}

// netns is a machine's network namespace. It lasts for one boot, as a kernel's routes and rules do.
type netns struct {
	name     string
	cache    cache
	usesDHCP bool
	veths    []veth
}

// usesNetplan reports whether a machine configures its own interfaces, as its image would at Hetzner.
func usesNetplan(config hcloudsim.MachineConfig) bool {
	return strings.HasPrefix(config.Image, "ubuntu-")
}

func newNetns(namespace string, cache cache, config hcloudsim.MachineConfig, links []hcloudsim.Link) (*netns, error) {
	w := &netns{name: namespace, cache: cache, usesDHCP: usesNetplan(config)}
	if err := ip("", "netns add "+namespace); err != nil {
		return nil, err
	}
	var err error
	if !config.NoIPv4 {
		public := hcloudsim.Link{
			IP:      config.IP,
			Gateway: netip.MustParseAddr("172.31.1.1"),
			Range:   netip.MustParsePrefix("0.0.0.0/0"),
		}
		err = w.add(veth{Link: public, device: publicDevice, mtu: 1500})
	}
	err = errors.Join(err, ip(namespace, "link set lo up"), w.connect(links))
	if err != nil {
		return nil, errors.Join(err, w.remove())
	}
	return w, nil
}

const publicDevice = "eth0"

func (w *netns) add(c veth) error {
	err := c.create(w.name)
	switch {
	case err != nil:
	case w.usesDHCP:
		c.stopDHCP, err = startDHCP(w.cache, c)
	default:
		err = c.configure(w.name)
	}
	w.veths = append(w.veths, c)
	return err
}

// serves ignores the range: as at Hetzner, a running machine does not learn that its network has been extended.
func (c veth) serves(link hcloudsim.Link) bool { return c.IP == link.IP }

func (w *netns) connect(links []hcloudsim.Link) error {
	err := w.removeVeths(func(c veth) bool { return c.device != publicDevice && !slices.ContainsFunc(links, c.serves) })
	for _, link := range links {
		if !slices.ContainsFunc(w.veths, func(c veth) bool { return c.serves(link) }) {
			err = errors.Join(err, w.add(veth{Link: link, device: w.freeDevice(), mtu: 1450}))
		}
	}
	return err
}

func (w *netns) freeDevice() string {
	for slot := 7; ; slot++ {
		name := fmt.Sprintf("enp%ds0", slot)
		if !slices.ContainsFunc(w.veths, func(c veth) bool { return c.device == name }) {
			return name
		}
	}
}

func (w *netns) removeVeths(unwanted func(veth) bool) (err error) {
	w.veths = slices.DeleteFunc(w.veths, func(c veth) bool {
		if !unwanted(c) {
			return false
		}
		if c.stopDHCP != nil {
			c.stopDHCP()
		}
		err = errors.Join(err, ip("", "link del "+c.routerDevice()))
		return true
	})
	return err
}

func (w *netns) remove() error {
	return errors.Join(w.removeVeths(func(veth) bool { return true }), ip("", "netns del "+w.name))
}
