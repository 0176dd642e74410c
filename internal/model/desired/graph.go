package desired

import (
	"maps"
	"slices"

	"github.com/slipway/slipway/internal/model/task/dag"
)

// Barrier is a dependency across servers. It opens when enough of its servers have completed a task.
type Barrier struct {
	// Task is empty for a barrier that only waits until its servers have addresses.
	Task string `json:"task"`
	// Label completes the message "waiting for ...".
	Label string `json:"label"`
	// Servers are indexes into Cluster.Servers, in ascending order.
	Servers []int `json:"servers"`
	// Required is how many of the servers must complete the task.
	Required int `json:"need"`
	// RequiresAll is true if Required follows the number of servers when machines enroll or are removed.
	RequiresAll bool `json:"all,omitempty"`
}

// SetServers replaces the barrier's servers, and updates Required if all of them are required.
func (b *Barrier) SetServers(servers []int) {
	b.Servers = servers
	if b.RequiresAll {
		b.Required = len(servers)
	}
}

func (b Barrier) hasServer(server int) bool {
	_, found := slices.BinarySearch(b.Servers, server)
	return found
}

func (b Barrier) hasOnlyServer(server int) bool {
	return slices.Equal(b.Servers, []int{server})
}

// TaskInstance is one task on one server.
type TaskInstance struct {
	// Server is an index into Cluster.Servers.
	Server int
	// Position is an index into that server's Tasks.
	Position int
}

// TaskAt returns the task of an instance.
func (c *Cluster) TaskAt(instance TaskInstance) *Task {
	return &c.Tasks[c.Servers[instance.Server].Tasks[instance.Position]]
}

// TaskInstances lists every task on every server.
func (c *Cluster) TaskInstances() []TaskInstance {
	var instances []TaskInstance
	for i, server := range c.Servers {
		for position := range server.Tasks {
			instances = append(instances, TaskInstance{Server: i, Position: position})
		}
	}
	return instances
}

// findInstance finds a task on a server by name. The Position is -1 if the server does not run the task.
func (c *Cluster) findInstance(server int, name string) TaskInstance {
	position := slices.IndexFunc(c.Servers[server].Tasks, func(task int) bool { return c.Tasks[task].Name == name })
	return TaskInstance{Server: server, Position: position}
}

// Steps returns one server's part of the dependency graph, with a step for each of its tasks.
func (c *Cluster) Steps(server int) []dag.Step {
	taskIndexes := c.Servers[server].Tasks
	positions := make(map[string]int, len(taskIndexes))
	for position, index := range taskIndexes {
		positions[c.Tasks[index].Name] = position
	}

	steps := make([]dag.Step, len(taskIndexes))
	for position, index := range taskIndexes {
		steps[position] = c.newStep(server, index, positions)
	}

	for index, barrier := range c.Barriers {
		if barrier.Task != "" && barrier.hasServer(server) {
			step := &steps[positions[barrier.Task]]
			step.ReportsTo = append(step.ReportsTo, index)
		}
	}
	return steps
}

// newStep returns the step of a task on a server. positions gives the place of each task in that server's list.
func (c *Cluster) newStep(server, taskIndex int, positions map[string]int) dag.Step {
	task := &c.Tasks[taskIndex]
	step := dag.Step{
		Task:        task.Name,
		RenamedFrom: task.RenamedFrom,
		Index:       taskIndex,
		Work:        task.Work,
		Policy:      task.Policy,
	}
	for _, name := range task.After {
		if position, runsHere := positions[name]; runsHere {
			step.After = append(step.After, position)
		}
	}

	for _, index := range task.Awaits {
		barrier := c.Barriers[index]
		if barrier.Required == 0 {
			continue
		}
		// A barrier that consists of this very server is a dependency within the server.
		isLocal := barrier.Task != "" && barrier.hasOnlyServer(server)
		if !isLocal {
			step.Awaits = append(step.Awaits, index)
			continue
		}
		// "Every server waits for init on cp-1" must not make init on cp-1 wait for itself.
		if barrier.Task != task.Name {
			step.After = append(step.After, positions[barrier.Task])
		}
	}
	return step
}

// AddressBarriers returns the indexes of the barriers that wait for a server to have an address.
func (c *Cluster) AddressBarriers(server int) []int {
	var indexes []int
	for index, barrier := range c.Barriers {
		if barrier.Task == "" && slices.Contains(barrier.Servers, server) {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// Dependents returns the task instances that depend on the removed ones, directly or indirectly.
// A task that requires only some servers of a pool is a dependent only if too few of them would remain.
func (c *Cluster) Dependents(removed map[TaskInstance]bool) []TaskInstance {
	removed = maps.Clone(removed)
	var dependents []TaskInstance
	for {
		before := len(dependents)
		broken := c.brokenBarriers(removed)
		for _, instance := range c.TaskInstances() {
			if !removed[instance] && c.losesDependency(instance, removed, broken) {
				removed[instance] = true
				dependents = append(dependents, instance)
			}
		}
		if len(dependents) == before {
			return dependents
		}
	}
}

// brokenBarriers reports for each barrier whether it can never open without the removed task instances.
func (c *Cluster) brokenBarriers(removed map[TaskInstance]bool) []bool {
	broken := make([]bool, len(c.Barriers))
	for i, barrier := range c.Barriers {
		remaining := 0
		for _, server := range barrier.Servers {
			if !removed[c.findInstance(server, barrier.Task)] {
				remaining++
			}
		}
		broken[i] = remaining < barrier.Required
	}
	return broken
}

func (c *Cluster) losesDependency(instance TaskInstance, removed map[TaskInstance]bool, brokenBarriers []bool) bool {
	task := c.TaskAt(instance)
	isRemoved := func(name string) bool { return removed[c.findInstance(instance.Server, name)] }
	isBroken := func(barrier int) bool { return brokenBarriers[barrier] }
	return slices.ContainsFunc(task.After, isRemoved) || slices.ContainsFunc(task.Awaits, isBroken)
}
