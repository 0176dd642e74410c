package spec

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/spec/tasksource"
)

// project writes files, and an install.sh for each of the usual tasks, and makes their folder the working one.
func project(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	writeProject(t, ".", files)
}

func writeProject(t testing.TB, dir string, files map[string]string) {
	t.Helper()
	all := map[string]string{"tasks/os/install.sh": "os", "tasks/db/install.sh": "db", "tasks/app/install.sh": "app"}
	maps.Copy(all, files)
	for name, content := range all {
		name = filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(t, os.WriteFile(name, []byte(content), 0o600))
	}
}

func load(t *testing.T, source string, files map[string]string) (*Spec, error) {
	t.Helper()
	project(t, files)
	require.NoError(t, os.WriteFile("c.yaml", []byte("name: shop\n"+source), 0o600))
	return Load(Options{}, "c.yaml")
}

func mustLoad(t *testing.T, source string, files map[string]string) *desired.Cluster {
	t.Helper()
	s, err := load(t, source, files)
	require.NoError(t, err)
	return &s.Desired
}

func TestInheritance(t *testing.T) {
	p := mustLoad(t, `
x-note: keys that start with x- are for anchors
ssh: {port: 2200, user: top}
hetzner: {location: FSN1}
rollout: {batch: 10%, max_failures: 2}
classes:
  node: {type: cx23, image: debian-12, ssh: {user: class}, labels: {a: class, b: class, c: class}, tasks: [os, db, {name: app, params: {x: class, y: class}}]}
pools:
  web: {class: node, count: 3.0, exclude: [web-2], type: cx33, labels: {b: pool, c: pool}, skip_tasks: [db], tasks: [{name: app, params: {Y: pool}}]}
servers:
  web-3: {location: hel1, role: Control_Plane, labels: {c: 1.10}, tasks: [db, {name: app, retries: 5, rollout: {batch: 3}}]}
  nas: {class: node, address: "[2001:DB8::1]", skip_tasks: [os, db, app]}
tasks:
  app: {on_error: Stop, retries: 1, timeout: 1h 30m, params: {w: spec, x: spec}}
`, map[string]string{"tasks/app/task.yaml": "max_retries: 9\nlock: apt\nparams: {v: defaults, w: defaults}"})

	assert.Equal(t, []string{"web-1", "web-3", "web-4", "nas"}, p.ServerNames())
	web1, web3, nas := p.Servers[0], p.Servers[1], p.Servers[3]
	assert.Equal(t, &desired.HetznerServer{Type: "cx33", Image: "debian-12", Location: "fsn1"}, web1.Hetzner)
	assert.Equal(t, "hel1", web3.Hetzner.Location)
	assert.Equal(t, map[string]string{"a": "class", "b": "pool", "c": "1.10"}, web3.Labels)
	assert.Equal(t, []string{"worker", "control-plane"}, []string{web1.Role, web3.Role})
	assert.Equal(t, desired.Login{User: "class", Port: 2200}, web3.SSH.Login)
	assert.Equal(t, "2001:db8::1", nas.Address)
	assert.Nil(t, nas.Hetzner)
	assert.Empty(t, nas.Tasks)

	assert.Equal(t, web1.Tasks, p.Servers[2].Tasks, "a pool shares its tasks")
	steps := p.Steps(1)
	assert.Equal(t, []string{"os", "app", "db"}, []string{steps[0].Task, steps[1].Task, steps[2].Task})
	assert.Equal(t, dag.Policy{
		OnError: dag.Stop, Retries: 5, RetryDelay: text.Duration(2 * time.Second), Timeout: text.Duration(90 * time.Minute), Lock: "apt",
		Rollout: dag.Limit{Count: 3, MaxFailures: 2},
	}, steps[1].Policy)
	assert.Equal(t, dag.Limit{Percent: 10, MaxFailures: 2}, steps[0].Rollout)
	assert.Equal(t, []desired.Param{{Name: "v", Value: "defaults"}, {Name: "w", Value: "spec"}, {Name: "x", Value: "class"}, {Name: "y", Value: "pool"}}, p.Tasks[steps[1].Index].Params)
}

