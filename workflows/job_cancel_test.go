package workflows

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/testsuite"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/inventory"
	"github.com/slipway/slipway/internal/ownership"
	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/preview"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/text"
)

// stuckMachine is a Hetzner server at which one request never gets its reply.
type stuckMachine struct {
	state protocol.ProviderState
	// stuckAt names that request. If it arrives, it takes effect all the same.
	stuckAt string
	arrives bool
	// ignoresShutdown is true of a guest that runs on when it is asked to stop.
	ignoresShutdown, asked bool
	// afterCancel lists the requests that were sent once the run had been cancelled.
	afterCancel []string
	cancelled   bool
}

func (m *stuckMachine) request(name string, effect func()) error {
	if m.cancelled {
		m.afterCancel = append(m.afterCancel, name)
	}
	if name != m.stuckAt || m.arrives {
		effect()
	}
	if name == m.stuckAt {
		return protocol.Unreachable.Errorf("no reply")
	}
	return nil
}

func (m *stuckMachine) serve(env *testsuite.TestWorkflowEnvironment) {
	stub(env, protocol.ObserveServer, func(ref protocol.CloudServer) (protocol.Observation, error) {
		pending := ref.AfterShutdown && m.asked && m.state == protocol.ProviderRunning
		return protocol.Observation{State: m.state, ShutdownPending: pending, Server: inventory.Server{Type: "cx23"}}, nil
	})
	stub(env, protocol.StopServer, func(protocol.CloudServer) (bool, error) {
		err := m.request("shutdown", func() {
			m.asked = true
			if !m.ignoresShutdown {
				m.state = protocol.ProviderOff
			}
		})
		return m.state == protocol.ProviderOff, err
	})
	stub(env, protocol.StartServer, func(protocol.CloudServer) (protocol.Ordered, error) {
		return protocol.Ordered{}, m.request("start", func() { m.state, m.asked = protocol.ProviderRunning, false })
	})
	stub(env, protocol.ResizeServer, func(protocol.Resize) (protocol.None, error) {
		return protocol.None{}, m.request("resize", func() {})
	})
	stub(env, protocol.DeleteServer, func(protocol.CloudServer) (protocol.None, error) {
		return protocol.None{}, m.request("delete", func() { m.state = protocol.ProviderAbsent })
	})
}

// cancelJob cancels a job on a running server after a minute, and returns the server's state once the job has ended.
func cancelJob(t *testing.T, env *testsuite.TestWorkflowEnvironment, job protocol.Job, cancelled *bool) protocol.ServerState {
	t.Helper()
	job.Run.Owner, job.Run.WorkflowID, job.Run.Nonce = ownership.Owner{Cluster: "shop", UID: "u"}, "run", "n"
	job.Cloud.Timeout, job.Turn.Held = text.Duration(10*time.Minute), true
	state := protocol.ServerState{Cluster: "shop", Name: "db", Host: plan.Host{Hetzner: &plan.Hetzner{}}, Job: &job}
	state.Machine = protocol.Machine{
		ProviderState: protocol.ProviderRunning, ProviderID: 1, CloudName: "shop-db",
		Volumes: cluster.Resources{{Name: "data"}},
	}
	env.OnSignalExternalWorkflow(mock.Anything, mock.Anything, mock.Anything, mock.Anything, mock.Anything).Return(nil)
	env.RegisterDelayedCallback(func() {
		*cancelled = true
		env.SignalWorkflow(protocol.NewsSignal, protocol.News{Nonce: "n", Control: protocol.Control{Seq: 1, Cancelled: true}})
	}, time.Minute)
	env.RegisterDelayedCallback(func() {
		env.SetContinueAsNewSuggested(true)
		env.SignalWorkflow(protocol.NewsSignal, protocol.News{})
	}, time.Hour)
	env.ExecuteWorkflow(protocol.ServerWorkflow, state)
	state = handedOver[protocol.ServerState](t, env)
	require.True(t, state.Job.Done)
	return state
}

