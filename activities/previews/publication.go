package previews

import (
	"cmp"
	"context"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/ownership"
	"github.com/slipway/slipway/internal/preview"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/publish"
)

// Forecaster says what publishing a source would do, after an apply on the selected servers.
type Forecaster func(context.Context, ownership.Owner, publish.Source, protocol.PreviewQuery) (publish.Report, error)

func (a *activities) foreseePublication(ctx context.Context, query protocol.PreviewQuery, input *preview.Input) (err error) {
	if query.Operation == cluster.Apply || query.Operation == cluster.Destroy && input.Whole {
		source := publish.Source{Plan: query.Plan, Credentials: cmp.Or(query.Credentials, input.State.Credentials)}
		input.Publication, err = a.foresee(ctx, input.State.Owner, source, query)
	}
	return err
}
