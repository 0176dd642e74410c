package hetzner

import (
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/hcloudsim"
)

// serverActivities returns a call of each activity that takes an existing server.
func serverActivities(f fixture, ref protocol.HetznerServerRef) map[string]func() error {
	ctx := f.t.Context()
	resize := protocol.ResizeServerRequest{HetznerServerRef: ref, Type: "cx33"}
	update := protocol.UpdateServerRequest{HetznerServerRef: ref, Labels: f.account.Owner.Labels(nil, nil, nil)}
	attach := protocol.ServerNetworkRequest{HetznerServerRef: ref, Subnet: netip.MustParsePrefix("10.0.0.0/24")}
	firewall := protocol.ServerFirewallRequest{HetznerServerRef: ref}
	snapshot := protocol.SnapshotServerRequest{HetznerServerRef: ref, Image: "base"}
	orphan := changeset.Step{
		Verb:     changeset.VerbDelete,
		Resource: cluster.Resource{Kind: inventory.KindServer, Name: ref.Name, ID: ref.ID},
	}
	return map[string]func() error{
		"observe":          func() error { return errorOf(f.observeServer(ctx, ref)) },
		"start":            func() error { return errorOf(f.startServer(ctx, ref)) },
		"stop":             func() error { return errorOf(f.stopServer(ctx, ref)) },
		"resize":           func() error { return errorOf(f.resizeServer(ctx, resize)) },
		"update":           func() error { return errorOf(f.updateServer(ctx, update)) },
		"apply firewall":   func() error { return errorOf(f.applyServerFirewall(ctx, firewall)) },
		"change network":   func() error { return errorOf(f.changeServerNetwork(ctx, attach)) },
		"snapshot":         func() error { return errorOf(f.snapshotServer(ctx, snapshot)) },
		"delete":           func() error { return errorOf(f.deleteServer(ctx, ref)) },
		"delete as orphan": func() error { return errorOf(f.tryStep(orphan)) },
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestCreateServerFindsItsServerAfterALostResponse(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*hcloudsim.Cloud){
		"the name is taken":    func(*hcloudsim.Cloud) {},
		"the quota is used up": func(cloud *hcloudsim.Cloud) { cloud.SetServerQuota(1) },
		"the type is sold out": func(cloud *hcloudsim.Cloud) {
			cloud.Inject(hcloudsim.Fault{Request: "POST /servers", Code: "resource_unavailable"})
		},
	}
	for name, refuseNext := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, hcloudsim.Options{})
			request := f.createRequest("shop-web")
			f.cloud.Inject(hcloudsim.Fault{Request: "POST /servers", DropResponse: true})
			_, err := f.createServer(t.Context(), request)
			requireFailure(t, err, failure.Unreachable, "creating shop-web as cx23")
			refuseNext(f.cloud)

			found, err := f.createServer(t.Context(), request)

			require.NoError(t, err)
			servers := f.inventory().Servers
			require.Len(t, servers, 1)
			assert.Equal(t, servers[0].ID, found.ID)
			assert.True(t, found.AlreadyExisted)
		})
	}
}

func TestCreateServerErrorsAreClassified(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	request := f.createRequest("shop-web")
	for code, want := range map[string]failure.Kind{
		"resource_unavailable":    failure.SoldOut,
		"placement_error":         failure.SoldOut,
		"resource_limit_exceeded": failure.Permanent,
		"forbidden":               failure.Permanent,
		"service_error":           failure.Transient,
		"uniqueness_error":        failure.Transient,
		"conflict":                failure.NotReady,
		"rate_limit_exceeded":     failure.RateLimited,
		"timeout":                 failure.Unreachable,
		"maintenance":             failure.Unreachable,
	} {
		f.cloud.Inject(hcloudsim.Fault{Request: "POST /servers", Code: code})
		_, err := f.createServer(t.Context(), request)
		assert.Equal(t, want, failure.KindOf(err), code)
	}

	request.Type = "cx999"
	_, err := f.createServer(t.Context(), request)
	requireFailure(t, err, failure.Permanent, "server_type: server type cx999 not found")
}

func TestRefusalOfACreateIsNotFinalWhileTheServerCannotBeLookedUp(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	request := f.createRequest("shop-web")
	f.cloud.SellOut("cx23")
	f.cloud.Inject(hcloudsim.Fault{Request: "GET /servers", Code: "unavailable"})

	_, err := f.createServer(t.Context(), request)

	requireFailure(t, err, failure.Unreachable, "looking for shop-web")
}

