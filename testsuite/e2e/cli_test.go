package e2e

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/hcloudsim"
)

func TestInitGivesASpecThatApplies(t *testing.T) {
	w, _, _ := withCloud(t, hcloudsim.Options{})
	w.write("home/.ssh/id_ed25519", w.read("id"))
	w.start("validate").exits(2).prints("no cluster.yaml here", "slipway init")
	w.ok("init", "My Shop")
	w.fails("init", "My Shop").prints("overwrites nothing")
	w.write("port.yaml", "ssh: {port: 2222}")
	w.ok("validate", "-f", "My Shop/cluster.yaml").prints("my-shop is valid: 2 servers")
	w.ok("apply", "--yes", "-f", "My Shop/cluster.yaml", "-f", "port.yaml")
	w.ok("logs", "--cluster", "my-shop").prints("web-2 hello | Hello from web-2 in my-shop")
}

func TestBadSpecsAndBadUsageExitWithTwo(t *testing.T) {
	w := newWorkstation(t)
	w.write("cluster.yaml", "name: shop\nsever: {}\nssh: {port: 0}\n")
	invalid := w.start("validate", "--json").exits(2)
	assert.Equal(t, `cluster.yaml:2:1: unknown key "sever" in the spec; did you mean "servers"?
cluster.yaml:3:13: port: "0" is not a port; use a whole number from 1 to 65535
slipway: found 2 problems
`, invalid.stderr.String())
	type problem struct {
		File         string
		Line, Column int
	}
	problems := decode[struct{ Problems []problem }](invalid).Problems
	assert.Equal(t, []problem{{"cluster.yaml", 2, 1}, {"cluster.yaml", 3, 13}}, problems)

	for _, args := range []string{
		"apply",
		"aply",
		"apply --frobnicate",
		"status extra",
		"export",
		"export nonsense",
		"worker",
		"status --cluster No/Good",
		"validate -f missing.yaml",
	} {
		assert.Empty(t, w.start(strings.Fields(args)...).exits(2).stdout.String(), args)
	}
	assert.NoDirExists(t, w.path("state"))
	w.ok("status").prints("has not been applied")
	w.fails("status", "--cluster", "shpo").prints("there is no cluster shpo")
}

func TestExportSpecMergesOverlays(t *testing.T) {
	w := newWorkstation(t)
	w.tasks("os")
	w.write("base.yaml", `name: shop
pools:
  web: &web {count: 1, type: cx23, image: debian-12, tasks: [os]}
  batch: {<<: *web}
`)
	w.write("prod/overlay.json", `{"pools": {"web": {"count": 3}, "batch": null}, "ssh": {"key": "deploy.key"}}`)
	assert.Equal(t, `name: shop
pools:
  web:
    count: 3
    type: cx23
    image: debian-12
    tasks:
      - os
ssh:
  key: "prod/deploy.key"
`, w.ok("export", "spec", "-f", "base.yaml", "-f", "prod/overlay.json").stdout.String())

	piped := w.command(binary("slipway"), "validate", "-f", "-")
	piped.Stdin = strings.NewReader(w.ok("export", "spec", "--json", "-f", "base.yaml").stdout.String())
	startProcess(t, piped).exits(0).prints("2 servers")
}

func TestSettingsRankFlagThenEnvironmentThenFile(t *testing.T) {
	w := newWorkstation(t)
	w.write("cluster.yaml", "name: shop")
	w.write("home/.config/slipway/settings.yaml", "state_dir: ~/from file?#%41")
	for dir, start := range map[string]func() *process{
		"home/from file?#%41": func() *process { return w.with("SLIPWAY_STATE_DIR=").start("status") },
		"state":               func() *process { return w.start("status") },
		"flag":                func() *process { return w.start("status", "--state-dir", "flag") },
	} {
		assert.NoDirExists(t, w.path(dir))
		start().exits(0)
		assert.FileExists(t, w.path(dir+"/temporal.db-wal"))
	}
	w.write("home/.config/slipway/settings.yaml", "hcloud_tokn: x")
	w.start("status").exits(2).prints("settings.yaml:1:1", `did you mean "hcloud_token"?`)
}

