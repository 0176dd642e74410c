package events

import (
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

func DriftEvent(state string, finding cluster.Finding) protocol.Event {
	return protocol.Event{Kind: "drift", State: state, Target: finding.Subject, Detail: finding.Detail}
}

func DriftEvents(state string, findings []cluster.Finding) (events []protocol.Event) {
	for _, finding := range findings {
		events = append(events, DriftEvent(state, finding))
	}
	return events
}
