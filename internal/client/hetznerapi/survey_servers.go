package hetznerapi

import (
	"context"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

// ReadServers is Survey for nothing but the servers, and far cheaper.
func (c Client) ReadServers(ctx context.Context, servers []int64) (*inventory.Inventory, error) {
	found := &inventory.Inventory{}
	if err := list(ctx, "servers", c.Server.AllWithOpts, hcloud.ServerListOpts{ListOpts: ListAll()}, ServerOf, &found.Servers); err != nil {
		return nil, err
	}
	return found, lookUp(ctx, "server", c.Server.GetByID, servers, ServerOf, &found.Servers)
}
