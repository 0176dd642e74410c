package hetzner

import (
	"context"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/simhost"
)

// fixture is the activities of cluster shop, and a stand-in for Hetzner on a loopback address.
// No test logs in to the stand-in's servers.
type fixture struct {
	*activities
	t       *testing.T
	cloud   *hcloudsim.Cloud
	stored  *storedWork
	account hetzneraccess.Account
	bootKey protocol.BootKey
}

// storedWork stands in for the blob store.
type storedWork struct{ changeset.Work }

func (s *storedWork) ChangeSet(context.Context, string, digest.Digest) (*changeset.Result, error) {
	return &changeset.Result{Work: s.Work}, nil
}

func (s *storedWork) Desired(context.Context, string, digest.Digest) (*desired.Cluster, error) {
	return &desired.Cluster{}, nil
}

func newFixture(t *testing.T, options hcloudsim.Options) fixture {
	t.Helper()
	options.Dir = t.TempDir()
	cloud := hcloudsim.New(options)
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
	private, public, err := simhost.NewKey()
	require.NoError(t, err)
	sealedPrivate, err := key.Recipient().Seal([]byte(private))
	require.NoError(t, err)

	stored := &storedWork{}
	clients := hetznerapi.NewClients(key, client.MetricsNopHandler)
	return fixture{
		activities: newActivities(key, stored, clients),
		t:          t,
		cloud:      cloud,
		stored:     stored,
		bootKey:    protocol.BootKey{Public: hostkey.Key(strings.TrimSpace(public)), Private: sealedPrivate},
		account: hetzneraccess.Account{
			Access: hetzneraccess.Access{Endpoint: endpoint.URL + "/v1", Token: token},
			Owner:  ownership.Owner{Cluster: "shop", UID: "u", Epoch: 1},
		},
	}
}

// as returns a fixture that acts for another owner in the same project.
func (f fixture) as(owner ownership.Owner) fixture {
	f.account.Owner = owner
	f.activities = newActivities(f.key, f.blobs, f.clients)
	return f
}

func otherCluster() ownership.Owner { return ownership.Owner{Cluster: "blog", UID: "b", Epoch: 1} }

// strangers returns the owners whose resources cluster shop must not write to, by what the refusal says of them.
func strangers() map[string]ownership.Owner {
	return map[string]ownership.Owner{
		"belongs to cluster blog":         otherCluster(),
		"a cluster shop with other state": {Cluster: "shop", UID: "other", Epoch: 1},
		"taken over by newer state":       {Cluster: "shop", UID: "u", Epoch: 2},
		"is not this cluster's":           {},
	}
}

func (f fixture) api() project {
	f.t.Helper()
	api, err := f.open(f.account)
	require.NoError(f.t, err)
	return api
}

func (f fixture) inventory() *inventory.Inventory {
	f.t.Helper()
	found, err := f.api().ReadInventory(f.t.Context(), nil, nil)
	require.NoError(f.t, err)
	return found
}

// writesDuring returns the requests other than GET that a function causes.
func (f fixture) writesDuring(do func()) []string {
	before := len(f.cloud.Requests())
	do()
	requests := f.cloud.Requests()[before:]
	return slices.DeleteFunc(requests, func(request string) bool { return strings.HasPrefix(request, "GET ") })
}

func (f fixture) tryStep(step changeset.Step) (cluster.Resource, error) {
	return f.applyStep(f.t.Context(), protocol.ApplyStepRequest{Account: f.account, Step: step})
}

// mustStep returns the step with the ID and the address of its resource. Like a workflow, it tries again after a
// failure that passes.
func (f fixture) mustStep(step changeset.Step) changeset.Step {
	f.t.Helper()
	applied, err := f.tryStep(step)
	for failure.KindOf(err) == failure.NotReady || failure.KindOf(err) == failure.Transient {
		applied, err = f.tryStep(step)
	}
	require.NoError(f.t, err)
	step.Resource = applied
	return step
}

// ensureStep returns a step that creates a resource of a kind. For a volume it also creates a server.
func (f fixture) ensureStep(kind inventory.Kind) changeset.Step {
	step := changeset.Step{Verb: changeset.VerbEnsure, Resource: cluster.Resource{Kind: kind, Name: "shop-thing"}}
	switch kind {
	case inventory.KindSSHKey:
		step.PublicKey = string(f.bootKey.Public)
	case inventory.KindNetwork:
		step.Zone = "eu-central"
		step.Network = &desired.HetznerNetwork{
			Range:   netip.MustParsePrefix("10.0.0.0/16"),
			Subnets: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/24")},
		}
	case inventory.KindFloatingIP:
		step.FloatingIP = &desired.HetznerFloatingIP{Type: "ipv4", Location: "fsn1"}
	case inventory.KindVolume:
		step.Volume = &desired.HetznerVolume{Size: 10, Format: "ext4"}
		step.ServerID = f.runningServer("shop-db").ID
	default:
	}
	return step
}

func withVerb(verb changeset.Verb, step changeset.Step) changeset.Step {
	step.Verb = verb
	return step
}

// createRequest also uploads the login key, unless the project has it.
func (f fixture) createRequest(name string) protocol.CreateServerRequest {
	f.t.Helper()
	key := f.mustStep(f.ensureStep(inventory.KindSSHKey))
	return protocol.CreateServerRequest{
		Account: f.account,
		Name:    name,
		Type:    "cx23",
		Hetzner: desired.HetznerServer{Location: "fsn1"},
		Options: changeset.CreateOptions{Image: "debian-12", SSHKey: key.Resource, PublicKey: key.PublicKey},
		User:    "root",
		Port:    2222, // An unprivileged user can listen on it.
		BootKey: f.bootKey,
	}
}

func (f fixture) refTo(name string, id int64, actionIDs ...int64) protocol.HetznerServerRef {
	return protocol.HetznerServerRef{
		Account:           f.account,
		Name:              name,
		ID:                id,
		ActionIDs:         actionIDs,
		NeedsFreshListing: true,
	}
}

// mustCreate creates a server, and waits for its actions.
func (f fixture) mustCreate(request protocol.CreateServerRequest) protocol.HetznerServerRef {
	f.t.Helper()
	created, err := f.createServer(f.t.Context(), request)
	require.NoError(f.t, err)
	actions, err := f.api().WatchActionIDs(f.t.Context(), time.Hour, created.ActionIDs)
	require.NoError(f.t, err)
	require.NoError(f.t, actions.Err())
	return f.refTo(request.Name, created.ID)
}

func (f fixture) runningServer(name string) protocol.HetznerServerRef {
	f.t.Helper()
	return f.mustCreate(f.createRequest(name))
}

// requireFailure checks the kind of an error and a part of its message.
func requireFailure(t *testing.T, err error, kind failure.Kind, message string) {
	t.Helper()
	require.ErrorContains(t, err, message)
	require.Equal(t, kind, failure.KindOf(err), err)
}
