package schema

import (
	"errors"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
)

// Events is the events section.
type Events struct {
	NATS     document.Value[NATS]  `key:"nats"`
	Webhooks document.Map[Webhook] `key:"webhooks"`
}

// EventSink holds the settings that NATS and a webhook have in common.
type EventSink struct {
	Secret document.Value[SecretRef] `key:"secret"`
	CA     document.Value[LocalPath] `key:"ca"`
	Kinds  []Enum[eventKinds]        `key:"kinds"`
}

// NATS is a NATS server that receives events.
type NATS struct {
	URL       document.Value[NATSURL] `key:"url"`
	User      document.Value[string]  `key:"user"`
	JetStream document.Value[bool]    `key:"jetstream"`
	EventSink
}

// Webhook is a URL that receives events.
type Webhook struct {
	URL document.Value[WebURL] `key:"url"`
	EventSink
}

// NATSURL is one or more URLs of NATS servers, separated by commas.
type NATSURL string

// UnmarshalText implements encoding.TextUnmarshaler. Its error does not quote the URL, which may hold a password.
func (u *NATSURL) UnmarshalText(data []byte) error {
	*u = NATSURL(data)
	for server := range strings.SplitSeq(string(data), ",") {
		parsed, ok := parseURL(strings.TrimSpace(server), "nats", "tls")
		if !ok || parsed.User != nil {
			return errors.New(
				"write this like nats://nats.example.com:4222 or tls://..., and give any login as user and secret")
		}
	}
	return nil
}
