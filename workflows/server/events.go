package server

import (
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/events"
)

// unannounced reports whether the ledger has events that a sink wants.
func (s *server) unannounced() bool {
	return s.Job != nil && s.Job.Run.EmitsTaskEvents && s.LastSeq() > s.LastEmittedSeq
}

// announceTasks follows the ledger, a second's worth of events at a time.
func (s *server) announceTasks(ctx workflow.Context) {
	for workflow.Await(ctx, s.unannounced) == nil {
		_, _ = workflow.AwaitWithTimeout(ctx, time.Second, func() bool { return s.Job == nil || s.Job.Done }) // Nothing cancels it.
		announcement, last := protocol.EventBatch{Cluster: s.Cluster}, s.LastSeq()
		for _, e := range s.Events {
			if e.Seq > s.LastEmittedSeq && e.Task != "" {
				announcement.Events = append(announcement.Events, protocol.Event{
					ID: fmt.Sprintf("%s-%d-%d", s.Name, e.Time.UnixNano(), e.Seq), Time: e.Time, Kind: "task", State: strings.TrimPrefix(e.Kind, "sync-"), Run: e.Run,
					Operation: string(e.Operation), RequestedBy: e.RequestedBy, Server: s.Name, Task: e.Task, Attempt: e.Attempt, Detail: e.Detail,
				})
			}
		}
		events.Emit(ctx, announcement)
		s.LastEmittedSeq = last
	}
}
