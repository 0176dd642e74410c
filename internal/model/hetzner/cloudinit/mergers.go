package cloudinit

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// defaultMergeType is what cloud-init uses for a part that names no mergers.
const defaultMergeType = "dict(replace)+list()+str()"

// mergers has the options of cloud-init's mergers, whose names are dict, list and str. A value whose type has no merger
// stays as it is.
type mergers map[string][]string

// mergeConfig merges a cloud-config into the earlier ones. Its own merge_how comes before the header of its part.
func mergeConfig(earlier, config *yaml.Node, mergeType string) *yaml.Node {
	m := mergers{}
	m.addNode(cmp.Or(valueAt(config, "merge_how"), valueAt(config, "merge_type")))
	m.addString(mergeType)
	if len(m) == 0 {
		m.addString(defaultMergeType)
	}
	config = with(config, "merge_how", nil)
	config = with(config, "merge_type", nil)
	return m.merge(earlier, config)
}

func (m mergers) add(name string, options []string) {
	if _, isKnown := m[name]; !isKnown && name != "" {
		m[name] = options
	}
}

// addString reads a form such as list(append)+dict().
func (m mergers) addString(mergeType string) {
	normalized := strings.NewReplacer("-", "_", " ", "").Replace(strings.ToLower(mergeType))
	for merger := range strings.SplitSeq(normalized, "+") {
		name, options, _ := strings.Cut(strings.TrimSpace(merger), "(")
		m.add(name, strings.Split(strings.TrimSuffix(options, ")"), ","))
	}
}

// addNode reads a string, or a list whose items are {name: NAME, settings: OPTIONS} or [NAME, OPTION...].
func (m mergers) addNode(mergeHow *yaml.Node) {
	for _, merger := range itemsOf(mergeHow) {
		words := merger.Content
		if merger.Kind == yaml.MappingNode {
			words = append(itemsOf(valueAt(merger, "name")), itemsOf(valueAt(merger, "settings"))...)
		}
		if len(words) == 0 {
			m.addString(merger.Value)
			continue
		}
		var options []string
		for _, word := range words[1:] {
			options = append(options, word.Value)
		}
		m.add(words[0].Value, options)
	}
}

func (m mergers) has(name, option string) bool { return slices.Contains(m[name], option) }

func (m mergers) merge(earlier, later *yaml.Node) *yaml.Node {
	_, mergesMaps := m["dict"]
	_, mergesLists := m["list"]
	_, mergesStrings := m["str"]
	switch {
	case earlier.Kind == yaml.MappingNode && mergesMaps:
		return m.mergeMaps(earlier, later)
	case earlier.Kind == yaml.SequenceNode && mergesLists:
		return m.mergeLists(earlier, later)
	case isString(earlier) && m.has("str", "append"):
		return newString(earlier.Value + later.Value)
	case isString(earlier) && mergesStrings:
		return later
	}
	return earlier
}

// recurses reports whether a merger merges a value that both sides have, and does not just pick one.
func (m mergers) recurses(name string, later *yaml.Node) bool {
	switch later.Kind {
	case yaml.MappingNode:
		return name == "dict" || m.has(name, "recurse_dict")
	case yaml.SequenceNode:
		return m.has(name, "recurse_list") || m.has(name, "recurse_array")
	default:
		return isString(later) && m.has(name, "recurse_str")
	}
}

func (m mergers) mergeMaps(earlier, later *yaml.Node) *yaml.Node {
	merged := earlier
	for key, value := range fields(later) {
		present := valueAt(earlier, key)
		switch {
		case present != nil && isNull(value) && m.has("dict", "allow_delete"):
			merged = with(merged, key, nil)
		case present == nil || m.has("dict", "replace"):
			merged = with(merged, key, value)
		case m.recurses("dict", value):
			merged = with(merged, key, m.merge(present, value))
		}
	}
	return merged
}

func (m mergers) mergeLists(earlier, later *yaml.Node) *yaml.Node {
	switch {
	case m.has("list", "append"):
		return newList(slices.Concat(earlier.Content, later.Content)...)
	case m.has("list", "prepend"):
		return newList(slices.Concat(later.Content, earlier.Content)...)
	case m.has("list", "no_replace") && !m.has("list", "replace"):
		return earlier
	case later.Kind != yaml.SequenceNode:
		return later
	}

	// Items are replaced by their position, and the list keeps its length.
	items := slices.Clone(earlier.Content)
	for i, item := range later.Content[:min(len(items), len(later.Content))] {
		if m.recurses("list", item) {
			item = m.merge(items[i], item)
		}
		items[i] = item
	}
	return newList(items...)
}
