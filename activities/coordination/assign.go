package coordination

import (
	"context"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/rollout"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/facts"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

// assignServers sends a range of servers their assignments. It returns reports for those that are up to date, whose
// workflows it leaves alone.
func (a *activities) assignServers(
	ctx context.Context, request protocol.AssignRequest,
) ([]protocol.ServerReport, error) {
	clusterName := request.Run.Owner.Cluster
	servers, err := a.loadRunServers(ctx, request.Run)
	if err != nil {
		return nil, err
	}
	credentials, err := a.blobs.Credentials(ctx, clusterName, request.Run.Credentials)
	if err != nil {
		return nil, err
	}
	changes := new(changeset.Result)
	if request.ChangeSet != "" {
		changes, err = a.blobs.ChangeSet(ctx, clusterName, request.ChangeSet)
		if err != nil {
			return nil, err
		}
	}

	var upToDate []protocol.ServerReport
	var assignments []protocol.Assignment
	for i := request.From; i < request.To; i++ {
		switch {
		case changes.Work.UpToDate.Has(i):
			upToDate = append(upToDate, servers.upToDateReport(i))
		case !request.Finished.Has(i):
			assignment := newAssignment(request, servers, credentials, i)
			assignment.Changes = changes.Work.Servers[servers.names[i]].WithResolvedIDs(request.Resources)
			assignments = append(assignments, assignment)
		}
	}

	if err := a.addFirewalls(ctx, request.Run, credentials, assignments); err != nil {
		return nil, err
	}
	if err := a.addFacts(ctx, servers.want, assignments); err != nil {
		return nil, err
	}
	if err := a.sendInStartOrder(ctx, servers, assignments); err != nil {
		return nil, err
	}
	return upToDate, nil
}

func newAssignment(
	request protocol.AssignRequest, servers runServers, credentials protocol.Credentials, server int,
) protocol.Assignment {
	steps := servers.steps(server)
	assignment := protocol.Assignment{
		Run:              request.Run,
		Index:            server,
		Excluded:         !request.Selected.Has(server),
		Hetzner:          request.Hetzner,
		Rollout:          servers.rolloutLimit,
		Steps:            steps,
		BarrierNames:     map[int]string{},
		Control:          request.Control,
		BarrierResults:   awaitedResults(steps, request.BarrierResults),
		ContinueWhenIdle: true,
		VerifiesTasks:    true,
	}

	want := servers.want
	if want == nil {
		return assignment
	}
	assignment.Host = &want.Servers[server].Host
	assignment.Keys = credentials.KeysFor(*assignment.Host)
	assignment.Image = want.ImageToBuild
	assignment.AddressBarriers = want.AddressBarriers(server)
	for _, step := range steps {
		for _, barrier := range step.Awaits {
			assignment.BarrierNames[barrier] = want.Barriers[barrier].Label
		}
	}
	return assignment
}

// addFirewalls lets the servers of slipway task, which has no plan, check that they are behind their firewalls.
// If the command has brought no Hetzner token, they get that of the last apply.
func (a *activities) addFirewalls(
	ctx context.Context, run protocol.RunRef, credentials protocol.Credentials, assignments []protocol.Assignment,
) error {
	if run.Operation != cluster.Task || !slices.ContainsFunc(assignments, wantsFirewall) {
		return nil
	}
	state, err := entity.Cluster(ctx, a.client, run.Owner.Cluster)
	if err != nil {
		return err
	}
	if credentials.Hetzner.Token == "" {
		credentials, err = a.blobs.Credentials(ctx, run.Owner.Cluster, state.Credentials)
		if err != nil {
			return err
		}
	}

	for i := range assignments {
		assignment := &assignments[i]
		if !wantsFirewall(*assignment) {
			continue
		}
		name := desired.HetznerName(run.Owner.Cluster, assignment.Host.Hetzner.Firewall)
		assignment.Changes.Firewall = state.Resources.Resolve(cluster.Resource{Kind: inventory.KindFirewall, Name: name})
		assignment.Hetzner = credentials.Hetzner
	}
	return nil
}

func wantsFirewall(assignment protocol.Assignment) bool {
	server := assignment.Host.Hetzner
	return !assignment.Excluded && server != nil && server.Firewall != ""
}

// addFacts tells the assignments which facts their steps' templates read, so that a server can notice when one of them
// changes. want is nil for a run that has no desired state.
func (a *activities) addFacts(ctx context.Context, want *desired.Cluster, assignments []protocol.Assignment) error {
	if want == nil || len(assignments) == 0 {
		return nil
	}
	factsByTask, err := a.blobs.FactsByTask(ctx, want)
	if err != nil {
		return err
	}

	serversHash := facts.HashServers(want)
	for i := range assignments {
		assignment := &assignments[i]
		assignment.ServersHash = serversHash
		for k := range assignment.Steps {
			step := &assignment.Steps[k]
			step.Reads = factsByTask[step.Index]
			if len(step.Reads) > 0 {
				step.ParamTypes = facts.HashParamTypes(&want.Tasks[step.Index])
			}
		}
	}
	return nil
}

func (a *activities) sendInStartOrder(
	ctx context.Context, servers runServers, assignments []protocol.Assignment,
) error {
	steps := make([][]dag.Step, len(assignments))
	for i, assignment := range assignments {
		steps[i] = assignment.Steps
	}
	order := rollout.NewStartOrder(steps)

	send := func(ctx context.Context, position int) error {
		assignment := assignments[position]
		return a.sendAssignment(ctx, servers.names[assignment.Index], assignment)
	}
	if err := forEach(ctx, order.Independent, send); err != nil {
		return err
	}

	select {
	case <-time.After(order.Delay):
		return forEach(ctx, order.Dependent, send)
	case <-ctx.Done():
		return ctx.Err()
	}
}
