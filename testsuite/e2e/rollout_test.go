package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/peer"
)

// inService is a cluster whose servers have app installed, and hold in its restart until each is released by name.
func inService(t *testing.T, rollout string, servers ...string) *world {
	t.Helper()
	w := withHost(t)
	w.serve()
	w.tasks("app")
	w.ops("app", `hold "$SLIPWAY_SERVER"; [ ! -e "$T/fail-$SLIPWAY_SERVER" ]`, "restart", "update")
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
	w := inService(t, "{batch: 50%}",
		"a1 failure_domain: a", "a2 failure_domain: a", "b1 failure_domain: b", "b2 failure_domain: b", "cp1 role: control-plane", "cp2 role: control-plane")
	restart := w.start("task", "restart", "app")
	done := 0
	// Which of two equals goes first can depend on which host answers first.
	next := func(size int) []string {
		peer.Await(t, "a batch", func() bool { return len(w.started()) >= done+size })
		restart.says("waiting for its turn")
		w.ok("status")
		batch := w.started()[done:]
		require.Len(t, batch, size)
		done += size
		return batch
	}
	finish := func(batch []string) {
		for _, script := range batch {
			w.release(strings.Split(script, "/")[0])
		}
	}
	first := next(1)
	assert.Regexp(t, "^cp", first[0])
	w.ok("pause")
	finish(first)
	restart.says("restart completed")
	w.ok("status").says("paused")
	assert.Len(t, w.started(), 1)
	w.ok("resume")

	second := next(1)
	assert.Regexp(t, "^cp", second[0])
	finish(second)
	for range 2 {
		batch := next(2)
		assert.NotEqual(t, batch[0][0], batch[1][0], "one of each failure domain")
		finish(batch)
	}
	restart.exits(0)
}

func TestRolloutStopsAtMaxFailures(t *testing.T) {
	w := inService(t, "{batch: 1, max_failures: 1}", "s1", "s2", "s3", "s4")
	for _, name := range []string{"s1", "s2", "s3", "s4"} {
		w.release(name)
		w.release("fail-" + name)
	}
	w.write("tasks/app/new.conf", "")
	w.fails("apply", "--yes").says("the rollout stopped after 2 failed servers", "app did not run")
	assert.Len(t, w.started(), 2)
	assert.Equal(t, []string{"s1/app completed 1", "s2/app completed 1", "s3/app completed 1", "s4/app completed 1"}, w.states())
}

func TestRolloutOfOneFollowsDependenciesBothWays(t *testing.T) {
	w := withHost(t)
	w.serve()
	for _, task := range []string{"first", "second", "third"} {
		w.tasks(task)
		w.ops(task, "", "restart")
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
	assert.Equal(t, []string{"b/first:restart", "a/second:restart", "b/third:restart"}, w.starts(0, "task", "restart"))
}
