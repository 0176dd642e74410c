package ssh

import (
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/spec/payload"
	"github.com/slipway/slipway/testsuite/peer"
)

// held notes its start and its end, and waits in between for the test. $PARAM_OUT outlasts Slipway's folder.
const held = `echo start >>"$PARAM_OUT/ran"
until [ -e "$PARAM_OUT/go" ] || [ ! -d "$PARAM_OUT" ]; do sleep 0.05; done
echo end >>"$PARAM_OUT/ran"`

// firstTry returns an attempt at the task my-db, as a workflow first sends it.
func firstTry(id string, operation op.Op) *execution {
	attempt := protocol.Attempt{
		TaskRef: protocol.TaskRef{Task: "my-db", Op: operation}, ID: "my-db/" + id, Mode: protocol.StartAttempt,
		Fresh: true, AttemptsDirPrepared: true, ChecksMarker: true, Target: protocol.Target{Local: true, Dir: "host"},
	}
	task := &desired.Task{RenamedFrom: "old", Work: dag.Work{Content: "v2"}, Policy: dag.Policy{Timeout: text.Duration(5 * time.Minute)}}
	return &execution{Attempt: attempt, task: task, seen: new(atomic.Bool)}
}

// try runs one try of an attempt, and attaches again after a lost session.
func (b bench) try(e *execution, script string) ledger.Outcome {
	folder := newWorkFolder(e, payload.TemplateData{}, []desired.Param{{Name: "out", Value: b.dir}})
	files := []taskdir.File{{Name: e.Op.Script(), Mode: 0o755, Content: []byte(script)}}
	assert.NoError(b.t, folder.add(b.t.Context(), desired.Part{}, files))
	first := "attempt.sh"
	if e.Fresh {
		first = "begin.sh"
	}
	for contents := folder.contents(); ; first = "attempt.sh" {
		outcome, err := b.activities.attend(b.t.Context(), e, first, contents)
		if err == nil || failure.KindOf(err) != "" {
			assert.NoError(b.t, err)
			return outcome
		}
		e.Fresh, e.Mode = false, protocol.AttachAttempt
	}
}

func (b bench) tryMeanwhile(e *execution, script string) chan ledger.Outcome {
	outcome := make(chan ledger.Outcome, 1)
	go func() { outcome <- b.try(e, script) }()
	return outcome
}

func (b bench) put(name, content string) {
	require.NoError(b.t, os.MkdirAll(b.dir+"/host/done", 0o700))
	require.NoError(b.t, os.WriteFile(b.dir+"/"+name, []byte(content), 0o600))
}

func (b bench) startHeld(e *execution) chan ledger.Outcome {
	b.put("ran", "")
	outcome := b.tryMeanwhile(e, held)
	peer.Await(b.t, "the script to start", func() bool {
		return b.read("ran") != "" && b.read("host/attempts/"+e.ID+"/leader") != ""
	})
	return outcome
}

func TestAHostRefusesAnInstallThatIsMarkedDone(t *testing.T) {
	onEachShell(t, func(b bench) {
		for _, name := range []string{"my-db", "my_db", "old"} {
			b.put("host/done/"+name, "v1 x/1 first\n")
			outcome := b.try(firstTry(name, op.Install), `echo ran >"$PARAM_OUT/ran"`)
			assert.Equal(b.t, ledger.Outcome{Kind: ledger.AlreadyInstalled, MarkerContent: "first"}, outcome, name)
			require.NoError(b.t, os.Remove(b.dir+"/host/done/my-db"))
		}
		assert.Empty(b.t, b.read("ran"))

		b.put("host/done/old", "v1 x/1 first\n")
		repeat := firstTry("2", op.Install)
		repeat.Repeat = true
		assert.True(b.t, b.try(repeat, "").Succeeded())
		assert.Equal(b.t, "v1 my-db/2 v2\n", b.read("host/done/my-db"))
		assert.Empty(b.t, b.read("host/done/old"))
	})
}

func TestAMarkerClaimsNoVersionUntilAChangeSucceeds(t *testing.T) {
	onEachShell(t, func(b bench) {
		b.put("host/done/my-db", "v1 x/1 first\n")
		b.try(firstTry("2", op.Restart), "exit 1")
		assert.Equal(b.t, "v1 x/1 first\n", b.read("host/done/my-db"))

		outcome := b.try(firstTry("3", op.Update), `cat "$PARAM_OUT/host/done/my-db"; exit 1`)
		assert.Equal(b.t, "v1 my-db/3 incomplete\n", outcome.LogTail)
		assert.Equal(b.t, outcome.LogTail, b.read("host/done/my-db"))

		b.try(firstTry("4", op.Update), "")
		assert.Equal(b.t, "v1 my-db/4 v2\n", b.read("host/done/my-db"))
	})
}

