package syncing

import (
	"context"
	"slices"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/drift"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/blob"
	"github.com/slipway/slipway/internal/store/entity"
)

const (
	// hetznerReadTimeout limits the time for listing the whole project.
	hetznerReadTimeout = 3 * time.Minute
	maxCompareError    = 400
)

// hetznerObserver compares the cluster's Hetzner project with its applied desired state.
type hetznerObserver struct {
	client  client.Client
	blobs   *blob.Store
	clients *hetznerapi.Clients
	states  clusterStates
}

// hetznerProject is what could be read of a project.
type hetznerProject struct {
	inventory *inventory.Inventory
	// partialErr says why the inventory has only the servers, although all resources were asked for.
	partialErr error
}

// observe returns a classified failure if not even the servers can be listed.
func (o hetznerObserver) observe(
	ctx context.Context, query protocol.HetznerQuery,
) (protocol.HetznerObservation, error) {
	var observed protocol.HetznerObservation
	if query.Account.Access.Token == "" {
		return observed, failure.Permanent.Errorf("no Hetzner API token has been stored; set HCLOUD_TOKEN, and apply")
	}

	state, err := o.states.readCurrent(ctx, query.Basis)
	if err != nil {
		return observed, err
	}
	servers, err := entity.Servers(ctx, o.client, state.Cluster, cluster.Names(state.Roster))
	if err != nil {
		return observed, err
	}
	ids := make([]int64, len(servers))
	for i, server := range servers {
		ids[i] = server.HetznerID
	}

	project, err := o.readProject(ctx, query, state, ids)
	if err != nil {
		return observed, err
	}
	observed.Servers = drift.HetznerServerStates(ids, project.inventory.Servers)
	if project.partialErr != nil {
		observed.CompareError = text.Line(failure.Message(project.partialErr), maxCompareError)
		return observed, nil //nolint:nilerr // The servers were read, and the result carries the error.
	}
	if !query.Compare {
		return observed, nil
	}

	differences, err := o.compare(ctx, state, servers, project.inventory)
	if err != nil {
		return observed, err
	}
	observed.Differences, observed.Unlisted = drift.LimitDifferences(differences)
	observed.Cleared = drift.ClearedHetzner(state.OpenFindings(), differences)
	return observed, nil
}

// readProject falls back to listing only the servers if the other resources cannot be read.
// ids has a zero for each server that is not at Hetzner.
func (o hetznerObserver) readProject(
	ctx context.Context, query protocol.HetznerQuery, state cluster.State, ids []int64,
) (hetznerProject, error) {
	api, err := o.clients.Open(query.Account)
	if err != nil {
		return hetznerProject{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, hetznerReadTimeout)
	defer cancel()

	ids = slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { return id == 0 })
	var project hetznerProject
	if query.Compare {
		project.inventory, project.partialErr = api.ReadInventory(ctx, ids, nil)
	}
	if project.inventory == nil {
		project.inventory, err = api.ReadServers(ctx, ids)
		if err != nil {
			return hetznerProject{}, failure.Unreachable.Wrap(err)
		}
	}

	// With the token of another project, every server would look absent.
	if err := changeset.CheckHetznerProject(state, api.TokenHash, project.inventory); err != nil {
		return hetznerProject{}, failure.Permanent.Wrap(err)
	}
	return project, nil
}

// compare returns what applying the applied desired state again would change.
func (o hetznerObserver) compare(
	ctx context.Context, state cluster.State, servers []protocol.ServerState, project *inventory.Inventory,
) ([]drift.Difference, error) {
	applied, err := o.blobs.Desired(ctx, state.Cluster, state.Desired)
	if err != nil {
		return nil, err
	}

	records := make(map[string]changeset.ServerRecord, len(servers))
	for _, server := range servers {
		records[server.Name] = server.ChangeSetRecord()
	}
	input, err := drift.ReapplyInput(state, applied, records, project)
	if err != nil {
		return nil, failure.Permanent.Wrap(err)
	}
	return drift.CompareHetzner(input), nil
}
