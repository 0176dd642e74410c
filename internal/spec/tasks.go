package spec

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/dag"
	"github.com/slipway/slipway/internal/digest"
	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/text"
)

// variant identifies a task together with the list items that add settings to it.
// Servers with the same variant share one entry in the plan.
type variant struct {
	name identifier
	uses [3]*taskUse
}

// listing is a task on one server's list.
type listing struct {
	variant
	at document.Position
}

// taskBuilder adds each variant to the plan once, and keeps its settings for the checks that follow.
type taskBuilder struct {
	*loader
	library    *library
	declared   map[string]document.Entry[taskSettings]
	index      map[variant]int
	settings   []taskSettings
	barriers   map[selection]int
	paramBytes int
}

func (l *loader) addTasks(members []member, tasks *library) {
	b := &taskBuilder{loader: l, library: tasks, declared: l.file.Tasks.ByKey(), index: map[variant]int{}}
	for i, m := range members {
		listed := listTasks(m.layers)
		if len(listed) > maxTasksPerServer {
			l.problems.Add(m.at, "%s has %d tasks, over the limit of %d a server; join some", m.subject(), len(listed), maxTasksPerServer)
			continue
		}
		for _, task := range listed {
			l.spec.Plan.Servers[i].Tasks = append(l.spec.Plan.Servers[i].Tasks, b.add(task))
		}
	}
	b.linkDependencies(members)
	b.checkCycles()
	b.checkUnusedCycles()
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

func (b *taskBuilder) add(task listing) int {
	if index, known := b.index[task.variant]; known {
		return index
	}
	name := string(task.name)
	folder := b.library.find(name, task.at)
	settings := b.baseSettings(name, folder)
	for _, use := range task.uses {
		if use != nil {
			settings = use.over(settings)
		}
	}
	params, content := b.params(task, settings, folder.Digest)
	b.spec.Archives[folder.Digest] = folder.Archive
	b.spec.Plan.Tasks = append(b.spec.Plan.Tasks, plan.Task{
		Name:        name,
		RenamedFrom: string(settings.RenamedFrom.V),
		Files:       folder.Digest,
		Content:     content,
		Command:     folder.Command,
		Params:      params,
		Policy: dag.Policy{
			OnError:    dag.OnError(settings.OnError.Or(onError(dag.Continue))),
			Retries:    int(settings.Retries.V),
			RetryDelay: text.Duration(settings.RetryDelay.Or(duration(2 * time.Second))),
			Timeout:    text.Duration(settings.Timeout.Or(duration(plan.DefaultTimeout))),
			Lock:       string(settings.Lock.V),
		},
	})
	b.index[task.variant] = len(b.settings)
	b.settings = append(b.settings, settings)
	return b.index[task.variant]
}

// baseSettings lays the spec's entry for a task over the folder's task.yaml.
func (b *taskBuilder) baseSettings(name string, folder *folder) taskSettings {
	declared := b.declared[name].V
	return declared.over(folder.defaults)
}

func (b *taskBuilder) params(task listing, settings taskSettings, files digest.Digest) ([]plan.Param, digest.Digest) {
	if b.paramBytes > maxPlanParamBytes {
		return nil, ""
	}
	params, size := finalParams(settings.Params)
	if size > maxTaskParamBytes {
		b.problems.Add(task.at, "the parameters of %s are over the limit of 512 KiB for a task; put large values in files in its folder", task.name)
	}
	if b.paramBytes += size; b.paramBytes > maxPlanParamBytes {
		b.problems.Add(task.at, "with each server's own settings, parameters come to more than the limit of 32 MiB; put large values in files in the task's folder")
	}
	encoded, _ := json.Marshal(params) // Strings always encode.
	return params, digest.Of(append(encoded, files...))
}
