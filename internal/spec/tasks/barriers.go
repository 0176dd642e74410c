package tasks

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
)

// selectorKey is the key with which a dependency selects servers.
type selectorKey string

const (
	byServer selectorKey = "server"
	byPool   selectorKey = "pool"
	byRole   selectorKey = "role"
)

// selector is a dependency on other servers, without the place where it was written. Equal ones share a barrier.
type selector struct {
	task  string
	key   selectorKey
	value string
	// required is how many of the servers must complete the task. Zero means all of them.
	required int
}

// newSelector also returns the selector's value as it was written.
func newSelector(dependency schema.Dependency) (selector, document.Value[string]) {
	key := byServer
	written := dependency.Server
	if dependency.Pool.IsSet() {
		key = byPool
		written = dependency.Pool
	} else if dependency.Role.IsSet() {
		role := dependency.Role
		key = byRole
		written = document.Value[string]{V: string(role.V), Node: role.Node, Valid: role.Valid}
	}

	return selector{
		task:     string(dependency.Task.V),
		key:      key,
		value:    written.V,
		required: int(dependency.Require.V),
	}, written
}

// valueOf returns what a server has for the selector's key.
func (s selector) valueOf(server *desired.Server) string {
	switch s.key {
	case byPool:
		return server.Pool
	case byRole:
		return server.Role
	default:
		return server.Name
	}
}

// label completes the message "waiting for ...". It is stored in the desired state.
func (s selector) label() string {
	if s.key == byServer {
		return s.task + " on " + s.value
	}
	count := "all"
	if s.required > 0 {
		count = strconv.Itoa(s.required)
	}
	return fmt.Sprintf("%s on %s of %s %s", s.task, count, s.key, s.value)
}

// addBarrier returns the index of the barrier for a dependency on other servers, and adds the barrier if it is new.
// It returns false if a problem has been reported.
func (g *graph) addBarrier(dependency schema.Dependency) (int, bool) {
	s, written := newSelector(dependency)
	if index, ok := g.barriers[s]; ok {
		return index, true
	}
	if !written.Valid || !g.exists(s.task) {
		return 0, false
	}

	var selected []int
	for _, index := range g.serversOf[s.task] {
		if s.valueOf(&g.cluster.Servers[index]) == s.value {
			selected = append(selected, index)
		}
	}
	switch {
	case len(selected) == 0:
		g.reportEmptySelector(s, written.At())
		return 0, false
	case s.required > len(selected):
		g.Problems.Add(dependency.Require.At(), "require is %d, but %s %s runs %s on only %s; lower it",
			s.required, s.key, s.value, s.task, text.Count(len(selected), "server"))
		return 0, false
	case len(g.cluster.Barriers) >= maxBarriers:
		g.Problems.Add(dependency.Task.At(),
			"over the limit of %d different dependencies across servers; select servers by pool or role", maxBarriers)
		return 0, false
	}

	index := len(g.cluster.Barriers)
	g.barriers[s] = index
	g.cluster.Barriers = append(g.cluster.Barriers, desired.Barrier{
		Task:        s.task,
		Label:       s.label(),
		Servers:     selected,
		Required:    cmp.Or(s.required, len(selected)),
		RequiresAll: s.required == 0,
	})
	return index, true
}

// reportEmptySelector distinguishes a mistyped name from servers that do not run the task.
func (g *graph) reportEmptySelector(s selector, at document.Position) {
	var known []string
	if s.key == byPool {
		known = g.File.Pools.Keys()
	} else {
		for i := range g.cluster.Servers {
			known = append(known, s.valueOf(&g.cluster.Servers[i]))
		}
	}

	if slices.Contains(known, s.value) {
		g.Problems.Add(at, "%s %s does not run %s; add the task there, or change this dependency", s.key, s.value, s.task)
		return
	}
	g.Problems.Add(at, "unknown %s %q%s", s.key, s.value, text.Suggest(s.value, schema.SortedStrings(known)))
}
