package spec

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
)

const inheritingServers = `
x-note: keys that start with x- are for anchors
ssh: {port: 2200, user: top}
hetzner: {location: FSN1}
rollout: {batch: 10%, max_failures: 2}
classes:
  node:
    type: cx23
    image: debian-12
    ssh: {user: class}
    labels: {a: class, b: class, c: class}
    tasks: [os, db, {name: app, params: {x: class, y: class}}]
pools:
  web:
    class: node
    count: 3.0
    exclude: [web-2]
    type: cx33
    labels: {b: pool, c: pool}
    skip_tasks: [db]
    tasks: [{name: app, params: {Y: pool}}]
servers:
  web-3:
    location: hel1
    role: Control_Plane
    labels: {c: 1.10}
    tasks: [db, {name: app, retries: 5, rollout: {batch: 3}}]
  nas: {class: node, address: "[2001:DB8::1]", skip_tasks: [os, db, app]}
tasks:
  app: {on_error: Stop, retries: 1, timeout: 1h 30m, params: {w: spec, x: spec}}
`

func TestAServerInheritsFromItsPoolItsClassAndTheTopLevel(t *testing.T) {
	cluster := mustLoad(t, inheritingServers, nil)
	require.Equal(t, []string{"web-1", "web-3", "web-4", "nas"}, cluster.ServerNames())

	plain := cluster.FindServer("web-1")
	assert.Equal(t, &desired.HetznerServer{Type: "cx33", Image: "debian-12", Location: "fsn1"}, plain.Hetzner)
	assert.Equal(t, "worker", plain.Role)

	overridden := cluster.FindServer("web-3")
	assert.Equal(t, "hel1", overridden.Hetzner.Location)
	assert.Equal(t, map[string]string{"a": "class", "b": "pool", "c": "1.10"}, overridden.Labels)
	assert.Equal(t, "control-plane", overridden.Role)
	assert.Equal(t, desired.Login{User: "class", Port: 2200}, overridden.SSH.Login)

	existing := cluster.FindServer("nas")
	assert.Equal(t, "2001:db8::1", existing.Address)
	assert.Nil(t, existing.Hetzner)
	assert.Empty(t, existing.Tasks)
}

func TestHowAServerIsReached(t *testing.T) {
	const format = `
hetzner: {location: fsn1, network: {range: 10.0.0.0/16, nat: edge}}
classes: {node: {type: cx23, image: debian-12}}
servers: {a: {class: node, %s}, edge: {class: node}, nas: {address: 192.0.2.1}}`
	for _, c := range []struct {
		name, settings string
		bastion        *desired.Bastion
		privateIP      bool
	}{
		{"directly", "", nil, false},
		{"through the NAT server", "public_ip: false", &desired.Bastion{Server: "edge"}, true},
		{"from within the network", "public_ip: false, ssh: {ip: private}", nil, true},
		{"through a bastion in the network", "ssh: {bastion: {server: edge}}", &desired.Bastion{Server: "edge"}, true},
		{"at a chosen address", "ssh: {ip: public, bastion: {server: edge}}", &desired.Bastion{Server: "edge"}, false},
		{"through an existing host", "ssh: {bastion: {server: nas}}", &desired.Bastion{Server: "nas"}, false},
		{"not through itself", "ssh: {bastion: {server: a}}", nil, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			settings := mustLoad(t, fmt.Sprintf(format, c.settings), nil).Servers[0].SSH
			assert.Equal(t, c.bastion, settings.Bastion)
			assert.Equal(t, c.privateIP, settings.PrivateIP)
		})
	}
}

func TestAnImageIsBuiltOutsideTheClustersResources(t *testing.T) {
	s, err := Load(Options{Image: "golden"}, "testdata/everything/cluster.yaml")
	require.NoError(t, err)
	require.Equal(t, []string{"image-golden"}, s.Desired.ServerNames())

	builder := s.Desired.Servers[0]
	assert.False(t, builder.Protect)
	assert.Empty(t, builder.Hetzner.Volumes)
	assert.Empty(t, builder.Hetzner.Firewall)
	assert.Nil(t, s.Desired.Hetzner.Network)
	assert.Empty(t, s.Desired.Hetzner.FloatingIPs)
	assert.Empty(t, s.Desired.Services)
	assert.Nil(t, s.Desired.Kubernetes)
}

func TestInvalidServersAreRefusedWithOneProblem(t *testing.T) {
	const cloud = "type: cx23, image: debian-12"
	assertSingleProblems(t, nil, []problemCase{
		{"version: 2", "version 2 is not one"},
		{"ssh: {port: 65536}", "is not a port"},
		{"ssh: {work_dir: relative}", "start it with / or ~/"},
		{"ssh: {host_key: nonsense}", "not a public key"},
		{"ssh: {passphrase: plain}", "must be a reference"},
		{"ssh: {bastion: {user: x}}", "this bastion has no address"},
		{"temporal: {address: host}", "is not HOST:PORT"},
		{"rollout: {batch: 0%}", "is not a percentage"},
		{"task_paths: [nowhere]", "cannot list task folders"},
		{"servers: [a]", "servers must be a map, not a list"},
		{"servers: {a: }", "neither an address nor a type"},
		{"servers: {a: {type: cx23}}", "has no image"},
		{"servers: {a: {address: 'h:22'}}", "put that in ssh.port"},
		{"servers: {a: {address: root@h}}", "put that in ssh.user"},
		{"servers: {a: {address: 10.0.0.0/8}}", "neither an IP address"},
		{"servers: {a: {address: a, type: x}}", "takes no type or image"},
		{"servers: {a: {address: a, tasks: os}}", "must be a list; write [os]"},
		{"servers: {a: {address: a, protect: 1}}", "neither true nor false"},
		{"servers: {a: {address: a, ssh: {ip: private}}}", "has no private_address"},
		{"servers: {a: {address: a, labels: {slipway/uid: x}}}", "are reserved"},
		{"servers: {a: {address: a, labels: {k: 'a b'}}}", "not a valid label value"},
		{"servers: {a: {address: a, tasks: [os, os]}}", "is in this list twice"},
		{"servers: {a: {address: a, skip_tasks: [oss]}}", `unknown skipped task "oss"; did you mean "os"?`},
		{"servers: {a: {address: a, renamed_from: b}, b: {address: b}}", "still in the spec"},
		{"servers: {" + strings.Repeat("a", 60) + ": {" + cloud + "}}", "more than the 63 characters"},
		{"classes: {node: {}}\nservers: {a: {class: nod}}", `unknown class "nod"; did you mean "node"?`},
		{"classes: {unused: {tasks: [nope]}}", `unknown task "nope"`},
		{"pools: {w: {" + cloud + "}}", "has no count"},
		{"pools: {w: {count: 1, min: 2, " + cloud + "}}", "below the pool's min"},
		{"pools: {w: {count: 3, max: 2, " + cloud + "}}", "above the pool's max"},
		{"pools: {w: {count: 1, exclude: [2], " + cloud + "}}", "write a name like w-2"},
		{"pools: {w: {count: 1, " + cloud + "}}\nservers: {w-2: {}}", "w-2 is not a member of pool w"},
		{"pools: {w: {count: 5001, " + cloud + "}}", "limit of 5,000 servers"},
	})
}
