package desired

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/task/dag"
)

func newFleet() *Cluster {
	specKey := hostkey.Trust{Source: "in the spec", Keys: []hostkey.Key{"spec key"}}
	return &Cluster{
		Servers: []Server{
			{Host: Host{Name: "db", FleetNode: FleetNode{MachineID: "db-id"}}},
			{Host: Host{
				Name:      "nas",
				Address:   "192.0.2.1",
				FleetNode: FleetNode{MachineID: "nas-id"},
				SSH:       SSH{Login: Login{Trust: specKey}},
			}},
		},
		Barriers: []Barrier{{Task: "app", RequiresAll: true}},
		Services: Services{{Name: "shop"}},
		Enrollment: &Enrollment{Templates: []ServerTemplate{{
			Server:    Server{Host: Host{Name: PoolTemplate("web"), Node: &KubeadmNode{Task: "kubeadm"}}},
			Barriers:  []int{0},
			Instances: map[string]Instance{"shop": {Port: 80}},
		}}},
	}
}

func TestMachinesFromATemplateJoinItsBarriersAndServices(t *testing.T) {
	fleet := newFleet()
	machines := []Machine{
		{ID: "2", Name: "web-2", Template: "pool:web"},
		{ID: "1", Name: "web-1", Template: "pool:web"},
	}

	enrolled, orphans := fleet.WithMachines(machines)

	assert.Empty(t, orphans)
	require.Equal(t, []string{"db", "nas", "web-2", "web-1"}, enrolled.ServerNames())
	assert.Equal(t, "web-2", enrolled.Servers[2].Node.Name)
	assert.Equal(t, Barrier{Task: "app", Servers: []int{2, 3}, Required: 2, RequiresAll: true}, enrolled.Barriers[0])
	assert.Equal(t, []Instance{{Server: "web-1", Port: 80}, {Server: "web-2", Port: 80}}, enrolled.Services[0].Instances)
	assert.Equal(t, newFleet(), fleet, "the original is not changed")

	fewer, _ := enrolled.WithMachines(machines[1:])
	assert.Equal(t, []string{"db", "nas", "web-1"}, fewer.ServerNames())
	assert.Equal(t, 1, fewer.Barriers[0].Required)
	assert.Len(t, fewer.Services[0].Instances, 1)
}

func TestAMachineFillsInOnlyWhatTheSpecLeavesOpen(t *testing.T) {
	enrolled, _ := newFleet().WithMachines([]Machine{
		{ID: "db-id", Name: "node-7", Address: "192.0.2.7", HostKey: "reported key"},
		{ID: "nas-id", Name: "nas", Address: "192.0.2.8", HostKey: "reported key"},
	})

	db := enrolled.FindServer("db")
	assert.Equal(t, "192.0.2.7", db.Address)
	assert.Equal(t, "node-7", db.RenamedFrom)
	assert.True(t, db.TrustsEnrolledKey())

	nas := enrolled.FindServer("nas")
	assert.Equal(t, newFleet().Servers[1], *nas)

	withoutMachines, _ := enrolled.WithMachines(nil)
	assert.True(t, withoutMachines.FindServer("db").AwaitsEnrollment())
}

func TestMachinesThatAreLeftOut(t *testing.T) {
	for name, test := range map[string]struct {
		machine  Machine
		isOrphan bool
	}{
		"its template has left the spec": {Machine{ID: "1", Name: "old-1", Template: "rule:gone"}, true},
		"its entry has left the spec":    {Machine{ID: "1", Name: "old-1"}, false},
		"another server has its name":    {Machine{ID: "1", Name: "nas", Template: "pool:web"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			enrolled, orphans := newFleet().WithMachines([]Machine{test.machine})
			assert.Equal(t, []string{"db", "nas"}, enrolled.ServerNames())
			assert.Equal(t, test.isOrphan, len(orphans) == 1)
		})
	}
}

func TestWithoutUnenrolledKeepsServersThatHaveLeftTheSpec(t *testing.T) {
	var all dag.Set
	for i := range 3 {
		all.Add(i)
	}

	selected := newFleet().WithoutUnenrolled(all, 3)
	assert.Equal(t, []bool{false, true, true}, []bool{selected.Has(0), selected.Has(1), selected.Has(2)})
}

func TestInstallPlanPrefersTheDisksID(t *testing.T) {
	for install, want := range map[InstallPlan]string{
		{}:                       "",
		{TargetDisk: "/dev/sda"}: "/dev/sda",
		{TargetDisk: "/dev/sda", TargetDiskByID: "nvme-1"}: "/dev/disk/by-id/nvme-1",
		{TargetDiskByID: "/dev/disk/by-path/a"}:            "/dev/disk/by-path/a",
	} {
		assert.Equal(t, want, install.Disk())
	}
}
