package hetzner

import (
	"net/netip"
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/hcloudsim"
)

// forEachKind runs a test for each kind that a step can create. path is the kind's collection in the API.
func forEachKind(t *testing.T, test func(t *testing.T, f fixture, kind inventory.Kind, path string)) {
	t.Helper()
	t.Parallel()
	for kind, path := range map[inventory.Kind]string{
		inventory.KindSSHKey:         "/ssh_keys",
		inventory.KindNetwork:        "/networks",
		inventory.KindFirewall:       "/firewalls",
		inventory.KindPlacementGroup: "/placement_groups",
		inventory.KindVolume:         "/volumes",
		inventory.KindFloatingIP:     "/floating_ips",
	} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(t, newFixture(t, hcloudsim.Options{}), kind, path)
		})
	}
}

func TestCreateIsNotRepeatedAfterALostResponse(t *testing.T) {
	forEachKind(t, func(t *testing.T, f fixture, kind inventory.Kind, path string) {
		step := f.ensureStep(kind)
		f.cloud.Inject(hcloudsim.Fault{Request: "POST " + path, DropResponse: true})
		_, err := f.tryStep(step)
		requireFailure(t, err, failure.Unreachable, "shop-thing")

		var found changeset.Step
		writes := f.writesDuring(func() { found = f.mustStep(step) })

		assert.NotZero(t, found.ID)
		assert.NotContains(t, writes, "POST "+path)
	})
}

func TestStepWritesNothingIfTheResourceIsAsWanted(t *testing.T) {
	forEachKind(t, func(t *testing.T, f fixture, kind inventory.Kind, _ string) {
		step := f.mustStep(f.ensureStep(kind))

		assert.Empty(t, f.writesDuring(func() { assert.Equal(t, step, f.mustStep(step)) }))
	})
}

func TestDeleteCanBeRepeatedAfterALostResponse(t *testing.T) {
	forEachKind(t, func(t *testing.T, f fixture, kind inventory.Kind, path string) {
		step := f.mustStep(f.ensureStep(kind))
		f.cloud.Inject(hcloudsim.Fault{Request: "DELETE " + path + "/*", DropResponse: true})
		_, err := f.tryStep(withVerb(changeset.VerbDelete, step))
		requireFailure(t, err, failure.Unreachable, "shop-thing")

		assert.Empty(t, f.writesDuring(func() {
			f.mustStep(withVerb(changeset.VerbDelete, step))
			_, err = f.tryStep(step)
		}))
		requireFailure(t, err, failure.Permanent, "has just been deleted")
	})
}

func TestStepsLeaveOthersResourcesAlone(t *testing.T) {
	forEachKind(t, func(t *testing.T, f fixture, kind inventory.Kind, _ string) {
		step := f.mustStep(f.ensureStep(kind))
		for refusal, stranger := range strangers() {
			found, err := f.api().resourceFor(t.Context(), step)
			require.NoError(t, err)
			require.NoError(t, found.setMetadata(t.Context(), step.Name, stranger.Labels(nil, nil, nil)))

			assert.Empty(t, f.writesDuring(func() {
				for _, verb := range []changeset.Verb{changeset.VerbDelete, changeset.VerbRelabel, changeset.VerbDetach} {
					_, err := f.tryStep(withVerb(verb, step))
					requireFailure(t, err, failure.Permanent, refusal)
				}
			}))
		}
	})
}

func TestCreateDoesNotTakeOverAResourceOfTheSameName(t *testing.T) {
	forEachKind(t, func(t *testing.T, f fixture, kind inventory.Kind, _ string) {
		step := f.ensureStep(kind)
		theirs := f.as(otherCluster()).mustStep(step)

		var found cluster.Resource
		var err error
		assert.Empty(t, f.writesDuring(func() { found, err = f.tryStep(step) }))

		if kind == inventory.KindSSHKey {
			require.NoError(t, err, "a login key is borrowed")
			assert.Equal(t, theirs.ID, found.ID)
		} else {
			requireFailure(t, err, failure.Permanent, "belongs to cluster blog")
		}
	})
}

