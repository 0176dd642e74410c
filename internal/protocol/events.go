package protocol

import (
	"time"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
)

// EventsWorkflow delivers an EventBatch to every sink that wants any of its events.
const EventsWorkflow = "Events"

// The activities of the Events workflow.
const (
	// ListSinks returns the names of the sinks that want any of the batch's events.
	ListSinks ChangeActivity[EventBatch, []string] = "ListSinks"
	// SendEvents sends one sink the events that it wants.
	SendEvents ChangeActivity[SendEventsRequest, None] = "SendEvents"
)

// Event is something that has happened in a cluster. Subscribers receive its JSON, so that is a public format.
type Event struct {
	// ID is the same in every delivery of the event, so that a subscriber can drop duplicates.
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	Cluster string    `json:"cluster"`
	// Kind says what the event is about, such as "run" or "drift".
	Kind string `json:"kind"`
	// State says what has happened to it, such as "failed" or "cleared".
	State string `json:"state"`

	// The other fields are set where they apply to the kind.
	Run         int    `json:"run,omitempty"`
	Operation   string `json:"operation,omitempty"`
	RequestedBy string `json:"requested_by,omitempty"`
	Server      string `json:"server,omitempty"`
	Task        string `json:"task,omitempty"`
	Attempt     int    `json:"attempt,omitempty"`
	Service     string `json:"service,omitempty"`
	// Target names what has drifted, has been healed, or has been published.
	Target string          `json:"target,omitempty"`
	Detail string          `json:"detail,omitempty"`
	Totals *cluster.Totals `json:"totals,omitempty"`
}

// Subject returns the NATS subject of the event.
func (e Event) Subject() string { return "slipway." + e.Cluster + "." + e.Kind + "." + e.State }

// EventBatch is the input of an Events workflow.
type EventBatch struct {
	Cluster string `json:"cluster"`
	// Desired and Credentials supply the sinks if the applied desired state has none, as during a first apply.
	Desired     digest.Digest `json:"plan,omitempty"`
	Credentials digest.Digest `json:"credentials,omitempty"`
	Events      []Event       `json:"events"`
}

// EventsFor returns the events of the batch that a sink wants.
func (b EventBatch) EventsFor(sink desired.EventSink) []Event {
	var wanted []Event
	for _, event := range b.Events {
		if sink.Accepts(event.Kind) {
			wanted = append(wanted, event)
		}
	}
	return wanted
}

// SendEventsRequest is the input of SendEvents.
type SendEventsRequest struct {
	EventBatch
	// Sink is the name of the sink.
	Sink string `json:"sink"`
}
