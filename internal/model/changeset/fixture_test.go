package changeset

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/spec"
)

// The IDs in a test project. Servers have the IDs 1, 2 and so on, in the order of the applied spec.
const (
	networkID         = 100
	firstFirewallID   = 200
	firstGroupID      = 300
	firstVolumeID     = 400
	firstFloatingIPID = 500
	sshKeyID          = 600
	debianImageID     = 700
	foreignServerID   = 900
)

const euro inventory.Money = 1_000_000

// webSpec is the spec that most tests edit.
const webSpec = `hetzner: {location: fsn1}
pools: {web: {count: 2, type: cx23, image: debian-12, tasks: [os]}}`

func testOwner() ownership.Owner { return ownership.Owner{Cluster: "shop", UID: "u", Epoch: 1} }

// ownResource returns a resource of the cluster, with the cluster's prefix before its name.
func ownResource(id int64, name string) inventory.Resource {
	return inventory.Resource{ID: id, Name: "shop-" + name, Labels: testOwner().Labels(nil, nil, nil)}
}

// protectedIf returns the resource as Slipway leaves it when the spec sets protect, or does not.
func protectedIf(protect bool, resource inventory.Resource) inventory.Resource {
	resource.Protected = protect
	resource.Labels = testOwner().Labels(resource.Labels, nil, ownership.ProtectionLabels(protect))
	return resource
}

func otherClusterLabels() map[string]string {
	return ownership.Owner{Cluster: "blog", UID: "b", Epoch: 1}.Labels(nil, nil, nil)
}

// markKept makes a resource one that the destroy of an earlier cluster of the same name has kept.
func markKept(resource *inventory.Resource) {
	resource.Labels[ownership.LabelUID] = "destroyed"
	resource.Labels[ownership.LabelKept] = "true"
}

func edited(source string, oldAndNew ...string) string {
	return strings.NewReplacer(oldAndNew...).Replace(source)
}

// loadSpec resolves a spec of the cluster shop. It can use the task os, and the task app, which has an update.sh.
func loadSpec(t *testing.T, source string) *desired.Cluster {
	t.Helper()
	dir := t.TempDir()
	files := map[string]string{
		"tasks/os/install.sh":  "",
		"tasks/app/install.sh": "install",
		"tasks/app/update.sh":  "update",
		"cluster.yaml":         "name: shop\nssh: {port: 22}\n" + source,
	}
	for name, content := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	}

	loaded, err := spec.Load(spec.Options{}, filepath.Join(dir, "cluster.yaml"))
	require.NoError(t, err)
	return &loaded.Desired
}

// newInput returns the input of an apply that takes a cluster from one spec to another. The project and the state
// are exactly as a successful apply of the first spec leaves them. An empty first spec stands for a new cluster.
func newInput(t *testing.T, before, after string) Input {
	t.Helper()
	applied := &desired.Cluster{}
	if before != "" {
		applied = loadSpec(t, before)
	}
	return newInputFor(t, applied, loadSpec(t, after))
}

func newInputFor(t *testing.T, applied, want *desired.Cluster) Input {
	t.Helper()
	in := Input{
		Operation:    cluster.Apply,
		WholeCluster: true,
		State:        cluster.State{Owner: testOwner(), Generation: 1},
		Applied:      applied,
		Desired:      want,
		Project:      emptyProject(),
	}
	addSharedResources(&in)
	records := map[string]ServerRecord{}
	for i, server := range applied.Servers {
		records[server.Name] = addServer(&in, int64(i+1), server)
	}
	addFloatingIPs(&in)

	var err error
	var renames []cluster.Rename
	in.State.Roster, _, err = in.State.NextRoster(applied)
	require.NoError(t, err)
	in.Roster, renames, err = in.State.NextRoster(want)
	require.NoError(t, err)
	for _, rename := range renames {
		records[rename.To] = records[rename.From]
	}
	for i, member := range in.Roster {
		in.Selected.Add(i)
		in.Records = append(in.Records, records[member.Name])
	}
	return in
}