func TestStepNeverReadsAnOutageAsAbsence(t *testing.T) {
	forEachKind(t, func(t *testing.T, f fixture, kind inventory.Kind, path string) {
		create := f.ensureStep(kind)
		remove := withVerb(changeset.VerbDelete, f.mustStep(create))
		f.cloud.Inject(hcloudsim.Fault{Request: "GET " + path, Code: "unavailable", Times: -1})
		f.cloud.Inject(hcloudsim.Fault{Request: "GET " + path + "/*", Code: "unavailable", Times: -1})

		assert.Empty(t, f.writesDuring(func() {
			for _, step := range []changeset.Step{create, remove} {
				_, err := f.tryStep(step)
				requireFailure(t, err, failure.Unreachable, "shop-thing")
			}
		}))
	})
}

func TestStepErrorsAreClassified(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	for code, want := range map[string]failure.Kind{
		"locked":                  failure.NotReady,
		"server_error":            failure.Unreachable,
		"rate_limit_exceeded":     failure.RateLimited,
		"resource_limit_exceeded": failure.Permanent,
		"uniqueness_error":        failure.Permanent,
	} {
		f.cloud.Inject(hcloudsim.Fault{Request: "POST /firewalls", Code: code})
		_, err := f.tryStep(f.ensureStep(inventory.KindFirewall))
		assert.Equal(t, want, failure.KindOf(err), code)
	}

	_, err := f.tryStep(f.ensureStep("gadget"))
	requireFailure(t, err, failure.Permanent, "upgrade it")
}

func TestAdoptionTakesOnlyWhatIsFreeOrWasKept(t *testing.T) {
	tests := map[string]struct {
		owner   ownership.Owner
		labels  map[string]string
		refusal string
	}{
		"a resource without an owner": {},
		"one that a destroy has kept": {
			owner:  ownership.Owner{Cluster: "shop", UID: "destroyed"},
			labels: map[string]string{ownership.LabelKept: "true"},
		},
		"one that another cluster has kept": {
			owner:   otherCluster(),
			labels:  map[string]string{ownership.LabelKept: "true"},
			refusal: "belongs to cluster blog",
		},
		"one that another state uses": {owner: ownership.Owner{Cluster: "shop", UID: "other"}, refusal: "other state"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, hcloudsim.Options{})
			labels := test.owner.Labels(map[string]string{"team": "a"}, nil, test.labels)
			options := hcloud.FirewallCreateOpts{Name: "shop-thing", Labels: labels}
			created, _, err := f.api().Firewall.Create(t.Context(), options)
			require.NoError(t, err)
			require.NoError(t, f.api().AwaitActions(t.Context(), created.Actions...))
			step := f.ensureStep(inventory.KindFirewall)
			step.AllowAdoption = true

			_, err = f.tryStep(step)

			if test.refusal != "" {
				requireFailure(t, err, failure.Permanent, test.refusal)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, f.api().newLabels(map[string]string{"team": "a"}), f.inventory().Firewalls[0].Labels)
		})
	}
}

func TestStoredStepIsSkippedAfterAFailureIfItSaysSo(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	remove := withVerb(changeset.VerbDelete, f.mustStep(f.ensureStep(inventory.KindSSHKey)))
	remove.SkipAfterFailure = true
	f.stored.Setup = []changeset.Step{f.ensureStep(inventory.KindFirewall)}
	f.stored.Removals = []changeset.Step{remove}
	ref := protocol.StepRef{Account: f.account, Index: 1, AfterFailure: true}

	applied, err := f.applyStoredStep(t.Context(), ref)
	require.NoError(t, err)
	assert.Zero(t, applied)
	assert.Len(t, f.inventory().SSHKeys, 1)

	ref.AfterFailure = false
	applied, err = f.applyStoredStep(t.Context(), ref)
	require.NoError(t, err)
	assert.Equal(t, "deleted ssh key shop-thing", applied.Note)
	assert.Empty(t, f.inventory().SSHKeys)
}

