package tasks

import (
	"maps"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
)

// linkOutputs finds the producer of each output that a task reads, and adds a dependency on it to the settings.
func (g *graph) linkOutputs(task *desired.Task, settings *schema.TaskSettings) {
	for i := range task.Params {
		written := settings.Params[i].V.Output
		if !written.Output.Valid {
			continue
		}
		ref := g.linkOutput(task.Name, written, settings)
		if ref != nil {
			task.Params[i].Output = ref
			task.HasInputs = true
		}
	}
}

// linkOutput returns nil if a problem has been reported.
//
// The producer is on the server that the reference names. Failing that, it is on the reader's own server if the reader
// depends on it there, and otherwise on the only server that runs it.
func (g *graph) linkOutput(reader string, written schema.OutputRef, settings *schema.TaskSettings) *desired.OutputRef {
	at := written.Output.At()
	ref, ok := g.parseOutput(written.Output, g.serversOf)
	if !ok {
		return nil
	}
	producers := g.serversOf[ref.Task]
	dependsLocally := slices.ContainsFunc(settings.DependsOn.V, func(dependency schema.Dependency) bool {
		return dependency.IsLocal() && string(dependency.Task.V) == ref.Task
	})

	server := written.Server
	if !server.IsSet() && !dependsLocally {
		first := g.cluster.Servers[producers[0]].Name
		// Only the name of an enrollment template has a colon, and a template stands for many servers.
		if len(producers) > 1 || strings.Contains(first, ":") {
			g.Problems.Add(at,
				"%s run %s; say whose output you mean with server: NAME or, for each server's own, add %[2]s to depends_on",
				text.Count(len(producers), "server"), ref.Task)
			return nil
		}
		server = document.ValueAt(first, at)
	}
	ref.Server = server.V
	if ref.Task == reader && ref.Server != "" && len(producers) == 1 {
		g.Problems.Add(at, "%s cannot read its own output", reader)
	}

	if ref.Server != "" || !dependsLocally {
		dependency := schema.Dependency{Task: document.ValueAt(schema.Identifier(ref.Task), at), Server: server}
		settings.DependsOn.V = append(settings.DependsOn.V, dependency)
	}
	// Problems with the dependencies as a whole need a position.
	if !settings.DependsOn.IsSet() {
		settings.DependsOn.Node = written.Output.Node
	}
	return &ref
}

// ResolveOutput resolves a reference to an output that is read outside any task, and so must come from one server.
// It returns nil if the reference is absent.
func (l *Library) ResolveOutput(cluster *desired.Cluster, written schema.OutputRef) *desired.OutputRef {
	if !written.Output.Valid {
		return nil
	}
	serversOf := serversByTask(cluster)
	ref, ok := l.parseOutput(written.Output, serversOf)
	if !ok {
		return &ref
	}

	var producers []string
	for _, index := range serversOf[ref.Task] {
		producers = append(producers, cluster.Servers[index].Name)
	}
	server := written.Server
	switch {
	case slices.Contains(producers, server.V):
		ref.Server = server.V
	case server.IsSet():
		l.Problems.Add(server.At(), "%q is not a server that runs %s%s",
			server.V, ref.Task, text.Suggest(server.V, producers))
	case len(producers) == 1:
		ref.Server = producers[0]
	default:
		l.Problems.Add(written.Output.At(), "%s run %s; say whose output you mean, such as with server: %s",
			text.Count(len(producers), "server"), ref.Task, producers[0])
	}
	return &ref
}

// parseOutput splits TASK.NAME. Both parts may have dots, so it takes the longest name of a task that a server runs.
func (l *Library) parseOutput(written document.Value[string], serversOf map[string][]int) (desired.OutputRef, bool) {
	whole := written.V
	for dot := len(whole) - 2; dot > 0; dot-- {
		if whole[dot] != '.' {
			continue
		}
		task := string(l.names.find(whole[:dot]))
		if len(serversOf[task]) > 0 {
			return desired.OutputRef{Task: task, Name: whole[dot+1:]}, true
		}
	}

	task, name, _ := strings.Cut(whole, ".")
	if name == "" {
		l.Problems.Add(written.At(), "%q is not an output; write TASK.NAME", whole)
	} else {
		known := slices.Sorted(maps.Keys(serversOf))
		l.Problems.Add(written.At(), "no server runs a task %q%s", task, text.Suggest(task, known))
	}
	return desired.OutputRef{}, false
}
