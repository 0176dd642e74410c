package spec

import (
	"cmp"
	"encoding"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// layers lists every class, pool, server and image section.
func (l *loader) layers() (layers []*traits) {
	for i := range l.file.Classes {
		layers = append(layers, &l.file.Classes[i].V)
	}
	for i := range l.file.Pools {
		layers = append(layers, &l.file.Pools[i].V.traits)
	}
	for i := range l.file.Servers {
		layers = append(layers, &l.file.Servers[i].V.traits)
	}
	for i := range l.file.Images {
		layers = append(layers, &l.file.Images[i].V.traits)
	}
	for i := range l.file.Enrollment.V.Rules {
		layers = append(layers, &l.file.Enrollment.V.Rules[i].V.traits)
	}
	return layers
}

// learnSpellings notes every task that the spec lists or has settings for.
func (l *loader) learnSpellings() {
	learn := func(name identifier) identifier {
		if l.spellings[taskdir.NormalizeName(string(name))] == "" {
			l.spellings[taskdir.NormalizeName(string(name))] = name
		}
		return l.spell(name)
	}
	for _, layer := range l.layers() {
		for i := range layer.Tasks {
			layer.Tasks[i].Name.V = learn(layer.Tasks[i].Name.V)
		}
	}
	declared := map[identifier]string{}
	for i, entry := range l.file.Tasks {
		name := learn(identifier(entry.Key))
		if other, twice := declared[name]; twice {
			l.problems.Add(entry.At, "%q and %q are the same task, since - and _ are alike; join them", other, entry.Key)
		}
		declared[name], l.file.Tasks[i].Key = entry.Key, string(name)
	}
}

func (l *loader) spell(name identifier) identifier {
	if first, known := l.spellings[taskdir.NormalizeName(string(name))]; known {
		return first
	}
	return name
}

// checkSections checks each section on its own, whether or not any server uses it.
func (l *loader) checkSections(tasks *library) {
	l.access(l.file.SSH, document.Position{})
	for _, class := range l.file.Classes {
		l.checkName("class", class.Key, class.At, new(identifier))
	}
	for _, pool := range l.file.Pools {
		l.checkName("pool", pool.Key, pool.At, new(serverName))
	}
	for _, server := range l.file.Servers {
		l.checkName("server", server.Key, server.At, new(serverName))
	}
	for i := range l.file.Tasks {
		task := &l.file.Tasks[i]
		l.checkName("task", task.Key, task.At, new(identifier))
		tasks.checkSettings(&task.V)
	}
	for _, layer := range l.layers() {
		l.checkTraits(layer, tasks)
	}
}

func (l *loader) checkName(what, name string, at document.Position, kind encoding.TextUnmarshaler) {
	if err := kind.UnmarshalText([]byte(name)); err != nil {
		l.problems.Add(at, "%s %v", what, err)
	}
}

func (l *loader) checkTraits(layer *traits, tasks *library) {
	l.access(layer.SSH, document.Position{})
	for _, label := range layer.Labels {
		if err := checkLabelKey(label.Key); err != nil {
			l.problems.Add(label.At, "%v", err)
		}
	}
	listed := map[identifier]bool{}
	for i := range layer.Tasks {
		use := &layer.Tasks[i]
		if listed[use.Name.V] {
			l.problems.Add(use.Name.At(), "task %q stands twice in this list; keep one, or run it under a second name with uses", use.Name.V)
		}
		listed[use.Name.V] = true
		tasks.checkSettings(&use.taskSettings)
	}
	for i := range layer.SkipTasks {
		tasks.checkReference(&layer.SkipTasks[i], "skipped task")
	}
}

// exists reports whether a name is a task's, in the spec or as a folder.
func (lib *library) exists(name string) bool {
	return lib.spellings[taskdir.NormalizeName(name)] != "" || len(lib.find(name)) > 0
}

// checkReference reports a name that is no task's, and gives any other its first spelling.
func (lib *library) checkReference(name *optional[identifier], what string) {
	name.V = lib.spell(name.V)
	if lib.exists(string(name.V)) {
		return
	}
	known := slices.Clone(lib.own.Names)
	for _, spelling := range slices.Sorted(maps.Values(lib.spellings)) {
		known = append(known, string(spelling))
	}
	lib.problems.Add(name.At(), "unknown %s %q%s", what, name.V, hintOr(string(name.V), known, "there is no such task in the spec or under "+lib.home))
}

// checkSettings looks at the settings that were written in one place.
func (lib *library) checkSettings(settings *taskSettings) {
	lib.checkParams(settings.Params)
	lib.locate(settings.SavePath)
	for i := range settings.DependsOn.V {
		lib.checkReference(&settings.DependsOn.V[i].Task, "dependency")
	}
	if settings.Mode.IsSet() && settings.InstallMode.IsSet() {
		lib.problems.Add(settings.InstallMode.At(), "install_mode is another name for mode; keep one")
	}
	if settings.Retries.IsSet() && settings.MaxRetries.IsSet() {
		lib.problems.Add(settings.MaxRetries.At(), "max_retries is another name for retries; keep one")
	}
	if len(settings.Uploads.V)+len(settings.Fetch.V) > maxTransfers {
		lib.problems.Add(cmp.Or(settings.Uploads.At(), settings.Fetch.At()), "over the limit of %d files to upload and fetch for a task; put them in an archive", maxTransfers)
	}
	for _, item := range settings.Uploads.V {
		lib.locate(item.V.Source)
		if !item.V.Source.IsSet() || !item.V.Dest.IsSet() {
			lib.problems.Add(item.At(), "an upload needs a source on the worker and a dest on the host")
		} else if dest := item.V.Dest; strings.HasSuffix(dest.Node.Text, "/") {
			lib.problems.Add(dest.At(), "dest is the file's whole path; write %s%s", dest.Node.Text, path.Base(string(item.V.Source.V)))
		}
	}
	saved := map[string]bool{}
	for _, item := range settings.Fetch.V {
		name := path.Base(string(item.V))
		if saved[name] {
			lib.problems.Add(item.At(), "two fetched files would be saved as %s; have the script copy one to another name", name)
		}
		saved[name] = true
	}
}
