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
func (a *Activities) takeStock(ctx context.Context, scope publish.Scope) (stock publish.Stock, err error) {
	credentials, err := a.blobs.Credentials(ctx, scope.Owner.Cluster, scope.Credentials)
	if err != nil || credentials.Cloud.Token == "" {
		return stock, err
	}
	api, err := a.clouds.Open(protocol.Account{Cloud: credentials.Cloud, Owner: scope.Owner})
	if err != nil {
		return stock, err
	}
	entry := func(id int64) publish.Entry {
		return publish.Entry{Service: recovered, ID: strconv.FormatInt(id, 10), Credentials: scope.Credentials}
	}
	balancers, err := api.LoadBalancer.AllWithOpts(ctx, hcloud.LoadBalancerListOpts{ListOpts: api.Own()})
	if err != nil {
		return stock, err
	}
	for _, found := range balancers {
		stock.Sites = append(stock.Sites, publish.Site{Entry: entry(found.ID), Balancer: desired.Balancer{Provider: desired.ProviderHetzner, Name: found.Name}})
	}
	zones, err := api.Zone.AllWithOpts(ctx, hcloud.ZoneListOpts{ListOpts: hetznerapi.Everything(), Mode: hcloud.ZoneModePrimary})
	if err != nil {
		return stock, err
	}
	for _, zone := range zones {
		sets, err := api.Zone.AllRRSetsWithOpts(ctx, zone, hcloud.ZoneRRSetListOpts{ListOpts: api.Own()})
		if err != nil {
			return stock, err
		}
		for _, set := range sets {
			record := desired.Record{Zone: desired.Zone{Name: zone.Name, Provider: desired.ProviderHetzner}, Name: set.Name}
			stock.Records = append(stock.Records, publish.Record{Entry: entry(zone.ID), Record: record})
		}
	}
	return stock, nil
}
