package kube

import (
	"context"
	"slices"

	"github.com/slipway/slipway/internal/kubeclient"
	"github.com/slipway/slipway/internal/kubestate"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/text"
)

// mostNamespaces are listed one by one, which needs fewer rights. For more, one list of the whole cluster is cheaper.
const mostNamespaces = 3

func unknown(why string) protocol.WorkloadAnswer {
	return protocol.WorkloadAnswer{Readiness: protocol.WorkloadUnknown, Reason: text.Line(why, 250)}
}

// probeWorkloads fails only if Temporal does.
func (a *activities) probeWorkloads(ctx context.Context, probes protocol.WorkloadProbes) (probed protocol.ProbedWorkloads, err error) {
	l, err := a.open(ctx, probes.KubeRef)
	if kind := protocol.KindOf(err); kind != "" {
		answers := slices.Repeat([]protocol.WorkloadAnswer{unknown(protocol.Message(err))}, len(probes.Items))
		return protocol.ProbedWorkloads{Answers: answers, NoKubeconfig: kind == notYet}, ctx.Err()
	} else if err != nil {
		return probed, err
	}
	defer l.close()
	probed.Answers = make([]protocol.WorkloadAnswer, len(probes.Items))
	objects, scopes := make([]plan.Object, len(probes.Items)), map[plan.Kind]kubeclient.Scope{}
	for i, item := range probes.Items {
		if object, err := plan.ParseWorkload(item.Workload); err != nil {
			probed.Answers[i] = unknown(err.Error())
		} else if objects[i] = object; !slices.Contains(scopes[object.Kind], object.Namespace) {
			scopes[object.Kind] = append(scopes[object.Kind], object.Namespace)
		}
	}
	for kind, scope := range scopes {
		presence, err := l.presence(ctx, kind, scope)
		for i, object := range objects {
			if object.Kind != kind {
				continue
			}
			switch ready, reason := presence.Ready(object, probes.Items[i].Nodes); {
			case err != nil:
				probed.Answers[i] = unknown(l.Explain(err))
			case ready:
				probed.Answers[i] = protocol.WorkloadAnswer{Readiness: protocol.WorkloadReady, Reason: reason}
			default:
				probed.Answers[i] = protocol.WorkloadAnswer{Readiness: protocol.WorkloadNotReady, Reason: reason}
			}
		}
	}
	return probed, ctx.Err()
}

func (l *link) presence(ctx context.Context, kind plan.Kind, scope kubeclient.Scope) (kubestate.Presence, error) {
	if len(scope) > mostNamespaces {
		scope = nil
	}
	var pods kubestate.Pods
	workloads, err := l.WorkloadsOf(ctx, scope, kind)
	if err == nil && kind == plan.DaemonSet {
		pods, err = l.PodsAlone(ctx, scope)
	}
	return kubestate.NewPresence(workloads, pods), err
}
