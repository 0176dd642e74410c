package publisher

import (
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// publisher is the entity that writes a cluster's balancers and records, one errand at a time.
type publisher struct {
	publish.State
	turn workflow.Mutex
	// served is true once an errand has been done in this run of the workflow.
	served bool
}

// Workflow lives for as long as anything is published, or waits to be removed.
func Workflow(ctx workflow.Context, state publish.State) error {
	ctx = wf.Uncancellable(ctx)
	p := &publisher{State: state, turn: workflow.NewMutex(ctx)}
	if err := workflow.SetQueryHandler(ctx, protocol.StatusQuery, func() (publish.State, error) { return p.State, nil }); err != nil {
		return err
	}
	// Without this, a steady flow of errands would keep it from ever handing over.
	admit := func(ctx workflow.Context, _ protocol.PublisherRequest) error {
		if wf.ShouldContinueAsNew(ctx) {
			return failure.NotReady.Errorf("the publisher is about to continue as new")
		}
		return nil
	}
	if err := workflow.SetUpdateHandlerWithOptions(ctx, protocol.PublisherRequestUpdate, p.serve, workflow.UpdateHandlerOptions{Validator: admit}); err != nil {
		return err
	}
	workflow.Go(ctx, p.trackUptime)
	beats, sign := workflow.GetSignalChannel(ctx, protocol.HeartbeatSignal), wf.SearchAttributes{Cluster: state.Cluster}
	due := func() bool {
		return workflow.AllHandlersFinished(ctx) && (p.served && p.IsIdle() || wf.ShouldContinueAsNew(ctx))
	}
	for {
		for beat := (publish.Heartbeat{}); beats.ReceiveAsync(&beat); beat = (publish.Heartbeat{}) {
			p.RecordHeartbeat(beat, workflow.Now(ctx))
		}
		sign.Upsert(ctx, p.condition())
		workflow.SetCurrentDetails(ctx, fmt.Sprintf("Publication of `%s` is %s: %s.", p.Cluster, sign.State, text.Count(len(p.Services), "service")))
		if due() && p.IsIdle() {
			return nil
		} else if due() {
			return workflow.NewContinueAsNewError(ctx, protocol.PublisherWorkflow, p.State)
		}
		if err := workflow.Await(ctx, func() bool { return beats.Len() > 0 || due() || p.condition() != sign.State }); err != nil {
			return err
		}
	}
}

func (p *publisher) condition() string {
	switch {
	case p.turn.IsLocked():
		return "working"
	case p.HasErrors():
		return "failed"
	case p.served && p.IsIdle():
		return "removed"
	}
	return "ready"
}

func (p *publisher) serve(ctx workflow.Context, errand protocol.PublisherRequest) (done protocol.PublisherResponse, err error) {
	ctx = wf.Uncancellable(ctx)
	if err := p.turn.Lock(ctx); err != nil {
		return done, err
	}
	defer p.turn.Unlock()
	wasTroubled := p.HasErrors()
	defer func() { p.announcePublication(ctx, done.Report, wasTroubled) }()
	p.served = true
	if errand.Owner.UID != "" {
		p.Owner = errand.Owner
	}
	world := &providers{ctx: ctx, run: errand.RunWorkflowID}
	defer func() { done.Outage = world.outage }()
	var only []string
	switch errand.Op {
	case protocol.PublisherPrepare:
		return p.prepare(ctx, errand, world)
	case protocol.PublisherPreregister:
		return p.enlist(ctx, errand, world)
	case protocol.PublisherForget:
		return protocol.PublisherResponse{Report: p.Forget(errand.Names)}, nil
	case protocol.PublisherSuspend:
		p.Suspend()
		return done, nil
	case protocol.PublisherSwitch, protocol.PublisherUnpublish:
		p.Switch(errand.Source, errand.Approval)
	case protocol.PublisherSwitchIfUnpublished:
		if p.Desired == "" || p.Desired == errand.Source.Desired {
			p.Switch(errand.Source, errand.Approval)
		}
	case protocol.PublisherDeregister:
		p.AddDrainMark(errand.Mark)
		only = errand.Mark.Names()
	case protocol.PublisherRegister:
		p.RemoveDrainMark(errand.Mark)
		only = errand.Mark.Names()
	case protocol.PublisherReleaseMarks:
		if errand.Cancelled {
			p.Approval = &publish.Approval{}
		}
		only = p.ReleaseDrainMarks(errand.Mark.Nonce)
		if len(only) == 0 {
			return done, nil
		}
	case protocol.PublisherRefresh:
		if errand.RunWorkflowID != "" && errand.Source.Credentials == p.Credentials {
			p.RequireCredentials()
		}
	default:
		return done, failure.Permanent.Errorf("this worker knows no chore %q; upgrade it", errand.Op)
	}
	return p.pass(ctx, errand, world, only)
}

// pass reconciles the services of the named servers or, with no names, all.
func (p *publisher) pass(ctx workflow.Context, errand protocol.PublisherRequest, world *providers, only []string) (done protocol.PublisherResponse, err error) {
	if p.Suspended {
		return protocol.PublisherResponse{Report: publish.SuspendedReport(false)}, nil
	}
	scope := p.Scope(only...)
	scope.SkipSSH = errand.SkipSSH
	survey, err := wf.Execute(ctx, wf.Options("probe the instances"), protocol.ObserveServices, scope)
	if err != nil {
		return done, err
	}
	done.Report = p.Reconcile(&survey, world, false)
	if errand.Op == protocol.PublisherUnpublish && !world.cancelled {
		p.AbandonNginxBalancers(&done.Report)
	}
	if errand.Op == protocol.PublisherSwitchIfUnpublished && p.Desired != errand.Source.Desired {
		done.Report.Warnings = append(done.Report.Warnings, "the services stay as they were last published, until an apply in which no server fails")
	}
	if errand.Mark.Server != "" {
		done.Deregistration, done.Wait = p.Deregistration(errand.Mark), p.RegistrationWait(errand.Mark, survey.Services)
	}
	return done, nil
}

func (p *publisher) prepare(ctx workflow.Context, errand protocol.PublisherRequest, world *providers) (protocol.PublisherResponse, error) {
	ref := protocol.BlobRef{Cluster: p.Cluster, Digest: errand.Source.Desired}
	services, err := wf.Execute(ctx, wf.Options("read the plan's services"), protocol.ReadServices, ref)
	if err == nil && errand.Approval != nil {
		p.RecordApproval(services, *errand.Approval)
	}
	return protocol.PublisherResponse{Report: p.Prepare(services, errand.Source.Credentials, world)}, err
}

// trackUptime notes the time at every tick. A timer that fires late shows that Slipway has been down.
func (p *publisher) trackUptime(ctx workflow.Context) {
	for workflow.Await(ctx, func() bool { return p.Uptime.Tick > 0 }) == nil {
		tick := p.Uptime.Tick
		options := workflow.AwaitOptions{Timeout: tick, TimerOptions: workflow.TimerOptions{Summary: "note that heartbeats can arrive"}}
		if _, err := workflow.AwaitWithOptions(ctx, options, func() bool { return p.Uptime.Tick != tick }); err != nil {
			return
		}
		p.Uptime.Record(workflow.Now(ctx))
	}
}

func (p *publisher) enlist(ctx workflow.Context, errand protocol.PublisherRequest, world *providers) (done protocol.PublisherResponse, err error) {
	service, server := strings.Join(errand.Names, ""), errand.Mark.Server
	survey, err := wf.Execute(ctx, wf.Options("look at the control planes"), protocol.ObserveServices, p.PreregisterScope(errand.Source, server))
	if err == nil {
		done.Endpoint, done.Report = p.Preregister(&survey, service, server, errand.Source.Credentials, world)
	}
	return done, err
}

// providers is the world of a real pass.
type providers struct {
	ctx workflow.Context
	// outage is true once something has stayed unreachable. Nothing else in the pass is then waited for.
	outage bool
	// run is the workflow ID of the run that wants the pass, and cancelled is true once its cancel has stopped an order.
	run       string
	cancelled bool
}

func (w *providers) Now() time.Time { return workflow.Now(w.ctx) }

func (w *providers) ReconcileBalancer(order publish.BalancerRequest) publish.Outcome {
	title := publish.LoadBalancer{Spec: order.Balancer, Edge: order.Edge.Name}.Title()
	order.RunWorkflowID = w.run
	return carryOut(w, "load balancer "+title, protocol.ReconcileBalancer, order)
}

func (w *providers) ReconcileRecord(order publish.RecordRequest) publish.Outcome {
	order.RunWorkflowID = w.run
	return carryOut(w, "DNS record "+order.Record.FullName(), protocol.ReconcileRecord, order)
}

// carryOut has little patience, except with the rate limit: other services are waiting, and the next pass tries again.
func carryOut[Order any](w *providers, subject string, name protocol.Activity[Order, publish.Outcome], order Order) (outcome publish.Outcome) {
	const mostTries = 8
	tries, wait := 0, wf.RetryPolicy{Subject: subject, Timeout: 3 * time.Second, WaitingFor: new(string)}
	if w.outage {
		wait.Timeout = 0
	}
	err := wait.Retry(w.ctx, func() error {
		latest, err := wf.Execute(w.ctx, wf.Options("reconcile "+subject), name, order)
		if err != nil {
			latest = failure.DetailOf[publish.Outcome](err)
			latest.Error = failure.Message(err)
		}
		outcome = outcome.Merge(latest)
		if failure.KindOf(err) != failure.RateLimited {
			tries++
		}
		if tries >= mostTries {
			return nil
		}
		return err
	})
	w.outage = w.outage || failure.KindOf(err) == failure.Unreachable
	w.cancelled = w.cancelled || failure.KindOf(err) == failure.Superseded
	return outcome
}
