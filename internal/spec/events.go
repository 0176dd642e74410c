package spec

import (
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/spec/schema"
	"github.com/slipway/slipway/internal/spec/source"
)

const maxWebhooks = 10

// convertEventSinks checks and converts the events section.
func convertEventSinks(in *source.Input) []desired.EventSink {
	var sinks []desired.EventSink

	nats := in.File.Events.NATS
	if nats.Valid {
		sink := newEventSink(in, "nats", string(nats.V.URL.V), nats.V.EventSink, nats.At())
		sink.NATS = true
		sink.User = nats.V.User.V
		sink.JetStream = nats.V.JetStream.V
		sinks = append(sinks, sink)
	}

	for i, entry := range in.File.Events.Webhooks {
		schema.ParseKey[schema.Identifier]("webhook", entry.Key, entry.At, in.Problems)
		if i == maxWebhooks {
			in.Problems.Add(entry.At, "over the limit of %d webhooks; fan out from one, or from NATS", maxWebhooks)
		} else if !entry.V.Secret.IsSet() {
			in.Problems.Add(entry.At, "webhook %s has no secret to sign with; add one, such as secret: {env: HOOK_SECRET}",
				entry.Key)
		}
		sink := newEventSink(in, "webhook "+entry.Key, string(entry.V.URL.V), entry.V.EventSink, entry.At)
		sinks = append(sinks, sink)
	}
	return sinks
}

func newEventSink(
	in *source.Input, name, url string, section schema.EventSink, at document.Position,
) desired.EventSink {
	if url == "" {
		in.Problems.Add(at, "%s has no url; add one", name)
	}

	// The desired state is stored unsealed, so a private key beside the certificates must stay out of it. Any other file
	// is kept as it is, because its bytes are part of the spec's digest.
	ca := in.Resolver.ReadCA(section.CA, in.Problems)
	if strings.Contains(ca, "PRIVATE KEY") {
		ca = source.OnlyCertificates([]byte(ca))
	}

	return desired.EventSink{
		Name:   name,
		URL:    url,
		CA:     ca,
		Secret: in.Resolver.RegisterSecret(section.Secret.V),
		Kinds:  schema.Strings(section.Kinds),
	}
}
