package tasks

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/desired"
)

// KubeadmTask is the task that makes a server a Kubernetes node, if the spec has a kubernetes.version.
const KubeadmTask = "kubeadm"

// addKubeadmNodes marks the servers that run KubeadmTask as nodes. It gives the task its version and its order, which
// is one control plane after another, and then all workers.
func (g *graph) addKubeadmNodes() {
	written := g.File.Kubernetes.V.Version
	if !written.Valid || g.cluster.ImageToBuild != "" {
		return
	}
	version := string(written.V)

	var controlPlanes, workers []desired.TaskInstance
	for _, instance := range g.cluster.TaskInstances() {
		if g.cluster.TaskAt(instance).Name != KubeadmTask {
			continue
		}
		host := &g.cluster.Servers[instance.Server].Host
		host.Node = &desired.KubeadmNode{Task: KubeadmTask, Name: host.Name, Version: version}
		if host.Hetzner != nil {
			host.Node.Name = desired.HetznerName(g.cluster.Name, host.Name)
		}
		if host.IsControlPlane() {
			controlPlanes = append(controlPlanes, instance)
		} else {
			workers = append(workers, instance)
		}
	}
	if len(controlPlanes) == 0 {
		g.Problems.Add(written.At(),
			"no server with the role %s has the task %s, so there would be no cluster; add it to one, or remove version",
			desired.RoleControlPlane, KubeadmTask)
		return
	}

	for i := range controlPlanes {
		awaits := g.addKubeadmBarrier("the control planes before it", controlPlanes[:i])
		g.copyKubeadmTasks(controlPlanes[i:i+1], version, awaits)
	}
	if len(workers) > 0 {
		awaits := g.addKubeadmBarrier("the control planes", controlPlanes)
		g.copyKubeadmTasks(workers, version, awaits)
	}
}

// addKubeadmBarrier adds a barrier for these instances unless there are none, and returns the indexes to await.
func (g *graph) addKubeadmBarrier(label string, instances []desired.TaskInstance) []int {
	if len(instances) == 0 {
		return nil
	}
	barrier := desired.Barrier{Task: KubeadmTask, Label: label, Required: len(instances)}
	for _, instance := range instances {
		barrier.Servers = append(barrier.Servers, instance.Server)
	}
	g.cluster.Barriers = append(g.cluster.Barriers, barrier)
	return []int{len(g.cluster.Barriers) - 1}
}

// copyKubeadmTasks gives the instances copies of their tasks that have the version and await the barriers. Instances
// that shared a task share its copy.
func (g *graph) copyKubeadmTasks(instances []desired.TaskInstance, version string, awaits []int) {
	copies := map[int]int{}
	for _, instance := range instances {
		indexes := g.cluster.Servers[instance.Server].Tasks
		original := indexes[instance.Position]
		if _, isCopied := copies[original]; !isCopied {
			copies[original] = g.copyKubeadmTask(original, version, awaits)
		}
		indexes[instance.Position] = copies[original]
	}
}

// copyKubeadmTask appends a copy of the task at index, and returns the index of the copy.
func (g *graph) copyKubeadmTask(index int, version string, awaits []int) int {
	task := g.cluster.Tasks[index]
	settings := g.settings[index]
	for _, param := range settings.Params {
		if strings.EqualFold(param.Key, "version") {
			g.Problems.Add(param.At, "%s gets its version from kubernetes.version; remove this", KubeadmTask)
		}
	}

	task.Params = slices.Concat(task.Params, []desired.Param{{Name: "version", Value: version}})
	task.Awaits = slices.Concat(task.Awaits, awaits)
	task.Content = digestOfJSON([]string{string(task.Content), version})
	task.Drain = true

	g.cluster.Tasks = append(g.cluster.Tasks, task)
	g.settings = append(g.settings, settings)
	return len(g.cluster.Tasks) - 1
}
