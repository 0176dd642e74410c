// Package nixdef turns the JSON of a Nix cluster definition into a spec.
package nixdef

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
)

// shape says what becomes of a value.
type shape struct {
	// to is the value's key in the spec, with dots between the levels. Without one, its fields go to its parent's place.
	to string
	// fields are the known keys of a map, and each the shape of all values of a map by name. With neither, the value is copied.
	fields map[string]shape
	each   *shape
}

// copies lists keys whose values stay as they are, each as camelCase or as camelCase:key.
func copies(keys string, more map[string]shape) map[string]shape {
	fields := map[string]shape{}
	for key := range strings.FieldsSeq(keys) {
		from, to, _ := strings.Cut(key, ":")
		fields[from] = shape{to: cmp.Or(to, strings.ToLower(regexp.MustCompile(`[A-Z]`).ReplaceAllString(from, "_$0")))}
	}
	maps.Copy(fields, more)
	return fields
}

func definition() shape {
	install := map[string]shape{"installPlan": {to: "install_plan", fields: copies("nixosConfiguration flakeRef diskoConfigPath targetDisk targetDiskById", nil)}}
	node := copies("ip:address hostname role roles labels pool nodeClass:class failureDomain machineId services metadata raftPort apiPort nixProfile state", install)
	node["desiredSystem"] = shape{to: "desired_system", fields: copies("nixosConfiguration flakeRef storePath switchAction healthCheckCommand rollbackOnFailure", nil)}
	rule := copies("priority matchLabels matchHostnamePrefix matchIpPrefixes pool nodeClass:class role labels nixProfile services sshAuthorizedKeys nodeIdPrefix", install)
	return shape{fields: copies("name bootstrapNode", map[string]shape{
		"nodes":     {to: "servers", each: &shape{fields: node}},
		"bootstrap": {to: "bootstrap", fields: copies("initialPeers", nil)},
		"bgp":       {to: "bgp", fields: copies("asn", nil)},
		"deployer": {fields: copies("clusterId environment", map[string]shape{
			"nodeClasses":     {to: "classes", each: &shape{fields: copies("description roles labels nixProfile", install)}},
			"pools":           {to: "pools", each: &shape{fields: copies("description nodeClass:class minSize:min maxSize:max labels", nil)}},
			"enrollmentRules": {to: "enrollment.rules", each: &shape{fields: rule}},
		})},
	})}
}

// Convert returns the spec, and the paths of the values that have no place in one.
func Convert(root *document.Node, problems *document.Problems) (spec *document.Node, dropped []string) {
	c := converter{problems: problems}
	spec = &document.Node{Kind: document.Mapping}
	c.fill(spec, root, definition(), "the definition")
	if field(spec, "name") == nil {
		problems.Add(root.At, "this has no name, so it is no cluster definition; give the output of nix eval --json for one")
	}
	for _, pool := range cmp.Or(field(spec, "pools"), &document.Node{}).Fields {
		// Without it, a pool that no node names would be taken for one that makes servers.
		set(pool.Value, "count", &document.Node{Text: "0"})
	}
	for _, server := range cmp.Or(field(spec, "servers"), &document.Node{}).Fields {
		if field(server.Value, "address") == nil {
			section(spec, "enrollment")
		}
	}
	set(spec, "peer_groups.chainfire.leader_port", &document.Node{Text: "8081"})
	set(spec, "peer_groups.flaredb.leader_port", &document.Node{Text: "8082"})
	set(spec, "peer_groups.flaredb.peer_offset", &document.Node{Text: "100"})
	order := strings.Fields("name cluster_id environment bootstrap_node bootstrap bgp peer_groups classes pools servers enrollment")
	slices.SortFunc(spec.Fields, func(a, b document.Field) int { return slices.Index(order, a.Key) - slices.Index(order, b.Key) })
	return spec, c.dropped
}

type converter struct {
	problems *document.Problems
	dropped  []string
}

// isUnset reports what Nix writes for an option that nobody has set.
func isUnset(node *document.Node) bool {
	return node.IsNull() || node.Kind != document.Scalar && len(node.Items) == 0 && !slices.ContainsFunc(node.Fields, func(f document.Field) bool { return !f.Value.IsNull() })
}

func (c *converter) fill(into, from *document.Node, s shape, path string) {
	if !document.ExpectKind(document.Mapping, from, path, c.problems) {
		return
	}
	for _, f := range from.Fields {
		known, isKnown := s.fields[f.Key]
		within := strings.TrimPrefix(path+"."+f.Key, "the definition.")
		switch {
		case s.each != nil:
			entry := &document.Node{Kind: document.Mapping}
			into.Fields = append(into.Fields, document.Field{Key: f.Key, Value: entry})
			c.fill(entry, f.Value, *s.each, within)
		case isUnset(f.Value):
		case !isKnown:
			c.dropped = append(c.dropped, within)
		case known.fields == nil && known.each == nil:
			set(into, known.to, f.Value)
		default:
			c.fill(section(into, known.to), f.Value, known, within)
		}
	}
}

func field(node *document.Node, key string) *document.Node {
	i := slices.IndexFunc(node.Fields, func(f document.Field) bool { return f.Key == key })
	if i >= 0 {
		return node.Fields[i].Value
	}
	return nil
}

// section returns the map at a dotted path, which it makes if need be.
func section(node *document.Node, path string) *document.Node {
	for key := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		if field(node, key) == nil {
			node.Fields = append(node.Fields, document.Field{Key: key, Value: &document.Node{Kind: document.Mapping}})
		}
		node = field(node, key)
	}
	return node
}

func set(node *document.Node, path string, value *document.Node) {
	dot := strings.LastIndex(path, ".")
	parent := section(node, path[:dot+1])
	parent.Fields = append(parent.Fields, document.Field{Key: path[dot+1:], Value: value})
}
