package hcloudsim

import (
	"net"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/simhost"
)

// order is a create request for a server with a network, a firewall and a volume.
type order struct {
	hcloud.ServerCreateResult
	network  *hcloud.Network
	firewall *hcloud.Firewall
	volume   *hcloud.Volume
}

func (r fixture) order(fault Fault) order {
	o := order{network: r.network("n")}
	firewall := must(r.Firewall.Create(r.ctx, hcloud.FirewallCreateOpts{Name: "f"}))
	location := &hcloud.Location{Name: "nbg1"}
	volume := must(r.Volume.Create(r.ctx, hcloud.VolumeCreateOpts{Name: "v", Size: 10, Location: location}))
	r.wait(append(firewall.Actions, volume.Action)...)
	o.firewall = firewall.Firewall
	o.volume = volume.Volume

	fault.Request = "POST /servers"
	r.cloud.Inject(fault)
	o.ServerCreateResult = must(r.Server.Create(r.ctx, serverOptsWith("s", func(options *hcloud.ServerCreateOpts) {
		options.Networks = []*hcloud.Network{o.network}
		options.Firewalls = []*hcloud.ServerCreateFirewall{{Firewall: *o.firewall}}
		options.Volumes = []*hcloud.Volume{o.volume}
	})))
	return o
}

// awaitExcept waits until all of an order's actions but one have succeeded, and returns that one.
func (r fixture) awaitExcept(o order, command string) (excepted *hcloud.Action) {
	for _, action := range o.NextActions {
		if action.Command == command {
			excepted = action
		} else {
			r.wait(action)
		}
	}
	return excepted
}

// effects reports, for each of an order's next actions, whether the API shows its effect.
func (r fixture) effects(o order) map[string]bool {
	s := r.reload(o.Server)
	assert.False(r.t, s.Locked)
	isApplied := len(s.PublicNet.Firewalls) == 1 && s.PublicNet.Firewalls[0].Status == hcloud.FirewallStatusApplied
	assert.Equal(r.t, isApplied, len(must(r.Firewall.GetByID(r.ctx, o.firewall.ID)).AppliedTo) == 1)
	return map[string]bool{
		"start_server":      s.Status != hcloud.ServerStatusOff,
		"attach_to_network": len(s.PrivateNet) == 1,
		"apply_firewall":    isApplied,
		"attach_volume":     len(s.Volumes) == 1,
	}
}

func allEffectsExcept(command string) map[string]bool {
	effects := map[string]bool{}
	for _, other := range []string{"start_server", "attach_to_network", "apply_firewall", "attach_volume"} {
		effects[other] = other != command
	}
	return effects
}

func TestEachActionOfAnOrderCanLagOrFailAlone(t *testing.T) {
	for command := range allEffectsExcept("") {
		t.Run(command+" lags", func(t *testing.T) {
			r := newFixture(t, Options{})
			o := r.order(Fault{HoldAction: command})
			held := r.awaitExcept(o, command)
			assert.Equal(t, allEffectsExcept(command), r.effects(o))
			r.refused("locked", errorOf(r.Server.Shutdown(r.ctx, o.Server)))

			r.cloud.ClearFaults()
			r.wait(held)
			assert.Equal(t, allEffectsExcept(""), r.effects(o))
		})
		t.Run(command+" fails", func(t *testing.T) {
			r := newFixture(t, Options{})
			o := r.order(Fault{FailAction: command, ActionCode: "timeout", Message: "too slow"})
			require.ErrorContains(t, r.Action.WaitFor(r.ctx, r.awaitExcept(o, command)), "too slow (timeout")
			assert.Equal(t, allEffectsExcept(command), r.effects(o))
		})
	}
}

func TestAServerStartsBeforeAnythingIsAttached(t *testing.T) {
	r := newFixture(t, Options{})
	o := r.order(Fault{LagAction: "attach_volume", LagMillis: 200})
	r.wait(o.NextActions...)
	ended := map[string]time.Time{}
	for _, action := range o.NextActions {
		ended[action.Command] = must(r.Action.GetByID(r.ctx, action.ID)).Finished
	}
	assert.Positive(t, ended["attach_to_network"].Sub(ended["start_server"]))
	assert.Positive(t, ended["apply_firewall"].Sub(ended["start_server"]))
	assert.Greater(t, ended["attach_volume"].Sub(ended["start_server"]), 200*time.Millisecond)
}

