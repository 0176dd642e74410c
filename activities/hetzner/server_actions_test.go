package hetzner

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/hcloudsim"
)

// attachedRequest returns the request for a server with a firewall and a network, and creates those two.
func (f fixture) attachedRequest() protocol.CreateServerRequest {
	request := f.createRequest("shop-web")
	request.NetworkID = f.mustStep(f.ensureStep(inventory.KindNetwork)).ID
	request.Options.Firewall = f.mustStep(f.ensureStep(inventory.KindFirewall)).Resource
	return request
}

// order creates a server, and returns a reference with the actions that are still to be awaited.
func (f fixture) order(request protocol.CreateServerRequest) protocol.HetznerServerRef {
	f.t.Helper()
	created, err := f.createServer(f.t.Context(), request)
	require.NoError(f.t, err)
	return f.refTo(request.Name, created.ID, created.ActionIDs...)
}

func (f fixture) mustObserve(ref protocol.HetznerServerRef) protocol.ServerObservation {
	f.t.Helper()
	observed, err := f.observeServer(f.t.Context(), ref)
	require.NoError(f.t, err)
	return observed
}

func TestObserveWaitsForEveryActionOfAnOrder(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"start_server", "attach_to_network", "apply_firewall"} {
		for name, losesResponse := range map[string]bool{command: false, command + " after a lost response": true} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				f := newFixture(t, hcloudsim.Options{})
				request := f.attachedRequest()
				f.cloud.Inject(hcloudsim.Fault{Request: "POST /servers", HoldAction: command, DropResponse: losesResponse})
				if losesResponse {
					requireFailure(t, errorOf(f.createServer(t.Context(), request)), failure.Unreachable, "creating")
				}
				ref := f.order(request)

				f.watchTime = 300 * time.Millisecond
				requireFailure(t, errorOf(f.observeServer(t.Context(), ref)), failure.NotReady, "is still running")

				f.cloud.ClearFaults()
				f.watchTime = time.Hour
				observed := f.mustObserve(ref)
				assert.Equal(t, protocol.ProviderRunning, observed.State)
				assert.True(t, observed.Server.AddressIn(request.NetworkID).IsValid())
				assert.Equal(t, []int64{request.Options.Firewall.ID}, observed.Server.Firewalls)
			})
		}
	}
}

func TestObserveReportsTheFailedActionsOfARunningServer(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"attach_to_network", "apply_firewall"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, hcloudsim.Options{})
			request := f.attachedRequest()
			f.cloud.Inject(hcloudsim.Fault{Request: "POST /servers", FailAction: command})

			observed := f.mustObserve(f.order(request))

			assert.Equal(t, protocol.ProviderRunning, observed.State)
			assert.Contains(t, observed.ActionError, command+" failed")
			assert.Equal(t, command == "apply_firewall", observed.Server.LacksFirewall(request.Options.Firewall.ID))
		})
	}
}

func TestAServerThatHasJustBeenStartedIsNotReportedAsOff(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{BootTime: 300 * time.Millisecond})
	request := f.createRequest("shop-web")
	request.Options.AttachNetworkLater = true
	ref := f.order(request)
	require.Equal(t, protocol.ProviderOff, f.mustObserve(ref).State)

	started, err := f.startServer(t.Context(), ref)
	require.NoError(t, err)
	ref.ActionIDs = started.ActionIDs

	assert.Equal(t, protocol.ProviderRunning, f.mustObserve(ref).State)
}

func TestASoldOutServerThatIsStillListedIsNotTakenForOneThatIsOff(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{SoldOutInAction: true, FailedServerTime: time.Hour})
	f.cloud.SellOut("cx23")

	observed := f.mustObserve(f.order(f.createRequest("shop-web")))

	assert.True(t, observed.CreateFailed)
	assert.True(t, observed.SoldOut)
}

func TestAnAttachmentThatIsPendingIsNeitherDoneNorAnError(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"attach_to_network", "apply_firewall"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, hcloudsim.Options{})
			request := f.attachedRequest()
			f.cloud.Inject(hcloudsim.Fault{Request: "POST /servers", HoldAction: command})
			ref := f.order(request)
			attach := func() error {
				if command == "apply_firewall" {
					firewall := protocol.ServerFirewallRequest{HetznerServerRef: ref, Firewall: request.Options.Firewall}
					return errorOf(f.applyServerFirewall(t.Context(), firewall))
				}
				network := protocol.ServerNetworkRequest{HetznerServerRef: ref, NetworkID: request.NetworkID}
				network.Subnet = f.ensureStep(inventory.KindNetwork).Network.Subnets[0]
				return errorOf(f.changeServerNetwork(t.Context(), network))
			}

			assert.Equal(t, failure.NotReady, failure.KindOf(attach()))

			f.cloud.ClearFaults()
			f.mustObserve(ref)
			assert.Empty(t, f.writesDuring(func() { assert.NoError(t, attach()) }))
		})
	}
}