func TestATaskDoesNotWaitForItself(t *testing.T) {
	p := mustLoad(t, "servers: {a: {address: a, tasks: [db]}, b: {address: b, tasks: [db]}}\ntasks: {db: {depends_on: [{task: db, server: a}]}}", nil)
	assert.Empty(t, p.Steps(0)[0].Awaits)
	assert.Equal(t, p.Steps(0)[0].ReportsTo, p.Steps(1)[0].Awaits)
}

// Ledgers hold these digests. If this test fails, every user's tasks would look changed.
func TestContentIsAStoredFormat(t *testing.T) {
	content := func(settings string, files map[string]string) digest.Digest {
		return mustLoad(t, "servers: {a: {address: a, tasks: [os]}}\ntasks: {os: {"+settings+"}}", files).Tasks[0].Content
	}
	const settings = "params: {a: 1, s: {env: X}}, fetch: [f], uploads: [{source: here, dest: /d}]"
	base := content(settings, nil)
	assert.Equal(t, digest.Digest("9f942745601f56d00e23cb5685fc37af83ca5507"), base)
	assert.Equal(t, base, content("retries: 3, params: {s: {file: y}, A: '1'}, fetch: [f], uploads: [{source: there, dest: /d}]", map[string]string{
		"tasks/os/task.yaml": "timeout: 1m", "tasks/os/.install.sh.swp": "x", "tasks/os/install.sh": "\ufeffos",
	}))
	assert.NotEqual(t, base, content(strings.Replace(settings, "a: 1", "a: 1.0", 1), nil))
	assert.NotEqual(t, base, content(settings, map[string]string{"tasks/os/lib/x": ""}))
}

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	_, err := load(t, `ssh: {prot: 22}
servers:
  Web: {address: 10.0.0.256, tasks: [oss]}
  b: {address: b, tasks: [os, app]}
  b: {}
tasks:
  os: {depends_on: [app], timeout: 10}
  app: {depends_on: [os, dbb], on_error: stpo}
`, nil)
	assert.EqualError(t, err, `c.yaml:2:7: unknown key "prot" in ssh; did you mean "port"?
c.yaml:4:3: server "Web" is not a valid name; use up to 63 lower-case letters and digits, with hyphens or dots between
c.yaml:4:18: address: "10.0.0.256" is neither an IP address nor a host name; write one like 192.0.2.10 or db.example.com
c.yaml:4:38: unknown task "oss": there is no folder tasks/oss; did you mean "os"?
c.yaml:6:3: duplicate key "b", first written on line 5; keep one of them
c.yaml:8:21: dependency cycle: os -> app -> os; remove one of these dependencies
c.yaml:8:36: timeout: 10 has no unit; write 10s for seconds or 10m for minutes
c.yaml:9:26: unknown dependency "dbb"; did you mean "db"?
c.yaml:9:42: on_error: "stpo" is not one of the choices; did you mean "stop"?`)
}