func TestACancelOnlyRestoresPower(t *testing.T) {
	jobOf := func(operation cluster.Operation, orders preview.Orders) protocol.Job {
		return protocol.Job{Assignment: protocol.Assignment{Run: protocol.RunRef{Operation: operation}, Orders: orders}}
	}
	resize := jobOf(cluster.Apply, preview.Orders{Power: "running", Resize: "cx33"})
	replace := jobOf(cluster.Apply, preview.Orders{Power: "running", Replace: 1})
	destroy := jobOf(cluster.Destroy, preview.Orders{Power: "running"})
	formerNode := replace
	formerNode.Vacated = true
	const running, off = protocol.ProviderRunning, protocol.ProviderOff
	for name, test := range map[string]struct {
		job     protocol.Job
		machine stuckMachine
		started bool
		shown   protocol.ProviderState
		says    string
	}{
		"resize, before the shutdown":  {resize, stuckMachine{stuckAt: "shutdown"}, false, running, "is running"},
		"resize, with the reply lost":  {resize, stuckMachine{stuckAt: "shutdown", arrives: true}, true, running, "started again"},
		"resize, after the shutdown":   {resize, stuckMachine{stuckAt: "resize"}, true, running, "started again"},
		"replace, after the shutdown":  {replace, stuckMachine{stuckAt: "delete"}, true, running, "started again"},
		"destroy, before the shutdown": {destroy, stuckMachine{stuckAt: "shutdown"}, false, running, "is running"},
		"destroy, after the shutdown":  {destroy, stuckMachine{stuckAt: "delete"}, true, running, "started again"},
		"destroy, too late": {
			destroy, stuckMachine{stuckAt: "delete", arrives: true}, false, protocol.ProviderAbsent, "already been deleted",
		},
		"a guest that has yet to stop": {
			destroy, stuckMachine{stuckAt: "shutdown", arrives: true, ignoresShutdown: true},
			false, protocol.ProviderUnknown, "has been asked to shut down",
		},
		"a server that was off before": {
			jobOf(cluster.Destroy, preview.Orders{Power: "off"}), stuckMachine{stuckAt: "delete"}, false, off, "is off",
		},
		"a server that has left Kubernetes": {formerNode, stuckMachine{stuckAt: "delete"}, false, off, "stays off"},
	} {
		t.Run(name, func(t *testing.T) {
			env, machine := newEnvironment(), test.machine
			machine.state = protocol.ProviderState(test.job.Orders.Power)
			machine.serve(env)
			state := cancelJob(t, env, test.job, &machine.cancelled)
			if test.started {
				assert.Equal(t, []string{"start"}, machine.afterCancel)
			} else {
				assert.Empty(t, machine.afterCancel)
			}
			assert.Equal(t, test.shown, state.ProviderState)
			assert.Contains(t, state.Job.Error, test.says)
			if test.shown == running || test.job.Orders.Power == "off" {
				assert.False(t, state.LeftOff(), "no apply starts it")
			}
		})
	}
}

func TestACancelLeavesNoAddressHalfMoved(t *testing.T) {
	for _, moves := range []bool{true, false} {
		env, cancelled := newEnvironment(), false
		var afterCancel []bool
		stub(env, protocol.TakeStep, func(order protocol.StepOrder) (cluster.Resource, error) {
			if !cancelled {
				return cluster.Resource{}, protocol.Unreachable.Errorf("no reply")
			}
			afterCancel = append(afterCancel, order.Step.OnlyIfUnset)
			return cluster.Resource{}, nil
		})
		var job protocol.Job
		job.Run.Operation, job.Orders.FloatingIPs = cluster.Move, []preview.Step{{Verb: preview.Assign, Moves: moves}}
		cancelJob(t, env, job, &cancelled)
		if moves {
			assert.Equal(t, []bool{true}, afterCancel)
		} else {
			assert.Empty(t, afterCancel, "nobody had the address")
		}
	}
}

func TestACancelledRestoreStartsTheControlPlanesAgain(t *testing.T) {
	env, cancelled := newEnvironment(), false
	var afterCancel []protocol.RestoreStage
	stub(env, protocol.RecordChange, func(protocol.ClusterChange) (protocol.None, error) { return protocol.None{}, nil })
	stub(env, protocol.RestoreEtcd, func(order protocol.Restore) (protocol.None, error) {
		if cancelled {
			afterCancel = append(afterCancel, order.Stage)
		} else if order.Stage == protocol.HaltControlPlanes {
			return protocol.None{}, protocol.Unreachable.Errorf("cp-2 does not answer")
		}
		return protocol.None{}, nil
	})
	env.RegisterDelayedCallback(func() {
		cancelled = true
		env.SignalWorkflow(protocol.CancelSignal, protocol.Command{})
	}, time.Minute)
	progress := &protocol.RunProgress{Phase: protocol.Restoring}
	progress.Operation = cluster.Restore
	env.ExecuteWorkflow(protocol.RunWorkflow, protocol.RunInput{Progress: progress})
	require.Error(t, env.GetWorkflowError())
	assert.Equal(t, []protocol.RestoreStage{protocol.ResumeControlPlanes}, afterCancel)
}
