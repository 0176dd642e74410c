package server_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/model/kubernetes/kubeadm"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wftest"
)

const (
	serverName  = "a"
	nodeTask    = "kubeadm"
	apiEndpoint = "192.0.2.100:6443"
	ownMemberID = 1

	// timeout is the limit for an outage of any kind, for a drain, and for a node to be ready.
	timeout = 10 * time.Minute
)

// harness runs one server's workflow against a fake world, and plays the part of its runs.
//
// A test describes the server, installs it, changes the world, and runs a job. It then looks at the calls that the job
// has made, and at the state that it has left.
type harness struct {
	*world
	t *testing.T

	// host and tasks are the server's desired state. The server has the task app, to begin with.
	host  desired.Host
	tasks []dag.Step
	// withholdsSlots keeps the run from granting a rollout slot as soon as the server requests one.
	withholdsSlots bool
	// interruptAfter, if it is not zero, makes the workflow continue as new when that many activities have ended.
	interruptAfter int

	// state is the workflow's, as its last run has left it. reports are those of the last job.
	state   protocol.ServerState
	reports []protocol.ServerReport

	execution *execution
	timeline  []timedAction
	runNumber int
	control   protocol.Control
	batch     int
}

type timedAction struct {
	at time.Duration
	do func()
}

// A trait is one thing about the server that a test is for.
type trait func(*harness)

// newServer returns the harness for an existing host that has never been applied, with these traits added.
func newServer(t *testing.T, traits ...trait) *harness {
	h := &harness{
		world: &world{failures: map[string]error{}},
		t:     t,
		host: desired.Host{
			Name:          serverName,
			Address:       "192.0.2.200",
			ParallelTasks: 1,
			SSH:           desired.SSH{ConnectTimeout: text.Duration(timeout)},
		},
		tasks: []dag.Step{newTask("app")},
		state: protocol.ServerState{Cluster: "shop", Name: serverName},
	}
	for _, add := range traits {
		add(h)
	}
	return h
}

// installedServer is newServer after a first apply.
func installedServer(t *testing.T, traits ...trait) *harness {
	t.Helper()
	h := newServer(t, traits...)
	h.run(h.apply())
	require.True(t, h.state.InService, "the first apply has failed: %s", h.lastReport().Failure)
	return h
}

func newTask(name string, after ...int) dag.Step {
	return dag.Step{
		Task:  name,
		Work:  dag.Work{Operation: op.Install, OnChange: op.Update, Content: "v1"},
		After: after,
	}
}

func atHetzner(h *harness) {
	h.host.Address = ""
	h.host.Hetzner = &desired.HetznerServer{}
}

// asWorker makes the server a node of a cluster that has been initialised, and that has two other control planes.
func asWorker(h *harness) {
	h.host.Node = &desired.KubeadmNode{
		Task:       nodeTask,
		Name:       serverName,
		Version:    "1.34.3",
		APIService: "api",
	}
	h.tasks = []dag.Step{newTask(nodeTask)}
	h.apiEndpoint = apiEndpoint
	h.bootstrap.Kubernetes = cluster.Kubernetes{Initialised: true, Endpoint: apiEndpoint}
	h.etcd = kubeadm.EtcdMembers{{ID: 2, Name: "b", Leader: true}, {ID: 3, Name: "c"}}
}

func asControlPlane(h *harness) {
	asWorker(h)
	h.host.Role = desired.RoleControlPlane
	h.isControlPlane = true
}

// withTwoTasks gives the server the task db, and the task app that depends on it.
func withTwoTasks(h *harness) {
	h.tasks = []dag.Step{newTask("db"), newTask("app", 0)}
}

// assign returns the assignment of a new run, with a plan that has nothing to say about the server.
func (h *harness) assign(operation cluster.Operation) protocol.Assignment {
	h.runNumber++
	assignment := protocol.Assignment{
		Run: protocol.RunRef{
			Owner:         ownership.Owner{Cluster: "shop", UID: "uid"},
			WorkflowID:    "run",
			Number:        h.runNumber,
			Nonce:         h.nonce(),
			Operation:     operation,
			Desired:       "desired",
			Publishes:     operation != cluster.BuildImage,
			GuardsRollout: true,
		},
		Hetzner:          hetzneraccess.Access{Timeout: text.Duration(timeout)},
		VerifiesTasks:    true,
		ContinueWhenIdle: true,
	}
	if h.host.Node != nil {
		assignment.Run.DrainSettings = &desired.Drain{Timeout: text.Duration(timeout), ReadyTimeout: text.Duration(timeout)}
	}
	if operation.WorksFromDesired() {
		assignment.Host = new(h.host)
		assignment.Steps = slices.Clone(h.tasks)
	}
	return assignment
}

