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

const parallelListings = 4

// ReadInventory reads the whole project. If any request fails, it returns no inventory at all, since whatever an
// inventory lacks counts as deleted.
//
// Pages shift while they are read, so a listing can miss an item. The given servers and images are therefore looked up
// by ID if they are not listed, and are left out only after a 404 of their own.
func (c Client) ReadInventory(ctx context.Context, serverIDs, imageIDs []int64) (*inventory.Inventory, error) {
	// The servers are read first and alone. That detects a bad token, and reports the rate limit, for all the rest.
	found, err := c.ReadServers(ctx, serverIDs)
	if err != nil {
		return nil, err
	}

	reader := inventoryReader{api: c, found: found, imageIDs: imageIDs}
	reads := []func(context.Context) error{
		reader.readSSHKeys,
		reader.readNetworks,
		reader.readFirewalls,
		reader.readPlacementGroups,
		reader.readVolumes,
		reader.readFloatingIPs,
		reader.readImages,
		reader.readCatalogue,
	}
	var group errgroup.Group
	group.SetLimit(parallelListings)
	for _, read := range reads {
		group.Go(func() error { return read(ctx) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}

	found.RateLimit = c.RateLimit()
	return found, nil
}

// ReadServers is like ReadInventory, but reads only the servers, which takes far fewer requests.
func (c Client) ReadServers(ctx context.Context, serverIDs []int64) (*inventory.Inventory, error) {
	listed, err := c.Server.AllWithOpts(ctx, hcloud.ServerListOpts{ListOpts: ListAll()})
	if err != nil {
		return nil, Classify("listing servers", err)
	}

	servers := convertListing(listed, ServerOf)
	servers, err = addUnlisted(ctx, inventory.KindServer, servers, serverIDs, c.Server.GetByID, ServerOf)
	if err != nil {
		return nil, err
	}
	return &inventory.Inventory{Servers: servers}, nil
}

// ReadLoadBalancers reads all load balancers of the project.
func (c Client) ReadLoadBalancers(ctx context.Context) ([]inventory.LoadBalancer, error) {
	listed, err := c.LoadBalancer.AllWithOpts(ctx, hcloud.LoadBalancerListOpts{ListOpts: ListAll()})
	return convertListing(listed, LoadBalancerOf), Classify("listing load balancers", err)
}

// inventoryReader fills in an inventory. Its methods run concurrently, and each sets different fields.
type inventoryReader struct {
	api      Client
	found    *inventory.Inventory
	imageIDs []int64
}

func (r inventoryReader) readSSHKeys(ctx context.Context) error {
	listed, err := r.api.SSHKey.AllWithOpts(ctx, hcloud.SSHKeyListOpts{ListOpts: ListAll()})
	r.found.SSHKeys = convertListing(listed, SSHKeyOf)
	return Classify("listing SSH keys", err)
}

// readNetworks also reads the load balancers, but only if one of them is in a network of the cluster's.
func (r inventoryReader) readNetworks(ctx context.Context) error {
	networks, err := r.api.Network.AllWithOpts(ctx, hcloud.NetworkListOpts{ListOpts: ListAll()})
	if err != nil {
		return Classify("listing networks", err)
	}
	r.found.Networks = convertListing(networks, NetworkOf)

	hasBalancers := slices.ContainsFunc(r.found.Networks, func(network inventory.Network) bool {
		return r.api.Owner.Owns(network.Labels) && len(network.LoadBalancers) > 0
	})
	if !hasBalancers {
		return nil
	}
	r.found.LoadBalancers, err = r.api.ReadLoadBalancers(ctx)
	return err
}

func (r inventoryReader) readFirewalls(ctx context.Context) error {
	listed, err := r.api.Firewall.AllWithOpts(ctx, hcloud.FirewallListOpts{ListOpts: ListAll()})
	r.found.Firewalls = convertListing(listed, FirewallOf)
	return Classify("listing firewalls", err)
}

func (r inventoryReader) readPlacementGroups(ctx context.Context) error {
	listed, err := r.api.PlacementGroup.AllWithOpts(ctx, hcloud.PlacementGroupListOpts{ListOpts: ListAll()})
	for _, group := range convertListing(listed, PlacementGroupOf) {
		if group.Labels[ownership.LabelMark] != "" {
			r.found.StateMarks = append(r.found.StateMarks, group)
		} else {
			r.found.PlacementGroups = append(r.found.PlacementGroups, group)
		}
	}
	return Classify("listing placement groups", err)
}

func (r inventoryReader) readVolumes(ctx context.Context) error {
	listed, err := r.api.Volume.AllWithOpts(ctx, hcloud.VolumeListOpts{ListOpts: ListAll()})
	r.found.Volumes = convertListing(listed, VolumeOf)
	return Classify("listing volumes", err)
}

func (r inventoryReader) readFloatingIPs(ctx context.Context) error {
	listed, err := r.api.FloatingIP.AllWithOpts(ctx, hcloud.FloatingIPListOpts{ListOpts: ListAll()})
	r.found.FloatingIPs = convertListing(listed, FloatingIPOf)
	return Classify("listing floating IPs", err)
}

func (r inventoryReader) readImages(ctx context.Context) error {
	listed, err := r.api.Image.AllWithOpts(ctx, hcloud.ImageListOpts{
		ListOpts:          ListAll(),
		IncludeDeprecated: true,
		Type:              []hcloud.ImageType{hcloud.ImageTypeSystem, hcloud.ImageTypeApp, hcloud.ImageTypeSnapshot},
	})
	if err != nil {
		return Classify("listing images", err)
	}

	images := convertListing(listed, ImageOf)
	r.found.Images, err = addUnlisted(ctx, inventory.KindImage, images, r.imageIDs, r.api.Image.GetByID, ImageOf)
	return err
}

func (r inventoryReader) readCatalogue(ctx context.Context) error {
	types, err := r.api.ServerType.AllWithOpts(ctx, hcloud.ServerTypeListOpts{ListOpts: ListAll()})
	if err != nil {
		return Classify("listing server types", err)
	}
	locations, err := r.api.Location.AllWithOpts(ctx, hcloud.LocationListOpts{ListOpts: ListAll()})
	if err != nil {
		return Classify("listing locations", err)
	}
	pricing, _, err := r.api.Pricing.Get(ctx)
	if err != nil {
		return Classify("reading prices", err)
	}

	r.found.Catalogue = catalogueOf(types, locations, pricing)
	return nil
}

// convertListing sorts the items by ID, and drops the duplicates that shifting pages can cause.
func convertListing[From any, To inventory.Item](listed []*From, convert func(*From) To) []To {
	var items []To
	for _, item := range listed {
		items = append(items, convert(item))
	}
	slices.SortStableFunc(items, func(a, b To) int { return cmp.Compare(a.Base().ID, b.Base().ID) })
	return slices.CompactFunc(items, func(a, b To) bool { return a.Base().ID == b.Base().ID })
}

// addUnlisted looks up each ID that is not among the items, and appends those that exist.
func addUnlisted[From any, To inventory.Item](
	ctx context.Context, kind inventory.Kind, items []To, ids []int64,
	getByID func(context.Context, int64) (*From, *hcloud.Response, error), convert func(*From) To,
) ([]To, error) {
	for _, id := range ids {
		if inventory.ByID(items, id) != nil {
			continue
		}
		item, _, err := getByID(ctx, id)
		if err != nil {
			return nil, Classify(fmt.Sprintf("looking for %s %d", kind, id), err)
		}
		if item != nil {
			items = append(items, convert(item))
		}
	}
	return items, nil
}
