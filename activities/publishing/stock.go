package publishing

import (
	"context"
	"strconv"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
)

// recovered stands for the service of something that only its labels tell of.
const recovered = "(recovered)"

// takeStock reads the cluster's own project, if it has one.
func (a *Activities) takeStock(ctx context.Context, scope publish.Scope) (stock publish.Discovered, err error) {
	credentials, err := a.blobs.Credentials(ctx, scope.Owner.Cluster, scope.Credentials)
	if err != nil || credentials.Cloud.Token == "" {
		return stock, err
	}
	api, err := a.clouds.Open(protocol.HetznerAccount{Access: credentials.Cloud, Owner: scope.Owner})
	if err != nil {
		return stock, err
	}
	entry := func(id int64) publish.Resource {
		return publish.Resource{Service: recovered, ID: strconv.FormatInt(id, 10), Credentials: scope.Credentials}
	}
	balancers, err := api.LoadBalancer.AllWithOpts(ctx, hcloud.LoadBalancerListOpts{ListOpts: api.ListOwned()})
	if err != nil {
		return stock, err
	}
	for _, found := range balancers {
		stock.LoadBalancers = append(stock.LoadBalancers, publish.LoadBalancer{Resource: entry(found.ID), Spec: desired.Balancer{Provider: desired.ProviderHetzner, Name: found.Name}})
	}
	zones, err := api.Zone.AllWithOpts(ctx, hcloud.ZoneListOpts{ListOpts: hetznerapi.ListAll(), Mode: hcloud.ZoneModePrimary})
	if err != nil {
		return stock, err
	}
	for _, zone := range zones {
		sets, err := api.Zone.AllRRSetsWithOpts(ctx, zone, hcloud.ZoneRRSetListOpts{ListOpts: api.ListOwned()})
		if err != nil {
			return stock, err
		}
		for _, set := range sets {
			record := desired.DNSRecord{Zone: desired.DNSZone{Name: zone.Name, Provider: desired.ProviderHetzner}, Name: set.Name}
			stock.Records = append(stock.Records, publish.DNSRecord{Resource: entry(zone.ID), Spec: record})
		}
	}
	return stock, nil
}
