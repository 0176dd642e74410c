package kubestate

import (
	"net/url"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
)

// ProbedChecks are HTTP checks that have been run.
type ProbedChecks struct {
	Checks []desired.HTTPCheck
	// Problems has an entry for each check, which is empty if the check has passed.
	Problems []string
}

// CheckIngress checks the ingress gate: every host must answer.
func CheckIngress(probed ProbedChecks) converge.CheckResult {
	if len(probed.Checks) == 0 {
		return converge.NewCheckResult("no hosts to probe", nil)
	}
	return converge.NewCheckResult(text.Count(len(probed.Checks), "host")+" answering", probed.namedProblems())
}

// CheckServices checks the services gate: every check must pass.
func CheckServices(probed ProbedChecks) converge.CheckResult {
	return converge.NewCheckResult(text.Count(len(probed.Checks), "check")+" passing", probed.namedProblems())
}

func (p ProbedChecks) namedProblems() []string {
	var named []string
	for i, problem := range p.Problems {
		if problem != "" {
			named = append(named, p.Checks[i].Name+": "+problem)
		}
	}
	return named
}

// FailingHosts returns the hosts of the checks that have failed, spelled as an Ingress would spell them.
func (p ProbedChecks) FailingHosts() []string {
	var hosts []string
	for i, problem := range p.Problems {
		if problem == "" {
			continue
		}
		parsed, err := url.Parse(p.Checks[i].URL)
		if err == nil {
			hosts = append(hosts, strings.TrimSuffix(strings.ToLower(parsed.Hostname()), "."))
		}
	}
	return hosts
}
