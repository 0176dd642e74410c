package exports

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
)

// fleet has two control planes, and a worker whose address the desired state lacks.
func fleet() *desired.Cluster {
	return &desired.Cluster{
		Name: "shop",
		Servers: []desired.Server{
			{Host: desired.Host{Name: "cp-2", Role: desired.RoleControlPlane, Address: "2001:db8::2"}},
			{
				Host: desired.Host{
					Name:           "cp-1",
					Role:           desired.RoleControlPlane,
					Address:        "192.0.2.1",
					PrivateAddress: "10.0.0.1",
				},
			},
			{Host: desired.Host{Name: "web", Role: "worker"}},
		},
		Fleet: desired.Fleet{PeerGroups: []desired.PeerGroup{{Name: "iam", LeaderPort: 9000, Offset: 100}}},
	}
}

func toJSON[T any](t *testing.T, value T) string {
	t.Helper()
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return string(encoded)
}

// Tasks' input hashes cover these bytes, so even the order of the fields matters.
func TestNodeConfigListsPeersAndPeerGroups(t *testing.T) {
	config, err := NodeConfigOf(fleet(), Addresses{"web": "10.0.0.3"}, 2, "")
	require.NoError(t, err)

	want := `{"node_id":"web","node_role":"worker","cluster_name":"shop","bootstrap":false,` +
		`"leader_url":"http://10.0.0.1:8081","raft_addr":"10.0.0.3:2380",` +
		`"initial_peers":[{"id":"cp-1","addr":"10.0.0.1:2380"},{"id":"cp-2","addr":"[2001:db8::2]:2380"}],` +
		`"services":[],"metadata":{},` +
		`"iam_leader_url":"http://10.0.0.1:9000","iam_peers":["10.0.0.1:2479","[2001:db8::2]:2479"]}`
	assert.Equal(t, want, toJSON(t, config))
}

func TestWhichServerIsTheBootstrapNode(t *testing.T) {
	for name, test := range map[string]struct {
		fleet    desired.Fleet
		override string
		want     string
		wantErr  string
	}{
		"the first control plane by name": {want: "http://10.0.0.1:8081"},
		"the first initial peer": {
			fleet: desired.Fleet{InitialPeers: []string{"web"}},
			want:  "http://10.0.0.3:8081",
		},
		"bootstrap_node before the peers": {
			fleet: desired.Fleet{BootstrapNode: "cp-2", InitialPeers: []string{"web"}},
			want:  "http://[2001:db8::2]:8081",
		},
		"the override before all": {
			fleet:    desired.Fleet{BootstrapNode: "cp-2"},
			override: "web",
			want:     "http://10.0.0.3:8081",
		},
		"an unknown name": {override: "wep", wantErr: `did you mean "web"?`},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := fleet()
			cluster.Fleet = test.fleet
			config, err := NodeConfigOf(cluster, Addresses{"web": "10.0.0.3"}, 0, test.override)
			assert.Equal(t, test.want, config.LeaderURL)
			if test.wantErr == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, test.wantErr)
			}
		})
	}
}

func TestAMissingAddressLeavesOnlyTheNodesOwnConfig(t *testing.T) {
	cluster := fleet()
	cluster.Servers[0].Address = ""

	config, err := NodeConfigOf(cluster, nil, 1, "")
	require.ErrorContains(t, err, "cp-2 has no address yet")
	want := `{"node_id":"cp-1","node_role":"control-plane","cluster_name":"shop","bootstrap":true,` +
		`"raft_addr":"10.0.0.1:2380","initial_peers":[],"services":[],"metadata":{}}`
	assert.Equal(t, want, toJSON(t, config))
}

func TestClusterStateIsSortedAndHasNoNulls(t *testing.T) {
	cluster := fleet()
	cluster.Services = []desired.Service{{Name: "api", Instances: []desired.Instance{{Server: "cp-1", Port: 80}}}}

	assert.JSONEq(t, `{
		"cluster": {"cluster_id": "shop"},
		"nodes": [
			{"node_id": "cp-1", "hostname": "cp-1", "ip": "10.0.0.1", "roles": ["control-plane"], "labels": {}},
			{"node_id": "cp-2", "hostname": "cp-2", "ip": "2001:db8::2", "roles": ["control-plane"], "labels": {}},
			{"node_id": "web", "hostname": "web", "roles": ["worker"], "labels": {}}
		],
		"node_classes": [], "pools": [], "enrollment_rules": [], "mtls_policies": [],
		"services": [{"name": "api"}],
		"instances": [{"instance_id": "api/cp-1", "service": "api", "node_id": "cp-1", "ip": "10.0.0.1", "port": 80}]
	}`, toJSON(t, ClusterStateOf(cluster, nil)))
}

func loginBehindBastion() Login {
	login := Login{
		Address:   "fe80::1%eth0",
		KeyFile:   `/keys/{a} "50%"`,
		HostKey:   "ssh-ed25519 AAAA",
		ProxyJump: "root@192.0.2.1:22",
	}
	login.Name = "web"
	login.Role = "worker"
	login.Labels = map[string]string{"app.io/tier": "front"}
	login.SSH.User = "deploy"
	login.SSH.Port = 2222
	login.SSH.Bastion = &desired.Bastion{Server: "gateway"}
	return login
}

func TestSSHConfigQuotesValuesAndPinsTheHostKey(t *testing.T) {
	var out strings.Builder
	WriteSSHConfig(&out, []Login{loginBehindBastion()})
	assert.Equal(t, `Host web
  HostName fe80::1%%eth0
  User "deploy"
  Port 2222
  IdentityFile "/keys/{a} \"50%%\""
  ProxyJump gateway
  HostKeyAlias web
  KnownHostsCommand /usr/bin/env echo web ssh-ed25519 AAAA
  UserKnownHostsFile /dev/null
  StrictHostKeyChecking yes

`, out.String())
}

func TestAnsibleInventoryGroupsHostsAndMarksBracesAsUnsafe(t *testing.T) {
	login := loginBehindBastion()
	login.HostKey = ""

	assert.JSONEq(t, `{"all": {
		"hosts": {"web": {
			"ansible_host": "fe80::1%eth0", "ansible_user": "deploy", "ansible_port": 2222,
			"ansible_ssh_private_key_file": {"__ansible_unsafe": "/keys/{a} \"50%\""},
			"ansible_ssh_common_args": "-o 'ProxyJump root@192.0.2.1:22'",
			"slipway_role": "worker", "slipway_labels": {"app.io/tier": "front"}, "slipway_metadata": {}
		}},
		"children": {"role_worker": {"hosts": {"web": {}}}, "label_app_io_tier_front": {"hosts": {"web": {}}}}
	}}`, toJSON(t, AnsibleInventoryOf([]Login{login})))
}
