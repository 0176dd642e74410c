package drift

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

func TestOnlyRunningOffAndAbsentAreCertain(t *testing.T) {
	var listed []inventory.Server
	for i, status := range []string{"running", "off", "starting", "deleting", "absent"} {
		listed = append(listed, inventory.Server{Resource: inventory.Resource{ID: int64(i + 1)}, Status: status})
	}

	states := HetznerServerStates([]int64{1, 2, 3, 4, 5, 6, 0}, listed)
	for i, want := range []State{Running, Off, Unknown, Unknown, Unknown, Absent, Unknown} {
		assert.Equal(t, want, states.Get(i), i)
	}
}

// runningServer returns the Hetzner server "a", which was last seen running, with the completed task "app".
func runningServer() ServerRecord {
	return ServerRecord{
		Member:    cluster.Member{Name: "a", Hetzner: true},
		Condition: Condition{State: Running},
		Created:   true,
		Reached:   true,
		Entries:   []ledger.Entry{{Task: "app", State: ledger.Completed, Origin: ledger.Origin{Desired: "d"}}},
	}
}

// situation is what a check meets.
type situation struct {
	change       func(*ServerRecord)
	atHetzner    State
	hetznerError string
	options      Options
	loginError   string
}

// checkResult sums up what a check did.
type checkResult struct {
	loggedIn bool
	probed   bool
	// sent is the zero value if the server's workflow is sent nothing.
	sent     Condition
	observed State
	findings int
}

// check runs a check of runningServer, in which every probe has the given result.
func (s situation) check(probe ledger.ProbeResult) (*ServerCheck, checkResult) {
	record := runningServer()
	if s.change != nil {
		s.change(&record)
	}
	states := ServerStates{Error: s.hetznerError}
	states.Set(9, s.atHetzner)

	check := NewServerCheck(record, 9, states, s.options)
	result := checkResult{loggedIn: check.NeedsLogin()}
	if result.loggedIn {
		check.RecordLogin(s.loginError)
	}
	for _, entry := range check.TasksToProbe() {
		result.probed = true
		check.RecordAnswer(entry, probe)
	}

	observation, changed := check.Observation()
	if changed {
		result.sent = observation.Condition
	}
	result.observed = check.ObservedState()
	result.findings = check.Report.Totals.Drift
	return check, result
}

type checkTests map[string]struct {
	situation situation
	want      checkResult
}

func (tests checkTests) run(t *testing.T) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			check, got := test.situation.check(ledger.Ready.Because("fine"))
			assert.Equal(t, test.want, got)

			observation, changed := check.Observation()
			assert.Equal(t, changed, len(observation.Notes) == 1, "each change has one note")
		})
	}
}

func TestTheStateAtHetznerDecidesWhetherAServerIsProbed(t *testing.T) {
	checkTests{
		"running as before": {
			situation{atHetzner: Running},
			checkResult{loggedIn: true, probed: true, observed: Running},
		},
		"off": {
			situation{atHetzner: Off},
			checkResult{sent: Condition{State: Off}, observed: Off, findings: 1},
		},
		"still off": {
			situation{atHetzner: Off, change: func(r *ServerRecord) { r.State = Off }},
			checkResult{observed: Off, findings: 1},
		},
		"deleted": {
			situation{atHetzner: Absent},
			checkResult{sent: Condition{State: Absent}, observed: Absent, findings: 1},
		},
		"starting": {
			situation{atHetzner: Unknown},
			checkResult{sent: Condition{State: Unknown}, observed: Unknown, findings: 1},
		},
		"Hetzner does not answer": {
			situation{hetznerError: "no API"},
			checkResult{sent: Condition{State: Unknown}, observed: Unknown},
		},
		"not created yet": {
			situation{change: func(r *ServerRecord) { r.Created = false }},
			checkResult{observed: Unknown},
		},
		"never reached": {
			situation{atHetzner: Running, change: func(r *ServerRecord) { r.Reached = false }},
			checkResult{observed: Running, findings: 1},
		},
		"dropped from the spec": {
			situation{atHetzner: Running, change: func(r *ServerRecord) { r.Dropped = true }},
			checkResult{observed: Running},
		},
	}.run(t)
}

