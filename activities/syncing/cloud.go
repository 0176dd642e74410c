package syncing

import (
	"context"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/drift"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

const (
	// maxDifferences keeps a survey within one payload. The next sync gets to the rest.
	maxDifferences = 100
	surveyTimeout  = 3 * time.Minute
)

// surveyCloud fails with a kind if not even the servers can be listed.
func (a *activities) surveyCloud(ctx context.Context, query protocol.HetznerQuery) (survey protocol.HetznerObservation, err error) {
	if query.Account.Access.Token == "" {
		return survey, failure.Permanent.Errorf("no Hetzner API token has been stored; set HCLOUD_TOKEN, and apply")
	}
	state, err := a.current(ctx, query.Basis)
	if err != nil {
		return survey, err
	}
	servers, err := a.servers(ctx, state.Cluster, state.Roster)
	if err != nil {
		return survey, err
	}
	ids := make([]int64, len(servers))
	for i, server := range servers {
		ids[i] = server.ProviderID
	}
	project, incomplete, err := a.read(ctx, query, state, slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { return id == 0 }))
	if err != nil {
		return survey, err
	}
	survey.Servers = drift.HetznerServerStates(ids, project.Servers)
	if incomplete != nil {
		survey.CompareError = text.Line(failure.Message(incomplete), 400)
	} else if query.Compare {
		err = a.compare(ctx, state, servers, project, &survey)
	}
	return survey, err
}

// read makes do with the servers if the rest of the project cannot be read, and then says why.
func (a *activities) read(ctx context.Context, query protocol.HetznerQuery, state cluster.State, ids []int64) (project *inventory.Inventory, incomplete, err error) {
	api, err := a.clouds.Open(query.Account)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	if query.Compare {
		project, incomplete = api.ReadInventory(ctx, ids, nil)
	}
	if project == nil {
		project, err = api.ReadServers(ctx, ids)
		if err != nil {
			return nil, nil, failure.Unreachable.Wrap(err)
		}
	}
	return project, incomplete, failure.Permanent.Wrap(changeset.CheckHetznerProject(state, api.TokenHash, project))
}

// compare asks the planner what the applied plan would do if it were applied again.
func (a *activities) compare(ctx context.Context, state cluster.State, servers []protocol.ServerState, project *inventory.Inventory, survey *protocol.HetznerObservation) error {
	p, err := a.blobs.Desired(ctx, state.Cluster, state.Desired)
	if err != nil {
		return err
	}
	input := changeset.Input{Operation: cluster.Apply, WholeCluster: true, State: state, Desired: p, Applied: p, Project: project}
	input.Roster, _, err = state.NextRoster(p)
	if err != nil {
		return failure.Permanent.Wrap(err)
	}
	known := make(map[string]changeset.ServerRecord, len(servers))
	for _, server := range servers {
		known[server.Name] = server.ChangeSetRecord()
	}
	for i, member := range input.Roster {
		input.Selected.Add(i)
		input.Records = append(input.Records, known[member.Name])
	}
	all := drift.CompareHetzner(input)
	survey.Differences = all[:min(len(all), maxDifferences)]
	survey.Unlisted = len(all) - len(survey.Differences)
	present := make([]cluster.Finding, len(all))
	for i, difference := range all {
		present[i] = difference.Finding
	}
	survey.Cleared = drift.Cleared(state.OpenFindings(), cluster.CloudDrift, present)
	return nil
}

func (a *activities) servers(ctx context.Context, clusterName string, members []cluster.Member) ([]protocol.ServerState, error) {
	return entity.Servers(ctx, a.client, clusterName, cluster.Names(members))
}