func TestVersionAndCompletions(t *testing.T) {
	w := newWorkstation(t)
	assert.Regexp(t, `^v1\.\d+\.\d+`, decode[struct{ Temporal string }](w.ok("version", "--json")).Temporal)
	for _, shell := range []string{"bash", "zsh", "fish"} {
		w.ok("completion", shell).prints("__complete")
	}
	w.pool(2, "")
	w.ok("__complete", "apply", "--exclude", "").prints("web-1\nweb-2\n")
}

// onTerminal runs a command on a pseudo-terminal, and returns the keyboard.
func (w *workstation) onTerminal(args ...string) (*process, io.Writer) {
	w.t.Helper()
	keyboard, terminal, err := pty.Open()
	require.NoError(w.t, err)
	defer terminal.Close()
	w.t.Cleanup(func() { _ = keyboard.Close() })
	require.NoError(w.t, pty.Setsize(keyboard, &pty.Winsize{Rows: 24, Cols: 100}))
	command := w.with("TERM=xterm", "NO_COLOR=1").command(binary("slipway"), args...)
	command.Stdin = terminal
	command.Stdout = terminal
	command.Stderr = terminal
	p := startProcess(w.t, command)
	p.drained = make(chan struct{})
	go func() {
		_, _ = io.Copy(&p.stdout, keyboard)
		close(p.drained)
	}()
	return p, keyboard
}

func TestOnATerminal(t *testing.T) {
	w, cloud, _ := withCloud(t, hcloudsim.Options{})
	w.serve()
	w.pool(2, "")
	w.task("os", "hold go")
	answer := func(word string, args ...string) *process {
		p, keyboard := w.onTerminal(args...)
		p.prints("[y/N]")
		_, err := io.WriteString(keyboard, word+"\n")
		require.NoError(t, err)
		return p
	}
	answer("", "apply").exits(1).prints("create server shop-web-2", "Apply this plan?", "nothing was done")
	assert.Empty(t, writes(cloud))

	apply := answer("y", "apply").prints("web-2  ░░░░░░░░░░ 0/1  os (")
	w.release("go")
	apply.exits(0).prints("\x1b[3A", "✓ web-1  ██████████ 1/1  1 completed")
	assert.NotContains(t, w.ok("apply", "--yes").output(), "\x1b", "plain lines off a terminal")
	answer("yes", "destroy").exits(0).prints("2 removed")
}

func TestTestcloudBinary(t *testing.T) {
	w := newWorkstation(t)
	startProcess(t, w.command(binary("testcloud"), "--listen", ":0")).exits(1).prints("loopback")
	cloud := startProcess(t, w.command(binary("testcloud"), "--listen", "127.0.0.1:0")).prints("/v1\n")
	setting := strings.TrimSpace(cloud.stdout.String())
	stats := strings.TrimSuffix(strings.TrimPrefix(setting, "HCLOUD_ENDPOINT="), "/v1") + "/stats"
	assert.JSONEq(t, `{"requests": 0}`, get(t, stats))
	w.pool(1, "")
	w = w.with(setting, "HCLOUD_TOKEN=anything")
	w.serve()
	w.ok("apply", "--yes")
	assert.Regexp(t, `^\{"requests":[1-9]\d*\}$`, get(t, stats))
	cloud.signal(syscall.SIGTERM).exits(0)
}

func TestDemo(t *testing.T) {
	w := newWorkstation(t)
	script, err := filepath.Abs("../../scripts/demo.sh")
	require.NoError(t, err)
	require.NoError(t, os.Mkdir(w.path("tmp"), 0o700))
	// The demo must ignore a Temporal that the user has configured.
	user := w.with("TMPDIR="+w.path("tmp"), "TEMPORAL_ADDRESS=127.0.0.1:1")
	demo := startProcess(t, user.command(script, filepath.Dir(binary("slipway")))).exits(0)
	demo.prints(
		"SIMULATED",
		"6 created",
		"database: failed",
		"database: completed",
		"The mirror timed out",
		"Temporal Web: http://127.0.0.1:",
	)
	assert.Len(t, regexp.MustCompile(`(?m)^\S+ +active +running `).FindAllString(demo.stdout.String(), -1), 6)
	left, err := os.ReadDir(w.path("tmp"))
	require.NoError(t, err)
	assert.Empty(t, left)
}