func TestAFailedCreationFailsTheNextActions(t *testing.T) {
	r := newFixture(t, Options{FailedServerTime: time.Hour})
	o := r.order(Fault{FailAction: "create_server"})
	for _, action := range o.NextActions {
		require.ErrorContains(t, r.Action.WaitFor(r.ctx, action), "not created", action.Command)
	}
	assert.Equal(t, hcloud.ServerStatusOff, r.reload(o.Server).Status)
}

func TestARepeatedRequestIsRefusedForTheStateAndNotForTheLock(t *testing.T) {
	r := newFixture(t, Options{})
	o := r.order(Fault{HoldAction: "attach_to_network"})
	attach := hcloud.ServerAttachToNetworkOpts{Network: o.network}
	r.refused("server_already_attached", errorOf(r.Server.AttachToNetwork(r.ctx, o.Server, attach)))
	r.cloud.ClearFaults()
	r.wait(o.NextActions...)

	r.succeeds(r.Server.Poweroff(r.ctx, o.Server))
	r.cloud.Inject(Fault{Request: "POST /servers/*/actions/change_type", HoldAction: "change_server_type"})
	change := hcloud.ServerChangeTypeOpts{ServerType: &hcloud.ServerType{Name: "cax21"}}
	resize := must(r.Server.ChangeType(r.ctx, o.Server, change))
	assert.Equal(t, hcloud.ServerStatusMigrating, r.reload(o.Server).Status)
	r.refused("server_not_stopped", errorOf(r.Server.ChangeType(r.ctx, o.Server, change)))

	released := time.Now()
	r.cloud.ClearFaults()
	r.wait(resize)
	assert.Greater(t, time.Since(released)*DefaultClockSpeed, 2*time.Minute)
}

func TestAServerIsOffWhileItsPowerOnIsPending(t *testing.T) {
	r := newFixture(t, Options{})
	s := r.server("s", func(o *hcloud.ServerCreateOpts) { o.StartAfterCreate = new(false) })
	r.cloud.Inject(Fault{Request: "POST /servers/*/actions/poweron", LagAction: "start_server", LagMillis: 3600e3})
	must(r.Server.Poweron(r.ctx, s))
	assert.Equal(t, hcloud.ServerStatusOff, r.reload(s).Status)
	assert.False(t, r.reload(s).Locked)
}

func TestAFaultCanRefuseARequestThatTakesEffect(t *testing.T) {
	r := newFixture(t, Options{})
	s := r.server("s", nil)
	r.cloud.Inject(Fault{Request: "POST /servers/*/actions/*", Code: "server_already_attached", TakeEffect: true})
	attach := hcloud.ServerAttachToNetworkOpts{Network: r.network("n")}
	r.refused("server_already_attached", errorOf(r.Server.AttachToNetwork(r.ctx, s, attach)))
	peer.Await(t, "the address", func() bool { return len(r.reload(s).PrivateNet) == 1 })
}

func TestANewVolumeForALockedServerFailsInItsAction(t *testing.T) {
	r := newFixture(t, Options{})
	o := r.order(Fault{HoldAction: "apply_firewall"})
	created := must(r.Volume.Create(r.ctx, hcloud.VolumeCreateOpts{Name: "second", Size: 10, Server: o.Server}))
	r.wait(created.Action)
	require.ErrorContains(t, r.Action.WaitFor(r.ctx, created.NextActions...), "server is locked (unknown_error")
	r.refused("locked", errorOf(r.Volume.Attach(r.ctx, created.Volume, o.Server)))
}

