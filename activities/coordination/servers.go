package coordination

import (
	"context"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

// each does something for every index from from up to to, several at a time.
func each(ctx context.Context, from, to int, do func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i := from; i < to; i++ {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

func (a *activities) assignServers(ctx context.Context, dispatch protocol.AssignRequest) (rested []protocol.ServerReport, err error) {
	clusterName := dispatch.Run.Owner.Cluster
	servers, err := a.cast(ctx, dispatch.Run)
	if err != nil {
		return nil, err
	}
	credentials, err := a.blobs.Credentials(ctx, clusterName, dispatch.Run.Credentials)
	if err != nil {
		return nil, err
	}
	work := new(changeset.Result)
	if dispatch.ChangeSet != "" {
		work, err = a.blobs.ChangeSet(ctx, clusterName, dispatch.ChangeSet)
		if err != nil {
			return nil, err
		}
	}
	var all []protocol.Assignment
	for i := dispatch.From; i < dispatch.To; i++ {
		if work.Work.UpToDate.Has(i) {
			rested = append(rested, restingReport(dispatch.Run, servers, i))
		} else if !dispatch.Finished.Has(i) {
			part := assignment(dispatch, servers, credentials, i)
			part.Changes = work.Work.Servers[servers.names[i]].WithResolvedIDs(dispatch.Resources)
			all = append(all, part)
		}
	}
	if err := a.addFacts(ctx, servers.plan, all); err != nil {
		return nil, err
	}
	var leading, waiting []protocol.Assignment
	for _, part := range all {
		if len(part.BarrierNames) > 0 {
			waiting = append(waiting, part)
		} else {
			leading = append(leading, part)
		}
	}
	hand := func(parts []protocol.Assignment) error {
		return each(ctx, 0, len(parts), func(ctx context.Context, i int) error {
			return a.assign(ctx, clusterName, servers.names[parts[i].Index], parts[i])
		})
	}
	if err := hand(leading); err != nil {
		return nil, err
	}
	if len(leading) > 0 {
		time.Sleep(dag.HeadStart(len(waiting)))
	}
	return rested, hand(waiting)
}

func assignment(dispatch protocol.AssignRequest, servers cast, credentials protocol.Credentials, i int) protocol.Assignment {
	steps := servers.steps(i)
	a := protocol.Assignment{
		Run: dispatch.Run, Index: i, Excluded: !dispatch.Selected.Has(i), Hetzner: dispatch.Cloud, Rollout: servers.rollout,
		Steps: steps, BarrierNames: map[int]string{}, Control: dispatch.Control, BarrierResults: concerning(steps, dispatch.BarrierResults),
		ContinueWhenIdle: true, VerifiesTasks: true,
	}
	if servers.plan == nil {
		return a
	}
	a.Host, a.Image = &servers.plan.Servers[i].Host, servers.plan.ImageToBuild
	a.Keys, a.AddressBarriers = credentials.KeysFor(*a.Host), servers.plan.AddressBarriers(i)
	for _, step := range steps {
		for _, barrier := range step.Awaits {
			a.BarrierNames[barrier] = servers.plan.Barriers[barrier].Label
		}
	}
	return a
}

// assign starts the Server workflow if it is not open. One that was terminated goes on from
// its last state, so that nothing is bought or installed again.
func (a *activities) assign(ctx context.Context, clusterName, name string, assignment protocol.Assignment) error {
	id := protocol.ServerID(clusterName, name)
	if err := a.client.SignalWorkflow(ctx, id, "", protocol.AssignSignal, assignment); !entity.IsNotFound(err) {
		return err
	}
	state, err := entity.Server(ctx, a.client, clusterName, name, protocol.StatusFilter{})
	if err != nil {
		return err
	}
	if state.Removed {
		state = entity.EmptyServer(clusterName, name)
	} else if job := state.Job; job != nil && job.Run.Nonce != assignment.Run.Nonce {
		state.Job = nil
	}
	_, err = a.client.SignalWithStartWorkflow(ctx, id, protocol.AssignSignal, assignment, serverOptions(state), protocol.ServerWorkflow, state)
	return err
}

func serverOptions(state protocol.ServerState) client.StartWorkflowOptions {
	return client.StartWorkflowOptions{
		ID: protocol.ServerID(state.Cluster, state.Name), TaskQueue: protocol.MainQueue,
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
		StaticSummary:            "server " + state.Name + " of " + state.Cluster,
		// It would set these first thing, and have Temporal index it twice.
		TypedSearchAttributes: temporal.NewSearchAttributes(
			temporal.NewSearchAttributeKeyKeyword(protocol.ClusterAttribute).ValueSet(state.Cluster),
			temporal.NewSearchAttributeKeyKeyword(protocol.ServerAttribute).ValueSet(state.Name),
			temporal.NewSearchAttributeKeyKeyword(protocol.StateAttribute).ValueSet("working")),
	}
}

func (a *activities) rename(ctx context.Context, clusterName string, rename cluster.Rename) error {
	state, err := entity.Server(ctx, a.client, clusterName, rename.From, protocol.StatusFilter{})
	if err != nil || state.Removed {
		return err
	}
	state.Name, state.Job = rename.To, nil
	if _, err := a.client.ExecuteWorkflow(ctx, serverOptions(state), protocol.ServerWorkflow, state); err != nil {
		return err
	}
	return a.signalIfOpen(ctx, protocol.ServerID(clusterName, rename.From), protocol.RetireSignal, nil)
}

func (a *activities) signalIfOpen(ctx context.Context, workflowID, signal string, payload any) error {
	err := a.client.SignalWorkflow(ctx, workflowID, "", signal, payload)
	if !entity.IsNotFound(err) {
		return err
	}
	return nil
}

func (a *activities) tellServers(ctx context.Context, broadcast protocol.Broadcast) (none protocol.None, err error) {
	servers, err := a.cast(ctx, broadcast.Run)
	if err != nil {
		return none, err
	}
	return none, each(ctx, broadcast.From, broadcast.To, func(ctx context.Context, i int) error {
		news := protocol.RunUpdate{Nonce: broadcast.Run.Nonce, Control: broadcast.Control, BarrierResults: concerning(servers.steps(i), broadcast.BarrierResults)}
		if broadcast.Granted.Has(i) {
			news.Batch = broadcast.Batch
		}
		if broadcast.Finished.Has(i) || len(news.BarrierResults) == 0 && news.Batch == 0 && !broadcast.ControlChanged {
			return nil
		}
		return a.signalIfOpen(ctx, protocol.ServerID(broadcast.Run.Owner.Cluster, servers.names[i]), protocol.RunUpdateSignal, news)
	})
}

// findLostServers returns the reports that terminated Server workflows will never send.
func (a *activities) findLostServers(ctx context.Context, audience protocol.ServerRange) ([]protocol.ServerReport, error) {
	const mostAtOnce = 20
	servers, err := a.cast(ctx, audience.Run)
	if err != nil {
		return nil, err
	}
	var lost []protocol.ServerReport
	for i := audience.From; i < audience.To && len(lost) < mostAtOnce; i++ {
		if audience.Finished.Has(i) {
			continue
		}
		open, err := entity.IsOpen(ctx, a.client, protocol.ServerID(audience.Run.Owner.Cluster, servers.names[i]))
		if err != nil {
			return nil, err
		}
		if !open {
			lost = append(lost, lostReport(audience.Run, servers, i))
		}
	}
	return lost, nil
}

func lostReport(run protocol.RunRef, servers cast, i int) protocol.ServerReport {
	return protocol.ServerReport{
		Nonce: run.Nonce, Server: i, Name: servers.names[i], Totals: &cluster.Totals{Servers: 1, FailedServers: 1}, FailedInSlot: true,
		Failure: "its workflow was terminated; the next run picks up from its last state", BarrierReports: servers.feeds(i, dag.Unknown),
	}
}

func restingReport(run protocol.RunRef, servers cast, i int) protocol.ServerReport {
	totals := &cluster.Totals{Servers: 1, Skipped: len(servers.plan.Servers[i].Tasks)}
	return protocol.ServerReport{Nonce: run.Nonce, Server: i, Name: servers.names[i], Totals: totals, BarrierReports: servers.feeds(i, dag.Skipped)}
}

// feeds gives one status to every barrier that counts a server.
func (c cast) feeds(server int, status dag.Status) (feeds []protocol.BarrierReport) {
	var barriers []int
	if c.plan != nil {
		barriers = c.plan.AddressBarriers(server)
	}
	for _, step := range c.steps(server) {
		barriers = append(barriers, step.ReportsTo...)
	}
	for _, barrier := range barriers {
		feeds = append(feeds, protocol.BarrierReport{Barrier: barrier, Status: status})
	}
	return feeds
}