func TestTheLoginDecidesWhetherAServerIsProbed(t *testing.T) {
	wasUnreachable := func(r *ServerRecord) { r.Unreachable = true }
	existingHost := func(r *ServerRecord) {
		r.Hetzner = false
		r.Created = false
	}

	checkTests{
		"unreachable": {
			situation{atHetzner: Running, loginError: "refused"},
			checkResult{loggedIn: true, sent: Condition{Running, true}, observed: Running, findings: 1},
		},
		"still unreachable": {
			situation{atHetzner: Running, loginError: "another error", change: wasUnreachable},
			checkResult{loggedIn: true, observed: Running, findings: 1},
		},
		"reachable again": {
			situation{atHetzner: Running, change: wasUnreachable},
			checkResult{loggedIn: true, probed: true, sent: Condition{State: Running}, observed: Running},
		},
		"without SSH": {
			situation{atHetzner: Running, options: Options{SkipSSH: true}},
			checkResult{probed: true, observed: Running},
		},
		"an existing host": {
			situation{hetznerError: "no API", change: existingHost},
			checkResult{loggedIn: true, probed: true, observed: Running},
		},
		"an existing host that is down": {
			situation{loginError: "refused", change: existingHost},
			checkResult{loggedIn: true, sent: Condition{Unknown, true}, observed: Unknown, findings: 1},
		},
		"an existing host without SSH": {
			situation{options: Options{SkipSSH: true}, change: existingHost},
			checkResult{probed: true, observed: Unknown},
		},
	}.run(t)
}

func TestACheckClearsOnlyWhatItHasSeen(t *testing.T) {
	server := cluster.Finding{Kind: cluster.ServerDrift, Subject: "a"}
	ssh := cluster.Finding{Kind: cluster.SSHDrift, Subject: "a"}
	task := cluster.Finding{Kind: cluster.TaskDrift, Subject: "a/app"}
	droppedTask := cluster.Finding{Kind: cluster.TaskDrift, Subject: "a/old"}
	otherServer := cluster.Finding{Kind: cluster.SSHDrift, Subject: "b"}
	open := []cluster.Finding{server, ssh, task, droppedTask, otherServer}

	tests := map[string]struct {
		situation situation
		probe     ledger.ProbeResult
		want      []cluster.Finding
	}{
		"everything works": {
			situation: situation{atHetzner: Running},
			probe:     ledger.Ready.Because("fine"),
			want:      []cluster.Finding{server, ssh, task, droppedTask},
		},
		"the task has no probe any more": {
			situation: situation{atHetzner: Running},
			want:      []cluster.Finding{server, ssh, task, droppedTask},
		},
		"the server is unreachable": {
			situation: situation{atHetzner: Running, loginError: "timeout"},
			want:      []cluster.Finding{server, droppedTask},
		},
		"SSH is skipped": {
			situation: situation{atHetzner: Running, options: Options{SkipSSH: true}},
			want:      []cluster.Finding{server, droppedTask},
		},
		"Hetzner does not answer": {
			situation: situation{hetznerError: "no answer"},
			want:      []cluster.Finding{droppedTask},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			check, _ := test.situation.check(test.probe)
			assert.Equal(t, test.want, check.Cleared(open))
		})
	}
}

func TestNetworkDriftIsClearedOnlyByACheckThatFindsNothingMissing(t *testing.T) {
	open := []cluster.Finding{{Kind: cluster.NetworkDrift, Subject: "a"}}
	check, _ := situation{atHetzner: Running}.check(ledger.ProbeResult{})
	assert.Empty(t, check.Cleared(open))

	check.RecordNetwork(nil)
	assert.Equal(t, open, check.Cleared(open))

	check.RecordNetwork([]string{"the floating IP 192.0.2.1"})
	assert.Empty(t, check.Cleared(open))
}

func TestOnlyAConfirmedTaskGetsAMarker(t *testing.T) {
	tests := map[string]struct {
		state ledger.State
		probe ledger.Readiness
		want  []Marker
	}{
		"a failed task that is ready":     {ledger.Failed, ledger.Ready, []Marker{{Task: "app", Content: "listed"}}},
		"a failed task that is not":       {ledger.Failed, ledger.ReadinessUnknown, nil},
		"a task that was complete before": {ledger.Completed, ledger.Ready, nil},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			setUp := func(r *ServerRecord) {
				r.Entries[0].State = test.state
				r.Entries[0].Origin.Content = "listed"
			}
			confirming := situation{atHetzner: Running, options: Options{Confirm: true}, change: setUp}

			check, _ := confirming.check(test.probe.Because("the probe says so"))
			assert.Equal(t, test.want, check.MissingMarkers())
		})
	}
}

func TestWhenAProbeScriptRuns(t *testing.T) {
	tests := map[string]struct {
		noScript, local, skipSSH bool
		fromKubernetes           ledger.Readiness
		want                     bool
	}{
		"by default":                    {want: true},
		"not if there is none":          {noScript: true},
		"not after Kubernetes answered": {fromKubernetes: ledger.Ready},
		"not on a host without SSH":     {skipSSH: true},
		"on the worker without SSH":     {skipSSH: true, local: true, want: true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			var task desired.Task
			task.Local = test.local
			if !test.noScript {
				task.Probe.ScriptTimeout = text.Duration(1)
			}

			options := Options{SkipSSH: test.skipSSH}
			assert.Equal(t, test.want, options.NeedsProbeScript(&task, ledger.ProbeResult{Readiness: test.fromKubernetes}))
		})
	}
}
