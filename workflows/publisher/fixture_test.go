package publisher_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wftest"
)

// fixture is a Publisher workflow whose every desired state has the service "web", with healthy instances on the
// servers a and b, a load balancer, and a record.
type fixture struct {
	t       *testing.T
	env     *testsuite.TestWorkflowEnvironment
	service desired.Service

	// balancerErrors are returned by the next calls of ReconcileBalancer, in order. recordErrors is the like.
	balancerErrors []error
	recordErrors   []error
	// exists holds the kinds of resource that the providers have.
	exists map[publish.Kind]bool

	// calls describes each activity that has run, and events each event that was emitted.
	calls            []string
	events           []string
	balancerRequests []publish.BalancerRequest
}

// result is what one request has led to.
type result struct {
	protocol.PublisherResponse
	err    error
	calls  []string
	events []string
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{
		t:      t,
		env:    wftest.NewEnvironment(),
		exists: map[publish.Kind]bool{},
		service: desired.Service{
			Name:       "web",
			Instances:  []desired.Instance{{Server: "a", Port: 80}, {Server: "b", Port: 80}},
			Health:     desired.Health{Type: desired.HealthTCP, Wait: text.Duration(time.Minute)},
			DrainDelay: text.Duration(10 * time.Second),
			Balancer: &desired.Balancer{
				Provider: desired.ProviderHetzner,
				Name:     "lb",
				Port:     443,
				Hetzner:  desired.HetznerBalancer{Location: "fsn1"},
			},
			Record: &desired.DNSRecord{
				Zone:  desired.DNSZone{Name: "example.com", Provider: desired.ProviderRFC2136},
				Name:  "web",
				Mode:  desired.RecordToBalancer,
				Types: []string{"A"},
			},
		},
	}

	wftest.Stub(f.env, protocol.ReadServices, func(protocol.BlobRef) (desired.Services, error) {
		return desired.Services{f.service}, nil
	})
	wftest.Stub(f.env, protocol.ObserveServices, f.observe)
	wftest.Stub(f.env, protocol.ReconcileBalancer, f.reconcileBalancer)
	wftest.Stub(f.env, protocol.ReconcileRecord, f.reconcileRecord)
	wftest.Stub(f.env, protocol.ListSinks, func(protocol.EventBatch) ([]string, error) { return nil, nil })
	f.env.SetOnChildWorkflowStartedListener(func(_ *workflow.Info, _ workflow.Context, input converter.EncodedValues) {
		var batch protocol.EventBatch
		require.NoError(t, input.Get(&batch))
		for _, event := range batch.Events {
			f.events = append(f.events, strings.TrimSpace(event.State+" "+event.Target))
		}
	})
	return f
}

func (f *fixture) observe(scope publish.Scope) (publish.Observation, error) {
	call := "observe " + string(scope.Desired) + " " + strings.Join(scope.OnlyServers, " ")
	f.calls = append(f.calls, strings.TrimSpace(call))

	var services desired.Services
	if scope.Desired != "" {
		services = desired.Services{f.service}
	}
	observed := scope.NewObservation(services)
	observed.Servers = []publish.Server{{Name: "a", ID: 1, Public: "192.0.2.1"}, {Name: "b", ID: 2, Public: "192.0.2.2"}}
	passed := publish.Probe{Result: publish.ProbePassed}
	for range observed.Services {
		observed.Probes = append(observed.Probes, []publish.Probe{passed, passed})
	}
	return observed, nil
}

func (f *fixture) reconcileBalancer(request publish.BalancerRequest) (publish.Outcome, error) {
	f.balancerRequests = append(f.balancerRequests, request)
	outcome := publish.Outcome{ID: "7", Addresses: []string{"192.0.2.9"}}
	for _, member := range request.Members {
		if member.Membership == publish.Included {
			outcome.Servers = append(outcome.Servers, member.Server)
		}
	}

	change := publish.Change{Kind: publish.KindBalancer, Name: request.Title()}
	if request.Delete && request.Edge.Name == "" {
		change.ID = 7
	}
	return f.reconcile("balancer", request.Request, change, outcome, &f.balancerErrors)
}

