package ssh

import (
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/peer"
)

func TestAnAttemptStartsOnceHoweverManyTriesRace(t *testing.T) {
	onEachShell(t, func(t *testing.T, f *fixture) {
		require.NoError(t, os.Mkdir(f.path("shop/web/attempts"), 0o700))
		first := f.scriptAttempt("1", op.Install, `echo once >>"$PARAM_DIR/ran"; echo out; echo err >&2; exit 3`)
		tries := []<-chan ledger.Outcome{f.runInBackground(first)}
		for range 7 {
			tries = append(tries, f.runInBackground(retried(first, protocol.StartAttempt)))
		}

		for _, try := range tries {
			assert.Equal(t, ledger.Outcome{Kind: ledger.Exited, ExitCode: 3, LogTail: "out\nerr"}, <-try)
		}
		assert.Equal(t, "once\n", f.read("ran"))
	})
}

func TestAnAttemptThatWasStoppedFirstNeverStarts(t *testing.T) {
	onEachShell(t, func(t *testing.T, f *fixture) {
		attempt := f.scriptAttempt("1", op.Install, `echo once >"$PARAM_DIR/ran"`)
		for _, mode := range []protocol.AttemptMode{protocol.StopAttempt, protocol.StartAttempt, protocol.AttachAttempt} {
			attempt.Mode = mode
			assert.Equal(t, ledger.NotStarted, f.run(attempt).Kind, mode)
		}
		assert.Empty(t, f.read("ran"))
	})
}

// scriptWithChild writes the ID of a child process to the file ran, and waits for it.
const scriptWithChild = `sleep 100 & echo $! >"$PARAM_DIR/ran"; wait`

func TestStopKillsTheScriptsProcessGroup(t *testing.T) {
	onEachShell(t, func(t *testing.T, f *fixture) {
		attempt := f.scriptAttempt("1", op.Install, scriptWithChild)
		attached := f.runInBackground(attempt)
		f.awaitStart(attempt)

		assert.Equal(t, ledger.Cancelled, f.run(retried(attempt, protocol.StopAttempt)).Kind)
		assert.Equal(t, ledger.Cancelled, (<-attached).Kind)
		awaitExit(t, f.read("ran"))
	})
}

func TestAKilledSupervisorIsNoSuccess(t *testing.T) {
	onEachShell(t, func(t *testing.T, f *fixture) {
		attempt := f.scriptAttempt("1", op.Install, scriptWithChild)
		attached := f.runInBackground(attempt)
		f.awaitStart(attempt)

		pid, _, _ := strings.Cut(f.read("shop/web/attempts/my-db/1/lock"), "@")
		supervisor, err := strconv.Atoi(pid)
		require.NoError(t, err)
		require.NoError(t, syscall.Kill(supervisor, syscall.SIGKILL))

		assert.Equal(t, ledger.Killed, (<-attached).Kind)
		assert.Empty(t, f.read("shop/web/done/my-db"))
		if !strings.HasSuffix(t.Name(), "setsid") {
			awaitExit(t, f.read("ran"))
		}
	})
}

func TestAnArchiveWithoutItsSupervisorStartsNothing(t *testing.T) {
	onEachShell(t, func(t *testing.T, f *fixture) {
		e := f.runner.newExecution(f.scriptAttempt("1", op.Install, ""), new(atomic.Bool))
		outcome, err := e.callBegin(t.Context(), []taskdir.File{{Name: "env", Content: []byte("true")}})
		require.NoError(t, err)
		assert.Equal(t, ledger.UploadFailed, outcome.Kind)
		assert.False(t, e.seenOnHost.Load())
	})
}