func TestProblems(t *testing.T) {
	const two = "servers: {a: {address: a, tasks: [os, db]}, b: {address: b, tasks: [os, app]}}\n"
	const cloud = "type: cx23, image: debian-12"
	files := map[string]string{
		"tasks/one/twin/install.sh": "", "tasks/two/twin/install.sh": "", "tasks/a-b/install.sh": "", "tasks/a_b/install.sh": "",
		"tasks/empty/README": "", "tasks/profiled/blue/install.sh": "", "tasks/opless/restart.sh": "",
		"tasks/broken/install.sh": "", "tasks/broken/x.tmpl": "\n{{ env \"HOME\" }}", "tasks/odd/install.sh": "", "tasks/odd/task.yaml": "retires: 1",
	}
	for source, want := range map[string]string{
		"version: 2":                                                                   "version 2 is not one",
		"ssh: {port: 65536}":                                                           "is not a port",
		"ssh: {work_dir: relative}":                                                    "start it with / or ~/",
		"ssh: {host_key: nonsense}":                                                    "not a public key",
		"ssh: {passphrase: plain}":                                                     "must be a reference",
		"ssh: {bastion: {user: x}}":                                                    "this bastion has no address",
		"temporal: {address: host}":                                                    "is not HOST:PORT",
		"rollout: {batch: 0%}":                                                         "is not a percentage",
		"task_paths: [nowhere]":                                                        "cannot list task folders",
		"servers: [a]":                                                                 "servers must be a map, not a list",
		"servers: {a: }":                                                               "neither an address nor a type",
		"servers: {a: {type: cx23}}":                                                   "has no image",
		"servers: {a: {address: 'h:22'}}":                                              "put that in ssh.port",
		"servers: {a: {address: root@h}}":                                              "put that in ssh.user",
		"servers: {a: {address: 10.0.0.0/8}}":                                          "neither an IP address",
		"servers: {a: {address: a, type: x}}":                                          "takes no type or image",
		"servers: {a: {address: a, tasks: os}}":                                        "must be a list; write [os]",
		"servers: {a: {address: a, protect: 1}}":                                       "neither true nor false",
		"servers: {a: {address: a, ssh: {ip: private}}}":                               "has no private_address",
		"servers: {a: {address: a, labels: {slipway/uid: x}}}":                         "are reserved",
		"servers: {a: {address: a, labels: {k: 'a b'}}}":                               "not a valid label value",
		"servers: {a: {address: a, tasks: [os, os]}}":                                  "stands twice",
		"servers: {a: {address: a, skip_tasks: [oss]}}":                                `unknown skipped task "oss"; did you mean "os"?`,
		"servers: {a: {address: a, renamed_from: b}, b: {address: b}}":                 "still in the spec",
		"servers: {" + strings.Repeat("a", 60) + ": {" + cloud + "}}":                  "more than the 63 characters",
		"classes: {node: {}}\nservers: {a: {class: nod}}":                              `unknown class "nod"; did you mean "node"?`,
		"classes: {unused: {tasks: [nope]}}":                                           `unknown task "nope"`,
		"pools: {w: {" + cloud + "}}":                                                  "has no count",
		"pools: {w: {count: 1, min: 2, " + cloud + "}}":                                "below the pool's min",
		"pools: {w: {count: 3, max: 2, " + cloud + "}}":                                "above the pool's max",
		"pools: {w: {count: 1, exclude: [2], " + cloud + "}}":                          "write a name like w-2",
		"pools: {w: {count: 1, " + cloud + "}}\nservers: {w-2: {}}":                    "w-2 is not a member of pool w",
		"pools: {w: {count: 5001, " + cloud + "}}":                                     "limit of 5,000 servers",
		"tasks: {nope: {}}":                                                            `unknown task "nope"`,
		"tasks: {os: {depends_on: [db]}, db: {depends_on: [os]}}":                      "dependency cycle: os -> db -> os",
		"tasks: {os: {params: {a-b: 1}}}":                                              "cannot become a shell variable",
		"tasks: {os: {params: {a: 1, A: 2}}}":                                          "would both be PARAM_A",
		`tasks: {os: {params: {a: "\0"}}}`:                                             "NUL",
		"tasks: {os: {params: {a: " + strings.Repeat("x", 65537) + "}}}":               "limit of 64 KiB",
		"tasks: {os: {params: {a: {env: X, file: y}}}}":                                "must be one of {env: NAME}",
		"tasks: {os: {params: {a: {tags: {env: prod}, db: [{password: {env: PW}}]}}}}": "a reference must be a whole parameter",
		"tasks: {os: {retries: 1, max_retries: 2}}":                                    "another name for retries",
		"tasks: {os: {uploads: [{source: a, dest: /opt/}]}}":                           "write /opt/a",
		"tasks: {os: {fetch: [a/x, b/x]}}":                                             "would be saved as x",
		"tasks: {x-y: {uses: os}, x_y: {uses: os}}":                                    "are the same task",
		"tasks: {twin: {}}":                                                            "could be tasks/one/twin or tasks/two/twin",
		"tasks: {a-b: {}}":                                                             "could be tasks/a-b or tasks/a_b",
		"tasks: {empty: {}}":                                                           "tasks/empty has no install.sh",
		"tasks: {profiled: {profile: bleu}}":                                           `has no profile "bleu"; did you mean "blue"?`,
		"tasks: {odd: {}}":                                                             `tasks/odd/task.yaml:1:1: unknown key "retires" in task.yaml; did you mean "retries"?`,
		"servers: {a: {address: a, tasks: [opless]}}":                                  "tasks/opless has no install.sh",
		"servers: {a: {address: a, tasks: [broken]}}":                                  `tasks/broken/x.tmpl:2:1: function "env" not defined`,
		two + "tasks: {os: {mode: server}}":                                            "there is no folder hosts/a/os",
		two + "tasks: {os: {mode: local, reboot: true}}":                               "takes neither reboot nor uploads",
		two + "tasks: {os: {fetch: [x], save_path: out}}":                              "put {server} or {task} in save_path",
		two + "tasks: {app: {depends_on: [db]}}":                                       "app depends on db, which server b does not run",
		two + "tasks: {app: {depends_on: [{task: db, server: c}]}}":                    `unknown server "c"`,
		two + "tasks: {app: {depends_on: [{task: db, server: b}]}}":                    "server b does not run db",
		two + "tasks: {app: {depends_on: [{task: db, role: wroker}]}}":                 `did you mean "worker"?`,
		two + "tasks: {app: {depends_on: [{task: db, server: a, pool: p}]}}":           "one of server, pool and role",
		two + "tasks: {app: {depends_on: [{task: os, role: worker, require: 3}]}}":     "on only 2 servers",
		two + "tasks: {app: {params: {x: {output: os.x}}}}":                            "2 servers run os; say whose",
		two + "tasks: {app: {params: {x: {output: dbb.x}}}}":                           `did you mean "db"?`,
		two + "tasks: {app: {params: {x: {output: db}}}}":                              "write TASK.NAME",
		two + "tasks: {app: {params: {x: {output: app.x}}}}":                           "cannot read its own output",
		two + "tasks: {app: {depends_on: [os]}, os: {operation: delete}}":              "whose operation is delete",
		two + "tasks: {app: {params: {x: {output: db.x}}}, db: {depends_on: [{task: app, server: b}]}}": "dependency cycle: db on a -> app on b -> db on a",
	} {
		_, err := load(t, source, files)
		if assert.ErrorContains(t, err, want) {
			assert.Regexp(t, `^\S+:\d+:\d+: [^\n]*(\n.*hosts/b.*|\n.*out/x.*)?$`, err.Error(), "one problem, with a position")
		}
	}
}

