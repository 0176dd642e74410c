package planning

import (
	"context"
	"encoding/json"
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/slipway/slipway/activities/ssh"
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/blob"
	"github.com/slipway/slipway/testsuite/hcloudsim"
)

const publicKey hostkey.Key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"

// fixture is the activities for cluster shop, with a stand-in for Hetzner on a loopback address.
// Temporal and the hosts are in memory.
type fixture struct {
	*activities
	t        *testing.T
	cloud    *hcloudsim.Cloud
	access   hetzneraccess.Access
	temporal *fakeTemporal
	hosts    fakeHosts

	state   cluster.State
	want    *desired.Cluster
	request protocol.ChangeSetRequest
}

// newFixture prepares the first apply of a spec, which may use the task os.
func newFixture(t *testing.T, source string) *fixture {
	t.Helper()
	cloud := hcloudsim.New(hcloudsim.Options{Dir: t.TempDir()})
	endpoint := httptest.NewServer(cloud)
	t.Cleanup(func() {
		endpoint.Close()
		assert.NoError(t, cloud.Close())
	})
	key, err := seal.NewKey()
	require.NoError(t, err)

	f := &fixture{
		t:        t,
		cloud:    cloud,
		temporal: &fakeTemporal{states: map[string]any{}, blobs: map[string]any{}},
		hosts:    fakeHosts{},
		state:    cluster.State{Owner: ownership.Owner{Cluster: "shop", UID: "u", Epoch: 1}},
		want:     loadSpec(t, source),
	}
	f.temporal.states[protocol.ClusterID("shop")] = &f.state
	f.activities = &activities{
		client:         f.temporal,
		blobs:          blob.NewStore(f.temporal),
		key:            key,
		hetznerClients: hetznerapi.NewClients(key, client.MetricsNopHandler),
		workDirs:       f.hosts,
		planPublication: func(
			context.Context, ownership.Owner, publish.Source, protocol.ChangeSetRequest,
		) (publish.Report, error) {
			return publish.Report{}, nil
		},
	}
	f.access = hetzneraccess.Access{Endpoint: endpoint.URL + "/v1", Token: f.seal("token")}

	f.request.Cluster = "shop"
	f.request.Operation = cluster.Apply
	f.request.Desired = f.put(f.want)
	f.request.LoginKeys = map[string]hostkey.Key{"": publicKey}
	for i, server := range f.want.Servers {
		f.request.Selected.Add(i)
		if server.Hetzner != nil {
			f.request.Hetzner = f.access
		}
	}
	return f
}

func loadSpec(t *testing.T, source string) *desired.Cluster {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "tasks/os"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "tasks/os/install.sh"), nil, 0o600))
	path := filepath.Join(dir, "cluster.yaml")
	require.NoError(t, os.WriteFile(path, []byte("name: shop\nssh: {port: 22}\n"+source), 0o600))

	loaded, err := spec.Load(spec.Options{}, path)
	require.NoError(t, err)
	return &loaded.Desired
}

func (f *fixture) seal(value string) seal.Sealed {
	f.t.Helper()
	sealed, err := f.key.Recipient().Seal([]byte(value))
	require.NoError(f.t, err)
	return sealed
}

func (f *fixture) put(value any) digest.Digest {
	f.t.Helper()
	encoded, err := json.Marshal(value)
	require.NoError(f.t, err)
	stored, err := f.blobs.Put(f.t.Context(), "shop", encoded)
	require.NoError(f.t, err)
	return stored
}

// recordApplied makes the state say that the spec has been applied, and returns the states of its servers.
func (f *fixture) recordApplied() []*protocol.ServerState {
	f.t.Helper()
	var err error
	f.state.Roster, _, err = f.state.NextRoster(f.want)
	require.NoError(f.t, err)
	f.state.Generation = 1
	f.state.Desired = f.request.Desired

	var servers []*protocol.ServerState
	for _, want := range f.want.Servers {
		server := &protocol.ServerState{Cluster: "shop", Name: want.Name, Host: want.Host}
		server.Dir = "/var/lib/slipway/shop"
		server.HostKey = publicKey
		f.temporal.states[protocol.ServerID("shop", want.Name)] = server
		servers = append(servers, server)
	}
	return servers
}

// plan runs the activity, and returns its summary and the change set that it has stored.
func (f *fixture) plan() (protocol.PlanSummary, *changeset.Result) {
	f.t.Helper()
	summary, err := f.computeChangeSet(f.t.Context(), f.request)
	require.NoError(f.t, err)
	stored, err := f.blobs.ChangeSet(f.t.Context(), "shop", summary.ChangeSet)
	require.NoError(f.t, err)
	return summary, stored
}

// fakeHosts is keyed by address. A missing host is down.
type fakeHosts map[string]ssh.WorkDirState

func (fakeHosts) Disconnect(sshtarget.Target) {}

func (h fakeHosts) Read(_ context.Context, target sshtarget.Target, _ time.Duration) (ssh.WorkDirState, error) {
	dir, isUp := h[target.Address]
	if !isUp {
		return dir, errors.New("connection refused")
	}
	return dir, nil
}

// fakeTemporal holds the states of workflows and the chunks of blobs, by workflow ID. Any method that it lacks panics.
type fakeTemporal struct {
	client.Client
	states map[string]any
	blobs  map[string]any
}

func (f *fakeTemporal) QueryWorkflow(_ context.Context, id, _, _ string, _ ...any) (converter.EncodedValue, error) {
	state, exists := f.states[id]
	if !exists {
		return nil, serviceerror.NewNotFound(id)
	}
	payloads, err := converter.GetDefaultDataConverter().ToPayloads(state)
	return client.NewValue(payloads), err
}

func (f *fakeTemporal) SignalWithStartWorkflow(
	_ context.Context, id, _ string, _ any, _ client.StartWorkflowOptions, _ any, args ...any,
) (client.WorkflowRun, error) {
	f.blobs[id] = args[0]
	return nil, nil
}

func (f *fakeTemporal) GetWorkflowHistory(
	_ context.Context, id, _ string, _ bool, _ enums.HistoryEventFilterType,
) client.HistoryEventIterator {
	return startedWith{f.blobs[id]}
}

// startedWith is the history of a workflow with this input.
type startedWith struct{ input any }

func (s startedWith) HasNext() bool { return s.input != nil }

func (s startedWith) Next() (*history.HistoryEvent, error) {
	input, err := converter.GetDefaultDataConverter().ToPayloads(s.input)
	attributes := &history.HistoryEvent_WorkflowExecutionStartedEventAttributes{
		WorkflowExecutionStartedEventAttributes: &history.WorkflowExecutionStartedEventAttributes{Input: input},
	}
	return &history.HistoryEvent{Attributes: attributes}, err
}
