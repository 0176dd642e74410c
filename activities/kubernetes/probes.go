package kubernetes

import (
	"context"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/client/kubeclient"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/kubestate"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// mostNamespaces are listed one by one, which needs fewer rights. For more, one list of the whole cluster is cheaper.
const mostNamespaces = 3

// Prober looks at workloads for other packages' activities.
type Prober struct{ a *activities }

// Probe returns an answer for each probe, or none at all if there is no kubeconfig, or none yet.
// Where the API gives no answer, each is unsure. It fails only if Temporal does.
func (p Prober) Probe(ctx context.Context, ref protocol.KubeRef, probes []protocol.WorkloadProbe) ([]ledger.ProbeResult, error) {
	l, err := p.a.open(ctx, ref)
	kind := failure.KindOf(err)
	switch {
	case kind == notYet:
		return nil, nil
	case kind != "":
		return slices.Repeat([]ledger.ProbeResult{ledger.ReadinessUnknown.Because(failure.Message(err))}, len(probes)), ctx.Err()
	case err != nil:
		return nil, err
	}
	defer l.close()
	answers, scopes := make([]ledger.ProbeResult, len(probes)), map[desired.Kind]kubeclient.Scope{}
	for _, probe := range probes {
		object := probe.Workload
		if !slices.Contains(scopes[object.Kind], object.Namespace) {
			scopes[object.Kind] = append(scopes[object.Kind], object.Namespace)
		}
	}
	for kind, scope := range scopes {
		presence, err := l.presence(ctx, kind, scope)
		// One dropped connection is no reason to doubt every task.
		if err != nil {
			time.Sleep(250 * time.Millisecond)
			presence, err = l.presence(ctx, kind, scope)
		}
		for i, probe := range probes {
			ready, reason := presence.Ready(probe.Workload, probe.Nodes)
			switch {
			case probe.Workload.Kind != kind:
			case err != nil:
				answers[i] = ledger.ReadinessUnknown.Because(l.Explain(err))
			case ready:
				answers[i] = ledger.Ready.Because(reason)
			default:
				answers[i] = ledger.NotReady.Because(reason)
			}
		}
	}
	return answers, ctx.Err()
}

func (l *link) presence(ctx context.Context, kind desired.Kind, scope kubeclient.Scope) (kubestate.Presence, error) {
	if len(scope) > mostNamespaces {
		scope = nil
	}
	var pods kubestate.Pods
	workloads, err := l.WorkloadsOf(ctx, scope, kind)
	if err == nil && kind == desired.DaemonSet {
		pods, err = l.PodsAlone(ctx, scope)
	}
	return kubestate.NewPresence(workloads, pods), err
}
