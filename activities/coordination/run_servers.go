package coordination

import (
	"context"
	"slices"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// runServers is the servers of a run. The run itself knows them only by their indexes.
type runServers struct {
	run   protocol.RunRef
	names []string
	// want is nil for a run that works from the roster.
	want *desired.Cluster
	// rolloutLimit limits the changes that belong to no task, such as a drain.
	rolloutLimit dag.Limit
}

// loadRunServers reads a run's servers from its desired state or, if it has none, from the roster.
func (a *activities) loadRunServers(ctx context.Context, run protocol.RunRef) (runServers, error) {
	if !run.Operation.WorksFromDesired() {
		return a.loadRosterServers(ctx, run)
	}

	want, err := a.blobs.Desired(ctx, run.Owner.Cluster, run.Desired)
	if err != nil {
		return runServers{}, err
	}
	return runServers{
		run:          run,
		names:        want.ServerNames(),
		want:         want,
		rolloutLimit: want.Rollout,
	}, nil
}

func (a *activities) loadRosterServers(ctx context.Context, run protocol.RunRef) (runServers, error) {
	state, err := entity.Cluster(ctx, a.client, run.Owner.Cluster)
	if err != nil {
		return runServers{}, err
	}
	// Another run may have changed the roster, so that the indexes would name other servers.
	if !state.IsHeldBy(run.Nonce) {
		return runServers{}, failure.Permanent.Errorf("this run no longer holds the cluster")
	}

	servers := runServers{run: run, names: cluster.Names(state.Roster)}
	if !run.UsesKubernetesAPI() {
		return servers, nil
	}
	applied, err := a.blobs.Desired(ctx, state.Cluster, state.Desired)
	if err != nil {
		return runServers{}, err
	}
	servers.rolloutLimit = applied.Rollout
	return servers, nil
}

func (s runServers) workflowID(server int) string {
	return protocol.ServerID(s.run.Owner.Cluster, s.names[server])
}

func (s runServers) steps(server int) []dag.Step {
	if s.want == nil {
		return nil
	}
	return s.want.Steps(server)
}

// upToDateReport returns the last report of a server that is skipped, since it has nothing to do.
func (s runServers) upToDateReport(server int) protocol.ServerReport {
	report := s.reportOnBehalfOf(server, dag.Skipped)
	report.Totals = &cluster.Totals{Servers: 1, Skipped: len(s.want.Servers[server].Tasks)}
	return report
}

// lostReport returns the last report of a server whose workflow has been terminated.
func (s runServers) lostReport(server int) protocol.ServerReport {
	report := s.reportOnBehalfOf(server, dag.Unknown)
	report.Totals = &cluster.Totals{Servers: 1, FailedServers: 1}
	report.FailedInSlot = true
	report.Failure = "its workflow was terminated; the next run picks up from its last state"
	return report
}

// reportOnBehalfOf returns a report that gives the same status to every barrier that counts the server.
func (s runServers) reportOnBehalfOf(server int, status dag.Status) protocol.ServerReport {
	var barriers []int
	if s.want != nil {
		barriers = s.want.AddressBarriers(server)
	}
	for _, step := range s.steps(server) {
		barriers = append(barriers, step.ReportsTo...)
	}

	report := protocol.ServerReport{Nonce: s.run.Nonce, Server: server, Name: s.names[server]}
	for _, barrier := range barriers {
		report.BarrierReports = append(report.BarrierReports, protocol.BarrierReport{Barrier: barrier, Status: status})
	}
	return report
}

// awaitedResults returns the results of the barriers that any of the steps awaits.
func awaitedResults(steps []dag.Step, results dag.BarrierResults) dag.BarrierResults {
	var awaited dag.BarrierResults
	for _, result := range results {
		awaitsResult := func(step dag.Step) bool { return slices.Contains(step.Awaits, result.Barrier) }
		if slices.ContainsFunc(steps, awaitsResult) {
			awaited = append(awaited, result)
		}
	}
	return awaited
}

// unfinished returns the indexes of the servers in a range.
func unfinished(serverRange protocol.ServerRange) []int {
	var servers []int
	for i := serverRange.From; i < serverRange.To; i++ {
		if !serverRange.Finished.Has(i) {
			servers = append(servers, i)
		}
	}
	return servers
}
