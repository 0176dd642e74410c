package desired

import "slices"

// EventKinds lists the kinds of event that can be sent to a sink.
func EventKinds() []string { return []string{"run", "task", "drift", "heal", "publication"} }

// EventSink is a destination for events: a NATS server or a webhook.
type EventSink struct {
	Name string `json:"name"`
	NATS bool   `json:"nats,omitempty"`
	URL  string `json:"url"`
	// Secret names a value in the run's credentials: a webhook's signing key, or a NATS token, password or creds file.
	Secret string `json:"secret,omitempty"`
	User   string `json:"user,omitempty"`
	// CA holds certificates in PEM format.
	CA        string `json:"ca,omitempty"`
	JetStream bool   `json:"jetstream,omitempty"`
	// Kinds is empty to receive every kind of event.
	Kinds []string `json:"kinds,omitempty"`
}

// Accepts reports whether the sink wants events of a kind.
func (s EventSink) Accepts(kind string) bool {
	return len(s.Kinds) == 0 || slices.Contains(s.Kinds, kind)
}

// HasSinkFor reports whether any sink accepts events of a kind.
func (c *Cluster) HasSinkFor(kind string) bool {
	return slices.ContainsFunc(c.EventSinks, func(sink EventSink) bool { return sink.Accepts(kind) })
}
