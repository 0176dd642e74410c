package e2e

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/peer"
)

// usages returns the usage line of every command below a parent, without its optional parts.
func (w *workstation) usages(parent ...string) (all []string) {
	commandName := regexp.MustCompile(`(?m)^([a-z][a-z-]*)\t`)
	usageLine := regexp.MustCompile(`Usage:\n  slipway ([^[.\n]*)`)

	completions := w.ok(slices.Concat([]string{"__complete"}, parent, []string{""})...).stdout.String()
	for _, match := range commandName.FindAllStringSubmatch(completions, -1) {
		name := match[1]
		if name == "help" || name == "completion" {
			continue
		}
		command := append(slices.Clone(parent), name)
		help := w.ok(append(command, "--help")...).stdout.String()
		usage := usageLine.FindStringSubmatch(help)[1]
		all = append(all, strings.TrimSpace(usage))
		all = append(all, w.usages(command...)...)
	}
	return all
}

// A command that needs a worker for changes, and does not become one, would wait for ever.
func TestEveryCommandEndsWithNoServerRunning(t *testing.T) {
	peer.Slow(t)
	w, _, _ := withCloud(t, hcloudsim.Options{})
	w.task("app", "echo installed")
	w.spec(`
hetzner: {location: fsn1}
floating_ips: {front: {pool: web}}
pools: {web: {count: 2, type: cx23, image: debian-12, tasks: [app]}}
services: {web: {instances: {pool: web}, port: 2222, drain: 0, load_balancer: {provider: hetzner, port: 8001}}}`)
	w.ok("validate")
	// The first three are meant to keep running, a simulated server cannot reboot, and destroy must come last.
	excluded := []string{"server", "worker", "ssh SERVER", "node reboot SERVER", "destroy"}
	usages := slices.DeleteFunc(w.usages(), func(usage string) bool { return slices.Contains(excluded, usage) })
	require.Subset(t, usages, []string{"etcd backup", "fip assign IP SERVER", "state set TASK STATE"})
	fill := strings.NewReplacer(
		"SERVER", "web-2",
		"TASK", "app",
		"STATE", "completed",
		"OP", "install",
		"IP", "front",
		"MACHINE", "ab12",
		"FILE", "state.age",
	)
	runEveryCommand := func(flags ...string) {
		for _, usage := range append(usages, "destroy") {
			args := strings.Fields(fill.Replace(usage))
			command := w.start(append(args, flags...)...)
			peer.Await(t, usage+" to end", command.ended)
			assert.Contains(t, []int{0, 1, 2}, command.command.ProcessState.ExitCode(), usage)
			assert.NotContains(t, command.output(), "goroutine ", usage)
			assert.NotEmpty(t, command.output(), usage)
		}
	}
	w.fails("etcd", "backup").prints("has not been applied")
	w.fails("fip", "unassign", "front").prints("has no floating IPs")
	// Without --yes and a terminal, nothing is applied.
	runEveryCommand()
	assert.Empty(t, w.started())
	runEveryCommand("--yes")
	assert.Subset(t, w.started(), []string{"web-1/app", "web-2/app"})
}

func TestASimulatedServerCannotTakeTheMachineDown(t *testing.T) {
	w, cloud, _ := withCloud(t, hcloudsim.Options{})
	w.serve()
	// The script only looks the programs up. If one were the real one, calling it could take this machine down.
	w.task("look", `for program in systemctl reboot shutdown poweroff halt kubeadm; do
  command -v "$program"
done >"$HOME/found"`)
	w.spec("servers: {a: {type: cx23, image: debian-12, tasks: [look]}}")
	w.ok("apply", "--yes")
	found := strings.Fields(readOnServer(t, cloud, "shop-a", "/home/found"))
	require.Len(t, found, 6)
	for _, path := range found {
		assert.Equal(t, cloud.Machine("shop-a").Path("bin"), filepath.Dir(path))
	}
}
