package marks

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/hcloudsim"
)

func (f *fixture) write(operation cluster.Operation, mark ownership.Mark, exclude ...string) error {
	request := protocol.StateMarkRequest{Account: f.account, Operation: operation, Mark: mark, Exclude: exclude}
	_, err := f.guard.writeStateMark(f.t.Context(), request)
	return err
}

func TestMarkGoesToTheStateTheFirstHostsAndHetzner(t *testing.T) {
	f := newFixture(t, "excluded", "a", "down", "b", "fourth")
	delete(f.hosts, "down")

	require.NoError(t, f.write(cluster.Apply, "1-a", "excluded"))

	assert.Equal(t, ownership.MarkHistory{"1-a"}, f.temporal.state.Marks)
	assert.Equal(t, []ownership.Mark{"1-a"}, f.readHetzner().marks())
	for name, want := range map[string]ownership.Mark{"excluded": "", "a": "1-a", "b": "1-a", "fourth": ""} {
		assert.Equal(t, want, f.hosts[name].StateMark, name)
	}
}

func TestNothingIsWrittenUnlessEveryPlaceAllowsIt(t *testing.T) {
	tests := map[string]struct {
		prepare func(*fixture)
		kind    failure.Kind
	}{
		"a later host has an unknown mark": {func(f *fixture) { f.hosts["b"].StateMark = "2-other" }, failure.Permanent},
		"Hetzner has an unknown mark": {
			func(f *fixture) { require.NoError(f.t, replaceMark(f.t.Context(), f.readHetzner(), "2-other")) },
			failure.Permanent,
		},
		"Hetzner does not answer": {
			func(f *fixture) {
				f.cloud.Inject(hcloudsim.Fault{Request: "GET /placement_groups", Code: "unavailable"})
			},
			failure.Unreachable,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "a", "b")
			test.prepare(f)

			err := f.write(cluster.Apply, "3-stale")

			assert.Equal(t, test.kind, failure.KindOf(err))
			assert.Empty(t, f.temporal.state.Marks)
			assert.Empty(t, f.hosts["a"].StateMark)
			assert.False(t, f.readHetzner().has("3-stale"))
		})
	}
}

func TestRecoveryReplacesAnyMarkAtHetzner(t *testing.T) {
	f := newFixture(t, "a")
	f.hosts["a"].StateMark = "1-lost"
	require.NoError(t, replaceMark(t.Context(), f.readHetzner(), "1-lost"))

	require.NoError(t, f.write(cluster.Recover, "2-new"))

	assert.Equal(t, []ownership.Mark{"2-new"}, f.readHetzner().marks())
}

func TestFailoverTouchesNoHost(t *testing.T) {
	f := newFixture(t, "a")

	require.NoError(t, f.write(cluster.MoveFloatingIP, "1-a"))

	assert.Empty(t, f.hosts["a"].StateMark)
}

func TestRunWithoutATokenSendsNothingToHetzner(t *testing.T) {
	f := newFixture(t, "a")
	f.account.Access.Token = ""

	require.NoError(t, f.write(cluster.Apply, "1-a"))

	assert.EqualValues(t, "1-a", f.hosts["a"].StateMark)
	assert.Empty(t, f.cloud.Requests())
}
