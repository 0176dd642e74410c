package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/testsuite/hcloudsim"
	"github.com/slipway/slipway/testsuite/peer"
)

// These types are written out, and not shared with the product, so that a renamed field fails a test.
type (
	updateResult struct {
		Run        int        `json:"run"`
		State      string     `json:"state"`
		Phase      string     `json:"phase"`
		Control    runControl `json:"control"`
		ApprovedBy string     `json:"approved_by"`
	}
	runControl struct {
		Paused    bool   `json:"paused"`
		Cancelled bool   `json:"cancelled"`
		Resumes   int    `json:"resumes"`
		By        string `json:"by"`
	}
)

// runUpdater sends updates to one Run workflow with the temporal CLI.
type runUpdater struct {
	w          *workstation
	address    string
	workflowID string
}

const byOnCall = `{"requested_by": "on-call"}`

func (u runUpdater) send(name, input string) *process {
	u.w.t.Helper()
	return u.w.temporal(u.address,
		"workflow", "update", "execute", "--workflow-id", u.workflowID, "--name", name, "--input", input,
		"--output", "json",
	)
}

// accepts sends an update, and returns the run's response.
func (u runUpdater) accepts(name string) updateResult {
	u.w.t.Helper()
	command := u.send(name, byOnCall).exits(0)
	return decode[struct{ Result updateResult }](command).Result
}

// refuses sends an update, and checks that the run refuses it for this reason.
func (u runUpdater) refuses(name, input, reason string) {
	u.w.t.Helper()
	u.send(name, input).exits(1).prints(reason)
}

func TestPauseResumeAndCancelAnswerAsUpdates(t *testing.T) {
	w := withHost(t)
	run := runUpdater{w: w, address: w.serve().Address, workflowID: "run/shop/1"}
	w.task("first", "hold go")
	w.task("second", `echo $$ >"$T/pid"; hold never`)
	w.spec("servers: {a: {@HOST@, tasks: [first, second]}}")
	apply := w.start("apply", "--yes")
	w.awaitStart("a/first")
	run.refuses("approve", byOnCall, "run 1 is not waiting for an approval")

	paused := run.accepts("pause")
	assert.Equal(t, updateResult{
		Run:        1,
		State:      "paused",
		Phase:      "servers",
		Control:    runControl{Paused: true, By: "on-call"},
		ApprovedBy: "tester",
	}, paused)
	w.release("go")
	apply.prints("first: completed", "paused by on-call")
	assert.Equal(t, []string{"a/first"}, w.started(), "no script starts after the response")

	resumed := run.accepts("resume")
	assert.Equal(t, "running", resumed.State)
	assert.Equal(t, runControl{Resumes: 1, By: "on-call"}, resumed.Control)
	script := w.awaitPID("pid")

	cancelled := run.accepts("cancel")
	assert.Equal(t, runControl{Cancelled: true, Resumes: 1, By: "on-call"}, cancelled.Control)
	apply.exits(1).prints("cancelled by on-call")
	peer.Await(t, "the script to be killed", func() bool { return !alive(script) })

	w.temporal(run.address, "workflow", "result", "--workflow-id", run.workflowID).exits(1)
	run.refuses("cancel", byOnCall, "already completed")
}

func TestACancelledRunRefusesOtherUpdates(t *testing.T) {
	w, cloud, _ := withCloud(t, hcloudsim.Options{})
	run := runUpdater{w: w, address: w.serve().Address, workflowID: "run/shop/1"}
	w.task("os", "hold never")
	w.spec("images: {base: {type: cx23, image: debian-12, tasks: [os]}}")
	build := w.start("image", "build")
	peer.Await(t, "the script to start", func() bool { return len(w.started()) > 0 })

	// A cancelled build deletes its server before it ends, so this fault keeps the run open.
	cloud.Inject(hcloudsim.Fault{Request: "DELETE /servers/*", Code: "maintenance", Times: -1})
	assert.True(t, run.accepts("cancel").Control.Cancelled)
	for _, name := range []string{"pause", "resume", "approve"} {
		run.refuses(name, byOnCall, "run 1 has been cancelled by on-call")
	}
	assert.True(t, run.accepts("cancel").Control.Cancelled, "a second cancel is accepted")

	cloud.ClearFaults()
	build.exits(1)
}

func TestApproveAnswersAsAnUpdate(t *testing.T) {
	w, _, api := withCloud(t, hcloudsim.Options{})
	address := w.serve().Address
	run := runUpdater{w: w, address: address, workflowID: "nightly"}
	w.pool(2, "")
	w.ok("apply", "--yes")
	w.pool(1, "")
	w.startRunWithTemporalCLI(address, "nightly")
	w.awaitApprovalRequest("delete server shop-web-2")

	ofAnotherPlan := fmt.Sprintf(`{"requested_by": "on-call", "plan": %q}`, strings.Repeat("0", 64))
	run.refuses("approve", ofAnotherPlan, "nothing was approved")
	assert.Len(t, cloudServers(t, api), 2)

	approved := run.accepts("approve")
	assert.Equal(t, 2, approved.Run)
	assert.Equal(t, "on-call", approved.ApprovedBy)
	w.temporal(address, "workflow", "result", "--workflow-id", "nightly").exits(0)
	assert.Len(t, cloudServers(t, api), 1)
}

// startRunWithTemporalCLI starts a run as a scheduler would. The flags are those of slipway export run-input.
func (w *workstation) startRunWithTemporalCLI(address, workflowID string, flags ...string) {
	w.t.Helper()
	export := w.ok(append([]string{"export", "run-input"}, flags...)...)
	w.write("run.json", export.stdout.String())
	w.temporal(address,
		"workflow", "start", "--type", "Run", "--task-queue", "slipway", "--workflow-id", workflowID,
		"--input-file", "run.json",
	).exits(0)
}

// awaitApprovalRequest waits until slipway status shows that a run wants this change approved.
func (w *workstation) awaitApprovalRequest(change string) {
	w.t.Helper()
	peer.Await(w.t, "the run to ask for approval", func() bool {
		return strings.Contains(w.ok("status").output(), "since it would "+change)
	})
}
