package ssh

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
)

func (f *fixture) outputsOf(outcome ledger.Outcome) protocol.Outputs {
	require.True(f.t, outcome.Succeeded(), outcome.Explain())
	stored, err := f.store.blobs.Outputs(f.t.Context(), "shop", outcome.Outputs)
	require.NoError(f.t, err)
	return stored
}

func TestResultsAreStoredOnceAndThenRemovedFromTheHost(t *testing.T) {
	f := newFixture(t)
	task := withSecret(f.newTask(files{"install.sh": `printf 80 >"$SLIPWAY_OUTPUTS/port"
printf "db:$PARAM_KEY" >"$SLIPWAY_OUTPUTS/dsn"
printf password >"$SLIPWAY_SECRET_OUTPUTS/root"
printf passed >report.txt`}))
	task.Fetch = []string{"report.txt"}
	attempt := f.newAttempt("1", op.Install, task)

	outcome := f.run(attempt)
	stored := f.outputsOf(outcome)
	assert.Equal(t, map[string][]byte{"port": []byte("80")}, stored.Values)
	assert.Equal(t, "db:the-secret", f.open(stored.Secrets["dsn"]))
	assert.Equal(t, "password", f.open(stored.Secrets["root"]))
	assert.NoDirExists(t, f.path("shop/web/attempts/my-db/1/results"))
	assert.Equal(t, outcome, f.run(retried(attempt, protocol.AttachAttempt)))

	reader, err := seal.NewKey()
	require.NoError(t, err)
	request := protocol.FetchRequest{Cluster: "shop", Outputs: outcome.Outputs, Reader: reader.Recipient()}
	fetched, err := f.store.resealFetched(t.Context(), request)
	require.NoError(t, err)
	report, err := reader.Open(fetched["report.txt"])
	require.NoError(t, err)
	assert.Equal(t, "passed", string(report))
}

func TestAnUpdateKeepsTheOutputsThatItDoesNotWrite(t *testing.T) {
	f := newFixture(t)
	attempt := f.scriptAttempt("2", op.Update, `printf open >"$SLIPWAY_OUTPUTS/token"`)
	attempt.Outputs = f.putJSON(protocol.Outputs{
		Values:  map[string][]byte{"port": []byte("80")},
		Secrets: map[string]seal.Sealed{"token": f.seal("former")},
	})

	stored := f.outputsOf(f.run(attempt))
	assert.Equal(t, protocol.Outputs{Values: map[string][]byte{"port": []byte("80"), "token": []byte("open")}}, stored)
}

func TestRejectedResultsUndoTheCompletionMarker(t *testing.T) {
	for operation, wantMarker := range map[op.Op]string{op.Install: "", op.Update: "v1 my-db/1 incomplete\n"} {
		t.Run(string(operation), func(t *testing.T) {
			f := newFixture(t)
			task := f.newTask(files{operation.Script(): ""})
			task.Fetch = []string{"missing.txt"}
			attempt := f.newAttempt("1", operation, task)
			attempt.Installed = operation == op.Update

			outcome := f.run(attempt)
			assert.Contains(t, outcome.RejectReason, "no readable file missing.txt")
			assert.True(t, outcome.HostChanged)
			assert.Equal(t, wantMarker, f.read("shop/web/done/my-db"))
			assert.Equal(t, ledger.Rejected, f.run(retried(attempt, protocol.AttachAttempt)).Kind)
		})
	}
}
