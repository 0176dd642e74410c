package hcloudsim

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/simhost"
)

func TestServers(t *testing.T) { exerciseServers(newFixture(t, Options{})) }

func exerciseServers(r fixture) {
	t := r.t
	ctx := r.ctx
	api := r.Server
	_, public, err := simhost.NewKey()
	require.NoError(t, err)
	key := must(r.SSHKey.Create(ctx, hcloud.SSHKeyCreateOpts{Name: "k", PublicKey: public}))
	must(r.SSHKey.Update(ctx, key, hcloud.SSHKeyUpdateOpts{Labels: relabel()}))
	assert.Equal(t, must(r.SSHKey.GetByID(ctx, key.ID)), must(r.SSHKey.GetByFingerprint(ctx, key.Fingerprint)))
	small := must(r.ServerType.GetByName(ctx, "cax11"))
	s := r.server("s", func(o *hcloud.ServerCreateOpts) {
		o.SSHKeys = []*hcloud.SSHKey{key}
		o.ServerType = small
		o.Location = must(r.Location.GetByID(ctx, noErr(r.Location.All(ctx))[0].ID))
	})
	r.ok(r.SSHKey.Delete(ctx, key))
	must(api.Update(ctx, s, hcloud.ServerUpdateOpts{Labels: relabel()}))
	assert.Len(t, noErr(api.AllWithOpts(ctx, hcloud.ServerListOpts{ListOpts: relabelled()})), 1)
	assert.Equal(t, s.ID, must(r.PrimaryIP.GetByIP(ctx, s.PublicNet.IPv4.IP.String())).AssigneeID)
	r.refusesServer("invalid_input", func(o *hcloud.ServerCreateOpts) { o.Location = &hcloud.Location{Name: "ash"} })

	to := func(name string, disk bool) (*hcloud.Action, *hcloud.Response, error) {
		return api.ChangeType(ctx, s, hcloud.ServerChangeTypeOpts{
			ServerType:  &hcloud.ServerType{Name: name},
			UpgradeDisk: disk,
		})
	}
	r.refused("server_not_stopped", errorOf(to("cax21", false)))
	r.succeeds(api.Shutdown(ctx, s))
	actions := noErr(api.Action.AllFor(ctx, s, hcloud.ActionListOpts{Sort: []string{"id:desc"}}))
	assert.Equal(t, "shutdown_server", actions[0].Command)
	peer.Await(t, "the guest to stop", func() bool { return r.reload(s).Status == "off" })
	r.refused("invalid_server_type", errorOf(to("cx33", false)))
	r.succeeds(to("cax31", false))
	assert.Equal(t, hcloud.ServerStatusRunning, r.reload(s).Status)
	r.succeeds(api.Poweroff(ctx, s))
	r.succeeds(to("cax21", true))
	r.succeeds(api.Poweroff(ctx, s))
	r.refused("invalid_server_type", errorOf(to("cax11", false)))
	r.cloud.SellOut("cax41")
	r.refused("resource_unavailable", errorOf(to("cax41", false)))
	r.refusesServer("resource_unavailable", func(o *hcloud.ServerCreateOpts) { o.ServerType.Name = "cax41" })
	r.cloud.DeprecateServerType("cax21")
	r.refusesServer("invalid_input", func(o *hcloud.ServerCreateOpts) { o.ServerType.Name = "cax21" })
	retired := must(r.ServerType.GetByID(ctx, r.reload(s).ServerType.ID))
	assert.True(t, retired.Locations[0].UnavailableAfter().Before(time.Now()) && retired.Locations[0].IsDeprecated())

	exercisePlacementGroups(r, s)

	r.succeeds(api.Poweron(ctx, s))
	protection := must(api.ChangeProtection(ctx, s, hcloud.ServerChangeProtectionOpts{
		Delete:  new(true),
		Rebuild: new(true),
	}))
	r.wait(protection)
	assert.Equal(t, hcloud.ActionStatusSuccess, must(r.Action.GetByID(ctx, protection.ID)).Status)
	r.refused("protected", errorOf(api.DeleteWithResult(ctx, s)))

	prices := must(r.Pricing.Get(ctx))
	assert.Equal(t, hcloud.Price{Currency: "EUR", VATRate: "19.000000", Net: "4.0000000000", Gross: "4.7600000000"},
		prices.ServerTypes[0].Pricings[0].Monthly)
}

