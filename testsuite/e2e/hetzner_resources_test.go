package e2e

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/peer"
	"github.com/slipway/slipway/testsuite/simhost"
)

const everyResource = `
hetzner:
  location: fsn1
  network: {range: 10.0.0.0/16, subnets: {front: 10.0.1.0/24, back: 10.0.2.0/24}, nat: edge}
  firewall: [{port: 2222}, {port: 443}]
floating_ips:
  front: {server: edge}
servers:
  edge:
    type: cax11
    image: debian-12
    user_data: "#cloud-config\nfinal_message: grüß $(dich)\n"
    tasks: [os]
  db:
    type: cx23
    image: debian-12
    public_ip: false
    subnet: back
    placement_group: data
    volumes: [{name: data, size: 10, mount: /srv/my data}]
    tasks: [os]`

func everyResourceName() []string {
	return []string{
		"firewalls shop-default", "floating_ips shop-front", "networks shop-network", "placement_groups shop-data-1",
		"servers shop-db", "servers shop-edge", "ssh_keys shop", "volumes shop-db-data",
	}
}

func TestEveryResourceIsPlannedCreatedAndDestroyed(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{ActionTime: 20 * time.Millisecond})
	w.serve()
	w.task("os", `[ "$SLIPWAY_SERVER" != db ] || echo "$SLIPWAY_PRIVATE_IP" >>"$SIMHOST_ROOT/srv/my data/rows"`)
	w.spec(everyResource)

	planned := w.plan()
	assert.Subset(t, planned.titles(), []string{
		"create network shop-network",
		"create firewall shop-default",
		"create placement group shop-data-1",
		"create server shop-edge",
		"create server shop-db",
		"create volume shop-db-data",
		"create floating IP shop-front",
	})
	assert.InDelta(t,
		4.50+0.50+4.00+10*0.05+3.00, planned.Cost.After, 0.001, "two servers, one address, a volume and a floating IP",
	)
	w.start("plan", "--exit-code").exits(3).prints("install os on edge", "0.00 EUR before, 12.50 EUR after")
	w.fails("apply").prints("+ create server shop-db", "there is no terminal", "add --yes")
	assert.Empty(t, writes(cloud))
	assert.Empty(t, w.status().UID, "a plan starts no cluster")

	w.ok("apply", "--yes").prints("created network shop-network", "2 created")
	assert.Equal(t, everyResourceName(), cloudResources(t, api))
	edge := serverNamed(t, api, "shop-edge")
	db := serverNamed(t, api, "shop-db")
	assert.True(t, db.PublicNet.IPv4.IsUnspecified())
	assert.Equal(t, "shop-data-1", db.PlacementGroup.Name)
	assert.Len(t, edge.PublicNet.Firewalls, 1)
	assert.Regexp(t, `^10\.0\.2\.\d+\n$`, readOnServer(t, cloud, "shop-db", "srv/my data/rows"))
	assert.Contains(t, readOnServer(t, cloud, "shop-db", simhost.RoutesPath), "via 10.0.0.1")
	assert.Contains(t, readOnServer(t, cloud, "shop-edge", simhost.RulesPath), "MASQUERADE")
	userData := base64.StdEncoding.EncodeToString([]byte("#cloud-config\nfinal_message: grüß $(dich)\n"))
	assert.Contains(t, readOnServer(t, cloud, "shop-edge", "var/lib/cloud/instance/user-data.txt"), userData)
	network := must(api.Network.GetByName(t.Context(), "shop-network"))
	assert.Equal(t, edge.PrivateNet[0].IP.String(), network.Routes[0].Gateway.String())
	ip := must(api.FloatingIP.GetByName(t.Context(), "shop-front"))
	assert.Equal(t, edge.ID, ip.Server.ID)
	assert.Contains(t, readOnServer(t, cloud, "shop-edge", simhost.AddressesPath), ip.IP.String())
	w.ok("ssh", "db", "echo through the bastion").prints("through the bastion")
	w.ok("status").prints("shop-db-data", ip.IP.String())
	w.ok("doctor")

	for kind, name := range map[string]string{
		"server":          "shop-db",
		"network":         "shop-network",
		"firewall":        "shop-default",
		"placement-group": "shop-data-1",
		"volume":          "shop-db-data",
		"floating-ip":     "shop-front",
		"ssh-key":         "shop-key-",
	} {
		startProcess(t, w.command(peer.Find(t, "hcloud"), kind, "list")).exits(0).prints(name)
	}

	w.assertNoChanges()
	before := writes(cloud)
	w.ok("apply").prints("nothing needs to change")
	w.ok("apply", "--yes")
	assert.Equal(t, before, writes(cloud))

	w.ok("destroy", "--yes").prints("Still costing money, 0.50 EUR a month", "volume shop-db-data")
	assert.Equal(t, []string{"volumes shop-db-data"}, cloudResources(t, api))
	w.ok("apply", "--yes").prints("take it back into use")
	assert.Len(t, strings.Fields(readOnServer(t, cloud, "shop-db", "srv/my data/rows")), 2,
		"the volume's data has outlived the cluster")
	w.ok("destroy", "--yes")
	w.ok("destroy", "--yes", "--delete-volumes").prints("No resource of this cluster costs money")
	assert.Empty(t, cloudResources(t, api))
}

