package kubernetes

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/client/kubeclient"
	"github.com/slipway/slipway/internal/client/webprobe"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/model/kubernetes/kubestate"
)

// survey is one look at a cluster. It reads what it is asked about, and each thing once.
type survey struct {
	*link
	ctx       context.Context
	scope     kubeclient.Scope
	checks    []desired.HTTPCheck
	workloads func() ([]kubestate.Workload, error)
	pods      func() (kubestate.Pods, error)
	routes    func() (kubestate.Routes, error)
	// failingHosts are those that the probes have found so far.
	failingHosts []string
}

func newSurvey(ctx context.Context, l *link, checks []desired.HTTPCheck) *survey {
	s := &survey{link: l, ctx: ctx, scope: l.Gates.Namespaces, checks: checks}
	s.workloads = sync.OnceValues(func() ([]kubestate.Workload, error) { return l.Workloads(ctx, s.scope) })
	s.pods = sync.OnceValues(func() (kubestate.Pods, error) { return l.Pods(ctx, s.scope) })
	s.routes = sync.OnceValues(func() (kubestate.Routes, error) { return l.Routes(ctx, l.Gates.Namespaces) })
	return s
}

// verdict is that of any gate but stability.
func (s *survey) verdict(gate converge.GateName) converge.CheckResult {
	verdict, err := map[converge.GateName]func() (converge.CheckResult, error){
		converge.IngressGate: s.ingress, converge.ServicesGate: s.services, converge.EndpointsGate: s.endpoints, converge.FluxGate: s.flux, converge.WorkloadsGate: s.rollouts,
	}[gate]()
	if err != nil {
		return converge.UnknownResult(s.Explain(err))
	}
	return verdict
}

func (s *survey) ingress() (converge.CheckResult, error) {
	routes, err := s.routes()
	if err != nil {
		return converge.CheckResult{}, err
	}
	var checks []desired.HTTPCheck
	for _, host := range routes.Hosts(s.Gates.Ingress.IgnoreHosts) {
		checks = append(checks, desired.HTTPCheck{Name: host, URL: "https://" + host + "/", Probe: s.Gates.Ingress.Probe})
	}
	if len(checks) == 0 {
		return converge.NewCheckResult("no hosts to probe", nil), nil
	}
	return converge.NewCheckResult(text.Count(len(checks), "host")+" answering", s.probe(checks)), nil
}

func (s *survey) services() (converge.CheckResult, error) {
	return converge.NewCheckResult(text.Count(len(s.checks), "check")+" passing", s.probe(s.checks)), nil
}

func (s *survey) probe(checks []desired.HTTPCheck) (problems []string) {
	for i, fault := range webprobe.All(s.ctx, checks, s.tunnel) {
		if fault == "" {
			continue
		}
		problems = append(problems, checks[i].Name+": "+fault)
		asked, err := url.Parse(checks[i].URL)
		if err == nil {
			s.failingHosts = append(s.failingHosts, strings.TrimSuffix(strings.ToLower(asked.Hostname()), "."))
		}
	}
	return problems
}

func (s *survey) endpoints() (converge.CheckResult, error) {
	required := s.Gates.Endpoints.Required
	if len(required) == 0 {
		return converge.NewCheckResult("no Service is required", nil), nil
	}
	var scope kubeclient.Scope
	for _, name := range required {
		namespace, _, _ := strings.Cut(name, "/")
		if !slices.Contains(scope, namespace) {
			scope = append(scope, namespace)
		}
	}
	services, err := s.Services(s.ctx, scope)
	if err != nil {
		return converge.CheckResult{}, err
	}
	endpointSlices, err := s.EndpointSlices(s.ctx, scope)
	return kubestate.Endpoints(required, services, endpointSlices), err
}

func (s *survey) flux() (converge.CheckResult, error) {
	kinds, err := s.Flux(s.ctx, s.scope)
	return kubestate.Flux(kinds, s.Gates.Flux.Ignore), err
}

// rollouts reads pods, by far the longest list, only if a workload is not rolled out.
func (s *survey) rollouts() (converge.CheckResult, error) {
	workloads, err := s.workloads()
	verdict := kubestate.Rollouts(workloads, kubestate.Pods{}, s.Gates.Workloads.Ignore, nil)
	if verdict.Healthy || err != nil {
		return verdict, err
	}
	pods, err := s.pods()
	return kubestate.Rollouts(workloads, pods, s.Gates.Workloads.Ignore, s.IgnoreNodes), err
}

func (s *survey) workloadsAndPods() (workloads []kubestate.Workload, pods kubestate.Pods, err error) {
	workloads, err = s.workloads()
	if err == nil {
		pods, err = s.pods()
	}
	return workloads, pods, err
}

// stability also returns the baseline of crash loops, which the first look that reaches the API sets.
func (s *survey) stability(baseline *converge.CrashBaseline) (converge.CheckResult, *converge.CrashBaseline) {
	workloads, pods, err := s.workloadsAndPods()
	if err != nil {
		return converge.UnknownResult(s.Explain(err)), baseline
	}
	crashes := kubestate.CrashWatch{Workloads: workloads, Pods: pods, Ignore: s.Gates.IgnoredWorkloads(), IgnoreNodes: s.IgnoreNodes}
	baseline = cmp.Or(baseline, crashes.Baseline(time.Now()))
	var names []converge.GateName
	var verdicts []converge.CheckResult
	for _, gate := range converge.EnabledGates(s.Gates) {
		names = append(names, gate.Name)
		if gate.Name == converge.StabilityGate {
			verdicts = append(verdicts, crashes.Verdict(*baseline))
		} else {
			verdicts = append(verdicts, s.verdict(gate.Name))
		}
	}
	verdict := converge.Together("all is well", names, verdicts)
	if verdict.Healthy && s.Heal != nil {
		verdict.Warnings = append(verdict.Warnings, kubestate.Shortfalls(s.Heal.Critical, workloads)...)
	}
	return verdict, baseline
}

// patient reads what the choice of heals rests on.
func (s *survey) patient() (p kubestate.Patient, err error) {
	p.Settings, p.FailingHosts = s.Kubernetes, s.failingHosts
	p.Workloads, p.Pods, err = s.workloadsAndPods()
	if err != nil {
		return p, err
	}
	p.Namespaces, err = s.Namespaces(s.ctx, s.scope)
	if err != nil || len(p.FailingHosts) == 0 {
		return p, err
	}
	p.Routes, err = s.routes()
	if err == nil {
		p.Services, err = s.Services(s.ctx, s.scope)
	}
	return p, err
}