func (h *harness) nonce() string {
	return "n" + strconv.Itoa(h.runNumber)
}

// apply returns an apply, whose plan creates the machine if there is none.
func (h *harness) apply() protocol.Assignment {
	assignment := h.assign(cluster.Apply)
	hasMachine := h.power != "" && h.power != protocol.ProviderAbsent
	if h.host.Hetzner != nil && !hasMachine {
		assignment.Changes.GoneID = h.state.HetznerID
		assignment.Changes.Create = createOptions()
	}
	return assignment
}

func createOptions() *changeset.CreateOptions {
	return &changeset.CreateOptions{Types: []string{"cx23"}}
}

// update returns an apply in which the last task has changed.
func (h *harness) update() protocol.Assignment {
	h.tasks[len(h.tasks)-1].Content = "v2"
	return h.apply()
}

func (h *harness) replace() protocol.Assignment {
	assignment := h.assign(cluster.Apply)
	assignment.Changes.ReplaceID = h.machine.ID
	assignment.Changes.StatusBefore = string(h.power)
	assignment.Changes.Create = createOptions()
	return assignment
}

func (h *harness) resize() protocol.Assignment {
	assignment := h.assign(cluster.Apply)
	assignment.Changes.ResizeTo = "cx33"
	assignment.Changes.StatusBefore = string(h.power)
	return assignment
}

func (h *harness) destroy() protocol.Assignment {
	assignment := h.assign(cluster.Destroy)
	assignment.Changes.StatusBefore = string(h.power)
	return assignment
}

func (h *harness) build() protocol.Assignment {
	assignment := h.assign(cluster.BuildImage)
	assignment.Host = new(h.host)
	assignment.Steps = slices.Clone(h.tasks)
	assignment.Image = "golden"
	assignment.Changes.Create = createOptions()
	return assignment
}

func (h *harness) nodeCommand(action protocol.NodeAction) protocol.Assignment {
	assignment := h.assign(cluster.Node)
	assignment.Run.NodeAction = action
	return assignment
}

func (h *harness) reboot() protocol.Assignment {
	return h.nodeCommand(protocol.RebootAction)
}

// at schedules an action in the next run of the workflow. The test fails if that run ends before its time.
func (h *harness) at(elapsed time.Duration, do func()) {
	h.timeline = append(h.timeline, timedAction{at: elapsed, do: do})
}

// run gives the server a job, and returns when the workflow has continued as new or has ended.
func (h *harness) run(assignment protocol.Assignment) {
	h.t.Helper()
	h.calls = nil
	h.attempts = nil
	h.reports = nil
	h.control = assignment.Control
	h.batch = 0

	h.at(0, func() { h.signal(protocol.AssignSignal, assignment) })
	h.runOn()
}

// runOn starts the next run of the workflow, from the state that the last one has left.
func (h *harness) runOn() {
	h.t.Helper()
	env := wftest.NewEnvironment()
	h.execution = &execution{world: h.world, env: env}
	h.execution.fakeHetzner()
	h.execution.fakeHost()
	h.execution.fakeKubernetes()
	h.execution.fakePublisher()
	h.fakeRun(h.execution)
	h.scheduleInterruption()

	actionsLeft := len(h.timeline)
	for _, action := range h.timeline {
		env.RegisterDelayedCallback(func() {
			actionsLeft--
			action.do()
		}, action.at)
	}
	h.timeline = nil

	// A job that would wait for ever is left unfinished, for the test to look at.
	env.RegisterDelayedCallback(h.continueAsNew, 100*24*time.Hour)

	env.ExecuteWorkflow(protocol.ServerWorkflow, h.state)
	h.execution.markEnding()
	require.Zero(h.t, actionsLeft, "the workflow has not lasted until all the test's actions")

	if env.GetWorkflowError() == nil {
		h.state = h.status()
	} else {
		h.state = wftest.ContinuedAsNew[protocol.ServerState](h.t, env)
	}
}