// exercisePlacementGroups adds a server that is powered off to a new group, and removes it again.
func exercisePlacementGroups(r fixture, s *hcloud.Server) {
	t := r.t
	ctx := r.ctx
	api := r.PlacementGroup
	g := must(api.Create(ctx, hcloud.PlacementGroupCreateOpts{Name: "g", Type: "spread"})).PlacementGroup
	must(api.Update(ctx, g, hcloud.PlacementGroupUpdateOpts{Labels: relabel()}))
	r.succeeds(r.Server.AddToPlacementGroup(ctx, s, g))
	assert.Equal(t, []int64{s.ID}, r.reload(s).PlacementGroup.Servers)
	r.succeeds(r.Server.RemoveFromPlacementGroup(ctx, s))
	assert.Empty(t, must(api.GetByID(ctx, g.ID)).Servers)
	r.ok(api.Delete(ctx, g))
	assert.Empty(t, noErr(api.All(ctx)))
}

func TestSnapshots(t *testing.T) { exerciseSnapshots(newFixture(t, Options{})) }

func exerciseSnapshots(r fixture) {
	t := r.t
	ctx := r.ctx
	api := r.Image
	s := r.server("builder", func(o *hcloud.ServerCreateOpts) { o.ServerType.Name = "cx33" })
	builder := r.cloud.Machine("builder")
	require.NoError(t, os.WriteFile(builder.Path("home/installed"), nil, 0o600))
	options := &hcloud.ServerCreateImageOpts{Type: "snapshot", Description: new("golden")}
	r.cloud.Inject(Fault{Request: "POST /servers/*/actions/create_image", FailAction: "create_image"})
	require.Error(t, r.Action.WaitFor(ctx, must(r.Server.CreateImage(ctx, s, options)).Action))
	created := must(r.Server.CreateImage(ctx, s, options))
	assert.Equal(t, hcloud.ImageStatusCreating, created.Image.Status)
	r.wait(created.Action)
	r.wait(must(r.Server.CreateImage(ctx, s, options)).Action)
	x86Snapshots := hcloud.ImageListOpts{Type: []hcloud.ImageType{"snapshot"}, Architecture: []hcloud.Architecture{"x86"}}
	assert.Len(t, noErr(api.AllWithOpts(ctx, x86Snapshots)), 2)
	must(api.Update(ctx, created.Image, hcloud.ImageUpdateOpts{Labels: relabel()}))
	assert.Len(t, noErr(api.AllWithOpts(ctx, hcloud.ImageListOpts{ListOpts: relabelled()})), 1)
	assert.Empty(t, noErr(api.AllWithOpts(ctx, hcloud.ImageListOpts{Name: "debian-11"})))
	assert.Len(t, noErr(api.AllWithOpts(ctx, hcloud.ImageListOpts{Name: "debian-11", IncludeDeprecated: true})), 2)

	from := func(serverType string) func(*hcloud.ServerCreateOpts) {
		return func(o *hcloud.ServerCreateOpts) {
			o.Image = created.Image
			o.ServerType.Name = serverType
		}
	}
	r.refusesServer("invalid_input", from("cx23"))
	r.refusesServer("invalid_input", from("cax21"))
	copied := r.server("child", from("cx33"))
	child := r.cloud.Machine("child")
	assert.FileExists(t, child.Path("home/installed"))
	assert.NotEqual(t, noErr(os.ReadFile(builder.Path(simhost.HostKeyPath))),
		noErr(os.ReadFile(child.Path(simhost.HostKeyPath))))
	assert.Equal(t, noErr(os.ReadFile(builder.Path(simhost.MachineIDPath))),
		noErr(os.ReadFile(child.Path(simhost.MachineIDPath))), "the machine ID was not reset before the snapshot")

	r.succeeds(api.ChangeProtection(ctx, created.Image, hcloud.ImageChangeProtectionOpts{Delete: new(false)}))
	r.ok(api.Delete(ctx, created.Image))
	assert.Nil(t, must(api.GetByID(ctx, created.Image.ID)))
	assert.Nil(t, r.reload(copied).Image)
}

