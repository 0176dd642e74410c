package coordination

import (
	"context"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/facts"
	"github.com/slipway/slipway/internal/protocol"
)

// addFacts tells assignments which facts their steps read. The plan is nil for a run that has none.
func (a *activities) addFacts(ctx context.Context, p *desired.Cluster, assignments []protocol.Assignment) error {
	if p == nil || len(assignments) == 0 {
		return nil
	}
	reads, err := a.blobs.FactsByTask(ctx, p)
	if err != nil {
		return err
	}
	servers := facts.HashServers(p)
	for i := range assignments {
		assignment := &assignments[i]
		assignment.ServersHash = servers
		for k := range assignment.Steps {
			step := &assignment.Steps[k]
			step.Reads = reads[step.Index]
			if len(step.Reads) > 0 {
				step.ParamTypes = facts.HashParamTypes(&p.Tasks[step.Index])
			}
		}
	}
	return nil
}