// emptyProject returns a project that holds nothing but the login key, which someone else has uploaded.
func emptyProject() *inventory.Inventory {
	serverType := func(name, architecture string, disk int, price inventory.Money) inventory.ServerType {
		return inventory.ServerType{
			Resource:     inventory.Resource{Name: name},
			Architecture: architecture,
			Disk:         disk,
			Locations:    []string{"fsn1", "nbg1", "ash"},
			Prices:       map[string]inventory.Money{"fsn1": price, "nbg1": price, "ash": price},
		}
	}
	return &inventory.Inventory{
		Catalogue: inventory.Catalogue{
			Types: []inventory.ServerType{
				serverType("cx13", "x86", 20, 3*euro),
				serverType("cx23", "x86", 40, 4*euro),
				serverType("cx33", "x86", 80, 7*euro),
				serverType("cax11", "arm", 40, 5*euro),
			},
			Zones:            map[string]string{"fsn1": "eu", "nbg1": "eu", "ash": "us"},
			Currency:         "EUR",
			IPv4Prices:       map[string]inventory.Money{"fsn1": euro},
			FloatingIPPrices: map[[2]string]inventory.Money{{"ipv4", "fsn1"}: 3 * euro},
			VolumePricePerGB: euro / 10,
			ImagePricePerGB:  euro / 100,
		},
		Images: []inventory.Image{{
			Resource:     inventory.Resource{ID: debianImageID, Name: "debian-12"},
			Architecture: "x86",
			Available:    true,
		}},
		SSHKeys: []inventory.SSHKey{{
			Resource:    inventory.Resource{ID: sshKeyID, Name: "borrowed"},
			Fingerprint: hostkey.Key("").LegacyFingerprint(),
		}},
	}
}

func addSharedResources(in *Input) {
	for i, firewall := range in.Applied.Hetzner.Firewalls {
		in.Project.Firewalls = append(in.Project.Firewalls, inventory.Firewall{
			Resource: ownResource(int64(firstFirewallID+i), firewall.Name),
			Rules:    firewall.Rules,
		})
	}

	network := in.Applied.Hetzner.Network
	if network == nil {
		return
	}
	in.Project.Networks = []inventory.Network{{
		Resource: ownResource(networkID, desired.NetworkName),
		Range:    network.Range,
		Subnets:  slices.Clone(network.Subnets),
		Zone:     "eu",
	}}
	for _, subnet := range network.Subnets {
		in.State.Resources.Put(cluster.Resource{Kind: inventory.KindSubnet, Name: subnet.String()})
	}
	if network.NAT != "" {
		in.State.Resources.Put(cluster.Resource{Kind: inventory.KindRoute, Name: "0.0.0.0/0"})
	}
}

// addServer adds a server of the applied spec to the project, and returns what the state records of it.
func addServer(in *Input, id int64, server desired.Server) ServerRecord {
	record := ServerRecord{Host: server.Host, Address: server.Address, Dir: "/var/lib/slipway"}
	for _, index := range server.Tasks {
		task := in.Applied.Tasks[index]
		record.Entries = append(record.Entries, ledger.Entry{
			Task:    task.Name,
			State:   ledger.Completed,
			Version: ledger.Version{Content: task.Content},
			Origin:  ledger.Origin{Desired: "applied"},
		})
	}
	if server.Node != nil {
		record.NodeVersion = server.Node.Version
	}
	if server.Hetzner == nil {
		return record
	}

	serverType := in.Project.FindType(server.Hetzner.Type)
	live := inventory.Server{
		Resource:     protectedIf(server.Protect, ownResource(id, server.Name)),
		Status:       "running",
		Type:         serverType.Name,
		Architecture: serverType.Architecture,
		Disk:         serverType.Disk,
		Location:     server.Hetzner.Location,
		Image:        server.Hetzner.Image,
		Price:        serverType.Prices["fsn1"],
	}
	live.Labels = testOwner().Labels(live.Labels, nil, server.Labels)
	if !server.Hetzner.PrivateOnly {
		live.IPv4 = fmt.Sprintf("192.0.2.%d", id)
	}
	attachToSharedResources(in, &live, server)
	in.Project.Servers = append(in.Project.Servers, live)

	record.HetznerID = id
	record.HetznerName = live.Name
	record.HetznerLabels = server.Labels
	record.PublicIP = live.IPv4
	record.PrivateIP = live.PrivateIP(networkID)
	record.Volumes = addVolumes(in.Project, id, server)
	return record
}

func attachToSharedResources(in *Input, live *inventory.Server, server desired.Server) {
	project := in.Project
	if len(project.Networks) > 0 {
		network := &project.Networks[0]
		octets := server.Hetzner.Subnet.Addr().As4()
		octets[3] += byte(1 + live.ID)
		address := netip.AddrFrom4(octets)
		live.Networks = []inventory.Attachment{{Network: networkID, IP: address}}
		network.Servers = append(network.Servers, live.ID)
		if in.Applied.Hetzner.Network.NAT == server.Name {
			network.DefaultRoute = address
		}
	}

	firewall := inventory.ByName(project.Firewalls, "shop-"+server.Hetzner.Firewall)
	if firewall != nil {
		firewall.Servers = append(firewall.Servers, live.ID)
	}

	if server.Hetzner.PlacementGroup != "" {
		shard := ownResource(int64(firstGroupID+len(project.PlacementGroups)), server.Hetzner.PlacementGroup+"-1")
		if inventory.ByName(project.PlacementGroups, shard.Name) == nil {
			project.PlacementGroups = append(project.PlacementGroups, inventory.PlacementGroup{Resource: shard})
		}
		group := inventory.ByName(project.PlacementGroups, shard.Name)
		group.Servers = append(group.Servers, live.ID)
		live.PlacementGroup = group.ID
	}
}

