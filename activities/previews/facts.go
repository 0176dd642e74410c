package previews

import (
	"context"

	"github.com/slipway/slipway/internal/facts"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/preview"
)

// readFacts finds out which facts a plan's tasks read.
func (a *activities) readFacts(ctx context.Context, p *plan.Plan) (preview.Facts, error) {
	reads, err := a.blobs.Reads(ctx, p)
	return preview.Facts{Reads: reads, Servers: facts.HashServers(p)}, err
}
