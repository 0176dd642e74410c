package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/sshd"
)

func TestCheckTouchesNothing(t *testing.T) {
	w := withHost(t).with("WORD=hunter22")
	w.write("tasks/app/install.sh", "echo fine\nif true; then\n")
	w.write("tasks/app/restart.sh", "#!/bin/sh\nlist=(a b)\n")
	w.write("tasks/app/update.sh", "#!/usr/bin/env bash\nlist=(a b)\n")
	w.write("tasks/app/config.sh", "#!/usr/bin/env python3\nprint((1,))\n")
	w.write("tasks/app/app.conf.tmpl", "{{ .Params.word }} {{ .Params.arch }}\n{{ .Server.Labels.tier }}")
	w.spec(`
servers:
  a: {@HOST@, labels: {tier: front}, tasks: [facts, app]}
  b: {@HOST@, tasks: [app]}
tasks:
  app: {params: {word: {env: WORD}, arch: {output: facts.arch}}}`)
	w.start("apply", "--check").exits(2).prints(
		"tasks/app/install.sh:2:",
		"tasks/app/restart.sh:2:6: app: this shell has no arrays",
		"tasks/app/app.conf.tmpl:2:11: app: at <.Server.Labels.tier>",
		"found 3 problems",
	)
	w.tasks("app")
	w.operations("app", "", "restart")
	w.with("WORD=").start("apply", "--check", "--server", "a").exits(2).prints("WORD is empty")
	w.ok("apply", "--check", "--server", "a").prints("2 steps", "Next: slipway apply")
	assert.Zero(t, w.host.Connections())
	assert.NoDirExists(t, w.path("state"))

	w.serve()
	w.ok("apply", "--check", "--upload", "--server", "a").prints(w.path("work/shop/a/check"))
	assert.Equal(t, "*** OUTPUT:facts.arch\nfront", w.read("work/shop/a/check/app/app.conf"))
	assert.Empty(t, w.started())
	assert.Empty(t, w.runs())
}

func TestKeepAndDebug(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.operations("app", "echo hello", "restart")
	w.tasks("app")
	w.spec(`
servers:
  a: {@HOST@, tasks: [app]}`)
	kept := func() []string {
		found, err := filepath.Glob(w.path("work/shop/a/attempts/app/*/work.*/part1/restart.sh"))
		require.NoError(t, err)
		return found
	}
	w.ok("task", "restart")
	assert.Empty(t, kept())
	assert.Equal(t, "hello\n", w.ok("logs", "a", "app").stdout.String())
	w.ok("task", "restart", "--keep", "--debug")
	assert.Len(t, kept(), 1)
	w.ok("logs", "a", "app").prints("+ echo hello\nhello\n")
}

func TestDAGCommands(t *testing.T) {
	w := withHost(t)
	w.serve()
	w.tasks("os", "app", "proxy")
	w.task("db", "exit 1")
	w.spec(`
servers:
  a: {@HOST@, tasks: [os, db, app]}
  b: {@HOST@, tasks: [os, proxy]}
tasks:
  db: {depends_on: [os]}
  app: {depends_on: [os, db]}
  proxy: {depends_on: [{task: app, server: a}, {task: os, role: worker}]}`)
	w.ok("dag", "validate")
	w.fails("apply", "--yes")
	assert.Equal(t, `a
└── ✓ os [completed]
    └── ✗ db [failed]
        └── ⊘ app [blocked] ← os
b
├── ✓ os [completed]
└── ⊘ proxy [blocked] ← app on a, os on all of role worker
`, w.ok("dag", "show").stdout.String())

	type edge struct{ From, To string }
	graph := decode[struct{ Edges []edge }](w.ok("dag", "export", "--server", "b"))
	wanted := []edge{{"a/app", "b/proxy"}, {"a/os", "wait:1"}, {"b/os", "wait:1"}, {"wait:1", "b/proxy"}}
	assert.Equal(t, wanted, graph.Edges)
	w.ok("dag", "export", "--format", "dot").prints(`digraph "shop"`, `"a/app" -> "b/proxy";`)
	w.ok("dag", "export", "--format", "mermaid").prints("flowchart LR", `n2["app"]`, `n4["proxy"]`, "n2 --> n4")
	w.start("dag", "export", "--format", "png").exits(2)

	w.write("cycle.yaml", "tasks: {os: {depends_on: [{task: proxy, server: b}]}}")
	w.start("dag", "validate", "-f", "cluster.yaml", "-f", "cycle.yaml").exits(2).
		prints("dependency cycle: os on a -> proxy on b -> app on a")
}

func TestDoctor(t *testing.T) {
	w, cloud, _ := withCloud(t, hcloudsim.Options{Projects: map[string]string{token: "main"}})
	w.startHost()
	w.serveEmbedded()
	deadIP, _ := sshd.Address()
	w.spec(`
servers:
  fine: {@HOST@}
  dead: {address: ` + deadIP + `}
  new: {type: cx23, image: debian-12}`)
	results := func(p *process) map[string]string {
		found := map[string]string{}
		type finding struct{ Subject, Verdict string }
		for _, finding := range decode[struct{ Findings []finding }](p).Findings {
			found[finding.Subject] = finding.Verdict
		}
		return found
	}
	assert.Equal(t, map[string]string{
		"spec":             "ok",
		"keys and secrets": "ok",
		"Temporal":         "ok",
		"worker":           "ok",
		"keys and files":   "ok",
		"Hetzner":          "ok",
		"fine":             "ok",
		"dead":             "failed",
		"new":              "skipped",
	}, results(w.fails("doctor", "--json")))
	w.ok("doctor", "--exclude", "dead").prints("is not pinned yet")
	w.with("HCLOUD_TOKEN=stale").fails("doctor", "--exclude", "dead").prints("check HCLOUD_TOKEN")
	w.with("HCLOUD_TOKEN=").fails("doctor", "--exclude", "dead").prints("set HCLOUD_TOKEN")
	assert.Equal(t, "failed", results(w.with("TEMPORAL_ADDRESS=127.0.0.1:1").fails("doctor", "--json"))["Temporal"])
	assert.Empty(t, writes(cloud))
	assert.NoDirExists(t, w.path("work"))
	assert.Empty(t, w.runs())
}
