package desired

import (
	"fmt"
	"maps"
	"slices"

	"github.com/slipway/slipway/internal/model/task/op"
)

// TaskInstance is a place in a server's task list.
type TaskInstance struct{ Server, Position int }

// TaskAt returns the task in a slot.
func (p *Cluster) TaskAt(slot TaskInstance) *Task {
	return &p.Tasks[p.Servers[slot.Server].Tasks[slot.Position]]
}

// TaskInstances lists every task on every server.
func (p *Cluster) TaskInstances() (slots []TaskInstance) {
	for s, server := range p.Servers {
		for position := range server.Tasks {
			slots = append(slots, TaskInstance{s, position})
		}
	}
	return slots
}

// slotOf finds a task on a server by name. Its Position is negative if there is none.
func (p *Cluster) slotOf(server int, name string) TaskInstance {
	return TaskInstance{server, slices.IndexFunc(p.Servers[server].Tasks, func(task int) bool { return p.Tasks[task].Name == name })}
}

// WithOperations returns a plan that runs the given operations and leaves all other tasks alone.
// With gated, dependencies stay as they are, for install to check against the ledger. Without,
// they only order the tasks that run. Between deletes they are always turned round.
func (p *Cluster) WithOperations(operations map[TaskInstance]op.Op, gated bool) *Cluster {
	n := narrowing{from: p, operations: operations, gated: gated, forward: map[int]int{}, backward: map[waiters]int{}}
	n.to = new(*p)
	n.to.Servers, n.to.Tasks, n.to.Barriers, n.to.Enrollment = slices.Clone(p.Servers), nil, nil, nil
	n.reverseBarriers()
	known := map[string]int{}
	for s := range p.Servers {
		n.to.Servers[s].Tasks = nil
		for position, index := range p.Servers[s].Tasks {
			task := n.task(TaskInstance{s, position})
			key := fmt.Sprint(index, task.Operation, task.After, task.Awaits)
			if _, seen := known[key]; !seen {
				known[key], n.to.Tasks = len(n.to.Tasks), append(n.to.Tasks, task)
			}
			n.to.Servers[s].Tasks = append(n.to.Servers[s].Tasks, known[key])
		}
	}
	return n.to
}

// waiters are the instances of one task that await one barrier.
type waiters struct {
	barrier int
	task    string
}

type narrowing struct {
	from, to   *Cluster
	operations map[TaskInstance]op.Op
	gated      bool
	// forward and backward give the new index of an old barrier, and of those that replace it for deletes.
	forward  map[int]int
	backward map[waiters]int
	reversed []waiters
}

func (n *narrowing) reverseBarriers() {
	for _, slot := range n.from.TaskInstances() {
		if n.operations[slot] != op.Delete {
			continue
		}
		task := n.from.TaskAt(slot)
		for _, barrier := range task.Awaits {
			key := waiters{barrier, task.Name}
			if _, seen := n.backward[key]; !seen {
				n.backward[key], n.reversed = len(n.to.Barriers), append(n.reversed, key)
				n.to.Barriers = append(n.to.Barriers, Barrier{Task: task.Name, Label: "the deletion of " + task.Name + " elsewhere", RequiresAll: true})
			}
			reversed := &n.to.Barriers[n.backward[key]]
			old := n.from.Barriers[barrier]
			if !slices.Contains(reversed.Servers, slot.Server) && !old.isOnly(task.Name, slot.Server) {
				reversed.Servers, reversed.Required = append(reversed.Servers, slot.Server), reversed.Required+1
			}
		}
	}
}

func (n *narrowing) task(slot TaskInstance) Task {
	old := n.from.TaskAt(slot)
	task := *old
	task.Operation, task.After, task.Awaits = n.operations[slot], nil, nil
	switch task.Operation {
	case "":
	case op.Delete:
		n.awaitDependents(slot, &task)
	default:
		n.inherit(slot, &task, map[string]bool{})
	}
	return task
}

// inherit gives a task the dependencies of the one in slot, looking through those on its server that do not run.
func (n *narrowing) inherit(slot TaskInstance, task *Task, seen map[string]bool) {
	for _, name := range n.from.TaskAt(slot).After {
		if seen[name] {
			continue
		}
		seen[name] = true
		dependency := n.from.slotOf(slot.Server, name)
		if n.gated || n.operations[dependency] != "" {
			task.After = append(task.After, name)
		} else {
			n.inherit(dependency, task, seen)
		}
	}
	for _, barrier := range n.from.TaskAt(slot).Awaits {
		kept := n.keep(barrier)
		if kept >= 0 && !slices.Contains(task.Awaits, kept) {
			task.Awaits = append(task.Awaits, kept)
		}
	}
}

func (n *narrowing) awaitDependents(slot TaskInstance, task *Task) {
	for position := range n.from.Servers[slot.Server].Tasks {
		other := TaskInstance{slot.Server, position}
		if n.operations[other] == op.Delete && slices.Contains(n.from.TaskAt(other).After, task.Name) {
			task.After = append(task.After, n.from.TaskAt(other).Name)
		}
	}
	for _, key := range n.reversed {
		old := n.from.Barriers[key.barrier]
		_, member := slices.BinarySearch(old.Servers, slot.Server)
		if member && old.Task == task.Name && n.to.Barriers[n.backward[key]].Required > 0 {
			task.Awaits = append(task.Awaits, n.backward[key])
		}
	}
}

// keep returns a barrier's new index, or -1 if nothing is left of it.
func (n *narrowing) keep(index int) int {
	if kept, seen := n.forward[index]; seen {
		return kept
	}
	barrier := n.from.Barriers[index]
	if !n.gated && barrier.Task != "" {
		barrier.Servers = slices.DeleteFunc(slices.Clone(barrier.Servers), func(s int) bool { return n.operations[n.from.slotOf(s, barrier.Task)] == "" })
		barrier.Required = min(barrier.Required, len(barrier.Servers))
	}
	n.forward[index] = -1
	if barrier.Required > 0 {
		n.forward[index], n.to.Barriers = len(n.to.Barriers), append(n.to.Barriers, barrier)
	}
	return n.forward[index]
}

// isOnly reports whether the barrier stands for just this task on just this server.
func (b Barrier) isOnly(task string, server int) bool {
	return b.Task == task && slices.Equal(b.Servers, []int{server})
}

// Dependents returns the slots that cannot do without the given ones, directly or not. A task
// that needs only some servers of a pool is among them only if too few would be left.
func (p *Cluster) Dependents(gone map[TaskInstance]bool) (dependents []TaskInstance) {
	gone = maps.Clone(gone)
	for found := true; found; {
		found = false
		broken := make([]bool, len(p.Barriers))
		for i, barrier := range p.Barriers {
			left := slices.DeleteFunc(slices.Clone(barrier.Servers), func(s int) bool { return gone[p.slotOf(s, barrier.Task)] })
			broken[i] = len(left) < barrier.Required
		}
		for _, slot := range p.TaskInstances() {
			task := p.TaskAt(slot)
			if !gone[slot] && (slices.ContainsFunc(task.After, func(name string) bool { return gone[p.slotOf(slot.Server, name)] }) ||
				slices.ContainsFunc(task.Awaits, func(barrier int) bool { return broken[barrier] })) {
				gone[slot], found, dependents = true, true, append(dependents, slot)
			}
		}
	}
	return dependents
}
