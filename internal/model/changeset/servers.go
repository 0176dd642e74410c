package changeset

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

// DetailSetLabels is the detail of a server whose labels differ.
const DetailSetLabels = "set its labels"

// decideServer settles whether a server is bought, replaced, resized or left as it is.
func (b *builder) decideServer(i int, host *desired.Host) {
	known, machine, orders := b.Records[i], b.machines[i], &b.orders[i]
	namesake := inventory.ByName(b.project.Servers, b.cloudName(host.Name))
	for _, server := range []*inventory.Server{machine, namesake} {
		if server == nil {
			continue
		}
		if err := b.owner.Check("server "+server.Name, server.Labels); err != nil {
			b.refuse("%v", err)
			return
		}
	}
	switch {
	case namesake != nil && namesake != machine && (known.ProviderID != 0 || known.HetznerName == ""):
		b.refuse("server %s has the cluster's labels, but this state does not know it; if the state is from a backup, run slipway state recover", namesake.Name)
	case namesake != nil && machine == nil:
		// The order goes out again, is refused for its name, and finds the server.
		b.machines[i] = namesake
		b.purchase(i, host)
		orders.Create.BakedTasks = bakedInto(*cmp.Or(inventory.ByID(b.project.Images, namesake.ImageID), &inventory.Image{}))
	case machine == nil:
		orders.GoneID = known.ProviderID
		b.purchase(i, host)
	case slices.Contains(b.Replace, host.Name):
		orders.ReplaceID = machine.ID
		if host.Protect || b.wasProtected(host) {
			b.refuse("protect is set on %s, so it is not replaced; apply it with protect: false first", host.Name)
		}
		b.doom(i)
		b.purchase(i, host)
	default:
		b.compareServer(i, host, machine)
	}
}

func (b *builder) wasProtected(host *desired.Host) bool {
	return slices.ContainsFunc(b.State.Roster, func(m cluster.Member) bool { return m.Protect && (m.Name == host.Name || m.Name == host.RenamedFrom) })
}

// stays returns a member's machine, unless a new one is to take its place.
func (b *builder) stays(i int) *inventory.Server {
	if b.orders[i].ReplaceID != 0 {
		return nil
	}
	return b.machines[i]
}

// compareServer orders a resize, and warns of the differences that only a new server can make up.
func (b *builder) compareServer(i int, host *desired.Host, machine *inventory.Server) {
	order := host.Hetzner
	differs := func(what, actual, wanted string) {
		b.warn("%s: its %s is %s, but the spec says %s; only a new server can change that: slipway apply --replace %[1]s", host.Name, what, actual, wanted)
	}
	if order.Location != "" && !isID(order.Location) && order.Location != machine.Location {
		differs("location", machine.Location, order.Location)
	}
	actual, same := b.sameImage(order, machine)
	if !same {
		differs("image", actual, order.Image)
	}
	if order.PrivateOnly == machine.IsPublic() {
		differs("public_ip", strconv.FormatBool(machine.IsPublic()), strconv.FormatBool(!order.PrivateOnly))
	}
	if machine.Status == "off" && !b.Records[i].AwaitsPowerOn {
		b.warn("%s is off at Hetzner, so its part of the run will fail; start it, or use --exclude %[1]s", host.Name)
	}
	present := b.project.FindType(machine.Type)
	if slices.ContainsFunc(order.Types(), func(word string) bool { return word == machine.Type || present != nil && present.HasNameOrID(word) }) {
		return
	}
	wanted, fault := b.offered(order.Type, machine.Location)
	switch {
	case fault != "":
		b.refuse("%s: %s", subject(host), fault)
	case wanted.Architecture != machine.Architecture:
		b.refuse("%s cannot be resized from %s to %s, which has another architecture; replace it: slipway apply --replace %[1]s", host.Name, machine.Type, wanted.Name)
	case wanted.Disk < machine.Disk:
		b.refuse("%s cannot be resized to %s, whose disk of %d GB is smaller than its own %d GB; replace it: slipway apply --replace %[1]s", host.Name, wanted.Name, wanted.Disk, machine.Disk)
	default:
		b.orders[i].ResizeTo, b.orders[i].StatusBefore = wanted.Name, machine.Status
	}
}

