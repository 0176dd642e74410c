package tasks

import (
	"slices"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/spec/schema"
)

// maxLayers is the most task lists that a server can have: the built-in one, its class's, its pool's and its own.
const maxLayers = 4

// variant identifies a task together with everything that can make it differ between servers. Servers that have the
// same variant share one entry in the desired state.
type variant struct {
	name schema.Identifier
	// overrides has the list item with which each layer adds settings to the task, or nil.
	overrides [maxLayers]*schema.TaskUse
	// after names a task that must come before all others on the server.
	after schema.Identifier
	// server is set only for a task that has a folder under hosts/.
	server string
}

// listItem is a task in the combined list of one server.
type listItem struct {
	variant
	// at is where the task is first listed.
	at document.Position
}

func newListItem(name schema.Identifier, at document.Position) listItem {
	return listItem{variant: variant{name: name}, at: at}
}

// combineLists appends the task lists of the layers. A task that is listed again keeps its place, and one that is
// skipped leaves the list so far.
func combineLists(layers ...*schema.Traits) []listItem {
	var list []listItem
	positions := map[schema.Identifier]int{}
	for depth, layer := range layers {
		for i := range layer.Tasks {
			use := &layer.Tasks[i]
			name := use.Name.V
			if _, isListed := positions[name]; !isListed {
				positions[name] = len(list)
				list = append(list, newListItem(name, use.Name.At()))
			}
			if use.HasSettings {
				list[positions[name]].overrides[depth] = use
			}
		}

		// A skipped item is only blanked here, so that the positions of the others stay valid.
		for _, skipped := range layer.SkipTasks {
			if position, isListed := positions[skipped.V]; isListed {
				list[position].name = ""
				delete(positions, skipped.V)
			}
		}
	}
	return slices.DeleteFunc(list, func(item listItem) bool { return item.name == "" })
}
