package spec

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
)

func TestEnrolledMachinesJoinBarriersAndServices(t *testing.T) {
	cluster := mustLoad(t, `
pools: {web: {tasks: [app]}}
servers:
  edge: {address: 192.0.2.1, tasks: [{name: os, depends_on: [{task: app, pool: web}]}]}
  db: {machine_id: db}
services: {shop: {instances: {pool: web}, port: 80}}
enrollment: {rules: {b: {pool: web}, a: {pool: web}, z: {priority: 1, pool: web}}}`, nil)
	require.Equal(t, []string{"edge", "db"}, cluster.ServerNames())
	assert.Equal(
		t,
		[]string{"z", "a", "b"},
		[]string{cluster.Enrollment.Rules[0].Name, cluster.Enrollment.Rules[1].Name, cluster.Enrollment.Rules[2].Name},
	)
	assert.Empty(t, cluster.Steps(0)[0].Awaits)
	assert.True(t, cluster.Servers[1].AwaitsEnrollment())
	before := digestOf(t, cluster)

	machines := []desired.Machine{
		{
			ID:       "2",
			Name:     "web-2",
			Address:  "192.0.2.3",
			Template: "rule:a",
		}, {ID: "1", Name: "web-1", Address: "192.0.2.2", Template: "pool:web"},
		{ID: "db", Name: "db", Address: "192.0.2.4"}, {ID: "3", Name: "old-1", Template: "rule:gone"},
	}
	next, orphans := cluster.WithMachines(machines)
	assert.Equal(t, machines[3:], orphans)
	assert.Equal(t, []string{"edge", "db", "web-2", "web-1"}, next.ServerNames())
	assert.Equal(t, "192.0.2.4", next.Servers[1].Address)
	assert.Equal(
		t,
		[]desired.Instance{{Server: "web-1", Port: 80}, {Server: "web-2", Port: 80}},
		next.Services[0].Instances,
	)
	assert.Equal(t, 2, next.Barriers[next.Steps(0)[0].Awaits[0]].Required)
	again, _ := next.WithMachines(machines)
	assert.Equal(t, digestOf(t, next), digestOf(t, again), "a worker and a command get the same desired state")
	assert.Equal(t, before, digestOf(t, cluster))
}

func TestADiskIsNeverInheritedInPart(t *testing.T) {
	cluster := mustLoad(t, `
classes: {metal: {install_plan: {target_disk_by_id: nvme-1}}}
servers:
  a: {address: a, class: metal}
  b: {address: b, class: metal, install_plan: {target_disk: /dev/sdb}}`, nil)
	assert.Equal(
		t,
		[]string{"/dev/disk/by-id/nvme-1", "/dev/sdb"},
		[]string{cluster.Servers[0].FleetNode.InstallPlan.Disk(), cluster.Servers[1].FleetNode.InstallPlan.Disk()},
	)
}

func TestInvalidFleetAndEventSettingsAreRefused(t *testing.T) {
	assertProblems(t, "%s", nil, []problemCase{
		{"servers: {a: {machine_id: x}}", "cannot phone home"},
		{"servers: {a: {address: a, machine_id: X}, b: {address: b, machine_id: x}}", "the same machine_id"},
		{"servers: {a: {address: a, pool: wbe}}\npools: {web: {count: 0}}", `unknown pool "wbe"`},
		{"servers: {a: {address: a, pool: web}}\npools: {web: {max: 0}}", "over its max of 0"},
		{"servers: {a: {address: a, pool: web}}\npools: {web: {count: 1, type: cx23}}", "makes its own servers"},
		{"servers: {a: {address: a, state: gone}}", "not one of the choices"},
		{"servers: {a: {address: a, install_plan: {target_disk: sda}}}", "is not a disk"},
		{"servers: {a: {address: a, desired_system: {flake_ref: '.#a'}}}", "nixos_configuration"},
		{"servers: {a: {address: a, desired_system: {health_check_command: 'test -e x'}}}", "list"},
		{"bootstrap_node: b", `unknown server "b"`},
		{"peer_groups: {db: {leader_port: 1, peer_offset: 64000}}\nservers: {a: {address: a}}", "is over 65535"},
		{"enrollment: {rules: {r: {match_ip_prefixes: [10.1x]}}}", "not a range"},
		{"enrollment: {rules: {r: {node_id_prefix: Web}}}", "cannot start a name"},
		{"enrollment: {rules: {r: {tasks: [nothing]}}}", `unknown task "nothing"`},
		{"servers: {a: {address: a, tasks: [{name: facts, rollback_on_failure: true}]}}", "has no rollback.sh"},
		{"events: {webhooks: {a: {url: 'https://a.test'}}}", "no secret to sign with"},
		{"events: {nats: {url: 'nats://u:p@a.test'}}", "give any login as user and secret"},
	})
}
