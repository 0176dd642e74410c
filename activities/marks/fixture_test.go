package marks

import (
	"context"
	"encoding/json"
	"errors"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/serviceerror"
	workflowapi "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/slipway/slipway/activities/ssh"
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/testsuite/hcloudsim"
)

// fixture is cluster shop, with a stand-in for Hetzner on a loopback address, and with hosts in memory.
type fixture struct {
	t        *testing.T
	guard    *Guard
	cloud    *hcloudsim.Cloud
	account  hetzneraccess.Account
	temporal *fakeTemporal
	hosts    fakeHosts
}

func newFixture(t *testing.T, hostNames ...string) *fixture {
	t.Helper()
	cloud := hcloudsim.New(hcloudsim.Options{Dir: t.TempDir()})
	endpoint := httptest.NewServer(cloud)
	t.Cleanup(func() {
		endpoint.Close()
		assert.NoError(t, cloud.Close())
		assert.Empty(t, cloud.Violations())
	})
	key, err := seal.NewKey()
	require.NoError(t, err)
	token, err := key.Recipient().Seal([]byte("token"))
	require.NoError(t, err)

	owner := ownership.Owner{Cluster: "shop", UID: "u", Epoch: 1}
	access := hetzneraccess.Access{Endpoint: endpoint.URL + "/v1", Token: token}
	f := &fixture{
		t:        t,
		cloud:    cloud,
		account:  hetzneraccess.Account{Access: access, Owner: owner},
		temporal: &fakeTemporal{state: cluster.State{Owner: owner, Project: cluster.HetznerProject{Token: "hash"}}},
		hosts:    fakeHosts{},
	}
	for _, name := range hostNames {
		f.temporal.state.Roster = append(f.temporal.state.Roster, cluster.Member{Name: name})
		dir := &ssh.WorkDirState{Owner: owner.UID}
		dir.Claimed = true
		f.hosts[name] = dir
	}

	f.guard = New(f.temporal, nil, hetznerapi.NewClients(key, client.MetricsNopHandler), ssh.WorkDirs{})
	f.guard.blobs = fixedCredentials{Hetzner: access}
	f.guard.hosts.workDirs = f.hosts
	return f
}

// readHetzner lists the marks, as a copy of the state does before it writes its own.
func (f *fixture) readHetzner() *hetznerMarks {
	f.t.Helper()
	project, err := f.guard.readHetzner(f.t.Context(), f.account)
	require.NoError(f.t, err)
	return project
}

// replaceMark writes the last mark of a history to Hetzner.
func replaceMark(ctx context.Context, project *hetznerMarks, history ...ownership.Mark) error {
	_, err := project.replace(ctx, cluster.State{Marks: history}, false)
	return err
}

type fixedCredentials protocol.Credentials

func (c fixedCredentials) Credentials(context.Context, string, digest.Digest) (protocol.Credentials, error) {
	return protocol.Credentials(c), nil
}

// fakeHosts is keyed by a target's directory, which fakeTemporal sets to the server's name. A missing host is down.
type fakeHosts map[string]*ssh.WorkDirState

func (h fakeHosts) Read(_ context.Context, target sshtarget.Target, _ time.Duration) (ssh.WorkDirState, error) {
	if h[target.Dir] == nil {
		return ssh.WorkDirState{}, errors.New("connection refused")
	}
	return *h[target.Dir], nil
}

func (h fakeHosts) WriteStateMark(
	_ context.Context, target sshtarget.Target, _ string, history ownership.MarkHistory,
) (ownership.Mark, error) {
	dir := h[target.Dir]
	if !history.Accepts(dir.StateMark) {
		return dir.StateMark, nil
	}
	dir.StateMark = history.Latest()
	return "", nil
}

// fakeTemporal answers for the workflows of cluster shop. Any method that it lacks panics.
type fakeTemporal struct {
	client.Client
	state cluster.State
	// clusterAttribute is the search attribute of every workflow, if it is not empty.
	clusterAttribute string
	describeCalls    int
}

func (f *fakeTemporal) QueryWorkflow(_ context.Context, id, _, _ string, _ ...any) (converter.EncodedValue, error) {
	if id == protocol.ClusterID("shop") {
		return jsonValue{f.state}, nil
	}
	name, isServer := strings.CutPrefix(id, protocol.ServerID("shop", ""))
	if !isServer {
		return nil, serviceerror.NewNotFound(id)
	}
	server := protocol.ServerState{Name: name}
	server.Dir = name
	server.HostKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
	return jsonValue{server}, nil
}

func (f *fakeTemporal) NewWithStartWorkflowOperation(
	client.StartWorkflowOptions, any, ...any,
) client.WithStartWorkflowOperation {
	return nil
}

func (f *fakeTemporal) UpdateWithStartWorkflow(
	_ context.Context, options client.UpdateWithStartWorkflowOptions,
) (client.WorkflowUpdateHandle, error) {
	change := options.UpdateOptions.Args[0].(cluster.Change)
	f.state.Marks = f.state.Marks.With(change.StateMark)
	return completedUpdate{}, nil
}

func (f *fakeTemporal) DescribeWorkflowExecution(
	context.Context, string, string,
) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	f.describeCalls++
	info := &workflowapi.WorkflowExecutionInfo{}
	if f.clusterAttribute != "" {
		payload, err := converter.GetDefaultDataConverter().ToPayload(f.clusterAttribute)
		if err != nil {
			return nil, err
		}
		fields := map[string]*common.Payload{protocol.ClusterAttribute: payload}
		info.SearchAttributes = &common.SearchAttributes{IndexedFields: fields}
	}
	return &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: info}, nil
}

type completedUpdate struct{ client.WorkflowUpdateHandle }

func (completedUpdate) Get(context.Context, any) error { return nil }

type jsonValue struct{ value any }

func (jsonValue) HasValue() bool { return true }

func (v jsonValue) Get(into any) error {
	encoded, err := json.Marshal(v.value)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, into)
}
