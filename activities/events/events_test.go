package events

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/activitytest"
)

// webhook is a receiver on loopback that answers with one status.
type webhook struct {
	*httptest.Server
	deliveries chan delivery
}

type delivery struct {
	header http.Header
	body   string
}

func newWebhook(t *testing.T, status int) *webhook {
	hook := &webhook{deliveries: make(chan delivery, 10)}
	hook.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		hook.deliveries <- delivery{header: r.Header, body: string(body)}

		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
	}))
	hook.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(hook.Close)
	return hook
}

func startWebhook(t *testing.T, status int) *webhook {
	hook := newWebhook(t, status)
	hook.Start()
	return hook
}

func (w *webhook) receivedIDs() []string {
	var ids []string
	for len(w.deliveries) > 0 {
		ids = append(ids, (<-w.deliveries).header.Get("Webhook-Id"))
	}
	return ids
}

func sampleEvents() []protocol.Event {
	return []protocol.Event{
		{ID: "1", Cluster: "shop", Kind: "run", State: "started"},
		{ID: "2", Cluster: "shop", Kind: "task", State: "failed"},
	}
}

// newActivities has a cluster whose applied desired state has these sinks, and the secret "key".
func newActivities(t *testing.T, sinks ...desired.EventSink) (*activities, *activitytest.Env) {
	env := activitytest.New(t)
	env.Temporal.Add(protocol.ClusterID("shop"), cluster.State{
		Desired:     env.StoreDesired(desired.Cluster{EventSinks: sinks}),
		Credentials: env.StoreCredentials("", map[string]string{"key": "s3cret"}),
	})
	return &activities{client: env.Temporal, blobs: env.Blobs, key: env.Key}, env
}

func send(t *testing.T, a *activities, sink string) error {
	batch := protocol.EventBatch{Cluster: "shop", Events: sampleEvents()}
	_, err := activitytest.Run(t, a.sendEvents, protocol.SendEventsRequest{EventBatch: batch, Sink: sink})
	return err
}

func TestWhichSinksAreListed(t *testing.T) {
	tests := map[string]struct {
		applied []desired.EventSink
		want    []string
	}{
		"the applied ones that want any of the events": {
			applied: []desired.EventSink{
				{Name: "all"},
				{Name: "tasks", Kinds: []string{"task"}},
				{Name: "drift", Kinds: []string{"drift"}},
			},
			want: []string{"all", "tasks"},
		},
		"those of the batch if none is applied": {want: []string{"of the batch"}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			a, env := newActivities(t, test.applied...)
			ofBatch := env.StoreDesired(desired.Cluster{EventSinks: []desired.EventSink{{Name: "of the batch"}}})
			batch := protocol.EventBatch{Cluster: "shop", Desired: ofBatch, Events: sampleEvents()}
			names, err := a.listSinks(t.Context(), batch)

			require.NoError(t, err)
			assert.Equal(t, test.want, names)
		})
	}
}

func TestAWebhookGetsTheKindsThatItWantsSigned(t *testing.T) {
	hook := startWebhook(t, http.StatusNoContent)
	a, _ := newActivities(t, desired.EventSink{Name: "audit", URL: hook.URL, Secret: "key", Kinds: []string{"task"}})
	require.NoError(t, send(t, a, "audit"))

	require.Len(t, hook.deliveries, 1)
	got := <-hook.deliveries
	var event protocol.Event
	require.NoError(t, json.Unmarshal([]byte(got.body), &event))
	assert.Equal(t, sampleEvents()[1], event)

	mac := hmac.New(sha256.New, []byte("s3cret"))
	mac.Write([]byte("2." + got.header.Get("Webhook-Timestamp") + "." + got.body))
	assert.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), got.header.Get("Webhook-Signature"))
}

func TestSigningKeys(t *testing.T) {
	for secret, want := range map[string]string{
		"whsec_a2V5":       "key",
		"a2V5":             "a2V5",
		"whsec_not base64": "whsec_not base64",
	} {
		assert.Equal(t, want, string(signingKey(secret)))
	}
}

func TestOnlyASuccessCountsAsDelivered(t *testing.T) {
	tests := map[int]struct {
		wantIDs   []string
		wantError string
	}{
		http.StatusAccepted:           {wantIDs: []string{"1", "2"}},
		http.StatusFound:              {[]string{"1"}, "audit: it answered with status 302"},
		http.StatusServiceUnavailable: {[]string{"1"}, "audit: it answered with status 503"},
	}
	for status, test := range tests {
		t.Run(http.StatusText(status), func(t *testing.T) {
			hook := startWebhook(t, status)
			a, _ := newActivities(t, desired.EventSink{Name: "audit", URL: hook.URL})
			err := send(t, a, "audit")

			assert.Equal(t, test.wantIDs, hook.receivedIDs())
			if test.wantError == "" {
				require.NoError(t, err)
				return
			}
			require.EqualError(t, err, test.wantError)
			assert.Empty(t, failure.KindOf(err), "Temporal retries only an error without a kind")
		})
	}
}

func TestAWebhookWithAPrivateAuthorityNeedsItsCertificate(t *testing.T) {
	hook := newWebhook(t, http.StatusOK)
	hook.StartTLS()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hook.Certificate().Raw})
	a, _ := newActivities(t,
		desired.EventSink{Name: "without", URL: hook.URL},
		desired.EventSink{Name: "with", URL: hook.URL, CA: string(ca)},
	)

	require.ErrorContains(t, send(t, a, "without"), "certificate")
	require.NoError(t, send(t, a, "with"))
	assert.Equal(t, []string{"1", "2"}, hook.receivedIDs())
}

func TestEventsForASinkThatHasLeftTheSpecAreDropped(t *testing.T) {
	hook := startWebhook(t, http.StatusOK)
	a, _ := newActivities(t, desired.EventSink{Name: "audit", URL: hook.URL})

	require.NoError(t, send(t, a, "removed"))
	assert.Empty(t, hook.receivedIDs())
}
