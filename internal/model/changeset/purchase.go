package changeset

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

// purchase orders a new server. Only here must the type, the image and the location still be on offer.
func (b *builder) purchase(i int, host *desired.Host) {
	order, purchase := host.Hetzner, &CreateOptions{Image: host.Hetzner.Image}
	b.orders[i].Create = purchase
	if !b.checkLocation(subject(host), order.Location) {
		return
	}
	var firstFault, architecture string
	for _, word := range order.Types() {
		serverType, fault := b.offered(word, order.Location)
		switch {
		case b.project.FindType(word) == nil:
			b.refuse("%s: %s", subject(host), fault)
		case fault != "":
			firstFault = cmp.Or(firstFault, fault)
		case architecture != "" && serverType.Architecture != architecture:
			b.refuse("%s: fallback type %s has another architecture than %s; list only types that run the same programs", subject(host), word, purchase.Types[0])
		default:
			architecture, purchase.Types = serverType.Architecture, append(purchase.Types, serverType.Name)
		}
	}
	switch {
	case len(purchase.Types) > 0:
		b.chooseImage(host, purchase)
		if firstFault != "" {
			b.warn("%s: %s", subject(host), firstFault)
		}
	case firstFault != "":
		b.refuse("%s: %s", subject(host), firstFault)
	}
}

func (b *builder) checkLocation(subject, location string) bool {
	if _, known := b.project.Zones[location]; known || location == "" {
		return true
	}
	b.refuse("%s: there is no location %q%s", subject, location, text.Suggest(location, slices.Sorted(maps.Keys(b.project.Zones))))
	return false
}

// offered returns a type that can be had in a location, or else why it cannot.
func (b *builder) offered(word, location string) (_ *inventory.ServerType, fault string) {
	serverType := b.project.FindType(word)
	switch {
	case serverType == nil:
		var names []string
		for _, other := range b.project.Types {
			if len(other.Locations) > 0 {
				names = append(names, other.Name)
			}
		}
		return nil, fmt.Sprintf("there is no server type %q%s", word, text.Suggest(word, names))
	case len(serverType.Locations) == 0:
		return nil, fmt.Sprintf("server type %s has been retired; choose another, and list this one in fallback_types to leave running servers as they are", word)
	case location != "" && !slices.Contains(serverType.Locations, location):
		return nil, fmt.Sprintf("server type %s is not offered in %s; choose another type, or one of %s", word, location, text.List(serverType.Locations))
	}
	return serverType, ""
}

func (b *builder) chooseImage(host *desired.Host, purchase *CreateOptions) {
	order, serverType := host.Hetzner, b.project.FindType(purchase.Types[0])
	var chosen *inventory.Image
	var names []string
	for i, image := range b.project.Images {
		matches := image.HasNameOrID(order.Image)
		if order.IsGoldenImage {
			matches = b.mine(image.Resource) && image.Labels[ownership.LabelImage] == order.Image
		}
		if !image.Available || image.Architecture != serverType.Architecture {
			continue
		}
		if matches && (chosen == nil || newer(image, *chosen) < 0) {
			chosen = &b.project.Images[i]
		}
		if image.Name != "" {
			names = append(names, image.Name)
		}
	}
	switch {
	case chosen == nil && order.IsGoldenImage:
		b.refuse("%s: image %s has not been built for %s yet; run slipway image build %[2]s", subject(host), order.Image, serverType.Architecture)
	case chosen == nil:
		b.refuse("%s: there is no image %q for %s servers%s", subject(host), order.Image, serverType.Architecture, text.Suggest(order.Image, names))
	case chosen.Disk > serverType.Disk:
		b.refuse("%s: image %s needs a disk of %d GB, and %s has %d; choose a larger type, or build the image on a smaller one", subject(host), order.Image, chosen.Disk, serverType.Name, serverType.Disk)
	case chosen.Name == "":
		purchase.Image, purchase.BakedTasks = strconv.FormatInt(chosen.ID, 10), bakedInto(*chosen)
	}
}

func (b *builder) describePurchase(i int, host *desired.Host, change *Change) {
	orders, order := b.orders[i], host.Hetzner
	if len(orders.Create.Types) == 0 {
		return
	}
	serverType := b.project.FindType(orders.Create.Types[0])
	location := cmp.Or(order.Location, serverType.Locations[0])
	facts := []string{strings.Join(orders.Create.Types, " or else "), order.Image}
	if order.IsGoldenImage {
		facts[1] += " (ID " + orders.Create.Image + ")"
	}
	if order.Location != "" {
		facts = append(facts, order.Location)
	}
	change.Monthly = serverType.Prices[location]
	if order.PrivateOnly {
		facts = append(facts, "no public address")
	} else {
		change.Monthly += b.project.IPv4Prices[location]
	}
	change.Action, change.Details = Create, []string{strings.Join(facts, ", ")}
	machine := b.machines[i]
	switch {
	case orders.ReplaceID != 0:
		change.Action, change.Monthly = Replace, change.Monthly-b.serverPrice(machine)
		change.Details = append(change.Details, "all the data on its disk is lost, and its tasks start afresh")
	case machine != nil:
		change.Action, change.Monthly, change.Details = Adopt, 0, []string{"made by an order whose reply was lost"}
	case orders.GoneID != 0:
		change.Details = append(change.Details, fmt.Sprintf("server %d no longer exists, so its tasks start afresh", orders.GoneID))
	}
}
