package kubestate

import (
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// ReadinessIndex answers the workload probes of tasks, which ask whether a workload is ready for one server.
type ReadinessIndex struct {
	workloads     map[desired.Object]Workload
	daemonSetPods map[daemonSetOnNode][]ownedPod
}

type daemonSetOnNode struct {
	daemonSet desired.Object
	node      string
}

// NewReadinessIndex indexes workloads. It uses only the pods of DaemonSets.
func NewReadinessIndex(workloads []Workload, pods Pods) ReadinessIndex {
	index := ReadinessIndex{
		workloads:     map[desired.Object]Workload{},
		daemonSetPods: map[daemonSetOnNode][]ownedPod{},
	}
	for _, workload := range workloads {
		index.workloads[workload.Object] = workload
	}
	for _, pod := range pods.withOwners(workloads) {
		if pod.workload != nil && pod.workload.Kind == desired.DaemonSet {
			key := daemonSetOnNode{daemonSet: pod.workload.Object, node: pod.nodeName()}
			index.daemonSetPods[key] = append(index.daemonSetPods[key], pod)
		}
	}
	return index
}

// IsReady reports whether a workload has a ready pod. The node names are those that one server's node may have.
// If the workload is a DaemonSet with a pod on that node, only that pod counts.
func (i ReadinessIndex) IsReady(object desired.Object, nodeNames []string) (ready bool, reason string) {
	workload, exists := i.workloads[object]
	if !exists {
		return false, object.String() + " does not exist"
	}

	isServing := func(pod ownedPod) bool { return pod.isReady() && !pod.isTerminating() }
	for _, node := range nodeNames {
		pods := i.daemonSetPods[daemonSetOnNode{daemonSet: object, node: node}]
		if slices.ContainsFunc(pods, isServing) {
			return true, fmt.Sprintf("the pod of %s on %s is ready", object, node)
		}
		if len(pods) > 0 {
			return false, fmt.Sprintf("the pod of %s on %s is not ready%s", object, node, stuckPodNote(pods, nil))
		}
	}

	reason = fmt.Sprintf("%s has %d of %s ready", object, workload.Ready, text.Count(workload.Wanted, "pod"))
	return workload.Ready > 0, reason
}