func TestResourcesAreReconciled(t *testing.T) {
	peer.Slow(t)
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.task("os", `[ "$SLIPWAY_SERVER" != db ] || echo row >>"$SIMHOST_ROOT/srv/my data/rows"`)
	w.spec(everyResource)
	w.ok("apply", "--yes")
	volume := must(api.Volume.GetByName(t.Context(), "shop-db-data"))

	firewall := must(api.Firewall.GetByName(t.Context(), "shop-default"))
	must(api.Firewall.SetRules(t.Context(), firewall, hcloud.FirewallSetRulesOpts{Rules: firewall.Rules[:1]}))
	front := must(api.FloatingIP.GetByName(t.Context(), "shop-front"))
	awaitAction(t, api, must(api.FloatingIP.Unassign(t.Context(), front)))
	w.edit("size: 10", "size: 20")
	w.ok("apply", "--yes").prints("allow tcp 443 from anywhere", "assign to edge", "grow from 10 to 20 GB")
	assert.Len(t, must(api.Firewall.GetByID(t.Context(), firewall.ID)).Rules, 2)
	assert.Equal(t, "20", strings.TrimSpace(readOnServer(t, cloud, "shop-db", volume.LinuxDevice+"/fs-size")))
	w.assertNoChanges()

	w.edit("size: 20", "size: 15")
	w.fails("plan").prints("cannot shrink")
	w.edit("size: 15", "size: 20")

	old := serverNamed(t, api, "shop-db")
	w.ok("apply", "--yes", "--allow-destroy", "--replace", "db,edge").prints("replace server shop-db")
	assert.NotEqual(t, old.ID, serverNamed(t, api, "shop-db").ID)
	assert.Equal(t, "row\nrow\n", readOnServer(t, cloud, "shop-db", "srv/my data/rows"), "kept, and not formatted again")
	front = must(api.FloatingIP.GetByName(t.Context(), "shop-front"))
	assert.Equal(t, serverNamed(t, api, "shop-edge").ID, front.Server.ID)
	w.assertNoChanges()

	w.edit("name: data,", "name: rows,")
	w.ok("plan").prints("volume rows of db looks like a new name for data")
	w.edit("name: rows,", "name: rows, renamed_from: data,")
	w.ok("apply", "--yes")
	assert.Equal(t, "shop-db-rows", must(api.Volume.GetByID(t.Context(), volume.ID)).Name)

	w.edit("volumes: [", "x-volumes: [", "floating_ips:", "x-floating_ips:", "  firewall:", "  x-firewall:")
	w.fails("apply", "--yes").prints("delete volume shop-db-rows", "--allow-destroy")
	w.ok("apply", "--yes", "--allow-destroy")
	assert.Equal(t, []string{
		"networks shop-network", "placement_groups shop-data-1", "servers shop-db", "servers shop-edge", "ssh_keys shop",
	}, cloudResources(t, api))
	assert.Empty(t, strings.TrimSpace(readOnServer(t, cloud, "shop-db", simhost.MountsPath)))
	assert.Empty(t, strings.TrimSpace(readOnServer(t, cloud, "shop-edge", simhost.AddressesPath)))
	w.assertNoChanges()
}

func TestProtectionHoldsAtHetznerToo(t *testing.T) {
	w, _, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.pool(1, "protect: true, volumes: [{name: data, size: 10, protect: true}]")
	w.ok("apply", "--yes")
	_, _, err := api.Server.DeleteWithResult(t.Context(), serverNamed(t, api, "shop-web-1"))
	require.True(t, hcloud.IsError(err, hcloud.ErrorCodeProtected), "%v", err)
	w.fails("destroy", "--yes").prints("protect is set on web-1")
	w.fails("apply", "--yes", "--allow-destroy", "--replace", "web-1").prints("protect is set on web-1")
	w.pool(0, "")
	w.fails("apply", "--yes", "--allow-destroy").prints("web-1 has left the spec, but protect is set")

	w.pool(1, "volumes: [{name: data, size: 10, protect: true}]")
	w.fails("apply", "--yes").prints("lift the protection of server shop-web-1", "--allow-destroy")
	w.ok("apply", "--yes", "--allow-destroy").prints("lift its protection")
	w.ok("destroy", "--yes", "--delete-volumes").prints("it is protected")
	assert.Equal(t, []string{"volumes shop-web-1-data"}, cloudResources(t, api))
}