func TestADeletedServerIsGoneAtOnceButKeepsItsAttachments(t *testing.T) {
	r := newFixture(t, Options{ReleaseTime: time.Hour})
	o := r.order(Fault{})
	r.wait(o.NextActions...)
	b := r.balancer()
	r.succeeds(r.LoadBalancer.AddServerTarget(r.ctx, b, hcloud.LoadBalancerAddServerTargetOpts{Server: o.Server}))
	r.cloud.Inject(Fault{Request: "DELETE /servers/*", HoldAction: "delete_server"})
	deletion := must(r.Server.DeleteWithResult(r.ctx, o.Server))
	assert.Nil(t, r.reload(o.Server))
	assert.Empty(t, must(r.LoadBalancer.GetByID(r.ctx, b.ID)).Targets)
	successor := r.server("s", nil)
	r.cloud.ClearFaults()
	r.wait(deletion.Action)

	r.refused("resource_in_use", deletionError(r.Firewall.Delete(r.ctx, o.firewall)))
	from := []hcloud.FirewallResource{{Type: "server", Server: &hcloud.FirewallResourceServer{ID: o.Server.ID}}}
	r.refused("firewall_resource_not_found", errorOf(r.Firewall.RemoveResources(r.ctx, o.firewall, from)))
	r.refused("volume_already_attached", errorOf(r.Volume.Attach(r.ctx, o.volume, successor)))
	r.refused("locked", errorOf(r.Volume.Detach(r.ctx, o.volume)))
	r.refused("service_error", deletionError(r.Volume.Delete(r.ctx, o.volume)))
	used := hcloud.NetworkDeleteSubnetOpts{Subnet: subnet("10.0.0.0/24")}
	r.refused("service_error", errorOf(r.Network.DeleteSubnet(r.ctx, o.network, used)))
}

func TestADeletedServerKeepsItsFloatingIPAndItsPlaceInAGroup(t *testing.T) {
	r := newFixture(t, Options{ReleaseTime: time.Hour})
	g := must(r.PlacementGroup.Create(r.ctx, hcloud.PlacementGroupCreateOpts{Name: "g", Type: "spread"})).PlacementGroup
	s := r.server("s", func(o *hcloud.ServerCreateOpts) { o.PlacementGroup = g })
	created := must(r.FloatingIP.Create(r.ctx, hcloud.FloatingIPCreateOpts{Type: "ipv4", Server: s}))
	r.wait(created.Action)
	r.remove(s)

	assert.Equal(t, []int64{s.ID}, must(r.PlacementGroup.GetByID(r.ctx, g.ID)).Servers)
	r.refused("must_be_unassigned", deletionError(r.FloatingIP.Delete(r.ctx, created.FloatingIP)))
}

func TestANetworkThatIsBeingChangedRefusesToChangeItsMembers(t *testing.T) {
	r := newFixture(t, Options{})
	n := r.network("n")
	member := r.server("member", func(o *hcloud.ServerCreateOpts) { o.Networks = []*hcloud.Network{n} })
	s := r.server("s", nil)
	b := r.balancer()
	r.cloud.Inject(Fault{Request: "POST /networks/*/actions/add_subnet", HoldAction: "add_subnet"})
	added := subnet("10.0.1.0/24")
	addition := must(r.Network.AddSubnet(r.ctx, n, hcloud.NetworkAddSubnetOpts{Subnet: added}))

	toAny := hcloud.ServerAttachToNetworkOpts{Network: n}
	toAdded := hcloud.ServerAttachToNetworkOpts{Network: n, IPRange: added.IPRange}
	r.refused("service_error", errorOf(r.Server.AttachToNetwork(r.ctx, s, toAny)))
	r.refused("no_subnet_available", errorOf(r.Server.AttachToNetwork(r.ctx, s, toAdded)))
	r.refused("service_error",
		errorOf(r.LoadBalancer.AttachToNetwork(r.ctx, b, hcloud.LoadBalancerAttachToNetworkOpts{Network: n})))
	r.refused("service_error",
		errorOf(r.Server.DetachFromNetwork(r.ctx, member, hcloud.ServerDetachFromNetworkOpts{Network: n})))

	r.cloud.ClearFaults()
	r.wait(addition)
	r.succeeds(r.Server.AttachToNetwork(r.ctx, s, toAdded))
}

func TestASubnetThatHoldsABalancerCannotBeDeleted(t *testing.T) {
	r := newFixture(t, Options{})
	n := r.network("n")
	r.succeeds(r.LoadBalancer.AttachToNetwork(r.ctx, r.balancer(), hcloud.LoadBalancerAttachToNetworkOpts{Network: n}))
	used := hcloud.NetworkDeleteSubnetOpts{Subnet: subnet("10.0.0.0/24")}
	r.refused("service_error", errorOf(r.Network.DeleteSubnet(r.ctx, n, used)))
}