func TestOthersServersAreLeftAlone(t *testing.T) {
	t.Parallel()
	for refusal, stranger := range strangers() {
		t.Run(refusal, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, hcloudsim.Options{})
			request := f.createRequest("shop-web")
			theirs := f.as(stranger).runningServer("shop-web")

			_, err := f.createServer(t.Context(), request)
			requireFailure(t, err, failure.Permanent, refusal)

			for name, call := range serverActivities(f, f.refTo("shop-web", theirs.ID)) {
				assert.Empty(t, f.writesDuring(func() { requireFailure(t, call(), failure.Permanent, refusal) }), name)
			}
		})
	}
}

func TestDeleteByNameTouchesOnlyTheClustersOwnServer(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	f.as(otherCluster()).runningServer("shop-a")
	f.runningServer("shop-b")

	for _, name := range []string{"shop-a", "shop-b", "shop-never-created"} {
		_, err := f.deleteServer(t.Context(), f.refTo(name, 0))
		require.NoError(t, err)
	}

	servers := f.inventory().Servers
	require.Len(t, servers, 1)
	assert.Equal(t, "shop-a", servers[0].Name)
}

func TestServerActivitiesNeverReadAnOutageAsAbsence(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	ref := f.runningServer("shop-web")
	f.cloud.Inject(hcloudsim.Fault{Request: "GET /servers", Code: "unavailable", Times: -1})
	f.cloud.Inject(hcloudsim.Fault{Request: "GET /servers/*", Code: "unavailable", Times: -1})

	for name, call := range serverActivities(f, ref) {
		assert.Empty(t, f.writesDuring(func() { assert.Equal(t, failure.Unreachable, failure.KindOf(call()), name) }))
	}
	_, err := f.deleteServer(t.Context(), f.refTo("shop-web", 0))
	assert.Equal(t, failure.Unreachable, failure.KindOf(err), "delete by name")
}

func TestServerIsAbsentOnlyAfterA404ForItsID(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	unlisted := f.refTo("shop-web", 7)
	f.cloud.Inject(hcloudsim.Fault{Request: "GET /servers/7", Code: "bad_gateway"})

	_, err := f.observeServer(t.Context(), unlisted)
	requireFailure(t, err, failure.Unreachable, "reading server shop-web")

	observation, err := f.observeServer(t.Context(), unlisted)
	require.NoError(t, err)
	assert.Equal(t, protocol.ProviderAbsent, observation.State)

	_, err = f.startServer(t.Context(), unlisted)
	requireFailure(t, err, failure.Permanent, "has just been deleted")
}

func TestDeleteServerWaitsForADeleteWhoseResponseWasLost(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{ActionTime: 100 * time.Millisecond})
	ref := f.runningServer("shop-web")
	f.cloud.Inject(hcloudsim.Fault{Request: "DELETE /servers/*", DropResponse: true})
	_, err := f.deleteServer(t.Context(), ref)
	requireFailure(t, err, failure.Unreachable, "deleting shop-web")

	assert.Empty(t, f.writesDuring(func() { _, err = f.deleteServer(t.Context(), ref) }))

	require.NoError(t, err)
	assert.Empty(t, f.inventory().Servers)
}

func TestObserveReportsHowACreateEnded(t *testing.T) {
	t.Parallel()
	tests := map[string]struct {
		prepare   func(*hcloudsim.Cloud)
		state     protocol.ProviderState
		actionErr string
		soldOut   bool
	}{
		"the server runs": {prepare: func(*hcloudsim.Cloud) {}, state: protocol.ProviderRunning},
		"it could not start": {
			prepare: func(cloud *hcloudsim.Cloud) {
				cloud.Inject(hcloudsim.Fault{Request: "POST /servers", FailAction: "start_server"})
			},
			state:     protocol.ProviderOff,
			actionErr: "start_server failed",
		},
		"the type was sold out after all": {
			prepare:   func(cloud *hcloudsim.Cloud) { cloud.SellOut("cx23") },
			state:     protocol.ProviderAbsent,
			actionErr: "failed",
			soldOut:   true,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, hcloudsim.Options{SoldOutInAction: true})
			test.prepare(f.cloud)
			created, err := f.createServer(t.Context(), f.createRequest("shop-web"))
			require.NoError(t, err)

			got, err := f.observeServer(t.Context(), f.refTo("shop-web", created.ID, created.ActionIDs...))

			require.NoError(t, err)
			assert.Equal(t, test.state, got.State)
			assert.Equal(t, test.soldOut, got.SoldOut)
			assert.Equal(t, test.actionErr == "", got.ActionError == "")
			assert.Contains(t, got.ActionError, test.actionErr)
		})
	}
}

func TestServersOfARunShareAListing(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	api := f.api()
	start := time.Now().Add(-time.Second)

	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() { assert.NoError(t, errorOf(f.listings.forRun("nonce").list(t.Context(), api, start))) })
	}
	callers.Wait()

	assert.Equal(t, []string{"GET /servers"}, f.cloud.Requests())
}

