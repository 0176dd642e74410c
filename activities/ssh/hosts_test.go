package ssh

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/fence"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

func (f *fixture) connect(request protocol.ConnectRequest) protocol.ConnectResult {
	request.Target = f.target
	result, err := f.hosts.connect(f.t.Context(), request)
	require.NoError(f.t, err)
	return result
}

func TestAWorkDirIsClaimedAndReleasedOnlyByItsOwner(t *testing.T) {
	f := newFixture(t)
	server := f.useOpenSSH()
	release := func(uid string) {
		_, err := f.hosts.release(t.Context(), protocol.ConnectRequest{Target: f.target, UID: uid})
		require.NoError(t, err)
	}

	result := f.connect(protocol.ConnectRequest{UID: "ours", Claim: protocol.ClaimIfFree})
	assert.Equal(t, protocol.ConnectResult{HostKey: hostkey.Key(server.HostKey), UID: "ours"}, result)

	f.write("shop/web/done/my-db", "v1 x/1 first\n")
	assert.Equal(t, "ours", f.connect(protocol.ConnectRequest{UID: "theirs", Claim: protocol.ClaimIfFree}).UID)
	release("theirs")
	assert.DirExists(t, f.path("shop/web"))
	release("ours")
	assert.NoDirExists(t, f.path("shop"))
}

func TestConnectSeesAChangedHostKeyDespiteAnOpenConnection(t *testing.T) {
	f := newFixture(t)
	server := f.useOpenSSH()
	pinned := f.connect(protocol.ConnectRequest{UID: "uid"}).HostKey
	f.target.Trust = f.target.Trust.OrPinned(pinned)

	server.ChangeHostKey()
	_, err := f.hosts.connect(t.Context(), protocol.ConnectRequest{Target: f.target})
	assert.Equal(t, failure.WrongHostKey, failure.KindOf(err))
}

func TestOnlyARecoveryConnectsToAHostWithAnUnknownMark(t *testing.T) {
	f := newFixture(t)
	f.write("shop/web/owner", "uid\n")
	f.write("shop/web/mark", "5-other\n")
	f.temporal.setState(protocol.ClusterID("shop"), cluster.State{Marks: ownership.MarkHistory{"1-a", "6-own"}})
	request := protocol.ConnectRequest{Target: f.target, UID: "uid", Cluster: "shop", Nonce: "own"}

	_, err := f.hosts.connect(t.Context(), request)
	assert.Equal(t, failure.Permanent, failure.KindOf(err))
	assert.Equal(t, "5-other\n", f.read("shop/web/mark"))

	request.Recovers = true
	f.connect(request)
	assert.Equal(t, "6-own\n", f.read("shop/web/mark"))
}

// writeMark writes the newest of the marks, and returns the host's mark if that is not among them.
func (f *fixture) writeMark(known ...ownership.Mark) ownership.Mark {
	unknown, err := WorkDirs{shell: f.hosts.shell}.WriteStateMark(f.t.Context(), f.target, "uid", known)
	assert.NoError(f.t, err)
	return unknown
}

func (f *fixture) markOnHost() ownership.Mark {
	state, err := WorkDirs{shell: f.hosts.shell}.Read(f.t.Context(), f.target, time.Minute)
	require.NoError(f.t, err)
	return state.StateMark
}

func TestAHostTakesAMarkOnlyFromAStateThatKnowsItsLast(t *testing.T) {
	onEachShell(t, func(t *testing.T, f *fixture) {
		f.write("shop/web/owner", "uid\n")
		assert.Empty(t, f.writeMark("1-a"))
		assert.Empty(t, f.writeMark("1-a", "2-b"))
		assert.EqualValues(t, "2-b", f.writeMark("1-a", "3-c"))
		assert.EqualValues(t, "2-b", f.markOnHost())

		f.write("shop/web/mark.next", "4-crashed\n")
		assert.Empty(t, f.writeMark("2-b", "4-crashed", "5-d"))
		assert.EqualValues(t, "5-d", f.markOnHost())

		var full []ownership.Mark
		for i := range 100 {
			full = append(full, ownership.Mark(fmt.Sprintf("%d-n", 10+i)))
		}
		assert.Empty(t, f.writeMark(full...), "the host's mark is older than all that the state keeps")
	})
}

func TestOneOfSeveralCopiesOfAStateMarksAHost(t *testing.T) {
	onEachShell(t, func(t *testing.T, f *fixture) {
		f.write("shop/web/owner", "uid\n")
		last := ownership.Mark("1-a")
		f.writeMark(last)

		for round := range 10 {
			winners := make(chan ownership.Mark, 4)
			var copies sync.WaitGroup
			for i := range cap(winners) {
				copies.Go(func() {
					own := ownership.Mark(fmt.Sprintf("%d-copy%d", 2+round, i))
					if f.writeMark(last, own) == "" {
						winners <- own
					}
				})
			}
			copies.Wait()

			require.Len(t, winners, 1)
			last = <-winners
			require.Equal(t, last, f.markOnHost())
		}
	})
}

func TestMarkersAreWrittenRemovedAndReadBack(t *testing.T) {
	f := newFixture(t)
	f.write("shop/web/owner", "uid\n")
	f.write("shop/web/done/removed", "v1 x/1 first\n")
	f.write("shop/web/done/newer-format", "v2 who knows\n")
	f.write("shop/web/attempts/failed/1/log", "")

	_, err := f.hosts.writeMarkers(t.Context(), protocol.WriteMarkersRequest{
		Target:  f.target,
		Tasks:   []string{"written", "removed"},
		Content: []digest.Digest{"v2", ""},
	})
	require.NoError(t, err)
	assert.Equal(t, "v1 set-by-hand v2\n", f.read("shop/web/done/written"))

	markers, err := f.hosts.readMarkers(t.Context(), protocol.MarkerQuery{Target: f.target})
	require.NoError(t, err)
	want := []ledger.Marker{{Task: "failed"}, {Task: "newer-format"}, {Task: "written", Content: "v2"}}
	assert.Equal(t, ledger.HostMarkers{Claimed: true, Tasks: want}, markers)
}

func TestAWorkerThatHasLostItsActivityOnlyReads(t *testing.T) {
	f := newFixture(t)
	lost := errors.New("another worker has the activity")
	ctx := fence.WithCheck(t.Context(), func(context.Context) error { return lost })
	request := protocol.ConnectRequest{Target: f.target, UID: "uid", Claim: protocol.ClaimAlways}
	e := f.runner.newExecution(f.scriptAttempt("1", op.Install, ""), new(atomic.Bool))

	_, err := f.hosts.connect(ctx, request)
	require.ErrorIs(t, err, lost)
	_, err = f.hosts.release(ctx, request)
	require.ErrorIs(t, err, lost)
	_, err = f.hosts.writeMarkers(ctx, protocol.WriteMarkersRequest{Target: f.target})
	require.ErrorIs(t, err, lost)
	_, err = e.callBegin(ctx, nil)
	require.ErrorIs(t, err, lost)
	_, err = e.callAttempt(ctx, nil)
	require.ErrorIs(t, err, lost)
	require.ErrorIs(t, e.markCollected(ctx, resultsRejected), lost)

	_, err = f.hosts.readMarkers(ctx, protocol.MarkerQuery{Target: f.target})
	require.NoError(t, err)
	written, err := os.ReadDir(f.path("shop/web"))
	require.NoError(t, err)
	assert.Empty(t, written)
}
