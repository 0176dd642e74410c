package spec

import (
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/document"
)

// variant identifies a task together with the list items that add settings to it.
// Servers with the same variant share one entry in the plan.
type variant struct {
	name identifier
	uses [4]*taskUse
	// after is a task that comes before all others on the server.
	after identifier
	// server is set only for a task that has a per-host folder.
	server string
}

// listing is a task on one server's list.
type listing struct {
	variant
	at document.Position
}

// taskBuilder adds each variant to the plan once, and keeps its settings for the checks that follow.
type taskBuilder struct {
	*library
	declared   map[string]document.Entry[taskSettings]
	index      map[variant]int
	settings   []taskSettings
	barriers   map[selection]int
	paramBytes int
	// savers has the server and task that each fetched file would be saved by.
	savers   map[string]string
	unlisted identifier
	systems  map[digest.Digest]*traits
}

func (l *loader) addTasks(members []member, tasks *library) {
	b := &taskBuilder{library: tasks, declared: l.file.Tasks.ByKey(), index: map[variant]int{}, savers: map[string]string{}, systems: map[digest.Digest]*traits{}}
	for i, m := range members {
		listed := b.listFor(m, l.spec.Desired.Servers[i].FleetNode)
		extra := l.spell(identifier(l.options.Task))
		if slices.Contains(l.options.AddTo, m.name) && !slices.ContainsFunc(listed, func(task listing) bool { return task.name == extra }) {
			listed = append(listed, listing{variant: variant{name: extra}, at: m.at})
			b.unlisted = extra
		}
		if len(listed) > maxTasksPerServer {
			l.problems.Add(m.at, "%s has %d tasks, over the limit of %d a server; join some", m.subject(), len(listed), maxTasksPerServer)
			continue
		}
		for _, task := range listed {
			index := b.add(task, m.name)
			l.spec.Desired.Servers[i].Tasks = append(l.spec.Desired.Servers[i].Tasks, index)
			b.planSaving(m.name, index)
		}
	}
	b.linkDependencies(members)
	b.checkAddOnVersions()
	b.addNodeTasks()
	b.checkCycles()
	b.checkUnusedCycles()
	b.checkUnusedLists()
}

// listTasks adds up the layers. A task that is listed again keeps its place.
func listTasks(layers []*traits) []listing {
	var listed []listing
	position := map[identifier]int{}
	for depth, layer := range layers {
		for i := range layer.Tasks {
			use := &layer.Tasks[i]
			if _, again := position[use.Name.V]; !again {
				position[use.Name.V] = len(listed)
				listed = append(listed, listing{variant: variant{name: use.Name.V}, at: use.Name.At()})
			}
			if use.hasSettings {
				listed[position[use.Name.V]].uses[depth] = use
			}
		}
		for _, skipped := range layer.SkipTasks {
			if i, found := position[skipped.V]; found {
				listed[i].name = ""
				delete(position, skipped.V)
			}
		}
	}
	return slices.DeleteFunc(listed, func(task listing) bool { return task.name == "" })
}

// add returns the index of a listed task in the plan.
func (b *taskBuilder) add(task listing, server string) int {
	if index, known := b.index[task.variant]; known {
		return index
	}
	settings, shared := b.resolve(task)
	if slices.Contains(settings.Mode.V.perHost(), true) {
		task.server = server
	}
	// Only a delete adds a task to a server that does not list it, and that needs nothing that an install does.
	if task.name == b.unlisted {
		settings.DependsOn.V = nil
	}
	settings.Params, settings.DependsOn.V = winners(settings.Params), slices.Clone(settings.DependsOn.V)
	if task.after != "" {
		settings.DependsOn.V = append(settings.DependsOn.V, dependency{Task: writtenAt(task.after, task.at)})
	}
	b.spec.Desired.Tasks = append(b.spec.Desired.Tasks, b.plan(task, &settings, b.folders(task, &settings, shared)))
	b.index[task.variant], b.settings = len(b.settings), append(b.settings, settings)
	return b.index[task.variant]
}

// checkUnusedLists finds missing folders in the lists of classes and pools that have no server yet.
func (b *taskBuilder) checkUnusedLists() {
	used := map[string]bool{}
	for _, task := range b.spec.Desired.Tasks {
		used[task.Name] = true
	}
	for _, layer := range b.layers() {
		for _, task := range listTasks([]*traits{layer}) {
			if !used[string(task.name)] {
				b.resolve(task)
			}
		}
	}
}
