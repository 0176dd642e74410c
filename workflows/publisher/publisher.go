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
	admit := func(ctx workflow.Context, _ protocol.Errand) error {
		if wf.ShouldContinueAsNew(ctx) {
			return failure.NotReady.Errorf("the publisher is about to continue as new")
		}
		return nil
	}
	if err := workflow.SetUpdateHandlerWithOptions(ctx, protocol.ErrandUpdate, p.serve, workflow.UpdateHandlerOptions{Validator: admit}); err != nil {
		return err
	}
	workflow.Go(ctx, p.trackUptime)
	beats, sign := workflow.GetSignalChannel(ctx, protocol.HeartbeatSignal), wf.SearchAttributes{Cluster: state.Cluster}
	due := func() bool {
		return workflow.AllHandlersFinished(ctx) && (p.served && p.Idle() || wf.ShouldContinueAsNew(ctx))
	}
	for {
		for beat := (publish.Heartbeat{}); beats.ReceiveAsync(&beat); beat = (publish.Heartbeat{}) {
			p.Hear(beat, workflow.Now(ctx))
		}
		sign.Upsert(ctx, p.condition())
		workflow.SetCurrentDetails(ctx, fmt.Sprintf("Publication of `%s` is %s: %s.", p.Cluster, sign.State, text.Count(len(p.Services), "service")))
		if due() && p.Idle() {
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
	case p.Troubled():
		return "failed"
	case p.served && p.Idle():
		return "removed"
	}
	return "ready"
}

func (p *publisher) serve(ctx workflow.Context, errand protocol.Errand) (done protocol.ErrandDone, err error) {
	ctx = wf.Uncancellable(ctx)
	if err := p.turn.Lock(ctx); err != nil {
		return done, err
	}
	defer p.turn.Unlock()
	wasTroubled := p.Troubled()
	defer func() { p.announcePublication(ctx, done.Report, wasTroubled) }()
	if p.served = true; errand.Owner.UID != "" {
		p.Owner = errand.Owner
	}
	world := &providers{ctx: ctx, run: errand.Run}
	defer func() { done.Outage = world.outage }()
	var only []string
	switch errand.Chore {
	case protocol.PrepareChore:
		return p.prepare(ctx, errand, world)
	case protocol.EnlistChore:
		return p.enlist(ctx, errand, world)
	case protocol.ForgetChore:
		return protocol.ErrandDone{Report: p.Forget(errand.Names)}, nil
	case protocol.SuspendChore:
		p.Suspend()
		return done, nil
	case protocol.SwitchChore, protocol.UnpublishChore:
		p.Switch(errand.Source, errand.Approval)
	case protocol.SalvageChore:
		if p.Plan == "" || p.Plan == errand.Source.Plan {
			p.Switch(errand.Source, errand.Approval)
		}
	case protocol.DrainChore:
		p.Drain(errand.Mark)
		only = errand.Mark.Names()
	case protocol.ReturnChore:
		p.Lift(errand.Mark)
		only = errand.Mark.Names()
	case protocol.ReleaseChore:
		if errand.Cancelled {
			p.Approval = &publish.Approval{}
		}
		if only = p.Release(errand.Mark.Nonce); len(only) == 0 {
			return done, nil
		}
	case protocol.RefreshChore:
		if errand.Run != "" && errand.Source.Credentials == p.Credentials {
			p.RequireCredentials()
		}
	default:
		return done, failure.Permanent.Errorf("this worker knows no chore %q; upgrade it", errand.Chore)
	}
	return p.pass(ctx, errand, world, only)
}

// pass reconciles the services of the named servers or, with no names, all.
func (p *publisher) pass(ctx workflow.Context, errand protocol.Errand, world *providers, only []string) (done protocol.ErrandDone, err error) {
	if p.Suspended {
		return protocol.ErrandDone{Report: publish.SuspendedReport(false)}, nil
	}
	scope := p.Scope(only...)
	scope.SkipSSH = errand.SkipSSH
	survey, err := wf.Execute(ctx, wf.Options("probe the instances"), protocol.SurveyServices, scope)
	if err != nil {
		return done, err
	}
	done.Report = p.Reconcile(&survey, world, false)
	if errand.Chore == protocol.UnpublishChore && !world.cancelled {
		p.Abandon(&done.Report)
	}
	if errand.Chore == protocol.SalvageChore && p.Plan != errand.Source.Plan {
		done.Report.Warnings = append(done.Report.Warnings, "the services stay as they were last published, until an apply in which no server fails")
	}
	if errand.Mark.Server != "" {
		done.Withdrawal, done.Wait = p.Withdrawal(errand.Mark), p.Return(errand.Mark, survey.Services)
	}
	return done, nil
}

func (p *publisher) prepare(ctx workflow.Context, errand protocol.Errand, world *providers) (protocol.ErrandDone, error) {
	ref := protocol.BlobRef{Cluster: p.Cluster, Digest: errand.Source.Plan}
	services, err := wf.Execute(ctx, wf.Options("read the plan's services"), protocol.ReadServices, ref)
	if err == nil && errand.Approval != nil {
		p.Expect(services, *errand.Approval)
	}
	return protocol.ErrandDone{Report: p.Prepare(services, errand.Source.Credentials, world)}, err
}

// trackUptime notes the time at every tick. A timer that fires late shows that Slipway has been down.
func (p *publisher) trackUptime(ctx workflow.Context) {
	for workflow.Await(ctx, func() bool { return p.Uptime.Tick > 0 }) == nil {
		tick := p.Uptime.Tick
		options := workflow.AwaitOptions{Timeout: tick, TimerOptions: workflow.TimerOptions{Summary: "note that heartbeats can arrive"}}
		if _, err := workflow.AwaitWithOptions(ctx, options, func() bool { return p.Uptime.Tick != tick }); err != nil {
			return
		}
		p.Uptime.Note(workflow.Now(ctx))
	}
}

func (p *publisher) enlist(ctx workflow.Context, errand protocol.Errand, world *providers) (done protocol.ErrandDone, err error) {
	service, server := strings.Join(errand.Names, ""), errand.Mark.Server
	survey, err := wf.Execute(ctx, wf.Options("look at the control planes"), protocol.SurveyServices, p.EnlistScope(errand.Source, server))
	if err == nil {
		done.Endpoint, done.Report = p.Enlist(&survey, service, server, errand.Source.Credentials, world)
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

func (w *providers) Balance(order publish.BalancerOrder) publish.Outcome {
	title := publish.Site{Balancer: order.Balancer, Edge: order.Edge.Name}.Title()
	order.Run = w.run
	return carryOut(w, "load balancer "+title, protocol.Balance, order)
}

func (w *providers) Point(order publish.RecordOrder) publish.Outcome {
	order.Run = w.run
	return carryOut(w, "DNS record "+order.Record.FullName(), protocol.Point, order)
}

// carryOut has little patience, except with the rate limit: other services are waiting, and the next pass tries again.
func carryOut[Order any](w *providers, subject string, name protocol.Activity[Order, publish.Outcome], order Order) (outcome publish.Outcome) {
	const mostTries = 8
	tries, wait := 0, wf.RetryPolicy{Subject: subject, Limit: 3 * time.Second, Waiting: new(string)}
	if w.outage {
		wait.Limit = 0
	}
	err := wait.Retry(w.ctx, func() error {
		latest, err := wf.Execute(w.ctx, wf.Options("reconcile "+subject), name, order)
		if err != nil {
			latest = failure.DetailOf[publish.Outcome](err)
			latest.Fault = failure.Message(err)
		}
		if outcome = outcome.Then(latest); failure.KindOf(err) != failure.RateLimited {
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
