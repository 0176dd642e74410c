package desired

import (
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/model/task/op"
)

// OnlyRemovesTasks reports whether every operation uninstalls a task. Services are then expected to go down.
func (c *Cluster) OnlyRemovesTasks() bool {
	removesAny := false
	for _, task := range c.Tasks {
		if task.Operation.Uninstalls() {
			removesAny = true
		} else if task.Operation != "" {
			return false
		}
	}
	return removesAny
}

// WithOperations returns a copy that runs the given operations. All other tasks get no operation, and so do not run.
//
// With keepDependencies, a task keeps its dependencies on tasks that do not run, so that an install can check them
// against the ledger. Without it, dependencies only order the tasks that run. Dependencies between deletes are always
// reversed, so that a task is deleted after those that depend on it.
func (c *Cluster) WithOperations(operations map[TaskInstance]op.Op, keepDependencies bool) *Cluster {
	rewriter := graphRewriter{
		original:         c,
		operations:       operations,
		keepDependencies: keepDependencies,
		keptBarriers:     map[int]int{},
	}
	rewriter.reverseBarriers()

	result := *c
	result.Servers = slices.Clone(c.Servers)
	result.Tasks = nil
	result.Enrollment = nil

	// Instances of a task that end up with the same operation and dependencies still share one entry.
	taskIndexes := map[string]int{}
	for i, server := range c.Servers {
		var tasks []int
		for position, originalIndex := range server.Tasks {
			task := rewriter.rewriteTask(TaskInstance{Server: i, Position: position})
			key := fmt.Sprint(originalIndex, task.Operation, task.After, task.Awaits)
			if _, seen := taskIndexes[key]; !seen {
				taskIndexes[key] = len(result.Tasks)
				result.Tasks = append(result.Tasks, task)
			}
			tasks = append(tasks, taskIndexes[key])
		}
		result.Servers[i].Tasks = tasks
	}

	result.Barriers = rewriter.barriers
	return &result
}

// noBarrier takes the place of the index of a barrier that has nothing left to wait for.
const noBarrier = -1

// graphRewriter computes the dependencies and barriers for WithOperations.
type graphRewriter struct {
	original         *Cluster
	operations       map[TaskInstance]op.Op
	keepDependencies bool

	// barriers are those of the result. The reversed ones come first, and reversals[i] describes barriers[i].
	barriers  []Barrier
	reversals []reversal
	// keptBarriers maps the index of an original barrier to its index in barriers, or to noBarrier.
	keptBarriers map[int]int
}

// reversal identifies a reversed barrier by the original barrier and the deleted task that awaited it.
type reversal struct {
	originalBarrier int
	deletedTask     string
}

// reverseBarriers adds a barrier for each one that a deleted task awaited. The new one opens when the deletes are done.
func (r *graphRewriter) reverseBarriers() {
	indexes := map[reversal]int{}
	for _, instance := range r.original.TaskInstances() {
		if r.operations[instance] != op.Delete {
			continue
		}
		task := r.original.TaskAt(instance)
		for _, originalIndex := range task.Awaits {
			key := reversal{originalBarrier: originalIndex, deletedTask: task.Name}
			if _, seen := indexes[key]; !seen {
				indexes[key] = len(r.barriers)
				r.reversals = append(r.reversals, key)
				r.barriers = append(r.barriers, Barrier{
					Task:        task.Name,
					Label:       "the deletion of " + task.Name + " elsewhere",
					RequiresAll: true,
				})
			}

			reversed := &r.barriers[indexes[key]]
			original := r.original.Barriers[originalIndex]
			awaitsItself := original.Task == task.Name && original.hasOnlyServer(instance.Server)
			if !awaitsItself && !slices.Contains(reversed.Servers, instance.Server) {
				reversed.SetServers(append(reversed.Servers, instance.Server))
			}
		}
	}
}

// rewriteTask returns a copy of an instance's task, with its new operation and dependencies.
func (r *graphRewriter) rewriteTask(instance TaskInstance) Task {
	task := *r.original.TaskAt(instance)
	task.Operation = r.operations[instance]
	task.After = nil
	task.Awaits = nil

	if task.Operation == op.Delete {
		r.dependOnDeletedDependents(instance, &task)
	} else if task.Operation != "" {
		r.copyDependencies(instance, &task, map[string]bool{})
	}
	return task
}

// copyDependencies adds the dependencies of an instance to task. A dependency on the same server that is not kept is
// replaced by its own dependencies, so that the tasks that do run stay in order.
func (r *graphRewriter) copyDependencies(from TaskInstance, task *Task, visited map[string]bool) {
	original := r.original.TaskAt(from)
	for _, name := range original.After {
		if visited[name] {
			continue
		}
		visited[name] = true

		dependency := r.original.findInstance(from.Server, name)
		if r.keepDependencies || r.operations[dependency] != "" {
			task.After = append(task.After, name)
		} else {
			r.copyDependencies(dependency, task, visited)
		}
	}

	for _, originalIndex := range original.Awaits {
		index := r.keepBarrier(originalIndex)
		if index != noBarrier && !slices.Contains(task.Awaits, index) {
			task.Awaits = append(task.Awaits, index)
		}
	}
}

// dependOnDeletedDependents makes the delete of a task wait for the deletes of the tasks that depend on it.
func (r *graphRewriter) dependOnDeletedDependents(instance TaskInstance, task *Task) {
	for position := range r.original.Servers[instance.Server].Tasks {
		otherInstance := TaskInstance{Server: instance.Server, Position: position}
		other := r.original.TaskAt(otherInstance)
		if r.operations[otherInstance] == op.Delete && slices.Contains(other.After, task.Name) {
			task.After = append(task.After, other.Name)
		}
	}

	for index, reversal := range r.reversals {
		original := r.original.Barriers[reversal.originalBarrier]
		wasAwaited := original.Task == task.Name && original.hasServer(instance.Server)
		if wasAwaited && r.barriers[index].Required > 0 {
			task.Awaits = append(task.Awaits, index)
		}
	}
}

// keepBarrier copies an original barrier to the result, once, and returns its new index or noBarrier.
func (r *graphRewriter) keepBarrier(originalIndex int) int {
	if index, seen := r.keptBarriers[originalIndex]; seen {
		return index
	}

	barrier := r.original.Barriers[originalIndex]
	if !r.keepDependencies && barrier.Task != "" {
		doesNotRun := func(server int) bool { return r.operations[r.original.findInstance(server, barrier.Task)] == "" }
		barrier.Servers = slices.DeleteFunc(slices.Clone(barrier.Servers), doesNotRun)
		barrier.Required = min(barrier.Required, len(barrier.Servers))
	}

	index := noBarrier
	if barrier.Required > 0 {
		index = len(r.barriers)
		r.barriers = append(r.barriers, barrier)
	}
	r.keptBarriers[originalIndex] = index
	return index
}