func (f *fixture) reconcileRecord(request publish.RecordRequest) (publish.Outcome, error) {
	change := publish.Change{Kind: publish.KindRecord, Name: request.Record.FullName()}
	outcome := publish.Outcome{ID: "ns", Addresses: []string{"192.0.2.9"}}
	return f.reconcile("record", request.Request, change, outcome, &f.recordErrors)
}

// reconcile plays a provider that reports only the creation and the deletion of its one resource.
func (f *fixture) reconcile(
	name string, request publish.Request, change publish.Change, outcome publish.Outcome, errs *[]error,
) (publish.Outcome, error) {
	switch {
	case request.DryRun:
		name = "read " + name
	case request.Delete:
		name = "delete " + name
	}
	f.calls = append(f.calls, name)

	if len(*errs) > 0 {
		err := (*errs)[0]
		*errs = (*errs)[1:]
		return publish.Outcome{}, err
	}

	outcome.Found = f.exists[change.Kind]
	switch {
	case request.Delete && outcome.Found:
		change.Action = publish.Delete
	case !request.Delete && !outcome.Found:
		change.Action = publish.Create
	default:
		return outcome, nil
	}
	if !request.DryRun {
		f.exists[change.Kind] = !request.Delete
	}
	outcome.Changes = []publish.Change{change}
	return outcome, nil
}

// run sends the requests an hour apart. An hour after the last, it makes the workflow continue as new.
func (f *fixture) run(state publish.State, requests ...protocol.PublisherRequest) []result {
	results := make([]result, len(requests))
	for i, request := range requests {
		f.sendAt(time.Duration(i+1)*time.Hour, request, &results[i])
	}
	f.continueAsNewAt(time.Duration(len(requests)+1) * time.Hour)

	state.Owner = owner()
	f.env.ExecuteWorkflow(protocol.PublisherWorkflow, state)
	return results
}

func (f *fixture) sendAt(delay time.Duration, request protocol.PublisherRequest, into *result) {
	callback := &testsuite.TestUpdateCallback{
		OnReject: func(err error) { into.err = err },
		OnComplete: func(response any, err error) {
			into.PublisherResponse, _ = response.(protocol.PublisherResponse)
			into.err = err
			into.calls = f.calls
			into.events = f.events
			f.calls = nil
			f.events = nil
		},
	}
	f.env.RegisterDelayedCallback(func() {
		f.env.UpdateWorkflow(protocol.PublisherRequestUpdate, strconv.Itoa(int(delay)), callback, request)
	}, delay)
}

func (f *fixture) continueAsNewAt(delay time.Duration) {
	f.env.RegisterDelayedCallback(func() {
		f.env.SetContinueAsNewSuggested(true)
		f.env.SignalWorkflow("wake up", nil)
	}, delay)
}

// finalState returns the state with which the workflow has continued as new.
func (f *fixture) finalState() publish.State {
	return wftest.ContinuedAsNew[publish.State](f.t, f.env)
}

func owner() ownership.Owner { return ownership.Owner{Cluster: "shop", UID: "uid", Epoch: 1} }

func request(op protocol.PublisherOp, want digest.Digest) protocol.PublisherRequest {
	return protocol.PublisherRequest{Op: op, Source: publish.Source{Desired: want}}
}

func markRequest(op protocol.PublisherOp, server string) protocol.PublisherRequest {
	return protocol.PublisherRequest{Op: op, DrainMark: publish.DrainMark{Server: server, Nonce: "run"}}
}

// failures returns count failures of one kind.
func failures(kind failure.Kind, count int) []error {
	errs := make([]error, count)
	for i := range errs {
		errs[i] = kind.Errorf("it failed")
	}
	return errs
}
