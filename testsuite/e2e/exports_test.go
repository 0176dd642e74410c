package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/testsuite/peer"
)

const nixDefinition = `{
  "name": "lab", "bootstrapNode": null, "bootstrap": {"initialPeers": ["node02", "node01"]},
  "bgp": {"asn": 64512}, "generated": {"x": 1},
  "nodes": {
    "node02": {"ip": "2001:db8::2", "role": "control-plane", "raftPort": 2390, "apiPort": 2400,
      "services": [], "metadata": {}, "machineId": null},
    "node01": {"ip": "192.0.2.1", "role": "control-plane", "services": ["flaredb", "chainfire"],
      "metadata": {"rack": "007", "on": "true"}, "colour": "red"},
    "work01": {"ip": "192.0.2.9", "role": "worker", "pool": "general", "failureDomain": "a",
      "machineId": "abc", "state": "active",
      "installPlan": {"targetDiskById": "/dev/disk/by-id/x", "targetDisk": null},
      "desiredSystem": {"flakeRef": "github:o/r", "healthCheckCommand": [], "rollbackOnFailure": false}}
  },
  "deployer": {
    "clusterId": "lab-1", "environment": "dev",
    "nodeClasses": {"linux": {"description": "Plain", "roles": ["worker", "storage"], "labels": {"tier": "a"},
      "installPlan": {"nixosConfiguration": "base"}}},
    "pools": {"general": {"nodeClass": "linux", "minSize": 1, "maxSize": 9, "labels": {}},
      "idle": {"minSize": 2}},
    "enrollmentRules": {"racks": {"priority": -1, "matchIpPrefixes": ["192.0.2."],
      "pool": "general", "nodeIdPrefix": "work"}}
  }
}`

func TestANixDefinitionIsImportedAndExported(t *testing.T) {
	w := newWorkstation(t)
	w.write("cluster.json", nixDefinition)
	w.ok("init", "--from-nix", "cluster.json").prints("Dropped generated", "Dropped nodes.node01.colour")
	w.serve()
	assert.JSONEq(t, `{
"node_id": "node01", "node_role": "control-plane", "cluster_name": "lab", "bootstrap": false,
"leader_url": "http://[2001:db8::2]:8081", "raft_addr": "192.0.2.1:2380",
"initial_peers": [{"id": "node01", "addr": "192.0.2.1:2380"}, {"id": "node02", "addr": "[2001:db8::2]:2390"}],
"services": ["chainfire", "flaredb"], "metadata": {"on": "true", "rack": "007"}, "bgp_asn": 64512,
"chainfire_leader_url": "http://[2001:db8::2]:8081", "chainfire_peers": ["192.0.2.1:2379", "[2001:db8::2]:2400"],
"flaredb_leader_url": "http://[2001:db8::2]:8082", "flaredb_peers": ["192.0.2.1:2479", "[2001:db8::2]:2500"]}`,
		w.ok("export", "node-config", "node01").stdout.String(),
	)
	w.ok("export", "node-config", "node01", "--bootstrap-node", "node01").prints(`"bootstrap": true`)
	w.start("export", "node-config", "node01", "--bootstrap-node", "node3").exits(2).
		prints(`the bootstrap node "node3" is no server`)
	assert.JSONEq(t, `{
"cluster": {"cluster_id": "lab-1", "environment": "dev"},
"nodes": [
  {"node_id": "node01", "hostname": "node01", "ip": "192.0.2.1", "roles": ["control-plane"], "labels": {}},
  {"node_id": "node02", "hostname": "node02", "ip": "2001:db8::2", "roles": ["control-plane"], "labels": {}},
  {"node_id": "work01", "hostname": "work01", "ip": "192.0.2.9", "roles": ["storage", "worker"],
   "labels": {"tier": "a"}, "machine_id": "abc", "pool": "general", "node_class": "linux", "failure_domain": "a",
   "install_plan": {"nixos_configuration": "base", "target_disk_by_id": "/dev/disk/by-id/x"}, "state": "active",
   "desired_system": {"node_id": "work01", "flake_ref": "github:o/r",
     "health_check_command": [], "rollback_on_failure": false}}],
"node_classes": [{"name": "linux", "description": "Plain", "install_plan": {"nixos_configuration": "base"},
  "roles": ["storage", "worker"], "labels": {"tier": "a"}}],
"pools": [{"name": "general", "node_class": "linux", "min_size": 1, "max_size": 9, "labels": {}},
  {"name": "idle", "min_size": 2, "labels": {}}],
"enrollment_rules": [{"name": "racks", "priority": -1, "match_labels": {}, "match_ip_prefixes": ["192.0.2."],
  "pool": "general", "labels": {}, "services": [], "ssh_authorized_keys": [], "node_id_prefix": "work"}],
"services": [], "instances": [], "mtls_policies": []}`, w.ok("export", "cluster-state").stdout.String())
}

func TestAnsibleAndSSHReadTheExports(t *testing.T) {
	w := withHost(t).with("LC_ALL=C.UTF-8", "ANSIBLE_SSH_ARGS=-F /dev/null")
	peer.Find(t, "ansible-inventory")
	w.serve()
	w.task("peers", `cp "$SLIPWAY_NODE_CONFIG" "$T/given.json"`)
	w.write("tasks/peers/task.yaml", "on_change: install")
	w.spec(`
servers:
  web-1: {@HOST@, role: control-plane, labels: {tier: front}, metadata: {note: '{{ 6 * 7 }}'}, tasks: [peers]}`)
	w.ok("apply", "--yes")
	w.shell(documented(t, "reference/fleets", "Exports")).exits(0).
		prints("@role_control_plane", "@label_tier_front", "web-1")
	assert.JSONEq(t, w.read("web-1.json"), w.read("trace/given.json"))
	w.write("play.yaml", `
- hosts: all
  gather_facts: false
  tasks:
    - raw: "true"
    - debug: {var: slipway_metadata.note}`)
	w.shell("ansible-playbook -i inventory.json play.yaml").exits(0).prints("{{ 6 * 7 }}")

	w.edit("name: shop", "name: shop\nleader_port: 9000")
	assert.Len(t, w.startedBy(0, "apply", "--yes"), 1, "a task that reads the file has changed when that has")
	w.host.ChangeHostKey()
	w.shell("ssh -F ssh_config web-1 true").exits(255).prints("Host key verification failed")
}