func addVolumes(project *inventory.Inventory, serverID int64, server desired.Server) []cluster.Resource {
	var recorded []cluster.Resource
	for _, want := range server.Hetzner.Volumes {
		resource := ownResource(int64(firstVolumeID+len(project.Volumes)), desired.VolumeName(server.Name, want.Name))
		resource.Labels[ownership.LabelServer] = server.Name
		project.Volumes = append(project.Volumes, inventory.Volume{
			Resource: protectedIf(want.Protect, resource),
			Size:     want.Size,
			Location: server.Hetzner.Location,
			Format:   want.Format,
			Server:   serverID,
		})
		recorded = append(recorded, cluster.Resource{Kind: inventory.KindVolume, Name: resource.Name, ID: resource.ID})
	}
	return recorded
}

func addFloatingIPs(in *Input) {
	for i, want := range in.Applied.Hetzner.FloatingIPs {
		ip := inventory.FloatingIP{
			Resource: protectedIf(want.Protect, ownResource(int64(firstFloatingIPID+i), want.Name)),
			Type:     want.Type,
			Address:  fmt.Sprintf("198.51.100.%d", i+1),
			Location: want.Location,
		}
		if len(want.Servers) > 0 {
			ip.Server = inventory.ByName(in.Project.Servers, "shop-"+want.Servers[0]).ID
		}
		in.Project.FloatingIPs = append(in.Project.FloatingIPs, ip)
		in.State.Resources.Put(cluster.Resource{Kind: inventory.KindFloatingIP, Name: ip.Name, ID: ip.ID})
	}
}

// goldenImage returns a build of an image of the cluster. A higher ID is a newer build.
func goldenImage(id int64, name string) inventory.Image {
	labels := testOwner().Labels(nil, nil, map[string]string{ownership.LabelImage: name})
	return inventory.Image{
		Resource:     inventory.Resource{ID: id, Labels: labels},
		Architecture: "x86",
		Available:    true,
		Created:      time.Unix(60*id, 0),
		Size:         2,
	}
}

// The functions below change an input. Tables list them in their given column.

type option = func(*Input)

// selecting narrows the request to some servers, as --server does.
func selecting(names ...string) option {
	return func(in *Input) {
		in.WholeCluster = false
		in.Selected = nil
		for _, name := range names {
			in.Selected.Add(slices.Index(cluster.Names(in.Roster), name))
		}
	}
}

// operation changes the request's operation. Only some operations have a desired state.
func operation(op cluster.Operation) option {
	return func(in *Input) {
		in.Operation = op
		if !op.WorksFromDesired() {
			in.Desired = nil
			in.Applied = nil
		}
	}
}

func destroying(in *Input) { operation(cluster.Destroy)(in) }

func forcing(in *Input) { in.Force = true }

func replacing(names ...string) option {
	return func(in *Input) { in.Replace = names }
}

// withEmptyState loses the state, and leaves the project as it is.
func withEmptyState(in *Input) {
	in.State = cluster.State{Owner: ownership.Owner{Cluster: "shop", UID: "new", Epoch: 1}}
	in.Applied = nil
	in.Records = make([]ServerRecord, len(in.Roster))
}

// deletedByHand takes a server out of the project, and leaves the state as it is.
func deletedByHand(id int64) option {
	return func(in *Input) {
		in.Project.Servers = slices.DeleteFunc(in.Project.Servers, func(s inventory.Server) bool { return s.ID == id })
		for i := range in.Project.Firewalls {
			firewall := &in.Project.Firewalls[i]
			firewall.Servers = slices.DeleteFunc(firewall.Servers, func(member int64) bool { return member == id })
		}
	}
}

func withForeignServer(in *Input) {
	foreign := inventory.Server{Resource: inventory.Resource{ID: foreignServerID, Name: "theirs"}, Price: euro}
	in.Project.Servers = append(in.Project.Servers, foreign)
}

func withImages(images ...inventory.Image) option {
	return func(in *Input) { in.Project.Images = append(in.Project.Images, images...) }
}
