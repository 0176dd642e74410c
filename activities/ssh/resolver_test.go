package ssh

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/inputs"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
)

func (f *fixture) resolve(task desired.Task, operation op.Op, installed digest.Digest) (protocol.Inputs, error) {
	query := protocol.InputQuery{TaskRef: f.refTo(task, operation), HashKey: f.seal("key"), Installed: installed}
	return f.resolver.resolveInputs(f.t.Context(), query)
}

func (f *fixture) hashOf(task desired.Task, installed digest.Digest) digest.Digest {
	resolved, err := f.resolve(task, op.Install, installed)
	require.NoError(f.t, err)
	return resolved.Hash
}

// withOutput adds a parameter that is the output dsn of the task db.
func withOutput(task desired.Task) desired.Task {
	task.Params = append(task.Params, desired.Param{Name: "dsn", Output: &desired.OutputRef{Task: "db", Name: "dsn"}})
	return task
}

func (f *fixture) setOutput(name, value string) {
	stored := f.putJSON(protocol.Outputs{Values: map[string][]byte{name: []byte(value)}})
	f.setLedger(ledger.Entry{Task: "db", State: ledger.Completed, Outputs: stored})
}

func TestTheHashChangesWithEachKindOfInput(t *testing.T) {
	f := newFixture(t)
	task := withOutput(withSecret(f.newTask()))
	task.Uploads = []desired.Upload{{Source: f.path("upload")}}
	f.write("upload", "one")
	f.setOutput("dsn", "one")

	last := f.hashOf(task, "")
	assert.Equal(t, last, f.hashOf(task, ""), "sealing a secret again changes nothing")
	for name, change := range map[string]func(){
		"a secret":  func() { f.secrets["env:KEY"] = "rotated" },
		"an output": func() { f.setOutput("dsn", "two") },
		"an upload": func() { f.write("upload", "two") },
	} {
		change()
		hash := f.hashOf(task, "")
		assert.NotEqual(t, last, hash, name)
		last = hash
	}
}

func TestAMissingOutputIsExplainedUnlessTheTaskIsBeingRemoved(t *testing.T) {
	f := newFixture(t)
	task := withOutput(f.newTask())

	f.setOutput("dsm", "a typo")
	_, err := f.resolve(task, op.Install, "")
	require.ErrorContains(t, err, `did you mean "dsm"`)

	f.setLedger(ledger.Entry{Task: "db", State: ledger.Completed, Reason: "recovered from its marker"})
	_, err = f.resolve(task, op.Install, "")
	require.ErrorContains(t, err, "add an update.sh that writes the output, run slipway task update db --server web")

	_, err = f.resolve(task, op.Delete, "")
	assert.NoError(t, err)
}

func TestInputsAreRecoveredFromTheHost(t *testing.T) {
	f := newFixture(t)
	f.setOutput("dsn", "one")
	task := withOutput(withSecret(f.newTask(files{"install.sh": ""})))
	attempt := f.newAttempt("1", op.Install, task)
	attempt.Facts = ".Task=1"
	require.True(t, f.run(attempt).Succeeded())

	withoutKey, err := f.hosts.readMarkers(t.Context(), protocol.MarkerQuery{Target: f.target})
	require.NoError(t, err)
	assert.Equal(t, []ledger.MarkerInputs{{Task: "my-db", AttemptID: "my-db/1"}}, withoutKey.Inputs)

	markers, err := f.hosts.readMarkers(t.Context(), protocol.MarkerQuery{Target: f.target, HashKey: f.seal("key")})
	require.NoError(t, err)
	require.Len(t, markers.Inputs, 1)
	assert.Equal(t, attempt.Facts, markers.Inputs[0].Facts)

	recovered := markers.Inputs[0].Inputs
	assert.Equal(t, recovered, f.hashOf(task, recovered))
	f.setLedger()
	assert.Equal(t, recovered, f.hashOf(task, recovered), "an output that was lost with the state is no change")
	f.secrets["env:KEY"] = "rotated"
	assert.Equal(t, inputs.Changed, f.hashOf(task, recovered))
}

func TestSecretsAreComparedByValueWhereBothSidesHaveThem(t *testing.T) {
	f := newFixture(t)
	before := protocol.BlobRef{Cluster: "shop", Digest: f.putCredentials()}
	agrees := func() bool {
		after := protocol.BlobRef{Cluster: "shop", Digest: f.putCredentials()}
		same, err := f.store.compareSecrets(t.Context(), [2]protocol.BlobRef{before, after})
		require.NoError(t, err)
		return same
	}

	f.secrets["env:NEW"] = "added"
	assert.True(t, agrees())
	f.secrets["env:KEY"] = "rotated"
	assert.False(t, agrees())
}