func TestLimitsOnTasks(t *testing.T) {
	noise := make([]byte, tasksource.MaxCompressed+1)
	_, _ = rand.Read(noise)
	_, err := load(t, "servers: {a: {address: a, tasks: [os]}}", map[string]string{"tasks/os/big": string(noise)})
	assert.ErrorContains(t, err, "over the limit of 1 MiB")
	mustLoad(t, "servers: {a: {address: a, tasks: [os]}}", map[string]string{"tasks/os/big": strings.Repeat("x", 8<<20)})

	list := func(count int) string {
		items := make([]string, count)
		for i := range items {
			items[i] = fmt.Sprintf("{name: t%d, uses: os}", i)
		}
		return "pools: {w: {count: 5000, type: cx23, image: debian-12, tasks: [" + strings.Join(items, ", ") + "]}}"
	}
	_, err = load(t, list(maxTasksPerServer+1), nil)
	assert.ErrorContains(t, err, "over the limit of 200 a server")
	assert.Len(t, mustLoad(t, list(2), nil).Tasks, 2)
}

func TestOverlaysCanChangeWhereAParameterComesFrom(t *testing.T) {
	project(t, map[string]string{
		"base.yaml": "name: shop\nclasses: {c: {labels: {tier: x}}}\ntasks: {os: {params: {a: {env: A}, b: {host: x}, c: {env: C}, d: {sops: f, key: k}, e: {x: 1}}}}",
		"over.yaml": "classes: {c: {labels: {env: p}}}\ntasks: {os: {params: {a: {file: a}, b: {env: B}, c: {host: y}, d: {key: other}, e: {y: 2}}}}",
	})
	s, err := Load(Options{}, "base.yaml", "over.yaml")
	require.NoError(t, err)
	assert.JSONEq(t, `{"name": "shop", "classes": {"c": {"labels": {"tier": "x", "env": "p"}}}, "tasks": {"os": {"params":
		{"a": {"file": "a"}, "b": {"env": "B"}, "c": {"host": "y"}, "d": {"sops": "f", "key": "other"}, "e": {"x": 1, "y": 2}}}}}`, string(s.Merged.JSON()))
}

