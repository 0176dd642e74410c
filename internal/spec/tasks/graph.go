package tasks

import (
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/payload"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/servers"
)

// These limits keep the messages of a run within one Temporal payload.
const (
	maxDependencies = 64
	maxBarriers     = 500
)

// graph links the tasks of a cluster by their dependencies, and checks the result.
type graph struct {
	*Library
	cluster *desired.Cluster
	// settings has the resolved settings of each of the cluster's tasks, at the same index.
	settings []schema.TaskSettings
	// serversOf has the indexes of the servers that run each task, by the task's name.
	serversOf map[string][]int
	// barriers has the index in the cluster's barriers of each selector that has one.
	barriers map[selector]int
}

func newGraph(library *Library, cluster *desired.Cluster, settings []schema.TaskSettings) *graph {
	return &graph{
		Library:   library,
		cluster:   cluster,
		settings:  settings,
		serversOf: serversByTask(cluster),
		barriers:  map[selector]int{},
	}
}

func serversByTask(cluster *desired.Cluster) map[string][]int {
	serversOf := map[string][]int{}
	for _, instance := range cluster.TaskInstances() {
		name := cluster.TaskAt(instance).Name
		serversOf[name] = append(serversOf[name], instance.Server)
	}
	return serversOf
}

// linkDependencies fills in the After and Awaits of each task, and adds the barriers.
func (g *graph) linkDependencies() {
	for i := range g.cluster.Tasks {
		task := &g.cluster.Tasks[i]
		settings := &g.settings[i]

		g.linkOutputs(task, settings)
		if len(settings.DependsOn.V) > maxDependencies {
			g.Problems.Add(settings.DependsOn.At(),
				"%s is over the limit of %d dependencies for a task; select servers by pool or role",
				task.Name, maxDependencies)
		}

		for _, dependency := range settings.DependsOn.V {
			if dependency.IsLocal() {
				task.After = append(task.After, string(dependency.Task.V))
				continue
			}
			barrier, ok := g.addBarrier(dependency)
			if ok && !slices.Contains(task.Awaits, barrier) {
				task.Awaits = append(task.Awaits, barrier)
			}
		}
	}
}

// awaitAddresses makes the tasks that read other servers' addresses wait until Hetzner has assigned them. A task that
// reads the list of servers also counts as changed when that list changes.
func (g *graph) awaitAddresses(members []*servers.Member) {
	readsAddresses := func(task desired.Task) bool { return task.UsesServers || task.UsesNodeConfig }
	if !slices.ContainsFunc(g.cluster.Tasks, readsAddresses) {
		return
	}

	barrier := desired.Barrier{Label: "the other servers' addresses"}
	var roster []payload.Server
	for i, server := range g.cluster.Servers {
		if members[i].IsTemplate() {
			continue
		}
		roster = append(roster, payload.NewServer(server.Host, server.Address, server.PrivateAddress))
		if server.Hetzner != nil {
			barrier.Servers = append(barrier.Servers, i)
		}
	}
	barrier.Required = len(barrier.Servers)
	rosterDigest := digestOfJSON(roster)
	// In these cases only a worker knows the whole list.
	rosterIsIncomplete := barrier.Required > 0 || g.File.Enrollment.Valid

	for i := range g.cluster.Tasks {
		task := &g.cluster.Tasks[i]
		if task.UsesServers {
			task.Content = digestOfJSON([]digest.Digest{task.Content, rosterDigest})
		}
		if task.UsesNodeConfig || (task.UsesServers && rosterIsIncomplete) {
			task.HasInputs = true
		}
		if barrier.Required > 0 && readsAddresses(*task) {
			task.Awaits = append(task.Awaits, len(g.cluster.Barriers))
		}
	}
	if barrier.Required > 0 {
		g.cluster.Barriers = append(g.cluster.Barriers, barrier)
	}
}

// checkTaskLists checks what the tasks of each server say about each other.
func (g *graph) checkTaskLists(members []*servers.Member) {
	for i, m := range members {
		if !m.HasUnknownClass {
			g.checkTaskList(m, g.cluster.Servers[i].Tasks)
		}
	}
}

func (g *graph) checkTaskList(m *servers.Member, indexes []int) {
	runs := map[string]bool{}
	for _, index := range indexes {
		runs[g.cluster.Tasks[index].Name] = true
	}

	formerNames := map[string]bool{}
	for _, index := range indexes {
		task := &g.cluster.Tasks[index]
		settings := &g.settings[index]

		former := task.RenamedFrom
		stillRuns := runs[string(g.names.canonical(schema.Identifier(former)))]
		if former != "" && (stillRuns || formerNames[former]) {
			g.Problems.Add(settings.RenamedFrom.At(),
				"on %s, another task is called %s or is renamed from it; only one can have its state", m.Subject(), former)
		}
		formerNames[former] = true

		// A dependency that does not exist at all has been reported already.
		for _, dependency := range settings.DependsOn.V {
			name := string(dependency.Task.V)
			if dependency.IsLocal() && !runs[name] && g.exists(name) {
				g.Problems.Add(dependency.Task.At(),
					"%s depends on %s, which %s does not run; add it there, or say where it runs: {task: %[2]s, server: NAME}",
					task.Name, name, m.Subject())
			}
		}
	}
}
