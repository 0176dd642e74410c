package kubernetes

import (
	"context"
	"fmt"
	"time"

	"github.com/slipway/slipway/internal/client/webprobe"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/model/kubernetes/kubestate"
)

// gateChecker checks gates against one snapshot of a cluster. For each gate it reads what package kubestate needs.
type gateChecker struct {
	conn     *connection
	gates    desired.Gates
	snapshot snapshot
	// serviceChecks are those of the services gate, with their secret headers filled in.
	serviceChecks []desired.HTTPCheck
	// failingHosts collects the hosts of all the HTTP checks that have failed.
	failingHosts []string
}

func newGateChecker(ctx context.Context, conn *connection, serviceChecks []desired.HTTPCheck) *gateChecker {
	gates := conn.settings.Gates
	return &gateChecker{
		conn:          conn,
		gates:         gates,
		snapshot:      newSnapshot(ctx, conn, gates.Namespaces),
		serviceChecks: serviceChecks,
	}
}

// check checks any gate but the stability gate. If the API fails, the result is unknown.
func (c *gateChecker) check(ctx context.Context, gate converge.GateName) converge.CheckResult {
	var result converge.CheckResult
	var err error
	switch gate {
	case converge.IngressGate:
		result, err = c.checkIngress(ctx)
	case converge.ServicesGate:
		result = kubestate.CheckServices(c.probe(ctx, c.serviceChecks))
	case converge.EndpointsGate:
		result, err = c.checkEndpoints(ctx)
	case converge.FluxGate:
		result, err = c.checkFlux(ctx)
	case converge.WorkloadsGate:
		result, err = c.checkWorkloads()
	default:
		result = converge.UnknownResult(fmt.Sprintf("this worker does not know the %s gate; upgrade the worker", gate))
	}

	if err != nil {
		return converge.UnknownResult(c.conn.api.Explain(err))
	}
	return result
}

func (c *gateChecker) checkIngress(ctx context.Context) (converge.CheckResult, error) {
	routes, err := c.snapshot.routes()
	if err != nil {
		return converge.CheckResult{}, err
	}
	probed := c.probe(ctx, routes.IngressChecks(*c.gates.Ingress))
	return kubestate.CheckIngress(probed), nil
}

func (c *gateChecker) probe(ctx context.Context, checks []desired.HTTPCheck) kubestate.ProbedChecks {
	problems := webprobe.Run(ctx, checks, c.conn.tunnelDialer())
	probed := kubestate.ProbedChecks{Checks: checks, Problems: problems}
	c.failingHosts = append(c.failingHosts, probed.FailingHosts()...)
	return probed
}

func (c *gateChecker) checkEndpoints(ctx context.Context) (converge.CheckResult, error) {
	required := c.gates.Endpoints.Required
	if len(required) == 0 {
		// There is nothing to read, and an empty scope would mean every namespace.
		return converge.NewCheckResult("no Service is required", nil), nil
	}

	scope := kubestate.NamespacesOf(required)
	services, err := c.conn.api.Services(ctx, scope)
	if err != nil {
		return converge.CheckResult{}, err
	}
	endpointSlices, err := c.conn.api.EndpointSlices(ctx, scope)
	if err != nil {
		return converge.CheckResult{}, err
	}
	return kubestate.CheckEndpoints(required, services, endpointSlices), nil
}

func (c *gateChecker) checkFlux(ctx context.Context) (converge.CheckResult, error) {
	kinds, err := c.conn.api.Flux(ctx, c.gates.Namespaces)
	if err != nil {
		return converge.CheckResult{}, err
	}
	return kubestate.CheckFlux(kinds, c.gates.Flux.Ignore), nil
}

// checkWorkloads reads the pods, which are by far the longest list, only if a workload is not rolled out.
func (c *gateChecker) checkWorkloads() (converge.CheckResult, error) {
	ignore := c.gates.Workloads.Ignore
	workloads, err := c.snapshot.workloads()
	if err != nil {
		return converge.CheckResult{}, err
	}
	withoutPods := kubestate.CheckRollouts(workloads, kubestate.Pods{}, ignore, nil)
	if withoutPods.Healthy {
		return withoutPods, nil
	}

	pods, err := c.snapshot.pods()
	if err != nil {
		return converge.CheckResult{}, err
	}
	return kubestate.CheckRollouts(workloads, pods, ignore, c.conn.settings.IgnoreNodes), nil
}

// checkStability checks all the other gates again, and looks for crash loops that are not in the baseline.
// It also returns that baseline. If none is given, the first check that reaches the API establishes it.
func (c *gateChecker) checkStability(
	ctx context.Context, baseline *converge.CrashBaseline,
) (converge.CheckResult, *converge.CrashBaseline) {
	workloads, pods, err := c.snapshot.workloadsAndPods()
	if err != nil {
		return converge.UnknownResult(c.conn.api.Explain(err)), baseline
	}
	settings := c.conn.settings
	crashLoops := kubestate.NewCrashLoops(workloads, pods, c.gates.IgnoredWorkloads(), settings.IgnoreNodes)
	if baseline == nil {
		baseline = crashLoops.Baseline(time.Now())
	}

	var earlierGates []converge.GateResult
	for _, gate := range converge.EnabledGates(c.gates) {
		if gate.Name != converge.StabilityGate {
			earlierGates = append(earlierGates, converge.GateResult{Gate: gate.Name, CheckResult: c.check(ctx, gate.Name)})
		}
	}

	result := converge.StabilityResult(earlierGates, crashLoops.Check(*baseline))
	if result.Healthy && settings.Heal != nil {
		result.Warnings = append(result.Warnings, kubestate.CriticalWorkloadWarnings(settings.Heal.Critical, workloads)...)
	}
	return result, baseline
}

// proposeHeals must follow a check, since it needs to know which hosts have failed.
func (c *gateChecker) proposeHeals(ctx context.Context) ([]converge.HealProposal, error) {
	state, err := c.snapshot.forHeals(ctx, c.failingHosts)
	if err != nil {
		return nil, err
	}
	return state.ProposeHeals(time.Now()), nil
}