func TestIdentifyWorksOnABrokenSpec(t *testing.T) {
	project(t, map[string]string{"a.yaml": "name: shop\nenvironment: prod\nservers: 5", "b.yaml": "temporal: {adress: 'h:1'}"})
	identity, err := Identify("a.yaml")
	require.NoError(t, err)
	assert.Equal(t, Identity{Cluster: "shop", Environment: "prod"}, identity)
	_, err = Identify("a.yaml", "b.yaml")
	assert.ErrorContains(t, err, `did you mean "address"?`, "a mistyped pin must not lead to other state")
}

// FuzzLoad checks that any input gives either problems or a plan, and that a plan survives export.
func FuzzLoad(f *testing.F) {
	demo, err := os.ReadFile("../../examples/demo/cluster.yaml")
	require.NoError(f, err)
	f.Add(demo)
	f.Add([]byte(`{"name": "a", "servers": {"a": {"address": "h", "tasks": [{"name": "os", "params": {"a": [1.10, {"b": null}]}}]}}}`))
	f.Add([]byte("\ufeffname: a\r\nx-a: &a {address: h, tasks: [os, db]}\r\nservers: {a: {<<: *a}, b: *a}\r\ntasks: {db: {params: {o: {output: os.x, server: a}, t: |\r\n}}}"))
	f.Add([]byte("name: a\npools: {p: {count: 2, exclude: [p-1], type: t, image: i, tasks: [os, app]}}\ntasks: {app: {operation: delete, depends_on: [{task: os, pool: p, require: any}], fetch: [x]}}"))
	path := filepath.Join(f.TempDir(), "c.yaml")
	writeProject(f, filepath.Dir(path), map[string]string{"tasks/database/install.sh": "", "tasks/proxy/install.sh": ""})
	f.Fuzz(func(t *testing.T, source []byte) {
		// These would have the loader read the rest of the machine.
		normal := document.ToUTF8(source)
		if bytes.Contains(normal, []byte("task_paths")) {
			t.Skip()
		}
		require.NoError(t, os.WriteFile(path, source, 0o600))
		first, err := Load(Options{}, path)
		if err != nil {
			require.IsType(t, &document.Problems{}, err)
			return
		}
		exported, err := first.Merged.YAML()
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, exported, 0o600))
		second, err := Load(Options{}, path)
		require.NoError(t, err, "%s", exported)
		require.Equal(t, first.Desired, second.Desired, "%s", exported)
	})
}