func TestAFirewallThatHasFailedCanBeAppliedAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	request := f.attachedRequest()
	f.cloud.Inject(hcloudsim.Fault{Request: "POST /servers", FailAction: "apply_firewall"})
	f.cloud.Inject(hcloudsim.Fault{Request: "POST /firewalls/*/actions/*", FailAction: "apply_firewall"})
	ref := f.order(request)
	f.mustObserve(ref)
	apply := protocol.ServerFirewallRequest{HetznerServerRef: ref, Firewall: request.Options.Firewall}

	requireFailure(t, errorOf(f.applyServerFirewall(t.Context(), apply)), failure.Transient, "apply_firewall failed")
	require.NoError(t, errorOf(f.applyServerFirewall(t.Context(), apply)))

	assert.Equal(t, []int64{apply.Firewall.ID}, f.mustObserve(ref).Server.Firewalls)
}

func TestAStartIsRefusedForGoodOnlyIfTheUserMustAct(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	request := f.createRequest("shop-web")
	request.Options.AttachNetworkLater = true
	ref := f.mustCreate(request)

	for code, want := range map[string]failure.Kind{
		"resource_unavailable": failure.Transient,
		"service_error":        failure.Transient,
		"locked":               failure.NotReady,
		"forbidden":            failure.Permanent,
	} {
		f.cloud.Inject(hcloudsim.Fault{Request: "POST /servers/*/actions/poweron", Code: code})
		requireFailure(t, errorOf(f.startServer(t.Context(), ref)), want, "starting shop-web")
	}
}

func TestAResizeThatIsUnderWayIsNotOrderedAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	activities := serverActivities(f, f.runningServer("shop-web"))
	require.NoError(t, activities["stop"]())
	f.cloud.Inject(hcloudsim.Fault{
		Request:      "POST /servers/*/actions/change_type",
		HoldAction:   "change_server_type",
		DropResponse: true,
	})
	requireFailure(t, activities["resize"](), failure.Unreachable, "resizing shop-web")

	assert.Empty(t, f.writesDuring(func() {
		requireFailure(t, activities["resize"](), failure.NotReady, "shop-web is migrating")
		f.cloud.ClearFaults()
		require.NoError(t, activities["observe"]())
		require.NoError(t, activities["resize"]())
	}))
}

func TestAVolumeThatFindsItsServerLockedIsAttachedByTheNextTry(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	step := f.ensureStep(inventory.KindVolume)
	f.cloud.Inject(hcloudsim.Fault{
		Request:    "POST /volumes",
		FailAction: "attach_volume",
		ActionCode: "unknown_error",
		Message:    "server is locked",
	})

	requireFailure(t, errorOf(f.tryStep(step)), failure.Transient, "volume shop-thing: attach_volume failed")
	require.NoError(t, errorOf(f.tryStep(step)))

	assert.Equal(t, step.ServerID, f.inventory().Volumes[0].Server)
}

func TestWhatADeletedServerStillHoldsIsRetriedOnlyBriefly(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{ReleaseTime: time.Hour})
	volume := f.mustStep(f.ensureStep(inventory.KindVolume))
	firewall := f.ensureStep(inventory.KindFirewall)
	firewall.ServerIDs = []int64{volume.ServerID}
	firewall = f.mustStep(firewall)
	require.NoError(t, errorOf(f.deleteServer(t.Context(), f.refTo("shop-db", volume.ServerID))))

	_, err := f.tryStep(withVerb(changeset.VerbDelete, firewall))
	requireFailure(t, err, failure.Transient, "still lists the deleted server")
	_, err = f.tryStep(withVerb(changeset.VerbDelete, volume))
	requireFailure(t, err, failure.Transient, "which has been deleted")

	_, err = f.tryStep(withVerb(changeset.VerbDetach, firewall))
	require.NoError(t, err, "a deleted server counts as removed from the firewall")
}

func TestAReplacementWaitsForWhatItsPredecessorStillHolds(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	request := f.createRequest("shop-web")
	request.Options.IsReplacement = true
	for _, code := range []string{"placement_group_member_limit_reached", "resource_limit_exceeded", "uniqueness_error"} {
		f.cloud.Inject(hcloudsim.Fault{Request: "POST /servers", Code: code})
		requireFailure(t, errorOf(f.createServer(t.Context(), request)), failure.Transient, code)
	}

	network := f.mustStep(f.ensureStep(inventory.KindNetwork))
	attach := protocol.ServerNetworkRequest{
		HetznerServerRef: f.mustCreate(request),
		NetworkID:        network.ID,
		Subnet:           network.Network.Subnets[0],
	}
	f.cloud.Inject(hcloudsim.Fault{Request: "POST /servers/*/actions/attach_to_network", Code: "resource_limit_exceeded"})
	requireFailure(t, errorOf(f.changeServerNetwork(t.Context(), attach)), failure.Transient, "attaching shop-web")
}