func TestAHostRefusesAnInstallThatHasAMarker(t *testing.T) {
	onEachShell(t, func(t *testing.T, f *fixture) {
		for _, name := range []string{"my-db", "my_db", "old"} {
			f.write("shop/web/done/"+name, "v1 x/1 first\n")
			outcome := f.run(f.scriptAttempt(name, op.Install, `echo ran >"$PARAM_DIR/ran"`))
			assert.Equal(t, ledger.Outcome{Kind: ledger.AlreadyInstalled, MarkerContent: "first"}, outcome, name)
			require.NoError(t, os.Remove(f.path("shop/web/done/my-db")))
		}
		assert.Empty(t, f.read("ran"))

		f.write("shop/web/done/old", "v1 x/1 first\n")
		repeat := f.scriptAttempt("2", op.Install, "")
		repeat.Repeat = true
		assert.True(t, f.run(repeat).Succeeded())
		assert.Equal(t, "v1 my-db/2 v2\n", f.read("shop/web/done/my-db"))
		assert.Empty(t, f.read("shop/web/done/old"))
	})
}

func TestAMarkerNamesNoVersionUntilAChangeSucceeds(t *testing.T) {
	onEachShell(t, func(t *testing.T, f *fixture) {
		const marker = "shop/web/done/my-db"
		f.write(marker, "v1 x/1 first\n")
		f.run(f.scriptAttempt("2", op.Restart, "exit 1"))
		assert.Equal(t, "v1 x/1 first\n", f.read(marker))

		outcome := f.run(f.scriptAttempt("3", op.Update, `cat "$PARAM_DIR/`+marker+`"; exit 1`))
		assert.Equal(t, "v1 my-db/3 incomplete", outcome.LogTail)
		assert.Equal(t, "v1 my-db/3 incomplete\n", f.read(marker))

		f.run(f.scriptAttempt("4", op.Update, ""))
		assert.Equal(t, "v1 my-db/4 v2\n", f.read(marker))
	})
}

func TestAnAttemptWhoseFolderIsLostIsAwaitedAndNeverStartedAgain(t *testing.T) {
	onEachShell(t, func(t *testing.T, f *fixture) {
		attempt := f.scriptAttempt("1", op.Install, blockingScript)
		attached := f.runInBackground(attempt)
		f.awaitStart(attempt)
		require.NoError(t, os.RemoveAll(f.path("shop")))

		// This try does not know that the script has started.
		later := f.runner.newExecution(retried(attempt, protocol.StartAttempt), new(atomic.Bool))
		later.task = new(f.newTask(files{"install.sh": blockingScript}))
		workFolder, err := later.prepare(t.Context())
		require.NoError(t, err)
		result := make(chan ledger.Outcome, 1)
		go func() {
			outcome, err := later.callHost(t.Context(), workFolder)
			assert.NoError(t, err)
			result <- outcome
		}()
		peer.Await(t, "the script to be found", later.seenOnHost.Load)
		assert.Empty(t, result)

		f.write("go", "")
		assert.Equal(t, ledger.FolderLost, (<-result).Kind)
		assert.Equal(t, ledger.FolderLost, (<-attached).Kind)
		assert.Equal(t, "start\nend\n", f.read("ran"))
	})
}

func TestStopReachesAScriptWhoseFolderIsLost(t *testing.T) {
	onEachShell(t, func(t *testing.T, f *fixture) {
		attempt := f.scriptAttempt("1", op.Install, blockingScript)
		attached := f.runInBackground(attempt)
		f.awaitStart(attempt)
		require.NoError(t, os.RemoveAll(f.path("shop")))

		assert.Equal(t, ledger.FolderLost, f.run(retried(attempt, protocol.StopAttempt)).Kind)
		assert.Equal(t, ledger.FolderLost, (<-attached).Kind)
		assert.Equal(t, "start\n", f.read("ran"))
	})
}

func TestTheFolderOfAllAttemptsTellsALostAttemptFromOneThatNeverStarted(t *testing.T) {
	onEachShell(t, func(t *testing.T, f *fixture) {
		attach := retried(f.scriptAttempt("1", op.Install, ""), protocol.AttachAttempt)
		assert.Equal(t, ledger.FolderLost, f.run(attach).Kind)

		require.NoError(t, os.Mkdir(f.path("shop/web/attempts"), 0o700))
		assert.Equal(t, ledger.NotStarted, f.run(attach).Kind)
	})
}

