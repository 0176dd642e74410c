package wf

import (
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
)

// SearchAttributes keeps a workflow's search attributes up to date.
type SearchAttributes struct {
	Cluster string
	// Server is empty for any workflow but a Server.
	Server string
	// State is the value that was last written. Set it beforehand if the workflow was started with its attributes.
	State string
}

// Upsert writes all the attributes if the state has changed. Only then does it add a command to the history.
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

	// The attributes only help people to find workflows, so a failure must not stop the work.
	if err := workflow.UpsertTypedSearchAttributes(ctx, updates...); err != nil {
		workflow.GetLogger(ctx).Warn("search attributes were not updated", "error", err)
	}
}