func TestAPrivateServerThatStartsBeforeItIsAttachedHasNoKeysUntilItIsRebooted(t *testing.T) {
	r := newFixture(t, Options{})
	private, public, err := simhost.NewKey()
	require.NoError(t, err)
	key := must(r.SSHKey.Create(r.ctx, hcloud.SSHKeyCreateOpts{Name: "k", PublicKey: public}))
	s := r.server("s", func(o *hcloud.ServerCreateOpts) {
		privateOnly(r.network("n"))(o)
		o.SSHKeys = []*hcloud.SSHKey{key}
	})
	login := func() error {
		// The connection of Dial is a pipe with no buffer, on which both sides of SSH would write first.
		socket := noErr(new(net.ListenConfig).Listen(r.ctx, "tcp", "127.0.0.1:0"))
		defer socket.Close()
		guest := noErr(r.cloud.Machine("s").Dial(r.ctx, 2222))
		go func() { simhost.Splice(noErr(socket.Accept()), guest) }()
		_, err := ssh.Dial("tcp", socket.Addr().String(), &ssh.ClientConfig{
			User:            "root",
			Auth:            []ssh.AuthMethod{ssh.PublicKeys(noErr(ssh.ParsePrivateKey([]byte(private))))},
			HostKeyCallback: ssh.InsecureIgnoreHostKey(),
		})
		return err
	}

	require.ErrorContains(t, login(), "unable to authenticate")
	r.succeeds(r.Server.Poweroff(r.ctx, s))
	r.succeeds(r.Server.Poweron(r.ctx, s))
	assert.NoError(t, login())
}

// linkRecorder is a machine provider whose one machine only records its private networks.
type linkRecorder struct {
	MachineProvider
	Machine
	links atomic.Int32
}

func (m *linkRecorder) FirstIP() netip.Addr                       { return netip.MustParseAddr("192.0.2.1") }
func (m *linkRecorder) NewMachine(MachineConfig) (Machine, error) { return m, nil }
func (m *linkRecorder) PowerOn() error                            { return nil }
func (m *linkRecorder) PowerOff()                                 {}
func (m *linkRecorder) Remove() error                             { return nil }

func (m *linkRecorder) Connect(links []Link) error {
	m.links.Store(int32(len(links)))
	return nil
}

func TestAGuestHasItsPrivateInterfaceLaterThanTheAPISays(t *testing.T) {
	attached := func(delay time.Duration, fault Fault) (fixture, *hcloud.Server, *linkRecorder) {
		guest := new(linkRecorder)
		r := newFixture(t, Options{Provider: guest, InterfaceDelay: delay})
		r.cloud.Inject(fault)
		s := r.server("s", func(o *hcloud.ServerCreateOpts) { o.Networks = []*hcloud.Network{r.network("n")} })
		assert.Len(t, s.PrivateNet, 1)
		return r, s, guest
	}

	_, _, guest := attached(time.Hour, Fault{})
	assert.Zero(t, guest.links.Load())
	_, _, guest = attached(0, Fault{})
	peer.Await(t, "the interface", func() bool { return guest.links.Load() == 1 })

	r, s, guest := attached(time.Nanosecond, Fault{Request: "POST /servers", NoInterface: true})
	assert.Zero(t, guest.links.Load())
	r.succeeds(r.Server.Poweroff(r.ctx, s))
	r.succeeds(r.Server.Poweron(r.ctx, s))
	peer.Await(t, "the interface after a power cycle", func() bool { return guest.links.Load() == 1 })
}

func TestWhatIsDeprecatedCanBeOrderedUntilItsEnd(t *testing.T) {
	for _, name := range []string{"debian-12", "cax11"} {
		t.Run(name, func(t *testing.T) {
			r := newFixture(t, Options{})
			require.True(t, r.cloud.Deprecate(name, time.Now().AddDate(0, 1, 0)))
			s := r.server("s", nil)
			assert.Equal(t, name == "debian-12", s.Image.IsDeprecated())
			assert.Equal(t, name == "cax11", s.ServerType.Locations[0].IsDeprecated())
			r.cloud.Deprecate(name, time.Now().AddDate(0, -1, 0))
			r.refusesServer("invalid_input", nil)
		})
	}
}

func TestTwoCloudsNeverShareAddresses(t *testing.T) {
	first, reservation, err := reserveBlock(7)
	require.NoError(t, err)
	defer reservation.Close()
	second, other, err := reserveBlock(7)
	require.NoError(t, err)
	defer other.Close()
	assert.NotEqual(t, first, second)
}