func TestVolumes(t *testing.T) { exerciseVolumes(newFixture(t, Options{})) }

func exerciseVolumes(r fixture) {
	t := r.t
	ctx := r.ctx
	api := r.Volume
	s := r.server("holder", nil)
	r.refused("invalid_input", errorOf(api.Create(ctx, hcloud.VolumeCreateOpts{Name: "v", Size: 9, Server: s})))
	created := must(api.Create(ctx, hcloud.VolumeCreateOpts{Name: "v", Size: 10, Server: s, Format: new("xfs")}))
	r.wait(created.Action, created.NextActions[0])
	v := must(api.Update(ctx, created.Volume, hcloud.VolumeUpdateOpts{Labels: relabel()}))
	require.NoError(t, os.WriteFile(r.cloud.Machine("holder").Path(v.LinuxDevice+"/data/row"), nil, 0o600))
	r.refused("volume_already_attached", errorOf(api.Attach(ctx, v, s)))
	r.refused("service_error", deletionError(api.Delete(ctx, v)))
	r.refused("invalid_input", errorOf(api.Resize(ctx, v, 10)))
	r.succeeds(api.Resize(ctx, v, 20))
	r.remove(s)
	peer.Await(t, "the volume to be released", func() bool { return must(api.GetByID(ctx, v.ID)).Server == nil })

	s = r.server("successor", func(o *hcloud.ServerCreateOpts) { o.Volumes = []*hcloud.Volume{v} })
	assert.Equal(t, v.ID, s.Volumes[0].ID)
	assert.FileExists(t, r.cloud.Machine("successor").Path(v.LinuxDevice+"/data/row"))
	r.succeeds(api.Detach(ctx, v))
	assert.NoFileExists(t, r.cloud.Machine("successor").Path(v.LinuxDevice))
	r.cloud.Inject(Fault{Request: "POST /volumes/*/actions/attach", FailAction: "attach_volume"})
	require.Error(t, r.Action.WaitFor(ctx, must(api.Attach(ctx, v, s))))
	r.succeeds(api.ChangeProtection(ctx, v, hcloud.VolumeChangeProtectionOpts{Delete: new(false)}))
	r.ok(api.Delete(ctx, v))

	far := must(api.Create(ctx, hcloud.VolumeCreateOpts{
		Name:     "far",
		Size:     10,
		Location: must(r.Location.GetByName(ctx, "hel1")),
	}))
	r.wait(far.Action)
	r.refused("invalid_input", errorOf(api.Attach(ctx, far.Volume, s)))
	assert.Len(t, noErr(api.All(ctx)), 1)
}

func TestFloatingIPs(t *testing.T) { exerciseFloatingIPs(newFixture(t, Options{})) }

func exerciseFloatingIPs(r fixture) {
	t := r.t
	ctx := r.ctx
	api := r.FloatingIP
	s := r.server("front", nil)
	created := must(api.Create(ctx, hcloud.FloatingIPCreateOpts{Type: "ipv6", Server: s}))
	r.wait(created.Action)
	f := must(api.Create(ctx, hcloud.FloatingIPCreateOpts{
		Type:         "ipv4",
		Name:         new("f"),
		HomeLocation: &hcloud.Location{Name: "fsn1"},
	})).FloatingIP
	assert.Equal(t, "web", must(api.Update(ctx, f, hcloud.FloatingIPUpdateOpts{Description: "web"})).Description)
	r.succeeds(api.Assign(ctx, f, s))
	assert.Len(t, r.reload(s).PublicNet.FloatingIPs, 2)
	r.refused("floating_ip_assigned", errorOf(api.Assign(ctx, f, s)))
	r.refused("must_be_unassigned", deletionError(api.Delete(ctx, f)))
	r.succeeds(api.Unassign(ctx, f))
	r.succeeds(api.ChangeProtection(ctx, f, hcloud.FloatingIPChangeProtectionOpts{Delete: new(false)}))
	r.ok(api.Delete(ctx, f))
	r.remove(s)
	peer.Await(t, "the floating IP to be released", func() bool {
		return must(api.GetByID(ctx, created.FloatingIP.ID)).Server == nil
	})
	assert.Len(t, noErr(api.All(ctx)), 1)
}

