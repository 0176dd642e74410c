package publisher

import (
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// handler carries out one request.
type handler struct {
	state     *publish.State
	request   protocol.PublisherRequest
	providers *activityProviders
	response  protocol.PublisherResponse
}

// handle carries out a request. The caller must hold the publisher's mutex.
func handle(
	ctx workflow.Context, state *publish.State, request protocol.PublisherRequest,
) (protocol.PublisherResponse, error) {
	// A request from a run brings the cluster's current UID and epoch.
	if request.Owner.UID != "" {
		state.Owner = request.Owner
	}

	h := &handler{
		state:     state,
		request:   request,
		providers: &activityProviders{ctx: ctx, runWorkflowID: request.RunWorkflowID},
	}
	err := h.dispatch(ctx)
	h.response.Outage = h.providers.outage
	return h.response, err
}

func (h *handler) dispatch(ctx workflow.Context) error {
	request := h.request
	switch request.Op {
	case protocol.PublisherSwitch:
		h.state.Switch(request.Source, request.Approval)
		return h.reconcile(ctx)
	case protocol.PublisherSwitchIfUnpublished:
		return h.switchIfUnpublished(ctx)
	case protocol.PublisherRefresh:
		return h.refresh(ctx)
	case protocol.PublisherDeregister:
		h.state.AddDrainMark(request.DrainMark)
		return h.reconcile(ctx, request.DrainMark.Names()...)
	case protocol.PublisherRegister:
		h.state.RemoveDrainMark(request.DrainMark)
		return h.reconcile(ctx, request.DrainMark.Names()...)
	case protocol.PublisherReleaseMarks:
		return h.releaseMarks(ctx)
	case protocol.PublisherUnpublish:
		return h.unpublish(ctx)
	case protocol.PublisherPrepare:
		return h.prepare(ctx)
	case protocol.PublisherPreregister:
		return h.preregister(ctx)
	case protocol.PublisherForget:
		h.response.Report = h.state.Forget(request.Names)
		return nil
	case protocol.PublisherSuspend:
		h.state.Suspend()
		return nil
	default:
		return failure.Permanent.Errorf("this worker's publisher has no operation %q; upgrade the worker", request.Op)
	}
}

// reconcile makes one pass over the services of the named servers or, with no names, over all services.
func (h *handler) reconcile(ctx workflow.Context, onlyServers ...string) error {
	if h.state.Suspended {
		h.response.Report = publish.SuspendedReport(false)
		return nil
	}

	scope := h.state.Scope(onlyServers...)
	scope.SkipSSH = h.request.SkipSSH
	observed, err := wf.Execute(ctx, wf.Options("probe the instances"), protocol.ObserveServices, scope)
	if err != nil {
		return err
	}

	h.response.Report = h.state.Reconcile(&observed, h.providers, false)

	mark := h.request.DrainMark
	if mark.Server != "" {
		h.response.Deregistration = h.state.Deregistration(mark)
		h.response.Wait = h.state.RegistrationWait(mark, observed.Services)
	}
	return nil
}

// switchIfUnpublished keeps another desired state published, if there is one, and reconciles that.
func (h *handler) switchIfUnpublished(ctx workflow.Context) error {
	publishesOther := h.state.Desired != "" && h.state.Desired != h.request.Source.Desired
	if !publishesOther {
		h.state.Switch(h.request.Source, h.request.Approval)
	}

	if err := h.reconcile(ctx); err != nil {
		return err
	}

	if publishesOther {
		const warning = "the services stay as they were last published, until an apply in which no server fails"
		h.response.Report.Warnings = append(h.response.Report.Warnings, warning)
	}
	return nil
}

func (h *handler) refresh(ctx workflow.Context) error {
	// A run repeats its pass as a refresh. Its credentials must then be as strictly required as in the first pass, or
	// the fallback to earlier ones would hide that they are wrong.
	repeatsRunsPass := h.request.RunWorkflowID != "" && h.request.Source.Credentials == h.state.Credentials
	if repeatsRunsPass {
		h.state.RequireCredentials()
	}
	return h.reconcile(ctx)
}

func (h *handler) releaseMarks(ctx workflow.Context) error {
	if h.request.Cancelled {
		h.state.RevokeApproval()
	}

	servers := h.state.ReleaseDrainMarks(h.request.DrainMark.Nonce)
	if len(servers) == 0 {
		return nil
	}
	return h.reconcile(ctx, servers...)
}

// unpublish switches to the request's source, which has no desired state, so that the pass deletes everything.
func (h *handler) unpublish(ctx workflow.Context) error {
	h.state.Switch(h.request.Source, h.request.Approval)
	if err := h.reconcile(ctx); err != nil {
		return err
	}

	// After a cancel, a load balancer is left because nothing tried to delete it, and not because its server is down.
	if !h.providers.runCancelled {
		h.state.AbandonNginxBalancers(&h.response.Report)
	}
	return nil
}

// prepare records that an apply has started, even if its services cannot be read.
func (h *handler) prepare(ctx workflow.Context) error {
	source := h.request.Source
	ref := protocol.BlobRef{Cluster: h.state.Cluster, Digest: source.Desired}
	services, err := wf.Execute(ctx, wf.Options("read the spec's services"), protocol.ReadServices, ref)
	if err == nil && h.request.Approval != nil {
		h.state.RecordApproval(services, *h.request.Approval)
	}

	h.response.Report = h.state.Prepare(services, source.Credentials, h.providers)
	return err
}

func (h *handler) preregister(ctx workflow.Context) error {
	source := h.request.Source
	server := h.request.DrainMark.Server
	service := strings.Join(h.request.Names, "") // Names holds exactly one.

	scope := h.state.PreregisterScope(source, server)
	observed, err := wf.Execute(ctx, wf.Options("look at the control planes"), protocol.ObserveServices, scope)
	if err != nil {
		return err
	}

	endpoint, report := h.state.Preregister(&observed, service, server, source.Credentials, h.providers)
	h.response.Endpoint = endpoint
	h.response.Report = report
	return nil
}
