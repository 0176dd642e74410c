package e2e

import (
	"fmt"
	"maps"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/peer"
)

// runOperatorScenario does one thing that operators do on a bad day, and then brings the cluster to what the spec says.
// It reports whether a script may have had to run again.
func (c *chaos) runOperatorScenario() (repeats bool) {
	scenarios := []struct {
		name    string
		run     func()
		repeats bool
	}{
		{"suspend", c.suspend, true},
		{"cancel", c.cancel, true},
		{"a broken release, retried and reverted", c.releaseBroken, true},
		{"a second apply", c.applyTwice, false},
		{"wipe a host's folder", c.wipeFolder, false},
		{"forget --allow-destroy", c.shrinkUnapproved, false},
		{"restore an older backup", c.restoreOlderBackup, false},
	}
	// Only the embedded server has backups.
	if c.workers != nil {
		scenarios = scenarios[:len(scenarios)-1]
	}
	chosen := scenarios[c.random.IntN(len(scenarios))]
	c.logEvent(chosen.name)
	chosen.run()
	return chosen.repeats
}

func (c *chaos) nextRelease() {
	c.version++
	c.writeSpec(strconv.Itoa(c.version))
}

// suspend stops the worker of a run with SIGSTOP, lets the run end without it, and then lets the worker continue.
func (c *chaos) suspend() {
	if c.workers == nil {
		c.whileServerStopped(c.suspendCommand)
		return
	}
	args := c.chooseOperation()
	command := c.start(args...)
	c.awaitProgress(command, 1+c.random.IntN(40))
	worker := c.workers[c.random.IntN(len(c.workers))]
	c.suspendProcess(worker)
	command.exits(0)
	c.continueProcess(worker, func() { c.ok("history") })
}

func (c *chaos) suspendCommand() {
	before := c.currentSpec()
	command := c.startChange()
	c.suspendProcess(command)
	c.cancelRun()
	c.continueProcess(command, func() { peer.Await(c.t, "the command to end", command.ended) })
	c.applyAfterCancel(before)
}

// suspendProcess suspends a process while its activities wait for Hetzner's responses. The moment matters: a worker
// that is suspended between its check with Temporal and its write still makes that write, and no check can prevent
// that.
func (c *chaos) suspendProcess(running *process) {
	for _, path := range []string{"/*", "/*/*", "/*/*/*", "/*/*/*/*"} {
		c.cloud.Inject(hcloudsim.Fault{Request: "* " + path, DelayMillis: 2000, Times: -1})
	}
	time.Sleep(time.Second)
	_ = running.command.Process.Signal(syscall.SIGSTOP) // It may have ended.
	c.cloud.ClearFaults()
}

// continueProcess lets a suspended process go on, after its work has ended without it.
func (c *chaos) continueProcess(suspended *process, await func()) {
	machines := c.cloudMachines()
	written := len(writesAndMarks(c.cloud))
	_ = suspended.command.Process.Signal(syscall.SIGCONT) // It may have ended just before it was stopped.
	await()
	assert.Empty(c.t, writesAndMarks(c.cloud)[written:], "a worker has written after it lost its work")
	assert.Equal(c.t, machines, c.cloudMachines())
}

func (c *chaos) cancel() {
	before := c.currentSpec()
	command := c.startChange()
	c.cancelRun()
	c.assertChangesNothing("a cancelled run", func() { peer.Await(c.t, "the command to end", command.ended) })
	c.applyAfterCancel(before)
}

// chaosSpec is the part of the spec that the rounds change.
type chaosSpec struct {
	count, version int
	record         string
}

func (c *chaos) currentSpec() chaosSpec { return chaosSpec{c.count, c.version, c.record} }

// startChange starts an apply or a destroy, and returns at a random point of its run.
func (c *chaos) startChange() *process {
	args := c.chooseOperation()
	for args[0] == "publish" {
		c.ok(args...)
		args = c.chooseOperation()
	}
	command := c.start(args...).prints("Started run")
	c.awaitProgress(command, 1+c.random.IntN(40))
	return command
}

// cancelRun cancels the run. The command may fail, as the run may just have ended.
func (c *chaos) cancelRun() {
	cancel := c.start("cancel")
	peer.Await(c.t, "the cancel to end", cancel.ended)
	assert.NotContains(c.t, []string{"running", "paused"}, c.status().LastRun.State)
}

// applyAfterCancel follows a cancel. The operator either applies the new spec again, or reverts to the earlier one.
func (c *chaos) applyAfterCancel(before chaosSpec) {
	reverts := c.random.IntN(2) == 0
	left := c.cloudMachines()
	for i := 1; i <= min(before.count, c.count); i++ {
		name := fmt.Sprint("shop-web-", i)
		assert.Equal(c.t, c.machines[name], left[name], "no plan had the deletion of %s", name)
	}
	maps.DeleteFunc(c.machines, func(name string, _ int64) bool { return left[name] == 0 })
	if reverts {
		c.logEvent("revert the spec")
		c.count = before.count
		c.version = before.version
		c.record = before.record
		c.writeSpec(strconv.Itoa(c.version))
	}
	if c.count == 0 {
		c.ok("destroy", "--yes", "--delete-volumes")
	} else {
		c.ok("apply", "--yes", "--allow-destroy")
	}
}

