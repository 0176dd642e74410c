package hetznerapi

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

// ReadInventory reads the whole project, a page at a time and each kind once. Any page that fails, fails it all.
// Pages shift while they are read, so the given servers and images count as gone only on a 404 of their own.
func (c Client) ReadInventory(ctx context.Context, servers, images []int64) (*inventory.Inventory, error) {
	found := &inventory.Inventory{}
	// The first call finds out about a bad token, and the budget, for all the others.
	if err := list(ctx, "servers", c.Server.AllWithOpts, hcloud.ServerListOpts{ListOpts: ListAll()}, ServerOf, &found.Servers); err != nil {
		return nil, err
	}
	all := ListAll()
	imageOptions := hcloud.ImageListOpts{ListOpts: all, IncludeDeprecated: true, Type: []hcloud.ImageType{hcloud.ImageTypeSystem, hcloud.ImageTypeApp, hcloud.ImageTypeSnapshot}}
	var group errgroup.Group
	group.SetLimit(4)
	for _, read := range []func() error{
		func() error { return lookUp(ctx, "server", c.Server.GetByID, servers, ServerOf, &found.Servers) },
		func() error {
			return list(ctx, "SSH keys", c.SSHKey.AllWithOpts, hcloud.SSHKeyListOpts{ListOpts: all}, SSHKeyOf, &found.SSHKeys)
		},
		func() error { return c.surveyNetworks(ctx, found) },
		func() error {
			return list(ctx, "firewalls", c.Firewall.AllWithOpts, hcloud.FirewallListOpts{ListOpts: all}, FirewallOf, &found.Firewalls)
		},
		func() error {
			return list(ctx, "placement groups", c.PlacementGroup.AllWithOpts, hcloud.PlacementGroupListOpts{ListOpts: all}, PlacementGroupOf, &found.PlacementGroups)
		},
		func() error {
			return list(ctx, "volumes", c.Volume.AllWithOpts, hcloud.VolumeListOpts{ListOpts: all}, VolumeOf, &found.Volumes)
		},
		func() error {
			return list(ctx, "floating IPs", c.FloatingIP.AllWithOpts, hcloud.FloatingIPListOpts{ListOpts: all}, FloatingIPOf, &found.FloatingIPs)
		},
		func() error {
			if err := list(ctx, "images", c.Image.AllWithOpts, imageOptions, ImageOf, &found.Images); err != nil {
				return err
			}
			return lookUp(ctx, "image", c.Image.GetByID, images, ImageOf, &found.Images)
		},
		func() error { return c.surveyCatalogue(ctx, &found.Catalogue) },
	} {
		group.Go(read)
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	groups := found.PlacementGroups
	found.PlacementGroups = nil
	for _, group := range groups {
		if group.Labels[ownership.LabelMark] != "" {
			found.StateMarks = append(found.StateMarks, group)
		} else {
			found.PlacementGroups = append(found.PlacementGroups, group)
		}
	}
	found.RateLimit = c.RateLimit()
	return found, nil
}

func list[Options, From any, To inventory.Item](ctx context.Context, what string, all func(context.Context, Options) ([]*From, error), options Options, convert func(*From) To, into *[]To) error {
	items, err := all(ctx, options)
	for _, item := range items {
		*into = append(*into, convert(item))
	}
	// A page that has shifted the other way repeats an item.
	slices.SortStableFunc(*into, func(a, b To) int { return cmp.Compare(a.Base().ID, b.Base().ID) })
	*into = slices.CompactFunc(*into, func(a, b To) bool { return a.Base().ID == b.Base().ID })
	return Classify("listing "+what, err)
}

func lookUp[From any, To inventory.Item](ctx context.Context, what string, get func(context.Context, int64) (*From, *hcloud.Response, error), ids []int64, convert func(*From) To, into *[]To) error {
	for _, id := range ids {
		if inventory.ByID(*into, id) != nil {
			continue
		}
		item, _, err := get(ctx, id)
		if err != nil {
			return Classify(fmt.Sprintf("looking for %s %d", what, id), err)
		}
		if item != nil {
			*into = append(*into, convert(item))
		}
	}
	return nil
}

func (c Client) surveyNetworks(ctx context.Context, found *inventory.Inventory) error {
	err := list(ctx, "networks", c.Network.AllWithOpts, hcloud.NetworkListOpts{ListOpts: ListAll()}, NetworkOf, &found.Networks)
	if err != nil || !slices.ContainsFunc(found.Networks, func(n inventory.Network) bool { return c.Owner.Owns(n.Labels) && len(n.LoadBalancers) > 0 }) {
		return err
	}
	return list(ctx, "load balancers", c.LoadBalancer.AllWithOpts, hcloud.LoadBalancerListOpts{ListOpts: ListAll()}, func(b *hcloud.LoadBalancer) inventory.Resource {
		return inventory.Resource{ID: b.ID, Name: b.Name, Labels: b.Labels}
	}, &found.LoadBalancers)
}

func (c Client) surveyCatalogue(ctx context.Context, catalogue *inventory.Catalogue) error {
	if err := list(ctx, "server types", c.ServerType.AllWithOpts, hcloud.ServerTypeListOpts{ListOpts: ListAll()}, serverTypeOf, &catalogue.Types); err != nil {
		return err
	}
	locations, err := c.Location.AllWithOpts(ctx, hcloud.LocationListOpts{ListOpts: ListAll()})
	if err != nil {
		return Classify("listing locations", err)
	}
	pricing, _, err := c.Pricing.Get(ctx)
	if err != nil {
		return Classify("reading prices", err)
	}
	catalogue.Zones, catalogue.IPv4Prices, catalogue.FloatingIPPrices = map[string]string{}, map[string]inventory.Money{}, map[[2]string]inventory.Money{}
	for _, location := range locations {
		catalogue.Zones[location.Name] = string(location.NetworkZone)
	}
	catalogue.Currency = pricing.Currency
	catalogue.VolumePricePerGB, catalogue.ImagePricePerGB = inventory.ParseMoney(pricing.Volume.PerGBMonthly.Net), inventory.ParseMoney(pricing.Image.PerGBMonth.Net)
	for _, family := range pricing.PrimaryIPs {
		for _, price := range family.Pricings {
			if family.Type == "ipv4" {
				catalogue.IPv4Prices[price.Location] = inventory.ParseMoney(price.Monthly.Net)
			}
		}
	}
	for _, family := range pricing.FloatingIPs {
		for _, price := range family.Pricings {
			catalogue.FloatingIPPrices[[2]string{string(family.Type), price.Location.Name}] = inventory.ParseMoney(price.Monthly.Net)
		}
	}
	return nil
}
