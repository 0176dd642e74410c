package converge

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

// LabelChange is a node label that differs from the spec.
type LabelChange struct {
	Node  string `json:"node"`
	Key   string `json:"key"`
	Value string `json:"value"`
	// Previous is nil if the node did not have the key.
	Previous *string `json:"was,omitempty"`
}

func (c LabelChange) String() string { return fmt.Sprintf("%s=%s on %s", c.Key, c.Value, c.Node) }

// LabelDrift says how the nodes differ from the desired state.
type LabelDrift struct {
	// Changes are ordered by node and key. The list may be truncated, and Count is its full length.
	Changes []LabelChange `json:"changes,omitempty"`
	Count   int           `json:"count,omitempty"`
	// AbsentOptional and AbsentRequired name the nodes of the spec that the cluster lacks.
	AbsentOptional []string `json:"absent,omitempty"`
	AbsentRequired []string `json:"missing,omitempty"`
	// Repaired is true if all the changes have been made.
	Repaired bool `json:"repaired,omitempty"`
	// Unknown, if set, says why the nodes could not be read, or could not all be changed.
	Unknown string `json:"unknown,omitempty"`
}

// CompareLabels compares the nodes of the spec with the labels of the nodes that exist, which are given by node name.
// Labels that the spec does not mention are ignored.
func CompareLabels(wanted []desired.Node, live map[string]map[string]string) LabelDrift {
	var drift LabelDrift
	for _, node := range wanted {
		name, exists := liveNodeName(node, live)
		switch {
		case exists:
			drift.Changes = append(drift.Changes, labelChanges(name, node.Labels, live[name])...)
		case node.Required:
			drift.AbsentRequired = append(drift.AbsentRequired, node.Names[0])
		default:
			drift.AbsentOptional = append(drift.AbsentOptional, node.Names[0])
		}
	}
	drift.Count = len(drift.Changes)
	return drift
}

// liveNodeName returns the first of a node's possible names that exists in the cluster.
func liveNodeName(node desired.Node, live map[string]map[string]string) (string, bool) {
	for _, name := range node.Names {
		if _, exists := live[name]; exists {
			return name, true
		}
	}
	return "", false
}

func labelChanges(node string, wanted, live map[string]string) []LabelChange {
	var changes []LabelChange
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		previous, hasKey := live[key]
		if hasKey && previous == wanted[key] {
			continue
		}
		change := LabelChange{Node: node, Key: key, Value: wanted[key]}
		if hasKey {
			change.Previous = &previous
		}
		changes = append(changes, change)
	}
	return changes
}

// LabelPatch is the labels to set on one node.
type LabelPatch struct {
	Node   string
	Labels map[string]string
}

// Patches groups the changes by node, and keeps their order.
func (d LabelDrift) Patches() []LabelPatch {
	var patches []LabelPatch
	for i, change := range d.Changes {
		if i == 0 || change.Node != d.Changes[i-1].Node {
			patches = append(patches, LabelPatch{Node: change.Node, Labels: map[string]string{}})
		}
		patches[len(patches)-1].Labels[change.Key] = change.Value
	}
	return patches
}

// Truncated returns the drift with lists that are short enough for a Temporal payload.
func (d LabelDrift) Truncated() LabelDrift {
	d.Changes = firstN(d.Changes, maxListedLabels)
	d.AbsentOptional = firstN(d.AbsentOptional, maxListedLabels)
	d.AbsentRequired = firstN(d.AbsentRequired, maxListedLabels)
	d.Unknown = text.Line(d.Unknown, maxLineLength)
	return d
}

// RecordLabels takes the result of an attempt to set the node labels. The step waits only for an API that does not
// answer. It fails at once if a required node is absent.
func (m *StateMachine) RecordLabels(drift LabelDrift, now time.Time) {
	step := m.CurrentStep(now)
	// An attempt that failed may have set some labels, which its retry no longer reports.
	m.addLabelChanges(drift.Changes)

	if drift.Unknown != "" {
		step.Reason = drift.Unknown
		m.endStepIfDecided(step, false, now)
		return
	}

	for _, node := range drift.AbsentOptional {
		m.Warn(fmt.Sprintf("there is no node %s, so its labels were not set", node))
	}
	if len(drift.AbsentRequired) > 0 {
		nodes := describeNodes(drift.AbsentRequired)
		step.Reason = "the cluster lacks the required " + nodes + "; look at the kubelet there, or use ignore_nodes"
		m.endStep(step, Failed, now)
		return
	}

	count := text.Count(max(drift.Count, len(m.LabelChanges)), "label")
	switch {
	case len(m.LabelChanges) == 0:
		step.Reason = "nothing to change"
	case m.DryRun:
		step.Reason = "would set " + count
	default:
		step.Reason = "set " + count
	}
	m.endStep(step, Passed, now)
}

func (m *StateMachine) addLabelChanges(changes []LabelChange) {
	for _, change := range changes {
		isListed := slices.ContainsFunc(m.LabelChanges, func(listed LabelChange) bool {
			return listed.Node == change.Node && listed.Key == change.Key
		})
		if !isListed && len(m.LabelChanges) < maxListedLabels {
			m.LabelChanges = append(m.LabelChanges, change)
		}
	}
}

func describeNodes(names []string) string {
	if len(names) == 1 {
		return "node " + names[0]
	}
	return "nodes " + text.List(names)
}

// LabelsRetryDelay returns how long to wait before the next attempt to set the labels. The delay grows with the
// outage, which keeps the workflow's history small.
func (m *StateMachine) LabelsRetryDelay(now time.Time) time.Duration {
	backoff := max(time.Second, now.Sub(m.Labels.StartedAt)/4)
	untilDeadline := m.Labels.Deadline.Sub(now)
	return min(backoff, ReportInterval, untilDeadline)
}
