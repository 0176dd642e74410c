package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/peer"
)

// withInstalledServers returns a cluster whose servers have app installed. A restart or an update of app waits until
// the test releases the server's name. Each server is given as its name, and then any further keys.
func withInstalledServers(t *testing.T, rollout string, servers ...string) *workstation {
	t.Helper()
	w := withHost(t)
	w.serve()
	w.tasks("app")
	w.operations("app", `hold "$SLIPWAY_SERVER"; [ ! -e "$T/fail-$SLIPWAY_SERVER" ]`, "restart", "update")
	spec := "\nrollout: " + rollout + "\nservers:"
	for _, server := range servers {
		name, settings, _ := strings.Cut(server, " ")
		spec += fmt.Sprintf("\n  %s: {@HOST@, tasks: [app], %s}", name, settings)
	}
	w.spec(spec)
	w.ok("apply", "--yes")
	w.write("trace/started", "")
	return w
}

func TestRolloutGoesInBatchesAndPausesBetween(t *testing.T) {
	w := withInstalledServers(t, "{batch: 50%}",
		"a1 failure_domain: a", "a2 failure_domain: a", "b1 failure_domain: b", "b2 failure_domain: b",
		"cp1 role: control-plane", "cp2 role: control-plane", "cp3 role: control-plane")
	// The first batch waits only seconds for slow hosts, so the workers are made to ask for a slot after it.
	w.edit(
		"[app], failure_domain",
		"[{name: app, depends_on: [{task: app, role: control-plane, require: any}]}], failure_domain",
	)
	restart := w.start("task", "restart", "app")
	done := 0
	// Which of two equals goes first can depend on which host answers first.
	next := func(size int) []string {
		peer.Await(t, "a batch", func() bool { return len(w.started()) >= done+size })
		restart.prints("waiting for a rollout slot")
		w.ok("status")
		batch := w.started()[done:]
		require.Len(t, batch, size)
		done += size
		return batch
	}
	releaseBatch := func(batch []string) {
		for _, script := range batch {
			w.release(strings.Split(script, "/")[0])
		}
	}
	awaitSlotRequest := func(server string) {
		waiting := regexp.MustCompile(server + " +waiting for a rollout slot")
		peer.Await(t, server+" to wait for a slot", func() bool { return waiting.MatchString(restart.output()) })
	}
	first := next(1)
	assert.Regexp(t, "^cp", first[0])
	for _, server := range []string{"cp1", "cp2", "cp3"} {
		if !strings.HasPrefix(first[0], server) {
			awaitSlotRequest(server)
		}
	}
	w.ok("pause")
	releaseBatch(first)
	restart.prints("restart completed")
	w.ok("status").prints("paused")
	assert.Len(t, w.started(), 1)
	w.ok("resume")

	second := next(1)
	assert.Regexp(t, "^cp", second[0])
	for _, server := range []string{"a1", "a2", "b1", "b2"} {
		awaitSlotRequest(server)
	}
	releaseBatch(second)
	third := next(1)
	assert.Regexp(t, "^cp", third[0], "control planes go before the workers that wait")
	releaseBatch(third)
	for range 2 {
		batch := next(2)
		assert.NotEqual(t, batch[0][0], batch[1][0], "one of each failure domain")
		releaseBatch(batch)
	}
	restart.exits(0)
}

func TestRolloutStopsAtMaxFailures(t *testing.T) {
	w := withInstalledServers(t, "{batch: 1, max_failures: 1}", "s1", "s2", "s3", "s4")
	for _, name := range []string{"s1", "s2", "s3", "s4"} {
		w.release(name)
		w.release("fail-" + name)
	}
	w.write("tasks/app/new.conf", "")
	w.fails("apply", "--yes").prints("the rollout stopped after 2 failed servers", "app did not run")
	assert.Len(t, w.started(), 2)
	w.fails("apply", "--yes").prints("the rollout stopped after 2 failed servers")
	assert.ElementsMatch(t, w.started()[:2], w.started()[2:], "trying again goes no further")
	assert.Equal(t, []string{
		"s1/app completed 1", "s2/app completed 1", "s3/app completed 1", "s4/app completed 1",
	}, w.taskStates())
}

func TestRolloutOfOneFollowsDependenciesBothWays(t *testing.T) {
	w := withHost(t)
	w.serve()
	for _, task := range []string{"first", "second", "third"} {
		w.tasks(task)
		w.operations(task, "", "restart")
	}
	w.spec(`
rollout: {batch: 1}
servers:
  a: {@HOST@, tasks: [second]}
  b: {@HOST@, tasks: [first, third]}
tasks:
  second: {depends_on: [{task: first, server: b}]}
  third: {depends_on: [{task: second, server: a}]}`)
	w.ok("apply", "--yes")
	assert.Equal(t, []string{"b/first:restart", "a/second:restart", "b/third:restart"}, w.startedBy(0, "task", "restart"))
}

func TestABadReleaseStaysWhereItFailed(t *testing.T) {
	w := withHost(t)
	address := w.serve().Address
	all := []string{"web-1", "web-2", "web-3"}
	hosts, servers := w.serversWithOwnAddresses(all...)
	for _, name := range all {
		w.startApp(name, hosts[name].IP)
	}
	w.tasks("app")
	w.operations("app", `rm -f "$T/broken-$SLIPWAY_SERVER"
[ "$PARAM_BREAKS" != "$SLIPWAY_SERVER" ] || touch "$T/broken-$SLIPWAY_SERVER"`, "update")
	release := func(breaks string) {
		w.spec(strings.ReplaceAll(servers, ": {address", ": {tasks: [app], address") + fmt.Sprintf(`
rollout: {batch: 1}
tasks: {app: {params: {breaks: %s}}}
services:
  web:
    instances: {servers: [web-1, web-2, web-3]}
    port: %d
    drain: 0
    health: {path: /, wait: 1s}`, breaks, appPort))
	}
	release("none")
	w.ok("apply", "--yes")

	// Which server goes first can depend on which host answers first, so the first apply leaves one out.
	release("web-2")
	w.fails("apply", "--yes", "--exclude", "web-3").prints("service web to be healthy", "fix or revert")
	w.start("plan", "--exit-code").exits(3)
	assert.Equal(t, []string{"web-2/app:update"}, w.startedBy(1, "apply", "--yes"))

	release("none")
	assert.Equal(t, "web-2/app:update", w.startedBy(0, "apply", "--yes")[0])

	w.edit(fmt.Sprintf("port: %d\n    drain", appPort), "port: 1\n    drain")
	w.fails("apply", "--yes").prints("a healthy instance of service web", "stay as they were published")
	release("none")
	w.ok("apply", "--yes")

	// A server that is down for another reason counts too, until it is left out.
	w.write("trace/broken-web-3", "")
	w.operations("app", "", "restart")
	assert.Equal(t, []string{"web-3/app:restart"}, w.startedBy(1, "task", "restart", "app"))
	w.write("trace/broken-web-2", "")
	w.fails("task", "restart", "app", "--server", "web-1").prints("last healthy instance of service web")
	assertReplays(t, w.histories(address))
}
