package protocol

import (
	"time"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
)

// EventsWorkflow sees a few events through to every sink.
const EventsWorkflow = "Events"

// Activities about events.
const (
	// ListSinks returns the names of those that want any of the events.
	ListSinks  ChangeActivity[EventBatch, []string]    = "ListSinks"
	SendEvents ChangeActivity[SendEventsRequest, None] = "SendEvents"
)

// Event is something that has happened. Its JSON is what subscribers get.
type Event struct {
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	Cluster string    `json:"cluster"`
	Kind    string    `json:"kind"`
	State   string    `json:"state"`

	Run         int    `json:"run,omitempty"`
	Operation   string `json:"operation,omitempty"`
	RequestedBy string `json:"requested_by,omitempty"`
	Server      string `json:"server,omitempty"`
	Task        string `json:"task,omitempty"`
	Attempt     int    `json:"attempt,omitempty"`
	Service     string `json:"service,omitempty"`
	// Target is what has drifted, been healed or been published.
	Target string          `json:"target,omitempty"`
	Detail string          `json:"detail,omitempty"`
	Totals *cluster.Totals `json:"totals,omitempty"`
}

// Subject is where NATS gets the event.
func (e Event) Subject() string { return "slipway." + e.Cluster + "." + e.Kind + "." + e.State }

// EventBatch is the input of an Events workflow.
type EventBatch struct {
	Cluster string `json:"cluster"`
	// Desired and Credentials name the sinks while the applied plan has none, as before a first apply.
	Desired     digest.Digest `json:"plan,omitempty"`
	Credentials digest.Digest `json:"credentials,omitempty"`
	Events      []Event       `json:"events"`
}

// SendEventsRequest is an announcement to one sink.
type SendEventsRequest struct {
	EventBatch
	Sink string `json:"sink"`
}