func (c *chaos) releaseBroken() {
	c.writeSpec("broken")
	broken := func() (servers []string) {
		for i := 1; i <= c.count; i++ {
			name := fmt.Sprint("shop-web-", i)
			if c.releaseOn(name) == "broken" {
				servers = append(servers, name)
			}
		}
		return servers
	}
	c.fails("apply", "--yes")
	first := broken()
	assert.Len(c.t, first, 1)
	for range 1 + c.random.IntN(2) {
		c.fails("apply", "--yes")
		assert.Equal(c.t, first, broken(), "trying again has harmed more servers")
	}
	if c.random.IntN(2) == 0 {
		peer.Await(c.t, "a sync", c.start("sync").ended)
	}
	c.writeSpec(strconv.Itoa(c.version))
	c.start("plan", "--exit-code").exits(3)
	c.ok("apply", "--yes")
}

// startHeld starts the next release, and returns once its script waits on a server.
func (c *chaos) startHeld() (apply *process, server string, release func()) {
	c.nextRelease()
	c.write("trace/holding", "")
	require.NoError(c.t, os.RemoveAll(c.path("trace/released")))
	apply = c.start("apply", "--yes")
	peer.Await(c.t, "a script to wait", func() bool {
		for i := 1; i <= c.count; i++ {
			server = fmt.Sprint("web-", i)
			if c.releaseOn("shop-"+server) == strconv.Itoa(c.version) {
				return true
			}
		}
		return false
	})
	return apply, server, func() {
		require.NoError(c.t, os.Remove(c.path("trace/holding")))
		c.release("released")
	}
}

func (c *chaos) applyTwice() {
	first, _, release := c.startHeld()
	c.nextRelease()
	colleague := c.with("SLIPWAY_ACTOR=colleague")
	colleague.fails("apply", "--yes").prints("tester", "--wait")
	second := colleague.start("apply", "--yes", "--wait")
	release()
	first.exits(0)
	second.exits(0)
}

func (c *chaos) wipeFolder() {
	server := fmt.Sprint("web-", 1+c.random.IntN(c.count))
	wipe := func() {
		folder := c.cloud.Machine("shop-" + server).Path("/var/lib/slipway/shop/" + server)
		require.NoError(c.t, os.RemoveAll(folder))
	}
	if c.random.IntN(2) == 0 {
		c.logEvent("while a script runs")
		apply, holding, release := c.startHeld()
		server = holding
		wipe()
		release()
		apply.exits(1)
		// The rerun is asked for, so it is no repeat.
		c.write("trace/ran", "")
	} else {
		wipe()
	}
	c.start("plan", "--exit-code").exits(3)
	assert.NotContains(c.t, c.startedBy(1, "apply", "--yes"), server+"/app")
	c.ok("state", "set", "os", "completed", "--server", server, "--yes")
	c.ok("apply", "--yes", "--rerun", server+"/app")
}

func (c *chaos) shrinkUnapproved() {
	if c.count == 1 {
		c.assertChangesNothing("a replacement without approval", func() { c.fails("apply", "--yes", "--replace", "web-1") })
		return
	}
	c.count--
	c.writeSpec(strconv.Itoa(c.version))
	c.assertChangesNothing("an apply without approval", func() { c.fails("apply", "--yes").prints("--allow-destroy") })
	c.count++
	c.writeSpec(strconv.Itoa(c.version))
}

func (c *chaos) restoreOlderBackup() {
	operator := c.with("SLIPWAY_BACKUP_PASSPHRASE=correct horse")
	require.NoError(c.t, os.RemoveAll(c.path("older.age")))
	operator.ok("server", "backup", "older.age")
	c.count = 1 + c.random.IntN(4)
	c.nextRelease()
	c.ok("apply", "--yes", "--allow-destroy")
	c.whileServerStopped(func() { operator.ok("server", "restore", "older.age", "--force") })
	c.assertChangesNothing("an overtaken state", func() {
		for _, args := range [][]string{{"apply", "--yes", "--allow-destroy"}, {"destroy", "--yes"}, {"sync"}} {
			c.fails(args...).prints(overtaken)
		}
		peer.Await(c.t, "a publish", c.start("publish").ended)
	})
	c.ok("state", "recover", "--yes")
	c.assertChangesNothing("a sync after the recovery", func() { peer.Await(c.t, "the sync", c.start("sync").ended) })
	c.ok("apply", "--yes", "--allow-destroy")
}