// fakeRun receives the server's reports.
func (h *harness) fakeRun(e *execution) {
	wftest.StubSignal(e.env, "run", protocol.ReportSignal, func(report protocol.ServerReport) {
		e.mutex.Lock()
		defer e.mutex.Unlock()

		h.reports = append(h.reports, report)
		if report.ReleasesSlot {
			h.calls = append(h.calls, "release slot")
		}
		if report.WantsSlot {
			h.calls = append(h.calls, "request slot")
		}
		if report.WantsSlot && !h.withholdsSlots {
			h.batch++
			e.env.SignalWorkflow(protocol.RunUpdateSignal, protocol.RunUpdate{Nonce: report.Nonce, Batch: h.batch})
		}
	})
}

// scheduleInterruption carries out interruptAfter, once. The workflow continues as new before it reads the result of
// the last activity, unless it holds back for that result.
func (h *harness) scheduleInterruption() {
	left := h.interruptAfter
	h.interruptAfter = 0

	e := h.execution
	e.env.SetOnActivityCompletedListener(func(*activity.Info, converter.EncodedValue, error) {
		left--
		if left == 0 {
			e.markEnding()
			e.env.SetContinueAsNewSuggested(true)
		}
	})
}

func (h *harness) signal(name string, payload any) {
	h.execution.env.SignalWorkflow(name, payload)
}

func (h *harness) continueAsNew() {
	h.execution.env.SetContinueAsNewSuggested(true)
	// The workflow notices the suggestion only in a workflow task, which this empty update causes.
	h.signal(protocol.RunUpdateSignal, protocol.RunUpdate{})
}

func (h *harness) grantSlot() {
	h.record("run grants slot")
	h.batch++
	h.signal(protocol.RunUpdateSignal, protocol.RunUpdate{Nonce: h.nonce(), Batch: h.batch})
}

func (h *harness) pause() {
	h.control.Paused = true
	h.sendControl("run pauses")
}

func (h *harness) resume() {
	h.control.Paused = false
	h.control.Resumes++
	h.sendControl("run resumes")
}

func (h *harness) cancel() {
	h.control.Cancelled = true
	h.sendControl("run cancels")
}

func (h *harness) stopRollout() {
	h.control.RolloutStopped = "too many servers have failed"
	h.sendControl("run stops rollout")
}

func (h *harness) sendControl(description string) {
	h.record(description)
	h.control.Seq++
	h.control.By = "ada"
	h.signal(protocol.RunUpdateSignal, protocol.RunUpdate{Nonce: h.nonce(), Control: h.control})
}

// status queries the running workflow.
func (h *harness) status() protocol.ServerState {
	h.t.Helper()
	result, err := h.execution.env.QueryWorkflow(protocol.StatusQuery, protocol.StatusFilter{})
	require.NoError(h.t, err)

	var state protocol.ServerState
	require.NoError(h.t, result.Get(&state))
	return state
}

func (h *harness) lastReport() protocol.ServerReport {
	h.t.Helper()
	require.NotEmpty(h.t, h.reports, "the job has not reported; its calls were %q", h.calls)
	report := h.reports[len(h.reports)-1]
	require.NotNil(h.t, report.Totals, "the job has not ended; its calls were %q", h.calls)
	return report
}

// assertCalls compares the last job's calls. One that was repeated at once, by a retry or a poll, is listed once.
func (h *harness) assertCalls(want ...string) {
	h.t.Helper()
	assert.Equal(h.t, want, slices.Compact(slices.Clone(h.calls)))
}

// callsAfter returns the calls that followed the last one with this description, without repetitions.
func (h *harness) callsAfter(description string) []string {
	h.t.Helper()
	require.Contains(h.t, h.calls, description)

	var after []string
	for _, call := range h.calls {
		after = append(after, call)
		if call == description {
			after = nil
		}
	}
	return slices.Compact(after)
}

func (h *harness) assertSucceeded() {
	h.t.Helper()
	report := h.lastReport()
	assert.Empty(h.t, report.Failure)
	assert.Zero(h.t, report.Totals.FailedServers)
}

func (h *harness) assertFailed(phrase string) {
	h.t.Helper()
	report := h.lastReport()
	assert.Contains(h.t, report.Failure, phrase)
	assert.Equal(h.t, 1, report.Totals.FailedServers)
}

func refusal() error {
	return failure.Permanent.Errorf("refused")
}

func outage() error {
	return failure.Unreachable.Errorf("no reply")
}

func scriptFailure() error {
	return failure.Detailed(failure.ScriptFailed, "", ledger.Outcome{Kind: ledger.Exited, ExitCode: 1})
}

// cutConnection is the error of a host that has started a script, and has then stopped answering.
func cutConnection() error {
	return failure.Detailed(failure.Unreachable, "down", failure.Hint{SeenOnHost: true})
}
