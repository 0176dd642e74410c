package changeset

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
)

const taskSpec = `hetzner: {location: fsn1}
servers: {a: {type: cx23, image: debian-12, labels: {tier: web}, tasks: [app]}}
tasks: {app: {params: {v: 1}}}`

func inState(state ledger.State) option {
	return func(in *Input) { in.Records[0].Entries[0].State = state }
}

func rerunning(name string) option {
	return func(in *Input) { in.Rerun = []string{name} }
}

func reading(fact string) option {
	return func(in *Input) { in.Facts.Reads = [][]string{{fact}} }
}

func withChangedSecret(in *Input) {
	task := &in.Desired.Tasks[0]
	task.HasInputs = true
	task.Params = []desired.Param{{Name: "password", Secret: "db-password"}}
	in.Records[0].ChangedInputs = []string{"app"}
	in.ChangedSecrets = []string{"db-password"}
}

func TestWhatRunsForATask(t *testing.T) {
	withoutUpdateScript := func(in *Input) { in.Desired.Tasks[0].OnChange = "" }
	incomplete := func(in *Input) { in.Records[0].Entries[0].Incomplete = true }
	openAttempt := func(in *Input) {
		in.Records[0].Entries[0].Last = ledger.Attempt{Operation: op.Update, State: ledger.Running}
	}
	newVersion := []string{"v: 1", "v: 2"}

	tests := []struct {
		name  string
		edits []string
		given []option
		// With neither an operation nor a reason, the task must not be listed.
		operation string
		reason    string
	}{
		{name: "installed"},
		{name: "pending", given: []option{inState(ledger.Pending)}, operation: "install"},
		{name: "failed", given: []option{inState(ledger.Failed)}, operation: "install", reason: "failed before"},
		{name: "on a replaced server", given: []option{replacing("a")}, operation: "install"},
		{name: "changed", edits: newVersion, operation: "update", reason: "it has changed"},
		{name: "changed, outside the filter", edits: newVersion, given: []option{selecting()}},
		{
			name:   "changed, with no update.sh",
			edits:  newVersion,
			given:  []option{withoutUpdateScript},
			reason: "no update.sh",
		},
		{name: "changed and ignored", edits: []string{"{params: {v: 1}", "{on_change: ignore, params: {v: 2}"}},
		{name: "renamed", edits: []string{"[app]", "[site]", "{app: {", "{site: {uses: app, renamed_from: app, "}},
		{name: "after a failed change", given: []option{incomplete}, operation: "update", reason: "did not succeed"},
		{name: "after a failed reinstall", given: []option{incomplete, withoutUpdateScript}, reason: "task reinstall app"},
		{name: "with an open attempt", given: []option{openAttempt}, operation: "update", reason: "last attempt"},
		{name: "unknown", given: []option{inState(ledger.Unknown)}, operation: ProbeOperation, reason: "--rerun app"},
		{
			name:      "rerun",
			given:     []option{inState(ledger.Unknown), rerunning("app")},
			operation: "install",
			reason:    "--rerun",
		},
		{
			name:      "rerun on one server",
			given:     []option{inState(ledger.Unknown), rerunning("a/app")},
			operation: "install",
			reason:    "--rerun",
		},
		{name: "a changed secret", given: []option{withChangedSecret}, operation: "update", reason: "secret db-password"},
		{
			name:      "another changed input",
			given:     []option{withChangedSecret, func(in *Input) { in.ChangedSecrets = nil }},
			operation: "update",
			reason:    "an upload or an output",
		},
		{
			name:      "a changed fact",
			edits:     []string{"tier: web", "tier: db"},
			given:     []option{reading(".Server.Labels.tier")},
			operation: "update",
			reason:    "it reads .Server.Labels.tier",
		},
		{
			name:  "a changed fact that it does not read",
			edits: []string{"tier: web", "tier: web, team: x"},
			given: []option{reading(".Server.Labels.tier")},
		},
		{
			name:      "an address that the server has yet to get",
			edits:     []string{"fsn1", "fsn1, network: 10.0.0.0/16"},
			given:     []option{reading(".Server.PrivateIP")},
			operation: "update",
			reason:    "it reads .Server.PrivateIP",
		},
	}
	for _, tc := range tests {
		t.Run(tc.name, func(t *testing.T) {
			in := newInput(t, taskSpec, edited(taskSpec, tc.edits...))
			for _, change := range tc.given {
				change(&in)
			}

			result := Compute(in)

			require.NoError(t, result.Err())
			if tc.operation == "" && tc.reason == "" {
				assert.Empty(t, result.Tasks)
				return
			}
			require.Len(t, result.Tasks, 1)
			assert.Equal(t, tc.operation, result.Tasks[0].Operation)
			assert.Contains(t, result.Tasks[0].Reason, tc.reason)
		})
	}
}

func TestRerunTakesOnlyAnUnknownTask(t *testing.T) {
	const refusal = "--rerun takes a task that is unknown"
	runCases(t, taskSpec, []testCase{
		{name: "an installed task", given: []option{rerunning("app")}, refusal: refusal},
		{name: "on another server", given: []option{inState(ledger.Unknown), rerunning("b/app")}, refusal: refusal},
	})
}

func TestAnOutdatedTaskIsADifferenceOnEachServer(t *testing.T) {
	result := Compute(newInput(t, webSpec, webSpec+"\ntasks: {os: {params: {v: 2}}}"))

	assert.False(t, result.IsEmpty())
	assert.True(t, result.HasOnlyOutdatedTasks())
	assert.Equal(t, []string{"web-1", "web-2"}, result.Tasks[0].Servers)
	assert.ErrorContains(t, OutdatedError(result.OutdatedCount()), "2 tasks left outdated")
}

func TestATaskThatReadsOtherServersMayRunWhenOneIsCreated(t *testing.T) {
	source := edited(webSpec, "[os]", "[app]")
	in := newInput(t, source, edited(source, "count: 2", "count: 3"))
	in.Desired.Tasks[0].HasInputs = true
	in.Desired.Tasks[0].UsesServers = true

	tasks := Compute(in).Tasks

	require.Len(t, tasks, 2)
	assert.Equal(t, []string{"web-3"}, tasks[0].Servers)
	assert.Equal(t, []string{"web-1", "web-2"}, tasks[1].Servers)
	assert.Contains(t, tasks[1].Reason, "only if")
}
