package ssh

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/activities/internal/shell"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/model/task/workfolder"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// addressWait is how long one login waits for the private address. DHCP mostly takes less.
const addressWait = 5 * time.Second

// statusNoAddress ends a script on a host that lacks its private address.
const statusNoAddress = "no_address"

// awaitPrivateNetwork fails as NotReady if the host does not get its private address soon. It reports whether the
// host's route to networkRange dates from before that range was extended. Either argument may be empty.
func awaitPrivateNetwork(
	ctx context.Context, sh shell.Shell, target sshtarget.Target, privateIP, networkRange string,
) (lacksRoute bool, err error) {
	if privateIP == "" {
		return false, nil
	}

	missing, err := missingItems(ctx, sh, target, addressWait, privateIP, protocol.GuestConfig{Route: networkRange})
	if slices.Contains(missing, privateItem+privateIP) {
		return false, noAddressError(privateIP)
	}
	return len(missing) > 0, err
}

// addressCheck returns code that ends a script if the host lacks its private address, as it may after a reboot.
func addressCheck(privateIP string) shell.Script {
	const check = `has_address %s || { printf '\nslipway: %s\n'; exit; }` + "\n"
	return shell.NewStandaloneScript(
		sourceOf("has_address.sh") + fmt.Sprintf(check, text.ShellQuote(privateIP), statusNoAddress))
}

func noAddressError(privateIP string) error {
	return failure.NotReady.Errorf("no interface of the server has its private address %s", privateIP)
}

// CheckNetwork describes each address and route that a Hetzner server should have, and lacks. It changes nothing.
func (p Prober) CheckNetwork(ctx context.Context, server *protocol.ServerState) ([]string, error) {
	var guest protocol.GuestConfig
	if server.Guest != nil {
		guest = *server.Guest
	}
	if server.RequiredIP() == "" && len(guest.FloatingIPs) == 0 {
		return nil, nil
	}

	ctx, cancel := context.WithTimeout(ctx, probeOverhead)
	defer cancel()
	missing, err := missingItems(ctx, p.shell, server.Target(), 0, server.RequiredIP(), guest)

	var descriptions []string
	for _, item := range missing {
		descriptions = append(descriptions, describeItem(item))
	}
	return descriptions, err
}

func describeItem(item string) string {
	kind, value, _ := strings.Cut(item, "=")
	switch kind + "=" {
	case privateItem:
		return "its private address " + value
	case addressItem:
		address, _, _ := strings.Cut(value, "/")
		return "the floating IP " + address
	case routeItem:
		destination, _, _ := strings.Cut(value, ",")
		return "the route to " + destination
	default:
		return "the default route via " + value
	}
}

// missingItems runs check_network.sh, over the connection that is open already.
func missingItems(
	ctx context.Context, sh shell.Shell, target sshtarget.Target, wait time.Duration, privateIP string,
	guest protocol.GuestConfig,
) ([]string, error) {
	items, err := networkItems(guest)
	if err != nil {
		return nil, failure.Permanent.Wrap(err)
	}
	if privateIP != "" {
		items = slices.Insert(items, 0, privateItem+privateIP)
	}

	response, err := sh.Run(ctx, target, shell.Call{
		Script:   script("check_network.sh"),
		Args:     append([]string{workfolder.Tenths(text.Duration(wait))}, items...),
		ReadOnly: true,
	})
	if err != nil {
		return nil, err
	}
	return strings.Fields(response.Status.Detail()), nil
}