func TestOnlySlipwaysOwnProtectionIsLifted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	plain := f.mustStep(f.ensureStep(inventory.KindFloatingIP))
	protected := plain
	protected.Protect = true
	protected.Labels = ownership.ProtectionLabels(true)

	f.mustStep(protected)
	assert.True(t, f.inventory().FloatingIPs[0].Protected)

	// The label must stay for as long as the protection does, or the next try would take it for someone else's.
	f.cloud.Inject(hcloudsim.Fault{Request: "POST /floating_ips/*/actions/change_protection", Code: "unavailable"})
	_, err := f.tryStep(plain)
	require.Error(t, err)
	f.mustStep(plain)
	assert.False(t, f.inventory().FloatingIPs[0].Protected)

	byHand, err := f.api().floatingIPFor(t.Context(), plain)
	require.NoError(t, err)
	require.NoError(t, byHand.(protectable).setProtection(t.Context(), true))
	f.mustStep(plain)
	assert.True(t, f.inventory().FloatingIPs[0].Protected)
	_, err = f.tryStep(withVerb(changeset.VerbDelete, plain))
	requireFailure(t, err, failure.Permanent, "lift its protection")
}

func TestDeleteRefusesWhatAnotherClustersServerUses(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	network := f.mustStep(f.ensureStep(inventory.KindNetwork))
	firewall := f.mustStep(f.ensureStep(inventory.KindFirewall))
	group := f.mustStep(f.ensureStep(inventory.KindPlacementGroup))

	blog := f.as(otherCluster())
	request := blog.createRequest("blog-web")
	request.NetworkID = network.ID
	request.Options.Firewall = firewall.Resource
	request.Options.PlacementGroup = group.Resource
	theirs := blog.mustCreate(request)

	volume := f.ensureStep(inventory.KindVolume)
	volume.ServerID = theirs.ID
	volume = f.mustStep(volume)
	ip := f.mustStep(f.ensureStep(inventory.KindFloatingIP))
	ip.ServerID = theirs.ID
	f.mustStep(withVerb(changeset.VerbAssign, ip))

	assert.Empty(t, f.writesDuring(func() {
		for _, step := range []changeset.Step{network, firewall, group, volume, ip} {
			_, err := f.tryStep(withVerb(changeset.VerbDelete, step))
			requireFailure(t, err, failure.Permanent, "is still used by server blog-web")
		}
	}))
}

func TestVolumeGrowsButStaysWithItsServer(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	step := f.mustStep(f.ensureStep(inventory.KindVolume))
	assert.NotEmpty(t, step.Address)

	step.Volume.Size = 20
	f.mustStep(step)
	assert.Equal(t, 20, f.inventory().Volumes[0].Size)

	first := f.refTo("shop-db", step.ServerID)
	step.ServerID = f.runningServer("shop-new").ID
	_, err := f.tryStep(step)
	requireFailure(t, err, failure.Permanent, "is still used by server shop-db")

	_, err = f.deleteServer(t.Context(), first)
	require.NoError(t, err)
	f.mustStep(step)
	assert.Equal(t, step.ServerID, f.inventory().Volumes[0].Server)
}

func TestProtectedVolumeIsNotDetachedForADelete(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	step := f.ensureStep(inventory.KindVolume)
	step.Protect = true
	step = f.mustStep(step)

	assert.Empty(t, f.writesDuring(func() {
		_, err := f.tryStep(withVerb(changeset.VerbDelete, step))
		requireFailure(t, err, failure.Permanent, "has been protected since the plan")
	}))
}

func TestFloatingIPMoves(t *testing.T) {
	t.Parallel()
	for name, inOneRequest := range map[string]bool{"in one request": true, "after it is unassigned": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, hcloudsim.Options{ReassignFloatingIPs: inOneRequest})
			first := f.runningServer("shop-a").ID
			second := f.runningServer("shop-b").ID
			step := withVerb(changeset.VerbAssign, f.mustStep(f.ensureStep(inventory.KindFloatingIP)))
			assign := func(serverID int64, onlyIfUnset bool) int64 {
				step.ServerID = serverID
				step.OnlyIfUnset = onlyIfUnset
				f.mustStep(step)
				return f.inventory().FloatingIPs[0].Server
			}

			assert.Equal(t, first, assign(first, true))
			assert.Equal(t, first, assign(second, true))
			writes := f.writesDuring(func() { assert.Equal(t, second, assign(second, false)) })
			assert.Equal(t, inOneRequest, len(writes) == 1, writes)
			assert.Zero(t, assign(0, false))
		})
	}
}

