package document

import "slices"

// ReplaceFunc reports whether the overlay's map at a path of keys replaces the base's value, and is not merged into it.
type ReplaceFunc func(path []string, base, overlay *Node) bool

// Merge applies overlay on top of base, and changes neither. Maps are merged key by key, except where replaces says
// otherwise. Lists and scalars are replaced. An explicit null removes its key, and a key with nothing after it has no
// effect.
func Merge(base, overlay *Node, replaces ReplaceFunc) *Node {
	return merge(nil, base, overlay, replaces)
}

func merge(path []string, base, overlay *Node, replaces ReplaceFunc) *Node {
	if overlay.IsNull() {
		return base
	}
	if overlay.Kind != Mapping || replaces(path, base, overlay) {
		return overlay
	}

	merged := &Node{Kind: Mapping, At: overlay.At}
	if base.Kind == Mapping {
		merged.At = base.At
		merged.Fields = slices.Clone(base.Fields)
	}
	baseIndex := map[string]int{}
	for i, field := range merged.Fields {
		baseIndex[field.Key] = i
	}

	removed := map[string]bool{}
	for _, field := range overlay.Fields {
		i, inBase := baseIndex[field.Key]
		switch {
		case field.Value.IsExplicitNull():
			removed[field.Key] = true
		case inBase:
			merged.Fields[i].Value = merge(append(path, field.Key), merged.Fields[i].Value, field.Value, replaces)
		default:
			merged.Fields = append(merged.Fields, field)
		}
	}
	merged.Fields = slices.DeleteFunc(merged.Fields, func(field Field) bool { return removed[field.Key] })
	return merged
}

// Rewrite returns a deep copy of the tree in which the given scalars have new text.
func (n *Node) Rewrite(newText map[*Node]string) *Node {
	clone := *n
	if text, ok := newText[n]; ok {
		clone.Text = text
	}

	clone.Items = slices.Clone(n.Items)
	for i, item := range n.Items {
		clone.Items[i] = item.Rewrite(newText)
	}
	clone.Fields = slices.Clone(n.Fields)
	for i, field := range n.Fields {
		clone.Fields[i].Value = field.Value.Rewrite(newText)
	}
	return &clone
}
