package wf

import (
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
)

// SearchAttributes keeps a workflow's search attributes current, and writes history only when they change.
type SearchAttributes struct {
	Cluster, Server string
	State           string
}

func (s *SearchAttributes) Upsert(ctx workflow.Context, state string) {
	if state == s.State {
		return
	}
	s.State = state
	updates := []temporal.SearchAttributeUpdate{
		temporal.NewSearchAttributeKeyKeyword(protocol.ClusterAttribute).ValueSet(s.Cluster),
		temporal.NewSearchAttributeKeyKeyword(protocol.StateAttribute).ValueSet(state),
	}
	if s.Server != "" {
		updates = append(updates, temporal.NewSearchAttributeKeyKeyword(protocol.ServerAttribute).ValueSet(s.Server))
	}
	if err := workflow.UpsertTypedSearchAttributes(ctx, updates...); err != nil {
		workflow.GetLogger(ctx).Warn("search attributes were not updated", "error", err)
	}
}
