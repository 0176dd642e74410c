package desired

import "slices"

// EventKinds lists what can be announced.
func EventKinds() []string { return []string{"run", "task", "drift", "heal", "publication"} }

// EventSink is where events go: a NATS server, or else a webhook.
type EventSink struct {
	Name string `json:"name"`
	NATS bool   `json:"nats,omitempty"`
	URL  string `json:"url"`
	// Secret names, among the credentials, a webhook's signing key, or a NATS token, password or credentials file.
	Secret string `json:"secret,omitempty"`
	User   string `json:"user,omitempty"`
	// CA is in PEM.
	CA        string `json:"ca,omitempty"`
	JetStream bool   `json:"jetstream,omitempty"`
	// Kinds is empty for all.
	Kinds []string `json:"kinds,omitempty"`
}

// Accepts reports whether the sink wants events of a kind.
func (s EventSink) Accepts(kind string) bool {
	return len(s.Kinds) == 0 || slices.Contains(s.Kinds, kind)
}

// HasSinkFor reports whether any sink does.
func (p *Cluster) HasSinkFor(kind string) bool {
	return slices.ContainsFunc(p.EventSinks, func(s EventSink) bool { return s.Accepts(kind) })
}
