// Package nixdef converts the JSON of a Nix cluster definition to a spec.
//
// Start with Convert. The tables in mapping.go say which key of the definition becomes which key of the spec.
package nixdef

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
)

// Convert returns the spec for a definition, and the paths of the values that a spec has no key for.
func Convert(root *document.Node, problems *document.Problems) (spec *document.Node, dropped []string) {
	c := converter{problems: problems}
	spec = &document.Node{Kind: document.Mapping}
	c.copyFields(spec, root, definitionFields(), nil)
	if spec.Get("name") == nil {
		problems.Add(root.At,
			"this has no name, so it is no cluster definition; give the output of nix eval --json for one")
	}

	// Without a count of 0, a pool that no node names would be taken for one that creates servers.
	for _, pool := range entriesOf(spec, "pools") {
		set(pool.Value, "count", &document.Node{Text: "0"})
	}
	// A node without an address has to phone home.
	for _, server := range entriesOf(spec, "servers") {
		if server.Value.Get("address") == nil {
			ensureMap(spec, "enrollment")
		}
	}
	// A definition implies these two peer groups, whereas a spec has to name them.
	set(spec, "peer_groups.chainfire.leader_port", &document.Node{Text: "8081"})
	set(spec, "peer_groups.flaredb.leader_port", &document.Node{Text: "8082"})
	set(spec, "peer_groups.flaredb.peer_offset", &document.Node{Text: "100"})

	sortSections(spec)
	return spec, c.dropped
}

// sortSections puts the top-level keys into the order in which a person would write them. Nix sorts them by name.
func sortSections(spec *document.Node) {
	order := []string{
		"name", "cluster_id", "environment", "bootstrap_node", "bootstrap", "bgp", "peer_groups",
		"classes", "pools", "servers", "enrollment",
	}
	slices.SortFunc(spec.Fields, func(a, b document.Field) int {
		return cmp.Compare(slices.Index(order, a.Key), slices.Index(order, b.Key))
	})
}

type converter struct {
	problems *document.Problems
	dropped  []string
}

// copyFields converts the keys of an attribute set. path is where the set is in the definition.
func (c *converter) copyFields(into, from *document.Node, known fields, path []string) {
	if !c.expectMap(from, path) {
		return
	}
	for _, field := range from.Fields {
		fieldPath := append(slices.Clone(path), field.Key)
		m, isKnown := known[field.Key]
		switch {
		case isUnset(field.Value):
		case !isKnown:
			c.dropped = append(c.dropped, strings.Join(fieldPath, "."))
		case m.fields != nil:
			c.copyFields(ensureMap(into, m.to), field.Value, m.fields, fieldPath)
		case m.entries != nil:
			c.copyEntries(ensureMap(into, m.to), field.Value, m.entries, fieldPath)
		default:
			set(into, m.to, field.Value)
		}
	}
}

// copyEntries converts each value of an attribute set whose keys the user chooses. Those keys may have dots.
func (c *converter) copyEntries(into, from *document.Node, known fields, path []string) {
	if !c.expectMap(from, path) {
		return
	}
	for _, field := range from.Fields {
		entry := &document.Node{Kind: document.Mapping}
		into.Fields = append(into.Fields, document.Field{Key: field.Key, Value: entry})
		c.copyFields(entry, field.Value, known, append(slices.Clone(path), field.Key))
	}
}

func (c *converter) expectMap(node *document.Node, path []string) bool {
	name := cmp.Or(strings.Join(path, "."), "the definition")
	return document.ExpectKind(document.Mapping, node, name, c.problems)
}

// isUnset reports whether a value is what Nix gives for an option that is not set: null, [], or a set of only nulls.
func isUnset(node *document.Node) bool {
	if node.Kind == document.Scalar {
		return node.IsNull()
	}
	hasValue := func(field document.Field) bool { return !field.Value.IsNull() }
	return len(node.Items) == 0 && !slices.ContainsFunc(node.Fields, hasValue)
}

func entriesOf(spec *document.Node, key string) []document.Field {
	section := spec.Get(key)
	if section == nil {
		return nil
	}
	return section.Fields
}

// ensureMap returns the map at a path of dot-separated keys, and creates it if it is missing.
func ensureMap(node *document.Node, path string) *document.Node {
	for key := range strings.SplitSeq(path, ".") {
		if key == "" {
			continue
		}
		if node.Get(key) == nil {
			node.Fields = append(node.Fields, document.Field{Key: key, Value: &document.Node{Kind: document.Mapping}})
		}
		node = node.Get(key)
	}
	return node
}

// set adds a value at a path of dot-separated keys.
func set(node *document.Node, path string, value *document.Node) {
	keyStart := strings.LastIndex(path, ".") + 1
	parent := ensureMap(node, path[:keyStart])
	parent.Fields = append(parent.Fields, document.Field{Key: path[keyStart:], Value: value})
}
