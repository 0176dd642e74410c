// Package events holds the activities that send events to a cluster's sinks.
//
// Start with sendEvents. webhook.go and nats.go each speak to one kind of sink.
package events

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/activities/registry"
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/metricname"
	"github.com/slipway/slipway/internal/store/blob"
	"github.com/slipway/slipway/internal/store/entity"
)

// requestTimeout limits one request to a sink.
const requestTimeout = 15 * time.Second

type activities struct {
	client client.Client
	blobs  *blob.Store
	key    seal.Key
}

// Register adds the activities to a worker.
func Register(queue registry.Queue, c client.Client, blobs *blob.Store, key seal.Key) {
	a := &activities{client: c, blobs: blobs, key: key}
	registry.Add(queue, protocol.ListSinks, a.listSinks)
	registry.Add(queue, protocol.SendEvents, a.sendEvents)
}

// sinkConfig is the sinks of one desired state, and the credentials that hold their secrets.
type sinkConfig struct {
	sinks       []desired.EventSink
	credentials digest.Digest
}

func (a *activities) listSinks(ctx context.Context, batch protocol.EventBatch) ([]string, error) {
	config, err := a.currentSinks(ctx, batch)
	if err != nil {
		return nil, err
	}

	var names []string
	for _, sink := range config.sinks {
		if len(batch.EventsFor(sink)) > 0 {
			names = append(names, sink.Name)
		}
	}
	return names, nil
}

// sendEvents leaves the errors of a sink unclassified, so that Temporal retries them.
// It does nothing if the sink has left the spec since it was listed.
func (a *activities) sendEvents(ctx context.Context, request protocol.SendEventsRequest) (protocol.None, error) {
	config, err := a.currentSinks(ctx, request.EventBatch)
	if err != nil {
		return protocol.None{}, err
	}
	i := slices.IndexFunc(config.sinks, func(sink desired.EventSink) bool { return sink.Name == request.Sink })
	if i < 0 {
		return protocol.None{}, nil
	}
	sink := config.sinks[i]

	secret, err := a.openSecret(ctx, request.Cluster, config.credentials, sink.Secret)
	if err != nil {
		return protocol.None{}, err
	}

	send := sendToWebhook
	if sink.NATS {
		send = sendToNATS
	}
	if err := send(ctx, sink, secret, request.EventsFor(sink)); err != nil {
		countDelivery(ctx, request.Cluster, "failed")
		return protocol.None{}, fmt.Errorf("%s: %w", sink.Name, err)
	}
	countDelivery(ctx, request.Cluster, "delivered")
	return protocol.None{}, nil
}

// currentSinks prefers the sinks of the applied desired state to those that the batch names. An apply that corrects a
// sink therefore also redirects the events that are still waiting for it.
func (a *activities) currentSinks(ctx context.Context, batch protocol.EventBatch) (sinkConfig, error) {
	state, err := entity.Cluster(ctx, a.client, batch.Cluster)
	if err != nil {
		return sinkConfig{}, err
	}

	applied, err := a.readSinks(ctx, batch.Cluster, state.Desired)
	if err != nil || len(applied) > 0 {
		return sinkConfig{sinks: applied, credentials: state.Credentials}, err
	}
	ofBatch, err := a.readSinks(ctx, batch.Cluster, batch.Desired)
	return sinkConfig{sinks: ofBatch, credentials: batch.Credentials}, err
}

func (a *activities) readSinks(
	ctx context.Context, cluster string, content digest.Digest,
) ([]desired.EventSink, error) {
	if content == "" {
		return nil, nil
	}
	want, err := a.blobs.Desired(ctx, cluster, content)
	if err != nil {
		return nil, err
	}
	return want.EventSinks, nil
}

// openSecret returns "" for a sink that has no secret.
func (a *activities) openSecret(
	ctx context.Context, cluster string, credentials digest.Digest, name string,
) (string, error) {
	stored, err := a.blobs.Credentials(ctx, cluster, credentials)
	if err != nil {
		return "", err
	}
	sealed := stored.Secrets[name]
	if sealed == "" {
		return "", nil
	}

	secret, err := a.key.Open(sealed)
	return string(secret), err
}

func countDelivery(ctx context.Context, cluster, outcome string) {
	tags := map[string]string{"cluster": cluster, "outcome": outcome}
	activity.GetMetricsHandler(ctx).WithTags(tags).Counter(metricname.EventDeliveries).Inc(1)
}

// tlsConfig trusts only the sink's own certificate authority. It returns nil, for the system's, if the sink has none.
func tlsConfig(sink desired.EventSink) *tls.Config {
	if sink.CA == "" {
		return nil
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(sink.CA))
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
}