func TestAnAttemptWhoseFolderVanishesIsOutlastedAndNeverStartedAgain(t *testing.T) {
	onEachShell(t, func(b bench) {
		attached := b.startHeld(firstTry("1", op.Install))
		require.NoError(b.t, os.RemoveAll(b.dir+"/host"))

		// This try has not heard that the script started.
		later := firstTry("1", op.Install)
		later.Fresh = false
		detached := b.tryMeanwhile(later, held)
		peer.Await(b.t, "the script to be found", later.seen.Load)
		assert.Empty(b.t, detached)

		b.put("go", "")
		assert.Equal(b.t, ledger.FolderLost, (<-detached).Kind)
		assert.Equal(b.t, "start\nend\n", b.read("ran"))
		assert.Equal(b.t, ledger.FolderLost, (<-attached).Kind)
	})
}

func TestACancelReachesAScriptWhoseFolderHasVanished(t *testing.T) {
	onEachShell(t, func(b bench) {
		attached := b.startHeld(firstTry("1", op.Install))
		require.NoError(b.t, os.RemoveAll(b.dir+"/host"))
		stop := firstTry("1", op.Install)
		stop.Fresh, stop.Mode = false, protocol.StopAttempt
		assert.Equal(b.t, ledger.FolderLost, b.try(stop, "").Kind)
		assert.Equal(b.t, ledger.FolderLost, (<-attached).Kind)
		assert.Equal(b.t, "start\n", b.read("ran"))
	})
}

func TestTheFolderOfAllAttemptsTellsALostOneFromOneThatNeverStarted(t *testing.T) {
	onEachShell(t, func(b bench) {
		b.put("ran", "")
		follow := func() string {
			call := invocation{script: "attempt.sh", inDir: true, args: []string{"t/1", "follow", "witnessed"}}
			r, err := b.shell.ask(b.t.Context(), protocol.Target{Local: true, Dir: "host"}, call)
			require.NoError(b.t, err)
			return r.words[1]
		}
		assert.Equal(b.t, string(ledger.FolderLost), follow())
		require.NoError(b.t, os.Mkdir(b.dir+"/host/attempts", 0o700))
		assert.Equal(b.t, string(ledger.NotStarted), follow())
	})
}

func TestNoAttemptRunsBesideAnEarlierOne(t *testing.T) {
	onEachShell(t, func(b bench) {
		first := b.startHeld(firstTry("1", op.Update))
		assert.Equal(b.t, ledger.Busy, b.try(firstTry("2", op.Update), held).Kind)
		b.put("go", "")
		assert.True(b.t, (<-first).Succeeded())
		assert.Equal(b.t, "start\nend\n", b.read("ran"))
	})
}

func TestAHostsLogKeepsNoColouredOrLateSecret(t *testing.T) {
	onEachShell(t, func(b bench) {
		b.put("ran", "")
		coloured := firstTry("1", op.Install)
		coloured.masks = mask.Masks{}.Add("the-secret")
		outcome := b.try(coloured, `printf 'the\033[1;31m-\033(B\033[msecret\n\033[1mbold\n'; exit 1`)
		assert.Equal(b.t, "***\n\x1b[1mbold\n", outcome.LogTail)

		daemon := firstTry("2", op.Install)
		daemon.masks = coloured.masks
		b.try(daemon, `echo early; (until [ -e "$PARAM_OUT/go" ]; do sleep 0.05; done; echo the-secret; echo >"$PARAM_OUT/ran") &`)
		b.put("go", "")
		peer.Await(b.t, "the daemon to print", func() bool { return b.read("ran") != "" })
		assert.Equal(b.t, "early\n", b.read("host/attempts/my-db/2/log"))
	})
}

func TestATailThatTheHostHasCutLosesItsFirstLine(t *testing.T) {
	secret := strings.Repeat("0123456789", 20)
	log := secret + strings.Repeat("\x1b[0m", 990) + "\nlast"
	outcome := maskOutcome(ledger.Outcome{LogTail: log[len(log)-hostTailBytes:]}, mask.Masks{}.Add(secret))
	assert.Equal(t, "last", outcome.LogTail)
}
