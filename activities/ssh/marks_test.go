package ssh

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/fence"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
)

// leaveMark claims the folder with the newest of the marks, and returns the host's mark if it is not among them.
func (b bench) leaveMark(history ...ownership.Mark) ownership.Mark {
	contact := protocol.ConnectRequest{Target: protocol.Target{Local: true}, UID: "u", Claim: protocol.ClaimIfFree}
	_, unknown, err := b.shell.reach(b.t.Context(), contact, markArguments(history[len(history)-1], history))
	assert.NoError(b.t, err)
	return unknown
}

func (b bench) hostsMark() ownership.Mark {
	folder, err := b.shell.readFolder(b.t.Context(), protocol.Target{Local: true})
	require.NoError(b.t, err)
	return folder.Mark
}

// claimed gives the bench a folder as a release without marks has left it.
func (b bench) claimed() {
	require.NoError(b.t, os.MkdirAll(b.dir, 0o700))
	require.NoError(b.t, os.WriteFile(b.dir+"/owner", []byte("u\n"), 0o600))
}

func TestAHostTakesOnlyTheMarkOfAStateThatKnowsItsLast(t *testing.T) {
	onEachShell(t, func(b bench) {
		b.claimed()
		assert.Empty(b.t, b.leaveMark("1-a"))
		assert.Empty(b.t, b.leaveMark("1-a", "2-b"))
		assert.EqualValues(b.t, "2-b", b.leaveMark("1-a", "3-c"))
		assert.EqualValues(b.t, "2-b", b.hostsMark())

		require.NoError(b.t, os.WriteFile(b.dir+"/mark.next", []byte("4-crashed\n"), 0o600))
		assert.Empty(b.t, b.leaveMark("2-b", "4-crashed", "5-d"))
		assert.EqualValues(b.t, "5-d", b.hostsMark())

		var long []ownership.Mark
		for i := range 100 {
			long = append(long, ownership.Mark(fmt.Sprintf("%d-n", 10+i)))
		}
		assert.Empty(b.t, b.leaveMark(long...), "the host's mark is older than all that the state keeps")
	})
}

func TestOfCopiesThatMarkAHostTogetherOneWins(t *testing.T) {
	onEachShell(t, func(b bench) {
		b.claimed()
		last := ownership.Mark("1-a")
		b.leaveMark(last)
		for round := range 10 {
			winners := make(chan ownership.Mark, 4)
			var copies sync.WaitGroup
			for i := range cap(winners) {
				copies.Go(func() {
					own := ownership.Mark(fmt.Sprintf("%d-copy%d", 2+round, i))
					if b.leaveMark(last, own) == "" {
						winners <- own
					}
				})
			}
			copies.Wait()
			require.Len(b.t, winners, 1)
			last = <-winners
			require.Equal(b.t, last, b.hostsMark())
		}
	})
}

func TestAWorkerThatHasLostItsWorkOnlyReads(t *testing.T) {
	lost := errors.New("lost")
	ctx := fence.WithCheck(t.Context(), func(context.Context) error { return lost })
	host, target := shell{localDir: t.TempDir()}, protocol.Target{Local: true, Dir: "shop"}
	for _, script := range []string{"reach.sh", "mark.sh", "attempt.sh", "begin.sh", "collected.sh", "release.sh"} {
		_, err := host.ask(ctx, target, invocation{script: script, inDir: true})
		assert.ErrorIs(t, err, lost, script)
	}
	_, err := host.readFolder(ctx, target)
	assert.NoError(t, err)
	assert.NoDirExists(t, host.localDir+"/shop")
}

func TestLocalTasksGetNoneOfSlipwaysCredentials(t *testing.T) {
	secret := []string{"HCLOUD_TOKEN", "SLIPWAY_BACKUP_PASSPHRASE", "SLIPWAY_KEY_FILE", "TEMPORAL_API_KEY", "SOPS_AGE_KEY"}
	for _, name := range append(secret, "DEPLOY_REGION") {
		t.Setenv(name, "set")
	}
	process, err := shell{localDir: t.TempDir()}.localCommand(t.Context(), protocol.Target{Local: true}, invocation{})
	require.NoError(t, err)
	assert.Contains(t, process.Env, "DEPLOY_REGION=set")
	for _, name := range secret {
		assert.NotContains(t, process.Env, name+"=set")
	}
}
