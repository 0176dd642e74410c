package workflows

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/converge"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/publish"
	"github.com/slipway/slipway/internal/text"
)

// eventPatience is how long a sink may be down without losing events. It is shorter than a blob's lease, which a destroyed cluster's sinks have.
const eventPatience = 6 * 24 * time.Hour

// eventsWorkflow fails if a sink has not taken the events in all that time. One that is down holds up no other.
func eventsWorkflow(ctx workflow.Context, announcement protocol.Announcement) error {
	sinks, err := call(ctx, change("read the sinks"), protocol.ListSinks, announcement)
	sending := workflow.NewWaitGroup(ctx)
	for _, sink := range sinks {
		sending.Go(ctx, func(ctx workflow.Context) {
			o := change("send " + text.Count(len(announcement.Events), "event") + " to " + sink)
			o.ScheduleToCloseTimeout, o.RetryPolicy = eventPatience, &temporal.RetryPolicy{InitialInterval: time.Second, MaximumInterval: 5 * time.Minute}
			_, failure := call(ctx, o, protocol.SendEvents, protocol.Sending{Announcement: announcement, Sink: sink})
			err = cmp.Or(err, failure)
		})
	}
	sending.Wait(ctx)
	return err
}

// announce hands events to a workflow that outlives this one, and waits only until Temporal has that on its books.
// It fills in the cluster, and any time or ID that is missing.
func announce(ctx workflow.Context, announcement protocol.Announcement) {
	if len(announcement.Events) == 0 {
		return
	}
	info := workflow.GetInfo(ctx)
	for i := range announcement.Events {
		event := &announcement.Events[i]
		event.Cluster, event.Time = announcement.Cluster, cmp.Or(event.Time, workflow.Now(ctx)).UTC()
		event.ID = cmp.Or(event.ID, fmt.Sprintf("%s-%d-%s-%d", info.WorkflowExecution.RunID, info.GetCurrentHistoryLength(), event.Kind, i))
	}
	ctx = workflow.WithChildOptions(uncancellable(ctx), workflow.ChildWorkflowOptions{
		WorkflowID: "events/" + announcement.Cluster + "/" + announcement.Events[0].ID, TaskQueue: protocol.Queue,
		ParentClosePolicy: enums.PARENT_CLOSE_POLICY_ABANDON, WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
	})
	// It fails only if these very events are on their way already.
	_ = workflow.ExecuteChildWorkflow(ctx, protocol.EventsWorkflow, announcement).GetChildWorkflowExecution().Get(ctx, nil)
}

// meter returns the workflow's metrics, with labels given as names and values by turns.
func meter(ctx workflow.Context, cluster string, labels ...string) protocol.Metrics {
	tags := map[string]string{"cluster": cluster}
	for ; len(labels) >= 2; labels = labels[2:] {
		tags[labels[0]] = labels[1]
	}
	return workflow.GetMetricsHandler(ctx).WithTags(tags)
}

// tellOf logs a run's state, and announces it.
func (r *run) tellOf(ctx workflow.Context, state string) {
	event := protocol.Event{Kind: "run", State: state, Run: r.Number, Operation: r.Title(), RequestedBy: r.RequestedBy, Detail: cmp.Or(r.Error, r.WaitingFor)}
	if !r.EndedAt.IsZero() {
		event.Totals = new(r.Totals)
		metrics := meter(ctx, r.request.Cluster, "operation", string(r.Operation), "state", state)
		metrics.Counter(protocol.RunsMetric).Inc(1)
		metrics.Timer(protocol.RunTimeMetric).Record(r.EndedAt.Sub(r.StartedAt))
	}
	workflow.GetLogger(ctx).Info("run "+state, "cluster", r.request.Cluster, "run", r.Number, "operation", event.Operation, "requested_by", r.RequestedBy, "detail", event.Detail)
	if r.Announces {
		announce(ctx, protocol.Announcement{Cluster: r.request.Cluster, Plan: r.Plan, Credentials: r.request.Credentials, Events: []protocol.Event{event}})
	}
}

// unannounced reports whether the ledger has events that a sink wants.
func (s *server) unannounced() bool {
	return s.Job != nil && s.Job.Run.AnnouncesTasks && s.LastSeq() > s.Announced
}

// announceTasks follows the ledger, a second's worth of events at a time.
func (s *server) announceTasks(ctx workflow.Context) {
	for workflow.Await(ctx, s.unannounced) == nil {
		_, _ = workflow.AwaitWithTimeout(ctx, time.Second, func() bool { return s.Job == nil || s.Job.Done }) // Nothing cancels it.
		announcement, last := protocol.Announcement{Cluster: s.Cluster}, s.LastSeq()
		for _, e := range s.Events {
			if e.Seq > s.Announced && e.Task != "" {
				announcement.Events = append(announcement.Events, protocol.Event{
					ID: fmt.Sprintf("%s-%d-%d", s.Name, e.Time.UnixNano(), e.Seq), Time: e.Time, Kind: "task", State: strings.TrimPrefix(e.Kind, "sync-"), Run: e.Run,
					Operation: string(e.Operation), RequestedBy: e.RequestedBy, Server: s.Name, Task: e.Task, Attempt: e.Attempt, Detail: e.Detail,
				})
			}
		}
		announce(ctx, announcement)
		s.Announced = last
	}
}

// announceHeal and announcePublication are rare, so they need not know beforehand whether anyone listens.
func (c *convergence) announceHeal(ctx workflow.Context, remedy converge.Remedy, result converge.Result) {
	meter(ctx, c.ref.Cluster, "action", string(remedy.Action), "outcome", string(result.Outcome)).Counter(protocol.HealsMetric).Inc(1)
	announce(ctx, protocol.Announcement{Cluster: c.ref.Cluster, Plan: c.ref.Plan, Credentials: c.ref.Credentials, Events: []protocol.Event{{
		Kind: "heal", State: string(result.Outcome), Run: c.Run, Operation: string(remedy.Action), Target: remedy.Target.String(), Detail: cmp.Or(result.Detail, remedy.Why),
	}}})
}

func (p *publisher) announcePublication(ctx workflow.Context, report publish.Report, wasTroubled bool) {
	var events []protocol.Event
	for _, change := range report.Changes {
		state := map[publish.Action]string{publish.Create: "created", publish.Update: "changed", publish.Delete: "deleted", publish.Forget: "forgotten"}[change.Action]
		events = append(events, protocol.Event{Kind: "publication", State: state, Service: change.Service, Target: string(change.Kind) + " " + change.Name, Detail: change.Detail})
	}
	if len(report.Errors) > 0 && !wasTroubled {
		events = append(events, protocol.Event{Kind: "publication", State: "failed", Detail: text.Line(strings.Join(report.Errors, "; "), 2000)})
	}
	announce(ctx, protocol.Announcement{Cluster: p.Cluster, Events: events})
}