func isID(word string) bool { return strings.Trim(word, "0123456789") == "" }

// sameImage takes an image that is gone for the right one, and any build of a golden image for that image.
func (b *builder) sameImage(order *desired.HetznerServer, machine *inventory.Server) (actual string, same bool) {
	actual = machine.Image
	image := inventory.ByID(b.project.Images, machine.ImageID)
	if image != nil && actual == "" {
		actual = cmp.Or(image.Labels[ownership.LabelImage], strconv.FormatInt(image.ID, 10))
	}
	return actual, actual == "" || order.Image == actual || order.Image == strconv.FormatInt(machine.ImageID, 10)
}

func (b *builder) describeServer(i int, host *desired.Host, lifted []string) {
	known, orders, machine := b.Records[i], b.orders[i], b.machines[i]
	change := Change{Action: Update, Kind: inventory.KindServer, Name: b.cloudName(host.Name)}
	if machine != nil {
		change.ID = machine.ID
	}
	switch {
	case known.Unrecovered && orders.Create == nil:
		b.refuse("what %s has installed is unknown, since its markers could not be read; run slipway state recover again, or use --exclude %[1]s", host.Name)
	case orders.Create != nil:
		b.describePurchase(i, host, &change)
	case host.Hetzner == nil && known.Dir == "":
		change = Change{Action: Adopt, Kind: KindHost, Name: host.Name, Details: []string{"the existing host at " + host.Address}}
	case host.Hetzner == nil:
		change = Change{Action: Update, Kind: KindHost, Name: host.Name, Details: hostDifferences(known, host)}
	case machine != nil:
		change.Details = append(b.serverDifferences(i, host, machine), hostDifferences(known, host)...)
		if orders.ResizeTo != "" {
			change.Monthly = b.project.FindType(orders.ResizeTo).Prices[machine.Location] - machine.Price
		}
	}
	change.Details = append(change.Details, without(lifted, change.Details)...)
	if len(change.Details) > 0 {
		b.change(change)
	}
}

func (b *builder) serverDifferences(i int, host *desired.Host, machine *inventory.Server) (details []string) {
	known, orders := b.Records[i], b.orders[i]
	if orders.ResizeTo != "" {
		details = append(details, fmt.Sprintf("resize from %s to %s, which restarts it", machine.Type, orders.ResizeTo))
	}
	if machine.Status == "off" && known.AwaitsPowerOn {
		details = append(details, "switch it on")
	}
	wanted := b.owner.Labels(machine.Labels, known.HetznerLabels, host.Labels)
	if !maps.Equal(machine.Labels, wanted) {
		details = append(details, DetailSetLabels)
	}
	details = append(details, b.upkeep(machine.Resource, Step{Resource: cluster.Resource{Name: b.cloudName(host.Name)}, Protect: host.Protect, Labels: ownership.ProtectionLabels(host.Protect)})...)
	if orders.Network.Name != "" && !machine.AddressIn(orders.Network.ID).IsValid() {
		details = append(details, "join the network")
	}
	if orders.LeaveNetworkID != 0 {
		details = append(details, "leave the network")
	}
	if known.Host.Hetzner != nil && !slices.Equal(mounts(known.Host.Hetzner), mounts(host.Hetzner)) {
		details = append(details, "mounts: "+cmp.Or(text.List(mounts(host.Hetzner)), "none"))
	}
	return details
}

func mounts(order *desired.HetznerServer) (paths []string) {
	for _, volume := range order.Volumes {
		if volume.Mount != "" {
			paths = append(paths, volume.Name+" at "+volume.Mount)
		}
	}
	return paths
}

// hostDifferences lists the changes that happen over SSH, and are no task's.
func hostDifferences(known ServerRecord, host *desired.Host) (details []string) {
	if host.Hetzner == nil && known.Host.Name != host.Name {
		details = append(details, "rename from "+known.Host.Name)
	}
	if known.Host.Address != host.Address {
		details = append(details, "connect to "+host.Address+", in place of "+known.Host.Address)
	}
	if known.Host.SSH.AuthorizedKeys != host.SSH.AuthorizedKeys {
		details = append(details, "update authorized_keys")
	}
	if known.Unfinished {
		details = append(details, "finish what the last run left undone")
	}
	return details
}
