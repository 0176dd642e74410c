package events

import (
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

// DriftEvent returns the event for a finding. state is "found", "cleared" or "repaired".
func DriftEvent(state string, finding cluster.Finding) protocol.Event {
	return protocol.Event{
		Kind:   "drift",
		State:  state,
		Target: finding.Subject,
		Detail: finding.Detail,
	}
}

// DriftEvents returns a DriftEvent for each finding.
func DriftEvents(state string, findings []cluster.Finding) []protocol.Event {
	var events []protocol.Event
	for _, finding := range findings {
		events = append(events, DriftEvent(state, finding))
	}
	return events
}
