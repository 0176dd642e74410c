package kubernetes

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/slipway/slipway/internal/client/kubeclient"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/kubestate"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const (
	// maxListedNamespaces is how many namespaces are listed one by one, which needs fewer rights. For more than that,
	// one list of the whole cluster is cheaper.
	maxListedNamespaces = 3

	// A read is retried once, since one dropped connection should not make the state of every task unknown.
	probeAttempts   = 2
	probeRetryDelay = 250 * time.Millisecond
)

// Prober runs the workload probes of tasks, for the activities of a sync.
type Prober struct {
	connector connector
}

// Probe returns a result for each probe, or no results at all if the cluster has no kubeconfig so far.
// If the API does not answer, the results are unknown. Probe fails only if Temporal does, or if ctx ends.
func (p Prober) Probe(
	ctx context.Context, ref protocol.KubeRef, probes []protocol.WorkloadProbe,
) ([]ledger.ProbeResult, error) {
	conn, err := p.connector.open(ctx, ref)
	kind := failure.KindOf(err)
	switch {
	case kind == noKubeconfig:
		return nil, nil
	case kind != "":
		unknown := ledger.ReadinessUnknown.Because(failure.Message(err))
		return slices.Repeat([]ledger.ProbeResult{unknown}, len(probes)), ctx.Err()
	case err != nil:
		return nil, err
	}
	defer conn.close()

	results := make([]ledger.ProbeResult, len(probes))
	for workloadKind, scope := range scopesByKind(probes) {
		index, err := readReadinessWithRetry(ctx, conn.api, workloadKind, scope)
		for i, probe := range probes {
			if probe.Workload.Kind != workloadKind {
				continue
			}
			if err != nil {
				results[i] = ledger.ReadinessUnknown.Because(conn.api.Explain(err))
			} else {
				results[i] = probeResult(index, probe)
			}
		}
	}
	return results, ctx.Err()
}

// scopesByKind returns the namespaces in which each kind of workload has to be listed.
func scopesByKind(probes []protocol.WorkloadProbe) map[desired.Kind]kubeclient.Scope {
	scopes := map[desired.Kind]kubeclient.Scope{}
	for _, probe := range probes {
		workload := probe.Workload
		if !slices.Contains(scopes[workload.Kind], workload.Namespace) {
			scopes[workload.Kind] = append(scopes[workload.Kind], workload.Namespace)
		}
	}
	for kind, scope := range scopes {
		if len(scope) > maxListedNamespaces {
			scopes[kind] = nil
		}
	}
	return scopes
}

func readReadinessWithRetry(
	ctx context.Context, api *kubeclient.Client, kind desired.Kind, scope kubeclient.Scope,
) (kubestate.ReadinessIndex, error) {
	backoff := wait.Backoff{Steps: probeAttempts, Duration: probeRetryDelay}
	onAnyError := func(error) bool { return true }

	var index kubestate.ReadinessIndex
	err := retry.OnError(backoff, onAnyError, func() (err error) {
		index, err = readReadiness(ctx, api, kind, scope)
		return err
	})
	return index, err
}

func readReadiness(
	ctx context.Context, api *kubeclient.Client, kind desired.Kind, scope kubeclient.Scope,
) (kubestate.ReadinessIndex, error) {
	workloads, err := api.WorkloadsOfKind(ctx, scope, kind)
	if err != nil {
		return kubestate.ReadinessIndex{}, err
	}
	if kind != desired.DaemonSet {
		return kubestate.NewReadinessIndex(workloads, kubestate.Pods{}), nil
	}

	pods, err := api.PodsWithoutReplicaSets(ctx, scope)
	if err != nil {
		return kubestate.ReadinessIndex{}, err
	}
	return kubestate.NewReadinessIndex(workloads, pods), nil
}

func probeResult(index kubestate.ReadinessIndex, probe protocol.WorkloadProbe) ledger.ProbeResult {
	isReady, reason := index.IsReady(probe.Workload, probe.Nodes)
	if isReady {
		return ledger.Ready.Because(reason)
	}
	return ledger.NotReady.Because(reason)
}
