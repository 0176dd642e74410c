package spec

import (
	"crypto/x509"
	"errors"
	"net/url"
	"strings"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/desired"
)

const maxWebhooks = 10

type eventsSection struct {
	NATS     optional[natsSection] `key:"nats"`
	Webhooks named[webhookSection] `key:"webhooks"`
}

type sinkSection struct {
	Secret optional[secretRef] `key:"secret"`
	CA     optional[localPath] `key:"ca"`
	Kinds  []eventKind         `key:"kinds"`
}

type natsSection struct {
	URL       optional[natsURL] `key:"url"`
	User      optional[string]  `key:"user"`
	JetStream optional[bool]    `key:"jetstream"`
	sinkSection
}

type webhookSection struct {
	URL optional[webURL] `key:"url"`
	sinkSection
}

type eventKind string

func (eventKind) choices() []string                  { return desired.EventKinds() }
func (k *eventKind) UnmarshalText(data []byte) error { return choose(k, data) }
func (k eventKind) Schema() document.Schema          { return enumOf(k) }

type natsURL string

// UnmarshalText does not quote the URL, which may hold a password.
func (u *natsURL) UnmarshalText(data []byte) error {
	*u = natsURL(data)
	for one := range strings.SplitSeq(string(data), ",") {
		parsed, err := url.Parse(strings.TrimSpace(one))
		if err != nil || parsed.Scheme != "nats" && parsed.Scheme != "tls" || parsed.Hostname() == "" || parsed.User != nil {
			return errors.New("write this like nats://nats.example.com:4222 or tls://..., and give any login as user and secret")
		}
	}
	return nil
}

func (l *loader) addSinks() {
	section := l.file.Events.NATS
	if section.Valid {
		l.addSink(desired.EventSink{Name: "nats", NATS: true, URL: string(section.V.URL.V), User: section.V.User.V, JetStream: section.V.JetStream.V}, section.V.sinkSection, section.At())
	}
	for i, entry := range l.file.Events.Webhooks {
		l.checkName("webhook", entry.Key, entry.At, new(identifier))
		if i == maxWebhooks {
			l.problems.Add(entry.At, "over the limit of %d webhooks; fan out from one, or from NATS", maxWebhooks)
		} else if !entry.V.Secret.IsSet() {
			l.problems.Add(entry.At, "webhook %s has no secret to sign with; add one, such as secret: {env: HOOK_SECRET}", entry.Key)
		}
		l.addSink(desired.EventSink{Name: "webhook " + entry.Key, URL: string(entry.V.URL.V)}, entry.V.sinkSection, entry.At)
	}
}

func (l *loader) addSink(sink desired.EventSink, section sinkSection, at document.Position) {
	if sink.URL == "" {
		l.problems.Add(at, "%s has no url; add one", sink.Name)
	}
	data, read := l.readWhole(l.locate(section.CA))
	sink.CA = string(document.ToUTF8(data))
	if read && !x509.NewCertPool().AppendCertsFromPEM([]byte(sink.CA)) {
		l.problems.Add(section.CA.At(), "%s has no certificate in it; name a PEM file", section.CA.V)
	}
	sink.Secret, sink.Kinds = l.secretName(section.Secret), texts(section.Kinds)
	l.spec.Desired.EventSinks = append(l.spec.Desired.EventSinks, sink)
}