func TestNoAttemptRunsBesideAnEarlierOne(t *testing.T) {
	onEachShell(t, func(t *testing.T, f *fixture) {
		attempt := f.scriptAttempt("1", op.Update, blockingScript)
		first := f.runInBackground(attempt)
		f.awaitStart(attempt)

		assert.Equal(t, ledger.Busy, f.run(f.scriptAttempt("2", op.Update, blockingScript)).Kind)
		f.write("go", "")
		assert.True(t, (<-first).Succeeded())
		assert.Equal(t, "start\nend\n", f.read("ran"))
	})
}

func TestTheHostMasksItsOwnLog(t *testing.T) {
	onEachShell(t, func(t *testing.T, f *fixture) {
		logOf := func(number, script string) string {
			f.run(f.newAttempt(number, op.Restart, withSecret(f.newTask(files{"restart.sh": script}))))
			return f.read("shop/web/attempts/my-db/" + number + "/log")
		}

		assert.Equal(t, "***\n\x1b[1mbold\n", logOf("1", `printf 'the\033[1;31m-\033(B\033[msecret\n\033[1mbold\n'`))

		logOf("2", `echo early
(until [ -e "$PARAM_DIR/go" ]; do sleep 0.05; done; echo the-secret; echo >"$PARAM_DIR/ran") &`)
		f.write("go", "")
		peer.Await(t, "the daemon to print", func() bool { return f.read("ran") != "" })
		assert.Equal(t, "early\n", f.read("shop/web/attempts/my-db/2/log"))

		f.secrets["env:KEY"] = `*[x]\`
		assert.Equal(t, " a *** b *** c\n*** x\n", logOf("3", `echo made-here >"$SLIPWAY_SECRET_OUTPUTS/x"
printf '%s\n%s' ' a *[x]\ b *[x]\ c' 'made-here x'; exit 1`))
	})
}

func TestATailThatTheHostHasCutLosesItsFirstLine(t *testing.T) {
	secret := strings.Repeat("0123456789", 20)
	log := secret + strings.Repeat("\x1b[0m", 990) + "\nlast"
	outcome := maskOutcome(ledger.Outcome{LogTail: log[len(log)-hostTailBytes:]}, mask.Masks{}.Add(secret))
	assert.Equal(t, "last", outcome.LogTail)
}

func TestAHostWithAnotherRunsMarkStartsNothing(t *testing.T) {
	f := newFixture(t)
	f.write("shop/web/mark", "7-other\n")
	attempt := f.scriptAttempt("1", op.Install, `echo ran >"$PARAM_DIR/ran"`)

	attempt.StateMark = "6-own"
	_, err := f.runOnce(t.Context(), attempt)
	assert.Equal(t, failure.Permanent, failure.KindOf(err))
	assert.Empty(t, f.read("ran"))

	attempt.StateMark = "7-other"
	assert.True(t, f.run(attempt).Succeeded())
}

func TestAScriptOutlivesItsConnection(t *testing.T) {
	f := newFixture(t)
	server := f.useOpenSSH()
	attempt := f.scriptAttempt("1", op.Install, blockingScript)
	lost := make(chan error, 1)
	go func() {
		_, err := f.runOnce(t.Context(), attempt)
		lost <- err
	}()
	f.awaitStart(attempt)

	server.Cut()
	require.Error(t, <-lost)
	f.write("go", "")
	assert.True(t, f.run(retried(attempt, protocol.StartAttempt)).Succeeded())
	assert.Equal(t, "start\nend\n", f.read("ran"))
}

func TestOnlyContactWithTheScriptStartsANewOutage(t *testing.T) {
	tests := map[string]struct {
		seenByEarlierActivity bool
		seen                  bool
		try                   int32
		want                  bool
	}{
		"the script has never been seen":             {try: 2},
		"this activity has seen it start":            {seen: true, try: 1, want: true},
		"the host is still down":                     {seenByEarlierActivity: true, try: 1},
		"this activity has attached and was cut off": {seenByEarlierActivity: true, try: 2, want: true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			var seen atomic.Bool
			seen.Store(test.seen)
			e := new(runner).newExecution(protocol.Attempt{SeenOnHost: test.seenByEarlierActivity}, &seen)

			assert.Equal(t, test.want, e.sawScriptInThisActivity(test.try))
		})
	}
}
