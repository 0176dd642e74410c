package spec

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/desired"
)

func (l *loader) addNodes(k *desired.Kubernetes, section kubernetesSection) {
	p := &l.spec.Desired
	for _, name := range section.IgnoreNodes {
		k.IgnoreNodes = append(k.IgnoreNodes, p.NodeNames(string(name.V))...)
	}
	ignored := func(name string) bool {
		return slices.ContainsFunc(p.NodeNames(name), func(name string) bool { return slices.Contains(k.IgnoreNodes, name) })
	}
	find := func(name string) int {
		names := p.NodeNames(name)
		return slices.IndexFunc(k.Nodes, func(node desired.Node) bool {
			return slices.Contains(node.Names, name) || slices.Contains(names, node.Names[0])
		})
	}
	for _, entry := range section.NodeLabels {
		l.checkName("node", entry.Key, entry.At, new(objectName))
		node := desired.Node{Names: p.NodeNames(entry.Key), Labels: l.nodeLabels(entry.V)}
		node.Required = slices.ContainsFunc(p.Servers, func(s desired.Server) bool {
			return s.Role == desired.RoleControlPlane && slices.Contains(node.Names, s.Name)
		})
		other := find(entry.Key)
		if other >= 0 {
			l.problems.Add(entry.At, "%s and %s are the same node; join them", k.Nodes[other].Names[0], entry.Key)
		} else if !ignored(entry.Key) {
			k.Nodes = append(k.Nodes, node)
		}
	}
	for _, required := range section.RequiredNodes {
		name := string(required.V)
		switch {
		case ignored(name):
			l.problems.Add(required.At(), "%s is in ignore_nodes too; take it out of one list", name)
		case find(name) >= 0:
			k.Nodes[find(name)].Required = true
		default:
			k.Nodes = append(k.Nodes, desired.Node{Names: p.NodeNames(name), Required: true})
		}
	}
	slices.SortFunc(k.Nodes, func(a, b desired.Node) int { return strings.Compare(a.Names[0], b.Names[0]) })
}

func (l *loader) nodeLabels(written named[optional[labelValue]]) map[string]string {
	labels := map[string]string{}
	for _, label := range written {
		if strings.TrimSpace(label.Key) == "" {
			continue
		}
		prefix, name, prefixed := strings.Cut(label.Key, "/")
		if !prefixed {
			prefix, name = "none", label.Key
		}
		if !isHostname(prefix, lowerAndDigits, "-") || !spelled(name, alphanumeric, "-_.") {
			l.problems.Add(label.At, "%q is not a valid label key; use up to 63 letters and digits, with - _ or . between, after an optional domain/", label.Key)
		}
		labels[label.Key] = string(label.V.V)
	}
	return labels
}
