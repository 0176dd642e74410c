// Package events holds the activities that send events to NATS and to webhooks.
package events

import (
	"cmp"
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
	"github.com/slipway/slipway/internal/store/blob"
	"github.com/slipway/slipway/internal/store/entity"
)

// timeout bounds one request.
const timeout = 15 * time.Second

type activities struct {
	client client.Client
	blobs  *blob.Store
	key    seal.Key
}

// Register adds the activities to a worker.
func Register(r registry.Queue, c client.Client, blobs *blob.Store, key seal.Key) {
	a := &activities{client: c, blobs: blobs, key: key}
	registry.Add(r, protocol.ListSinks, a.listSinks)
	registry.Add(r, protocol.SendEvents, a.sendEvents)
}

// sinks prefers the applied plan's, so that mending one also redirects the events that wait for it.
func (a *activities) sinks(ctx context.Context, announcement protocol.EventBatch) ([]desired.EventSink, digest.Digest, error) {
	state, err := entity.Cluster(ctx, a.client, announcement.Cluster)
	if err != nil {
		return nil, "", err
	}
	for _, source := range [][2]digest.Digest{{state.Desired, state.Credentials}, {announcement.Desired, announcement.Credentials}} {
		if source[0] == "" {
			continue
		}
		p, err := a.blobs.Desired(ctx, announcement.Cluster, source[0])
		if err != nil || len(p.EventSinks) > 0 {
			return cmp.Or(p, &desired.Cluster{}).EventSinks, source[1], err
		}
	}
	return nil, "", nil
}

func wanted(sink desired.EventSink, events []protocol.Event) []protocol.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e protocol.Event) bool { return !sink.Accepts(e.Kind) })
}

func (a *activities) listSinks(ctx context.Context, announcement protocol.EventBatch) (names []string, err error) {
	sinks, _, err := a.sinks(ctx, announcement)
	for _, sink := range sinks {
		if len(wanted(sink, announcement.Events)) > 0 {
			names = append(names, sink.Name)
		}
	}
	return names, err
}

// sendEvents leaves a sink's failures unclassified, for Temporal to try again.
func (a *activities) sendEvents(ctx context.Context, sending protocol.SendEventsRequest) (none protocol.None, err error) {
	sinks, stored, err := a.sinks(ctx, sending.EventBatch)
	at := slices.IndexFunc(sinks, func(s desired.EventSink) bool { return s.Name == sending.Sink })
	if err != nil || at < 0 {
		return none, err
	}
	credentials, err := a.blobs.Credentials(ctx, sending.Cluster, stored)
	var secret []byte
	sealed := credentials.Secrets[sinks[at].Secret]
	if sealed != "" {
		secret, err = a.key.Open(sealed)
	}
	if err != nil {
		return none, err
	}
	send, outcome := post, "delivered"
	if sinks[at].NATS {
		send = publishTo
	}
	err = send(ctx, sinks[at], string(secret), wanted(sinks[at], sending.Events))
	if err != nil {
		outcome, err = "failed", fmt.Errorf("%s: %w", sending.Sink, err)
	}
	activity.GetMetricsHandler(ctx).WithTags(map[string]string{"cluster": sending.Cluster, "outcome": outcome}).Counter(protocol.EventDeliveriesMetric).Inc(1)
	return none, err
}

// trust is nil for a sink with no authority of its own.
func trust(sink desired.EventSink) *tls.Config {
	if sink.CA == "" {
		return nil
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(sink.CA))
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
}
