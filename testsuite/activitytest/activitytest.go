// Package activitytest runs activities directly against stand-ins, without a Temporal server or a worker.
//
// Start with New. Its Env has a Temporal client that holds workflows as plain values, a blob store on top of that, and
// a simulated Hetzner Cloud on loopback. Run calls an activity.
package activitytest

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/blob"
	"github.com/slipway/slipway/testsuite/hcloudsim"
)

// The simulated cloud accepts these tokens, each for a project of its own, and rejects any other.
const (
	Token      = "own"
	OtherToken = "other"
)

// Owner returns the cluster that an Env stores its blobs for.
func Owner() ownership.Owner { return ownership.Owner{Cluster: "shop", UID: "uid", Epoch: 1} }

// Env holds what activities depend on.
type Env struct {
	Temporal *Temporal
	Blobs    *blob.Store
	Key      seal.Key
	// HetznerClients is for the activities, and API for the test. API uses Token.
	HetznerClients *hetznerapi.Clients
	API            *hcloud.Client
	Cloud          *hcloudsim.Cloud

	t        *testing.T
	endpoint string
}

// New returns an environment with no workflows and an empty cloud.
func New(t *testing.T) *Env {
	t.Helper()
	key, err := seal.NewKey()
	require.NoError(t, err)

	cloud := hcloudsim.New(hcloudsim.Options{
		Dir:      t.TempDir(),
		Projects: map[string]string{Token: Token, OtherToken: OtherToken},
		// A new target of a load balancer has to pass two checks.
		HealthInterval: 20 * time.Millisecond,
	})
	server := httptest.NewServer(cloud)
	t.Cleanup(func() {
		server.Close()
		assert.NoError(t, cloud.Close())
		assert.Empty(t, cloud.Violations())
	})

	endpoint := server.URL + "/v1"
	temporal := newTemporal()
	return &Env{
		Temporal:       temporal,
		Blobs:          blob.NewStore(temporal),
		Key:            key,
		HetznerClients: hetznerapi.NewClients(key, client.MetricsNopHandler),
		API: hcloud.NewClient(
			hcloud.WithEndpoint(endpoint),
			hcloud.WithToken(Token),
			hcloud.WithPollOpts(hcloud.PollOpts{BackoffFunc: hcloud.ConstantBackoff(time.Millisecond)}),
		),
		Cloud:    cloud,
		t:        t,
		endpoint: endpoint,
	}
}

// Seal encrypts a value to the worker's key.
func (e *Env) Seal(value string) seal.Sealed {
	e.t.Helper()
	sealed, err := e.Key.Recipient().Seal([]byte(value))
	require.NoError(e.t, err)
	return sealed
}

// Access returns the way into the simulated cloud with a token. An empty token stands for a cluster that has none.
// The endpoint is always set, so that no test can reach the real API.
func (e *Env) Access(token string) hetzneraccess.Access {
	access := hetzneraccess.Access{Endpoint: e.endpoint}
	if token != "" {
		access.Token = e.Seal(token)
	}
	return access
}

// StoreCredentials stores the cluster's Hetzner token and named secrets.
func (e *Env) StoreCredentials(token string, secrets map[string]string) digest.Digest {
	credentials := protocol.Credentials{Hetzner: e.Access(token), Secrets: map[string]seal.Sealed{}}
	for name, value := range secrets {
		credentials.Secrets[name] = e.Seal(value)
	}
	return Store(e, credentials)
}

// StoreDesired stores a desired state, in the current format.
func (e *Env) StoreDesired(want desired.Cluster) digest.Digest {
	want.Format = desired.Format
	want.Name = Owner().Cluster
	return Store(e, want)
}

// Store stores the JSON of a value as a blob.
func Store[T any](e *Env, value T) digest.Digest {
	e.t.Helper()
	encoded, err := json.Marshal(value)
	require.NoError(e.t, err)
	stored, err := e.Blobs.Put(e.t.Context(), Owner().Cluster, encoded)
	require.NoError(e.t, err)
	return stored
}

// CreateServer creates a running server with the cluster's labels. Its address is on loopback.
func (e *Env) CreateServer(name string) *hcloud.Server {
	e.t.Helper()
	result, _, err := e.API.Server.Create(e.t.Context(), hcloud.ServerCreateOpts{
		Name:       name,
		ServerType: &hcloud.ServerType{Name: "cax11"},
		Image:      &hcloud.Image{Name: "debian-12"},
		Location:   &hcloud.Location{Name: "nbg1"},
		Labels:     Owner().Labels(nil, nil, nil),
		// Port 22 would need root.
		UserData: "#cloud-config\nwrite_files: [{path: /etc/ssh/sshd_config.d/port.conf, content: Port 2222}]",
	})
	require.NoError(e.t, err)
	require.NoError(e.t, e.API.Action.WaitFor(e.t.Context(), append(result.NextActions, result.Action)...))
	return result.Server
}

// Await takes the results of a call to API, and waits for its action.
func (e *Env) Await(action *hcloud.Action, _ *hcloud.Response, err error) {
	e.t.Helper()
	require.NoError(e.t, err)
	require.NoError(e.t, e.API.Action.WaitFor(e.t.Context(), action))
}

// Run calls a function in the context of an activity. Unlike Temporal, it returns the result also with an error.
func Run[In, Out any](t *testing.T, activity func(context.Context, In) (Out, error), input In) (Out, error) {
	t.Helper()
	var result Out
	var activityErr error
	call := func(ctx context.Context) error {
		result, activityErr = activity(ctx, input)
		return nil
	}

	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestActivityEnvironment()
	env.RegisterActivity(call)
	_, err := env.ExecuteActivity(call)
	require.NoError(t, err)
	return result, activityErr
}