func TestFloatingIPsMove(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.spec(`
hetzner: {location: fsn1}
floating_ips: {front: {pool: web}}
pools: {web: {count: 2, type: cx23, image: debian-12}}
servers: {spare: {type: cx23, image: debian-12}}`)
	w.ok("apply", "--yes")
	holder := func() string {
		return decode[struct {
			IPs []struct{ Server string } `json:"floating_ips"`
		}](w.ok("fip", "list", "--json")).IPs[0].Server
	}
	address := must(api.FloatingIP.GetByName(t.Context(), "shop-front")).IP.String()
	assert.Equal(t, "web-1", holder())
	assert.Contains(t, readOnServer(t, cloud, "shop-web-2", simhost.AddressesPath), address, "ready for a failover")

	w.ok("fip", "assign", "front", "web-2")
	assert.Equal(t, "web-2", holder())
	w.assertNoChanges()

	w.ok("fip", "assign", address, "spare")
	assert.Contains(t, readOnServer(t, cloud, "shop-spare", simhost.AddressesPath), address)
	w.ok("fip", "unassign", "front")
	assert.Empty(t, holder())
	w.fails("fip", "assign", "frnot", "web-1").prints(`no floating IP "frnot"`, "front")
	w.start("fip", "assign", "front", "web-9").exits(2).prints(`no server "web-9"`)
}

func TestDestroyNamesWhatBlocksItAndResumes(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.pool(2, "")
	w.edit("location: fsn1", "location: fsn1, network: 10.0.0.0/16, firewall: [{port: 2222}]")
	w.ok("apply", "--yes")
	foreign := w.foreignServer(api, "foreign")
	network := must(api.Network.GetByName(t.Context(), "shop-network"))
	attach := must(api.Server.AttachToNetwork(t.Context(), foreign, hcloud.ServerAttachToNetworkOpts{Network: network}))
	awaitAction(t, api, attach)

	cloud.Inject(hcloudsim.Fault{Request: "DELETE /servers/*", Code: "forbidden"})
	w.fails("destroy", "--yes").prints("1 of 2 servers failed", "Still costing money, 4.50 EUR")
	w.fails("destroy", "--yes").prints("network shop-network is still used by server foreign")
	assert.Equal(t, []string{"networks shop-network", "servers foreign", "ssh_keys shop"}, cloudResources(t, api))
	assert.False(t, w.status().Destroyed)

	detach := hcloud.ServerDetachFromNetworkOpts{Network: network}
	awaitAction(t, api, must(api.Server.DetachFromNetwork(t.Context(), foreign, detach)))
	w.ok("destroy", "--yes")
	assert.Equal(t, []string{"servers foreign"}, cloudResources(t, api))
	assert.True(t, w.status().Destroyed)
}

func TestAFloatingIPMovesOnlyToAServerThatWorks(t *testing.T) {
	w, cloud, api := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.task("os", `[ -e "$T/fixed" ]`)
	w.spec(`
hetzner: {location: fsn1, network: {range: 10.0.0.0/16, nat: old}}
floating_ips: {front: {server: old}}
servers:
  old: {type: cx23, image: debian-12}`)
	w.ok("apply", "--yes")
	address := func() *hcloud.FloatingIP { return must(api.FloatingIP.GetByName(t.Context(), "shop-front")) }
	w.edit(
		"server: old", "server: new",
		"servers:", "servers:\n  new: {type: cx23, image: debian-12, tasks: [os]}",
		", nat: old", "",
	)
	cloud.Inject(hcloudsim.Fault{Request: "POST /networks/*/actions/delete_route", Code: "forbidden"})
	w.fails("apply", "--yes").prints("forbidden")
	w.fails("apply", "--yes").prints("remove the default route", "os failed")
	assert.Empty(t,
		must(api.Network.GetByName(t.Context(), "shop-network")).Routes, "a removal that failed is not forgotten",
	)
	assert.Equal(t, serverNamed(t, api, "shop-old").ID, address().Server.ID)
	assert.Contains(t, readOnServer(t, cloud, "shop-old", simhost.AddressesPath), address().IP.String())
	w.release("fixed")
	w.ok("apply", "--yes")
	assert.Equal(t, serverNamed(t, api, "shop-new").ID, address().Server.ID)
}

func TestDestroyCanForgetServersThatItCannotDelete(t *testing.T) {
	w, _, api := withCloud(t, hcloudsim.Options{Projects: map[string]string{token: "main", "next": "other"}})
	w.serve()
	w.pool(2, "")
	w.ok("apply", "--yes")
	unlabelled := serverNamed(t, api, "shop-web-1")
	must(api.Server.Update(t.Context(), unlabelled, hcloud.ServerUpdateOpts{Labels: map[string]string{}}))
	w.ok("destroy", "--yes", "--server", "web-1").prints("only forgotten")
	w.with("HCLOUD_TOKEN=next").fails("destroy", "--yes").prints("destroy --force")
	w.with("HCLOUD_TOKEN=next").ok("destroy", "--yes", "--force")
	assert.True(t, w.status().Destroyed)
	assert.Len(t, cloudServers(t, api), 2)
}
