package converge

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// maxListed bounds each list in a LabelDrift.
const maxListed = 500

// LabelChange is a label that is not as the spec says.
type LabelChange struct {
	Node  string `json:"node"`
	Key   string `json:"key"`
	Value string `json:"value"`
	// Previous is nil if the node did not have the key.
	Previous *string `json:"was,omitempty"`
}

func (c LabelChange) String() string { return fmt.Sprintf("%s=%s on %s", c.Key, c.Value, c.Node) }

// LabelDrift is how the nodes differ from the plan.
type LabelDrift struct {
	// Changes has the first few of Count, by node and key.
	Changes []LabelChange `json:"changes,omitempty"`
	Count   int           `json:"count,omitempty"`
	// AbsentOptional has the nodes that the cluster lacks, and Missing those that it must not lack.
	AbsentOptional []string `json:"absent,omitempty"`
	AbsentRequired []string `json:"missing,omitempty"`
	// Repaired is true if all the changes have been made.
	Repaired bool `json:"repaired,omitempty"`
	// Unknown says why the nodes could not be read, or not all be changed.
	Unknown string `json:"unknown,omitempty"`
}

// CompareLabels takes the labels of each node that exists, by its name.
func CompareLabels(wanted []desired.Node, nodes map[string]map[string]string) (drift LabelDrift) {
	for _, node := range wanted {
		i := slices.IndexFunc(node.Names, func(name string) bool { _, exists := nodes[name]; return exists })
		if i < 0 && node.Required {
			drift.AbsentRequired = append(drift.AbsentRequired, node.Names[0])
		} else if i < 0 {
			drift.AbsentOptional = append(drift.AbsentOptional, node.Names[0])
		}
		for _, key := range slices.Sorted(maps.Keys(node.Labels)) {
			if i < 0 {
				break
			}
			change := LabelChange{Node: node.Names[i], Key: key, Value: node.Labels[key]}
			if was, has := nodes[change.Node][key]; has {
				change.Previous = &was
			}
			if change.Previous == nil || *change.Previous != change.Value {
				drift.Changes = append(drift.Changes, change)
			}
		}
	}
	drift.Count = len(drift.Changes)
	return drift
}

// Truncated returns the drift with lists that fit in a payload.
func (d LabelDrift) Truncated() LabelDrift {
	d.Changes, d.Unknown = d.Changes[:min(len(d.Changes), maxListed)], text.Line(d.Unknown, maxLine)
	d.AbsentOptional, d.AbsentRequired = d.AbsentOptional[:min(len(d.AbsentOptional), maxListed)], d.AbsentRequired[:min(len(d.AbsentRequired), maxListed)]
	return d
}

// RecordLabels takes in a try at the node labels. Only an API that does not answer is waited for.
func (m *StateMachine) RecordLabels(drift LabelDrift, now time.Time) {
	gate := m.CurrentStep(now)
	for _, change := range drift.Changes {
		known := slices.ContainsFunc(m.LabelChanges, func(other LabelChange) bool { return other.Node == change.Node && other.Key == change.Key })
		if !known && len(m.LabelChanges) < maxListed {
			m.LabelChanges = append(m.LabelChanges, change)
		}
	}
	if drift.Unknown != "" {
		gate.Reason = drift.Unknown
		m.decide(gate, false, now)
		return
	}
	for _, node := range drift.AbsentOptional {
		m.Warn(fmt.Sprintf("there is no node %s, so its labels were not set", node))
	}
	count := text.Count(max(drift.Count, len(m.LabelChanges)), "label")
	switch {
	case len(drift.AbsentRequired) > 0:
		gate.Reason = "the cluster lacks the required " + nodeList(drift.AbsentRequired) + "; look at the kubelet there, or use ignore_nodes"
		m.end(gate, Failed, now)
		return
	case len(m.LabelChanges) == 0:
		gate.Reason = "nothing to change"
	case m.DryRun:
		gate.Reason = "would set " + count
	default:
		gate.Reason = "set " + count
	}
	m.end(gate, Passed, now)
}

func nodeList(names []string) string {
	if len(names) == 1 {
		return "node " + names[0]
	}
	return "nodes " + text.List(names)
}

// LabelsRetryDelay is how long to wait before the next try. A long outage takes longer steps, to keep the history small.
func (m *StateMachine) LabelsRetryDelay(now time.Time) time.Duration {
	gate := m.Labels
	return min(max(time.Second, now.Sub(gate.StartedAt)/4), ReportInterval, gate.Deadline.Sub(now))
}
