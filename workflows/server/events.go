package server

import (
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/events"
)

// eventBatchWindow is how long events are collected before they are sent together.
const eventBatchWindow = time.Second

// hasEventsToEmit reports whether the ledger has events that a sink wants, and has not been sent.
func hasEventsToEmit(state *protocol.ServerState) bool {
	return state.Job != nil && state.Job.Run.EmitsTaskEvents && state.LastSeq() > state.LastEmittedSeq
}

// emitTaskEvents sends the ledger's task events to the cluster's sinks, for as long as the workflow runs.
func emitTaskEvents(ctx workflow.Context, state *protocol.ServerState) {
	isJobOver := func() bool { return state.Job == nil || state.Job.Done }
	for {
		if err := workflow.Await(ctx, func() bool { return hasEventsToEmit(state) }); err != nil {
			return
		}
		_, _ = workflow.AwaitWithTimeout(ctx, eventBatchWindow, isJobOver) // Nothing cancels this context.

		batch := protocol.EventBatch{Cluster: state.Cluster}
		for _, event := range state.Events {
			if event.Seq > state.LastEmittedSeq && event.Task != "" {
				batch.Events = append(batch.Events, newTaskEvent(state.Name, event))
			}
		}

		// Emit blocks, and the ledger may get more events meanwhile.
		lastSeq := state.LastSeq()
		events.Emit(ctx, batch)
		state.LastEmittedSeq = lastSeq
	}
}

func newTaskEvent(server string, event ledger.Event) protocol.Event {
	return protocol.Event{
		ID:          fmt.Sprintf("%s-%d-%d", server, event.Time.UnixNano(), event.Seq),
		Time:        event.Time,
		Kind:        "task",
		State:       strings.TrimPrefix(event.Kind, "sync-"),
		Run:         event.Run,
		Operation:   string(event.Operation),
		RequestedBy: event.RequestedBy,
		Server:      server,
		Task:        event.Task,
		Attempt:     event.Attempt,
		Detail:      event.Detail,
	}
}
