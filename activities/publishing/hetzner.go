package publishing

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/blob"
)

var errNoHetznerToken = errors.New("the credentials have no Hetzner token")

// hetznerReader reads the cluster's own Hetzner project for an observation.
type hetznerReader struct {
	blobs   *blob.Store
	clients *hetznerapi.Clients
}

func (h hetznerReader) open(
	ctx context.Context, owner ownership.Owner, credentials digest.Digest,
) (hetznerapi.Client, error) {
	stored, err := h.blobs.Credentials(ctx, owner.Cluster, credentials)
	if err != nil {
		return hetznerapi.Client{}, err
	}
	if stored.Hetzner.Token == "" {
		return hetznerapi.Client{}, errNoHetznerToken
	}
	return h.clients.Open(hetzneraccess.Account{Access: stored.Hetzner, Owner: owner})
}

// refreshServers updates whether each Hetzner server is off or gone. It ignores errors: what it cannot find out stays
// as it was last stored, so that an outage of the API takes no server out of service.
func (h hetznerReader) refreshServers(ctx context.Context, scope publish.Scope, servers serverSet) {
	isAtHetzner := func(server publish.Server) bool { return server.ID != 0 }
	if !slices.ContainsFunc(servers.observed, isAtHetzner) {
		return
	}

	api, err := h.open(ctx, servers.cluster.Owner, cmp.Or(servers.cluster.Credentials, scope.Credentials))
	if err != nil {
		return
	}
	listed, err := api.Server.AllWithOpts(ctx, hcloud.ServerListOpts{ListOpts: api.ListOwned()})
	if err != nil {
		return
	}
	byID := map[int64]*hcloud.Server{}
	for _, server := range listed {
		byID[server.ID] = server
	}

	// Another token may open another project, in which the absence of a server proves nothing.
	isOwnProject := api.TokenHash == servers.cluster.Project.Token
	for i := range servers.observed {
		server := &servers.observed[i]
		actual := byID[server.ID]
		if actual == nil {
			if !isAtHetzner(*server) || server.Gone || !isOwnProject {
				continue
			}
			// A server that has lost its labels is not listed, but still exists.
			actual, _, err = api.Server.GetByID(ctx, server.ID)
			if err != nil {
				return
			}
		}

		server.Gone = actual == nil
		server.Off = actual != nil && actual.Status == hcloud.ServerStatusOff
	}
}

// discover searches the cluster's own project, if it has one, for load balancers and records with its labels.
func (h hetznerReader) discover(ctx context.Context, scope publish.Scope) *publish.Discovered {
	discovered := &publish.Discovered{}
	err := h.addOwnedResources(ctx, scope, discovered)
	if err == nil || errors.Is(err, errNoHetznerToken) {
		return discovered
	}

	err = hetznerapi.Classify("searching the project for the cluster's balancers and records", err)
	return &publish.Discovered{Error: failure.Message(err)}
}

func (h hetznerReader) addOwnedResources(ctx context.Context, scope publish.Scope, found *publish.Discovered) error {
	api, err := h.open(ctx, scope.Owner, scope.Credentials)
	if err != nil {
		return err
	}

	balancers, err := api.LoadBalancer.AllWithOpts(ctx, hcloud.LoadBalancerListOpts{ListOpts: api.ListOwned()})
	if err != nil {
		return err
	}
	for _, lb := range balancers {
		found.AddHetznerBalancer(lb.ID, lb.Name, scope.Credentials)
	}

	// The cluster's records may be in zones that it did not create, so all zones are searched.
	zoneOptions := hcloud.ZoneListOpts{ListOpts: hetznerapi.ListAll(), Mode: hcloud.ZoneModePrimary}
	zones, err := api.Zone.AllWithOpts(ctx, zoneOptions)
	if err != nil {
		return err
	}
	for _, zone := range zones {
		rrsets, err := api.Zone.AllRRSetsWithOpts(ctx, zone, hcloud.ZoneRRSetListOpts{ListOpts: api.ListOwned()})
		if err != nil {
			return err
		}
		for _, rrset := range rrsets {
			found.AddHetznerRecord(zone.ID, zone.Name, rrset.Name, scope.Credentials)
		}
	}
	return nil
}
