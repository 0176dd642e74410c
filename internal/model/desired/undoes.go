package desired

import "slices"

// OnlyRemovesTasks reports whether all that a plan runs takes tasks away, so that services are meant to go down.
func (p *Cluster) OnlyRemovesTasks() bool {
	undoes := func(task Task) bool { return task.Operation.Uninstalls() }
	does := func(task Task) bool { return task.Operation != "" && !undoes(task) }
	return slices.ContainsFunc(p.Tasks, undoes) && !slices.ContainsFunc(p.Tasks, does)
}
