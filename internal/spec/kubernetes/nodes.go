package kubernetes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
)

// addNodes converts node_labels, required_nodes and ignore_nodes. Each may call a node by either of its names.
func addNodes(cluster *desired.Cluster, section schema.Kubernetes, problems *document.Problems) {
	list := nodeList{cluster: cluster}
	for _, name := range section.IgnoreNodes {
		list.ignored = append(list.ignored, cluster.NodeNames(string(name.V))...)
	}

	for _, entry := range section.NodeLabels {
		schema.ParseKey[schema.ObjectName]("node", entry.Key, entry.At, problems)
		labels := convertNodeLabels(entry.V, problems)
		other := list.find(entry.Key)
		if other != nil {
			problems.Add(entry.At, "%s and %s are the same node; join them", other.Names[0], entry.Key)
		} else if !list.isIgnored(entry.Key) {
			node := list.add(entry.Key)
			node.Labels = labels
			node.Required = isControlPlane(cluster, node)
		}
	}

	for _, written := range section.RequiredNodes {
		name := string(written.V)
		if list.isIgnored(name) {
			problems.Add(written.At(), "%s is in ignore_nodes too; take it out of one list", name)
			continue
		}
		node := list.find(name)
		if node == nil {
			node = list.add(name)
		}
		node.Required = true
	}

	slices.SortFunc(list.nodes, func(a, b desired.Node) int { return cmp.Compare(a.Names[0], b.Names[0]) })
	cluster.Kubernetes.Nodes = list.nodes
	cluster.Kubernetes.IgnoreNodes = list.ignored
}

// nodeList collects the nodes that a spec mentions. A pointer to a node is valid until the next one is added.
type nodeList struct {
	cluster *desired.Cluster
	nodes   []desired.Node
	ignored []string
}

func (l *nodeList) add(name string) *desired.Node {
	l.nodes = append(l.nodes, desired.Node{Names: l.cluster.NodeNames(name)})
	return &l.nodes[len(l.nodes)-1]
}

func (l *nodeList) find(name string) *desired.Node {
	names := l.cluster.NodeNames(name)
	for i, node := range l.nodes {
		if slices.Contains(node.Names, name) || slices.Contains(names, node.Names[0]) {
			return &l.nodes[i]
		}
	}
	return nil
}

func (l *nodeList) isIgnored(name string) bool {
	return slices.ContainsFunc(l.cluster.NodeNames(name), func(spelling string) bool {
		return slices.Contains(l.ignored, spelling)
	})
}

func isControlPlane(cluster *desired.Cluster, node *desired.Node) bool {
	return slices.ContainsFunc(cluster.Servers, func(server desired.Server) bool {
		return server.Role == desired.RoleControlPlane && slices.Contains(node.Names, server.Name)
	})
}

// convertNodeLabels skips blank keys. A label without a value gets the empty one.
func convertNodeLabels(
	written document.Map[document.Value[schema.LabelValue]], problems *document.Problems,
) map[string]string {
	labels := map[string]string{}
	for _, label := range written {
		if strings.TrimSpace(label.Key) == "" {
			continue
		}
		if err := schema.ValidateLabelKey(label.Key); err != nil {
			problems.Add(label.At, "%v", err)
		}
		labels[label.Key] = string(label.V.V)
	}
	return labels
}
