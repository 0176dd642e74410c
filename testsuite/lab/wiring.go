package lab

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/slipway/slipway/testsuite/hcloudsim"
)

// cable joins a machine to the router. As at Hetzner, the machine has a /32, and reaches all else through a gateway.
type cable struct {
	hcloudsim.Link
	device string
	mtu    int
}

// far is the name of the router's end.
func (c cable) far() string { return fmt.Sprintf("to%x", c.IP.AsSlice()) }

func (c cable) plug(namespace string) error {
	err := ip("",
		fmt.Sprintf("link add %s mtu %d type veth peer name %s mtu %[2]d netns %[4]s", c.far(), c.mtu, c.device, namespace),
		fmt.Sprintf("address add %s/32 dev %s", c.Gateway, c.far()),
		fmt.Sprintf("link set %s up", c.far()),
		fmt.Sprintf("route replace %s/32 dev %s", c.IP, c.far()))
	if err != nil {
		return err
	}
	return ip(namespace,
		fmt.Sprintf("address add %s/32 dev %s", c.IP, c.device),
		fmt.Sprintf("link set %s up", c.device),
		fmt.Sprintf("route add %s/32 dev %s", c.Gateway, c.device),
		fmt.Sprintf("route add %s via %s", c.Range, c.Gateway))
}

// wiring is a machine's network namespace. It lasts for one boot, as a kernel's routes and rules do.
type wiring struct {
	namespace string
	cables    []cable
}

func newWiring(namespace string, blueprint hcloudsim.Blueprint, links []hcloudsim.Link) (*wiring, error) {
	w := &wiring{namespace: namespace}
	if err := ip("", "netns add "+namespace); err != nil {
		return nil, err
	}
	var err error
	if !blueprint.NoIPv4 {
		public := hcloudsim.Link{IP: blueprint.IP, Gateway: netip.MustParseAddr("172.31.1.1"), Range: netip.MustParsePrefix("0.0.0.0/0")}
		err = w.add(cable{Link: public, device: publicDevice, mtu: 1500})
	}
	err = errors.Join(err, ip(namespace, "link set lo up"), w.connect(links))
	if err != nil {
		return nil, errors.Join(err, w.remove())
	}
	return w, nil
}

const publicDevice = "eth0"

func (w *wiring) add(c cable) error {
	w.cables = append(w.cables, c)
	return c.plug(w.namespace)
}

func (w *wiring) connect(links []hcloudsim.Link) error {
	err := w.unplug(func(c cable) bool { return c.device != publicDevice && !slices.Contains(links, c.Link) })
	for _, link := range links {
		if !slices.ContainsFunc(w.cables, func(c cable) bool { return c.Link == link }) {
			err = errors.Join(err, w.add(cable{Link: link, device: w.freeDevice(), mtu: 1450}))
		}
	}
	return err
}

func (w *wiring) freeDevice() string {
	for slot := 7; ; slot++ {
		name := fmt.Sprintf("enp%ds0", slot)
		if !slices.ContainsFunc(w.cables, func(c cable) bool { return c.device == name }) {
			return name
		}
	}
}

func (w *wiring) unplug(unwanted func(cable) bool) (err error) {
	w.cables = slices.DeleteFunc(w.cables, func(c cable) bool {
		if !unwanted(c) {
			return false
		}
		err = errors.Join(err, ip("", "link del "+c.far()))
		return true
	})
	return err
}

func (w *wiring) remove() error {
	return errors.Join(w.unplug(func(cable) bool { return true }), ip("", "netns del "+w.namespace))
}
