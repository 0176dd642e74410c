package ssh

import (
	"context"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/slipway/slipway/activities/internal/shell"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// endOfInput ends the input of a script that would otherwise take a cut-off input for a shorter configuration.
const endOfInput = "# end\n"

// The prefixes of the items that boot_network.sh and check_network.sh take. Only the latter knows privateItem.
const (
	gatewayItem = "gateway="
	natItem     = "nat="
	addressItem = "address="
	routeItem   = "route="
	privateItem = "private="
)

// configureGuest makes a server's floating IPs, routes and mounts match the request, both at once and after each boot.
func (m machines) configureGuest(
	ctx context.Context, request protocol.ConfigureGuestRequest,
) (changed bool, err error) {
	calls, err := guestCalls(request.GuestConfig)
	if err != nil {
		return false, failure.Permanent.Wrap(err)
	}

	for _, call := range calls {
		// Growing a large file system can take long.
		response, err := m.shell.RunWithoutTimeout(ctx, shell.AsRoot(request.Target), call)
		if err != nil {
			return false, err
		}
		switch response.Status.Kind() {
		case "waiting":
			return false, failure.NotReady.Errorf("the server does not see %s yet", response.Status.Detail())
		case "changed":
			changed = true
		}
	}
	return changed, nil
}

func guestCalls(guest protocol.GuestConfig) ([]shell.Call, error) {
	items, err := networkItems(guest)
	if err != nil {
		return nil, err
	}
	fstab, err := fstabLines(guest.Mounts)
	if err != nil {
		return nil, err
	}

	// boot_network.sh is installed on the server with its comments, so any edit to it counts as a change there.
	network := shell.Call{
		Script: script("guest_network.sh"),
		Args:   append([]string{etcDir}, items...),
		Stdin:  strings.NewReader(sourceOf("boot_network.sh") + endOfInput),
	}
	mounts := shell.Call{
		Script: script("guest_mounts.sh"),
		Args:   []string{etcDir},
		Stdin:  strings.NewReader(fstab + endOfInput),
	}
	return []shell.Call{network, mounts}, nil
}

// networkItems returns the arguments of boot_network.sh. They need no quoting, either in a shell or in a systemd unit.
func networkItems(guest protocol.GuestConfig) ([]string, error) {
	var items []string
	if guest.Gateway != "" {
		gateway, err := netip.ParseAddr(guest.Gateway)
		if err != nil || !gateway.Is4() {
			return nil, fmt.Errorf("the gateway %q is not an IPv4 address", guest.Gateway)
		}
		items = append(items, gatewayItem+gateway.String())
	}

	if guest.NATFor != "" {
		network, err := netip.ParsePrefix(guest.NATFor)
		if err != nil || !network.Addr().Is4() {
			return nil, fmt.Errorf("the range %q to do NAT for is not an IPv4 range", guest.NATFor)
		}
		items = append(items, natItem+network.Masked().String())
	}

	for _, address := range slices.Sorted(slices.Values(guest.FloatingIPs)) {
		ip, err := netip.ParseAddr(address)
		if err != nil || ip.Zone() != "" {
			return nil, fmt.Errorf("the floating IP %q is not a single address", address)
		}
		items = append(items, addressItem+netip.PrefixFrom(ip, ip.BitLen()).String())
	}

	// This comes last, because at boot the script stops at the first item that has to wait for the private interface.
	if guest.Route != "" {
		network, err := netip.ParsePrefix(guest.Route)
		if err != nil || !network.Addr().Is4() {
			return nil, fmt.Errorf("the network's range %q is not an IPv4 range", guest.Route)
		}
		extended := desired.HetznerNetwork{Range: network}
		items = append(items, fmt.Sprintf("%s%s,%s", routeItem, network, extended.Gateway()))
	}
	return items, nil
}

// fstabLines lists each mount point before those inside it. The option x-slipway marks a line as Slipway's.
func fstabLines(mounts []protocol.Mount) (string, error) {
	const options = "defaults,discard,nofail,X-mount.mkdir,x-slipway"
	byPath := func(a, b protocol.Mount) int { return strings.Compare(path.Clean(a.Path), path.Clean(b.Path)) }

	var lines strings.Builder
	isTaken := map[string]bool{}
	for _, mount := range slices.SortedFunc(slices.Values(mounts), byPath) {
		mountPoint := path.Clean(mount.Path)
		if isTaken[mountPoint] {
			return "", fmt.Errorf("two volumes are to be mounted at %s; give each its own folder", mountPoint)
		}
		isTaken[mountPoint] = true
		if err := checkMount(mount); err != nil {
			return "", err
		}

		escaped := strings.ReplaceAll(mountPoint, " ", `\040`)
		fmt.Fprintf(&lines, "%s %s %s %s 0 0\n", mount.Device, escaped, mount.Format, options)
	}
	return lines.String(), nil
}

func checkMount(mount protocol.Mount) error {
	fitsInFstab := func(field string) bool {
		return !strings.Contains(field, `\`) && !strings.ContainsFunc(field, unicode.IsControl)
	}
	mountPoint := path.Clean(mount.Path)
	isBelowRoot := path.IsAbs(mountPoint) && mountPoint != "/"
	isDevice := strings.HasPrefix(mount.Device, "/dev/") && !strings.Contains(mount.Device, " ")

	switch {
	case !isBelowRoot || !fitsInFstab(mountPoint) || strings.HasSuffix(mountPoint, " "):
		return fmt.Errorf("cannot mount a volume at %q; "+
			"use an absolute path below / with no backslash, control character or final space", mount.Path)
	case !isDevice || !fitsInFstab(mount.Device):
		return fmt.Errorf("the volume for %s has no usable device: %q", mountPoint, mount.Device)
	case mount.Format != "ext4" && mount.Format != "xfs":
		return fmt.Errorf("the volume for %s has the format %q; use ext4 or xfs", mountPoint, mount.Format)
	default:
		return nil
	}
}
