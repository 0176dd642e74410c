package spec

import (
	"encoding"

	"github.com/slipway/slipway/internal/document"
)

// checkSections checks each section on its own, whether or not any server uses it.
func (l *loader) checkSections(tasks *library) {
	l.locate(l.file.SSH.Key)
	l.locate(l.file.SSH.KnownHosts)
	for _, class := range l.file.Classes {
		l.checkName("class", class.Key, class.At, new(identifier))
		l.checkTraits(&class.V, tasks)
	}
	for _, pool := range l.file.Pools {
		l.checkName("pool", pool.Key, pool.At, new(serverName))
		l.checkTraits(&pool.V.traits, tasks)
	}
	for _, server := range l.file.Servers {
		l.checkName("server", server.Key, server.At, new(serverName))
		l.checkTraits(&server.V.traits, tasks)
	}
	for _, task := range l.file.Tasks {
		if l.checkName("task", task.Key, task.At, new(identifier)) {
			tasks.find(task.Key, task.At)
		}
		tasks.checkSettings(&task.V)
	}
}

func (l *loader) checkName(what, name string, at document.Position, kind encoding.TextUnmarshaler) bool {
	err := kind.UnmarshalText([]byte(name))
	if err != nil {
		l.problems.Add(at, "%s %v", what, err)
	}
	return err == nil
}

func (l *loader) checkTraits(layer *traits, tasks *library) {
	l.locate(layer.SSH.Key)
	l.locate(layer.SSH.KnownHosts)
	for _, label := range layer.Labels {
		if err := checkLabelKey(label.Key); err != nil {
			l.problems.Add(label.At, "%v", err)
		}
	}
	listed := map[identifier]bool{}
	for _, use := range layer.Tasks {
		if listed[use.Name.V] {
			l.problems.Add(use.Name.At(), "task %q stands twice in this list; keep one", use.Name.V)
		}
		listed[use.Name.V] = true
		tasks.find(string(use.Name.V), use.Name.At())
		tasks.checkSettings(&use.taskSettings)
	}
	for _, skipped := range layer.SkipTasks {
		tasks.locate(string(skipped.V), skipped.At(), "skipped task")
	}
}
