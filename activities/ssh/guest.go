package ssh

import (
	"context"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// etcDir tells a script where the system is. Its other paths are taken from the folder above.
const etcDir = "/etc/"

func (a *activities) configureGuest(ctx context.Context, order protocol.ConfigureGuestRequest) (changed bool, err error) {
	calls, err := guestCalls(order.GuestConfig)
	if err != nil {
		return false, failure.Permanent.Wrap(err)
	}
	order.Target.Sudo = true
	for _, call := range calls {
		// Growing a large file system takes its time.
		r, err := a.shell.await(ctx, order.Target, call)
		if err != nil {
			return false, err
		}
		if r.words[0] == "waiting" {
			return false, failure.NotReady.Errorf("the server does not see %s yet", strings.Join(r.words[1:], " "))
		}
		changed = changed || r.words[0] == "changed"
	}
	return changed, nil
}

func (a *activities) sealImage(ctx context.Context, target protocol.Target) (protocol.None, error) {
	defer a.shell.pool.Disconnect(target)
	target.Sudo = true
	_, err := a.shell.await(ctx, target, invocation{script: "seal_image.sh", inDir: true, args: []string{etcDir, target.User}})
	return protocol.None{}, err
}

func guestCalls(guest protocol.GuestConfig) ([]invocation, error) {
	items, err := networkItems(guest)
	if err != nil {
		return nil, err
	}
	lines, err := fstabLines(guest.Mounts)
	if err != nil {
		return nil, err
	}
	bootScript, err := scripts.ReadFile("scripts/boot_network.sh")
	// Each input ends with a line "# end", so that one cut short is not taken for a wish to have less.
	return []invocation{
		{script: "guest_network.sh", args: append([]string{etcDir}, items...), stdin: strings.NewReader(string(bootScript) + "# end\n")},
		{script: "guest_mounts.sh", args: []string{etcDir}, stdin: strings.NewReader(lines + "# end\n")},
	}, err
}

// networkItems returns words that need no quoting, neither in a shell nor in a systemd unit.
func networkItems(guest protocol.GuestConfig) (items []string, err error) {
	if guest.Gateway != "" {
		gateway, err := netip.ParseAddr(guest.Gateway)
		if err != nil || !gateway.Is4() {
			return nil, fmt.Errorf("the gateway %q is not an IPv4 address", guest.Gateway)
		}
		items = append(items, "gateway="+gateway.String())
	}
	if guest.NATFor != "" {
		network, err := netip.ParsePrefix(guest.NATFor)
		if err != nil || !network.Addr().Is4() {
			return nil, fmt.Errorf("the range %q to do NAT for is not an IPv4 range", guest.NATFor)
		}
		items = append(items, "nat="+network.Masked().String())
	}
	for _, text := range slices.Sorted(slices.Values(guest.FloatingIPs)) {
		ip, err := netip.ParseAddr(text)
		if err != nil || ip.Zone() != "" {
			return nil, fmt.Errorf("the floating IP %q is not a single address", text)
		}
		items = append(items, "address="+netip.PrefixFrom(ip, ip.BitLen()).String())
	}
	return items, nil
}

// fstabLines puts a folder before those inside it. The option x-slipway marks a line as Slipway's.
func fstabLines(mounts []protocol.Mount) (string, error) {
	unfit := func(r rune) bool { return r == '\\' || unicode.IsControl(r) }
	var lines strings.Builder
	seen := map[string]bool{}
	for _, m := range slices.SortedFunc(slices.Values(mounts), func(a, b protocol.Mount) int { return strings.Compare(path.Clean(a.Path), path.Clean(b.Path)) }) {
		folder := path.Clean(m.Path)
		switch {
		case !path.IsAbs(folder) || folder == "/" || strings.ContainsFunc(folder, unfit) || strings.HasSuffix(folder, " "):
			return "", fmt.Errorf("cannot mount a volume at %q; use an absolute path below / with no backslash, control character or final space", m.Path)
		case seen[folder]:
			return "", fmt.Errorf("two volumes are to be mounted at %s; give each its own folder", folder)
		case !strings.HasPrefix(m.Device, "/dev/") || strings.ContainsFunc(m.Device, unfit) || strings.Contains(m.Device, " "):
			return "", fmt.Errorf("the volume for %s has no usable device: %q", folder, m.Device)
		case m.Format != "ext4" && m.Format != "xfs":
			return "", fmt.Errorf("the volume for %s has the format %q; use ext4 or xfs", folder, m.Format)
		}
		seen[folder] = true
		fmt.Fprintf(&lines, "%s %s %s defaults,discard,nofail,X-mount.mkdir,x-slipway 0 0\n", m.Device, strings.ReplaceAll(folder, " ", `\040`), m.Format)
	}
	return lines.String(), nil
}