func TestLimitsAndLocks(t *testing.T) {
	r := newFixture(t, Options{ActionTime: time.Hour})
	g := must(r.PlacementGroup.Create(r.ctx, hcloud.PlacementGroupCreateOpts{Name: "g", Type: "spread"})).PlacementGroup
	n := r.network("n")
	for i := range 100 {
		options := serverOptsWith(fmt.Sprint("s", i), privateOnly(n))
		if i < 10 {
			options.PlacementGroup = g
		}
		must(r.Server.Create(r.ctx, options))
	}
	r.refusesServer("placement_group_member_limit_reached", func(o *hcloud.ServerCreateOpts) { o.PlacementGroup = g })
	r.refusesServer("resource_limit_exceeded", privateOnly(n))
	last := must(r.Server.Create(r.ctx, serverOpts("last"))).Server
	r.cloud.SetServerQuota(101)
	r.refusesServer("resource_limit_exceeded", nil)

	r.refused("locked", errorOf(r.FloatingIP.Create(r.ctx, hcloud.FloatingIPCreateOpts{Type: "ipv4", Server: last})))
	must(r.Network.AddSubnet(r.ctx, n, hcloud.NetworkAddSubnetOpts{Subnet: subnet("10.0.1.0/24")}))
	r.refused("conflict", errorOf(r.Network.AddSubnet(r.ctx, n, hcloud.NetworkAddSubnetOpts{
		Subnet: subnet("10.0.2.0/24"),
	})))

	r.cloud.SetRemainingRequests(-600)
	r.refused("rate_limit_exceeded", errorOf(r.Pricing.Get(r.ctx)))
}

func TestOptionsForUndocumentedBehaviour(t *testing.T) {
	r := newFixture(t, Options{
		IgnoreShutdown:         true,
		SoldOutInAction:        true,
		ReassignFloatingIPs:    true,
		RefuseIdleActions:      true,
		UniqueNetworkNames:     true,
		OversizedPageIsInvalid: true,
	})
	s := r.server("s", nil)
	r.succeeds(r.Server.Shutdown(r.ctx, s))
	r.cloud.SellOut("cax11")
	assert.ErrorContains(t, r.Action.WaitFor(r.ctx, must(r.Server.Create(r.ctx, serverOpts("t"))).Action),
		"resource_unavailable")
	f := must(r.FloatingIP.Create(r.ctx, hcloud.FloatingIPCreateOpts{Type: "ipv4", HomeLocation: s.Location})).FloatingIP
	r.refused("service_error", errorOf(r.FloatingIP.Unassign(r.ctx, f)))
	r.succeeds(r.FloatingIP.Assign(r.ctx, f, s))
	r.succeeds(r.FloatingIP.Assign(r.ctx, f, s))
	duplicate := hcloud.NetworkCreateOpts{Name: r.network("n").Name, IPRange: cidr("10.0.0.0/16")}
	r.refused("uniqueness_error", errorOf(r.Network.Create(r.ctx, duplicate)))
	servers, response, err := r.Server.List(r.ctx, hcloud.ServerListOpts{ListOpts: hcloud.ListOpts{PerPage: 51}})
	require.NoError(t, err)
	assert.Equal(t, 25, response.Meta.Pagination.PerPage)
	require.Len(t, servers, 1)
	assert.Equal(t, hcloud.ServerStatusRunning, servers[0].Status)
}