func TestResizeCanBeRepeatedAndKeepsTheDisk(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	ref := f.runningServer("shop-web")
	activities := serverActivities(f, ref)

	for _, name := range []string{"stop", "resize", "start"} {
		require.NoError(t, activities[name](), name)
		require.NoError(t, errorOf(f.observeServer(t.Context(), ref)))
		if name != "start" {
			assert.Empty(t, f.writesDuring(func() { require.NoError(t, activities[name]()) }), name)
		}
	}

	resized := f.inventory().Servers[0]
	assert.Equal(t, "cx33", resized.Type)
	assert.Equal(t, 40, resized.Disk)
}

func TestGuestThatIgnoresAShutdownIsNotPoweredOff(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{IgnoreShutdown: true})
	ref := f.runningServer("shop-web")
	f.watchTime = 0

	var isOff bool
	var err error
	writes := f.writesDuring(func() { isOff, err = f.stopServer(t.Context(), ref) })

	require.NoError(t, err)
	assert.False(t, isOff)
	require.Len(t, writes, 1)
	assert.Contains(t, writes[0], "/actions/shutdown")

	ref.AfterShutdown = true
	observation, err := f.observeServer(t.Context(), ref)
	require.NoError(t, err)
	assert.True(t, observation.ShutdownPending)
}

func TestObserveFindsAShutdownWhoseResponseWasLost(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{ShutdownTime: 200 * time.Millisecond})
	ref := f.runningServer("shop-web")
	f.cloud.Inject(hcloudsim.Fault{Request: "POST /servers/*/actions/shutdown", DropResponse: true})
	_, err := f.stopServer(t.Context(), ref)
	requireFailure(t, err, failure.Unreachable, "shutting down shop-web")
	ref.AfterShutdown = true

	got, err := f.observeServer(t.Context(), ref)

	require.NoError(t, err)
	assert.Equal(t, protocol.ProviderOff, got.State)
}

func TestServerIsAttachedToASubnetAndDetached(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	network := f.mustStep(f.ensureStep(inventory.KindNetwork))
	request := protocol.ServerNetworkRequest{HetznerServerRef: f.runningServer("shop-web"), NetworkID: network.ID}
	change := func() { require.NoError(t, errorOf(f.changeServerNetwork(t.Context(), request))) }

	for _, subnet := range []netip.Prefix{network.Network.Subnets[0], {}} {
		request.Subnet = subnet
		change()
		assert.Empty(t, f.writesDuring(change))
		assert.Equal(t, subnet.IsValid(), f.inventory().Servers[0].AddressIn(network.ID).IsValid())
	}
}

func TestAdoptionOfAServerLiftsNoProtection(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	request := protocol.UpdateServerRequest{HetznerServerRef: f.runningServer("shop-web")}
	update := func(protect, adopts bool) inventory.Server {
		request.Protect = protect
		request.AllowAdoption = adopts
		request.Labels = f.api().newLabels(ownership.ProtectionLabels(protect))
		require.NoError(t, errorOf(f.updateServer(t.Context(), request)))
		return f.inventory().Servers[0]
	}

	assert.True(t, update(true, false).Protected)
	adopted := update(false, true)
	assert.True(t, ownership.IsProtectedBySlipway(adopted.Protected, adopted.Labels))
	assert.False(t, update(false, false).Protected)
}

func TestSnapshotIsNotRepeatedAfterALostResponse(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	request := protocol.SnapshotServerRequest{HetznerServerRef: f.runningServer("shop-builder"), Image: "base"}
	request.Nonce = "nonce"
	f.cloud.Inject(hcloudsim.Fault{Request: "POST /servers/*/actions/create_image", DropResponse: true})
	_, err := f.snapshotServer(t.Context(), request)
	requireFailure(t, err, failure.Unreachable, "creating the snapshot")
	// The server is locked until the snapshot is done, and observeServer waits for that.
	require.NoError(t, errorOf(f.observeServer(t.Context(), request.HetznerServerRef)))

	var id int64
	assert.Empty(t, f.writesDuring(func() { id, err = f.snapshotServer(t.Context(), request) }))

	require.NoError(t, err)
	snapshot := changeset.Step{Resource: cluster.Resource{Kind: inventory.KindImage, Name: "base", ID: id}}
	assert.Equal(t, "base", inventory.ByID(f.inventory().Images, id).Labels[ownership.LabelImage])

	_, err = f.as(otherCluster()).tryStep(withVerb(changeset.VerbDelete, snapshot))
	requireFailure(t, err, failure.Permanent, "belongs to cluster shop")
	f.mustStep(withVerb(changeset.VerbDelete, snapshot))
	assert.Nil(t, inventory.ByID(f.inventory().Images, id))
}
