package planning

import (
	"context"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/facts"
)

// readFacts finds out which facts a plan's tasks read.
func (a *activities) readFacts(ctx context.Context, p *desired.Cluster) (changeset.Facts, error) {
	reads, err := a.blobs.FactsByTask(ctx, p)
	return changeset.Facts{Reads: reads, Servers: facts.HashServers(p)}, err
}
