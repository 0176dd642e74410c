// Package publisher holds the Publisher workflow, which is the only writer of a cluster's load balancers and DNS
// records, and the functions through which other workflows send it requests.
//
// Start with Workflow in workflow.go, and then handler.dispatch in handler.go, which has a case for each kind of
// request. What to publish is decided in package publish. This package supplies the activities and the retries.
package publisher

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// publisher is one execution of the workflow.
type publisher struct {
	state *publish.State
	// mutex makes requests run one at a time.
	mutex workflow.Mutex
	// hasServed is true once this execution has started on a request. A publisher is started together with its first
	// request, and must not end for being idle before that has arrived.
	hasServed bool
}

// Workflow stays open for as long as anything is published, or is waiting to be deleted.
func Workflow(ctx workflow.Context, state publish.State) error {
	ctx = wf.Uncancellable(ctx)
	p := &publisher{state: &state, mutex: workflow.NewMutex(ctx)}
	if err := p.setHandlers(ctx); err != nil {
		return err
	}
	workflow.Go(ctx, p.trackUptime)

	heartbeats := workflow.GetSignalChannel(ctx, protocol.HeartbeatSignal)
	attributes := wf.SearchAttributes{Cluster: state.Cluster}
	for {
		p.receiveHeartbeats(ctx, heartbeats)
		attributes.Upsert(ctx, p.status())
		p.showDetails(ctx)

		if p.shouldEnd(ctx) {
			return p.end(ctx)
		}

		err := workflow.Await(ctx, func() bool {
			return heartbeats.Len() > 0 || p.shouldEnd(ctx) || p.status() != attributes.State
		})
		if err != nil {
			return err
		}
	}
}

func (p *publisher) setHandlers(ctx workflow.Context) error {
	queryState := func() (publish.State, error) { return *p.state, nil }
	if err := workflow.SetQueryHandler(ctx, protocol.StatusQuery, queryState); err != nil {
		return err
	}

	options := workflow.UpdateHandlerOptions{Validator: validateRequest}
	return workflow.SetUpdateHandlerWithOptions(ctx, protocol.PublisherRequestUpdate, p.serve, options)
}

// validateRequest rejects new requests once the workflow should continue as new. Otherwise a steady flow of them
// would keep it from ever doing so. The sender retries.
func validateRequest(ctx workflow.Context, _ protocol.PublisherRequest) error {
	if wf.ShouldContinueAsNew(ctx) {
		return failure.NotReady.Errorf("the publisher is about to continue as new")
	}
	return nil
}

// serve waits until no other request is running, carries this one out, and emits the events for what it has changed.
func (p *publisher) serve(ctx workflow.Context, request protocol.PublisherRequest) (protocol.PublisherResponse, error) {
	ctx = wf.Uncancellable(ctx)
	if err := p.mutex.Lock(ctx); err != nil {
		return protocol.PublisherResponse{}, err
	}
	defer p.mutex.Unlock()

	p.hasServed = true
	hadErrors := p.state.HasErrors()

	response, err := handle(ctx, p.state, request)
	emitEvents(ctx, p.state.Cluster, response.Report, hadErrors)
	return response, err
}

func (p *publisher) receiveHeartbeats(ctx workflow.Context, heartbeats workflow.ReceiveChannel) {
	for {
		var heartbeat publish.Heartbeat
		if !heartbeats.ReceiveAsync(&heartbeat) {
			return
		}
		p.state.RecordHeartbeat(heartbeat, workflow.Now(ctx))
	}
}

// trackUptime records the time at every tick. A timer that fires late shows that Slipway has been down.
// No timer runs while the tick is zero, which it is unless a service has heartbeats that expire.
func (p *publisher) trackUptime(ctx workflow.Context) {
	uptime := &p.state.Uptime
	for {
		if err := workflow.Await(ctx, func() bool { return uptime.Tick > 0 }); err != nil {
			return
		}

		tick := uptime.Tick
		options := workflow.AwaitOptions{
			Timeout:      tick,
			TimerOptions: workflow.TimerOptions{Summary: "note that heartbeats can arrive"},
		}
		if _, err := workflow.AwaitWithOptions(ctx, options, func() bool { return uptime.Tick != tick }); err != nil {
			return
		}
		uptime.Record(workflow.Now(ctx))
	}
}

// status returns the value of the workflow's state attribute.
func (p *publisher) status() string {
	switch {
	case p.mutex.IsLocked():
		return "working"
	case p.state.HasErrors():
		return "failed"
	case p.isFinished():
		return "removed"
	default:
		return "ready"
	}
}

// showDetails sets the line that Temporal Web shows for the workflow.
func (p *publisher) showDetails(ctx workflow.Context) {
	services := text.Count(len(p.state.Services), "service")
	details := fmt.Sprintf("Publication of `%s` is %s: %s.", p.state.Cluster, p.status(), services)
	workflow.SetCurrentDetails(ctx, details)
}

func (p *publisher) isFinished() bool { return p.hasServed && p.state.IsIdle() }

func (p *publisher) shouldEnd(ctx workflow.Context) bool {
	return workflow.AllHandlersFinished(ctx) && (p.isFinished() || wf.ShouldContinueAsNew(ctx))
}

// end completes the workflow if nothing is left to track, and otherwise continues it as new.
func (p *publisher) end(ctx workflow.Context) error {
	if p.state.IsIdle() {
		return nil
	}
	return workflow.NewContinueAsNewError(ctx, protocol.PublisherWorkflow, *p.state)
}