func TestFirewallGetsItsRulesAndServers(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	step := f.mustStep(f.ensureStep(inventory.KindFirewall))
	peers := []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}
	step.ServerIDs = []int64{f.runningServer("shop-web").ID}
	step.Rules = []desired.HetznerFirewallRule{
		{Protocol: "tcp", FromPort: 80, ToPort: 85, Peers: peers, Description: "web"},
		{Protocol: "icmp", Outbound: true, Peers: peers},
	}

	f.mustStep(step)
	assert.Equal(t, step.Rules, f.inventory().Firewalls[0].Rules)
	assert.Equal(t, step.ServerIDs, f.inventory().Firewalls[0].Servers)
	assert.Empty(t, f.writesDuring(func() { f.mustStep(step) }))

	detach := changeset.Step{Verb: changeset.VerbDetach, Resource: step.Resource, ServerIDs: step.ServerIDs}
	f.mustStep(detach)
	assert.Equal(t, step.Rules, f.inventory().Firewalls[0].Rules)
	assert.Empty(t, f.inventory().Firewalls[0].Servers)
	assert.Empty(t, f.writesDuring(func() { f.mustStep(detach) }))
}

func TestRulesWhoseActionHasFailedAreSetAgain(t *testing.T) {
	t.Parallel()
	const setRules = "POST /firewalls/*/actions/set_rules"
	f := newFixture(t, hcloudsim.Options{})
	step := f.mustStep(f.ensureStep(inventory.KindFirewall))
	peers := []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}
	failAction := hcloudsim.Fault{Request: setRules, FailAction: "set_firewall_rules", ActionCode: "timeout"}

	step.Rules = []desired.HetznerFirewallRule{{Protocol: "icmp", Peers: peers}}
	f.cloud.Inject(failAction)
	assert.Len(t, f.writesDuring(func() { f.mustStep(step) }), 2)

	step.Rules = []desired.HetznerFirewallRule{{Protocol: "gre", Peers: peers}}
	f.cloud.Inject(failAction)
	f.cloud.Inject(hcloudsim.Fault{Request: setRules, Code: "forbidden", Times: -1})
	requireFailure(t, errorOf(f.tryStep(step)), failure.Permanent, "(forbidden)")
}

func TestNetworkGrowsAndLosesSubnets(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	step := f.mustStep(f.ensureStep(inventory.KindNetwork))
	old := step.Network.Subnets[0]
	added := netip.MustParsePrefix("10.1.0.0/24")

	step.Network = &desired.HetznerNetwork{
		Range:   netip.MustParsePrefix("10.0.0.0/8"),
		Subnets: []netip.Prefix{old, added},
	}
	f.mustStep(step)
	assert.Equal(t, step.Network.Range, f.inventory().Networks[0].Range)

	step.Network.Subnets = []netip.Prefix{old}
	f.mustStep(withVerb(changeset.VerbDetach, step))
	f.mustStep(withVerb(changeset.VerbDetach, step))
	assert.Equal(t, []netip.Prefix{added}, f.inventory().Networks[0].Subnets)
}

func TestDefaultRouteIsSetReplacedAndRemoved(t *testing.T) {
	t.Parallel()
	f := newFixture(t, hcloudsim.Options{})
	step := withVerb(changeset.VerbRoute, f.mustStep(f.ensureStep(inventory.KindNetwork)))
	first := netip.MustParseAddr("10.0.0.2")
	second := netip.MustParseAddr("10.0.0.3")
	route := func(gateway netip.Addr, onlyIfUnset bool) netip.Addr {
		step.Gateway = gateway
		step.OnlyIfUnset = onlyIfUnset
		f.mustStep(step)
		return f.inventory().Networks[0].DefaultRoute
	}

	assert.Equal(t, first, route(first, true))
	assert.Equal(t, first, route(second, true))
	assert.Equal(t, second, route(second, false))
	assert.Zero(t, route(netip.Addr{}, false))
}
