package document

import "slices"

// Merge lays overlay over base. Maps merge key by key; lists and single values replace;
// a written null removes the key, and a key with nothing after it changes nothing.
// whole names further places, by their keys from the top, where a map replaces the base's.
func Merge(base, overlay *Node, whole func(path []string, base, overlay *Node) bool) *Node {
	return merge(nil, base, overlay, whole)
}

func merge(path []string, base, overlay *Node, whole func([]string, *Node, *Node) bool) *Node {
	if overlay.IsNull() {
		return base
	}
	if overlay.Kind != Mapping || whole(path, base, overlay) {
		return overlay
	}
	merged := &Node{Kind: Mapping, At: overlay.At}
	index := map[string]int{}
	if base.Kind == Mapping {
		merged.At, merged.Fields = base.At, slices.Clone(base.Fields)
		for i, field := range base.Fields {
			index[field.Key] = i
		}
	}
	for _, field := range overlay.Fields {
		removes := field.Value.IsNull() && field.Value.Text != ""
		i, inBase := index[field.Key]
		switch {
		case inBase && removes:
			merged.Fields[i].Value = nil
		case inBase:
			merged.Fields[i].Value = merge(append(path, field.Key), merged.Fields[i].Value, field.Value, whole)
		case !removes:
			merged.Fields = append(merged.Fields, field)
		}
	}
	merged.Fields = slices.DeleteFunc(merged.Fields, func(f Field) bool { return f.Value == nil })
	return merged
}

// Rewrite returns a copy of the tree in which the given scalars have new text.
func (n *Node) Rewrite(texts map[*Node]string) *Node {
	clone := *n
	if text, ok := texts[n]; ok {
		clone.Text = text
	}
	clone.Items, clone.Fields = slices.Clone(n.Items), slices.Clone(n.Fields)
	for i, item := range n.Items {
		clone.Items[i] = item.Rewrite(texts)
	}
	for i, field := range n.Fields {
		clone.Fields[i].Value = field.Value.Rewrite(texts)
	}
	return &clone
}
