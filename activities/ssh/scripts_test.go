package ssh

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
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

// bench is a host for the scripts: this machine, with a chosen sh and only the programs that they may rely on.
type bench struct {
	*activities
	t     *testing.T
	dir   string
	begun *atomic.Bool
}

// onEachShell runs a test under each shell that is installed, and once more without setsid.
func onEachShell(t *testing.T, test func(b bench)) {
	for _, variant := range []string{"sh", "bash", "busybox", "sh without setsid"} {
		t.Run(variant, func(t *testing.T) {
			bin := t.TempDir()
			require.NoError(t, os.Symlink(peer.Find(t, strings.Fields(variant)[0]), bin+"/sh"))
			for _, program := range strings.Fields("tar mkdir rm mv cp sleep tail head wc grep cat setsid") {
				if !strings.HasSuffix(variant, "without "+program) {
					require.NoError(t, os.Symlink(peer.Find(t, program), bin+"/"+program))
				}
			}
			t.Setenv("PATH", bin)
			dir := t.TempDir() + "/it's a $dir"
			test(bench{activities: &activities{shell: shell{localDir: dir}}, t: t, dir: dir, begun: new(atomic.Bool)})
		})
	}
}

// attend attaches again after a lost session, as Temporal has it do.
func (b bench) attend(mode protocol.AttemptMode, script string, timeout time.Duration, secrets ...string) ledger.Outcome {
	e := &execution{
		Attempt: protocol.Attempt{TaskRef: protocol.TaskRef{Task: "t", Op: op.Install}, Mode: mode, ID: "t/1", Target: protocol.Target{Local: true}},
		task:    &desired.Task{Policy: dag.Policy{Timeout: text.Duration(timeout)}}, masks: mask.Masks{}.Add(secrets...), seen: new(atomic.Bool),
	}
	folder := newWorkFolder(e, payload.TemplateData{}, []desired.Param{{Name: "dir", Value: b.dir}})
	assert.NoError(b.t, folder.add(b.t.Context(), desired.Part{}, []taskdir.File{{Name: "install.sh", Mode: 0o755, Content: []byte(script)}}))
	// The first start is the fresh one, as in a workflow.
	first := "attempt.sh"
	if mode == protocol.StartAttempt && !b.begun.Swap(true) {
		assert.NoError(b.t, os.MkdirAll(b.dir, 0o700))
		first = "begin.sh"
	}
	for files := folder.contents(); ; first = "attempt.sh" {
		outcome, err := b.activities.attend(b.t.Context(), e, first, files)
		if err == nil || failure.KindOf(err) != "" {
			assert.NoError(b.t, err)
			return outcome
		}
	}
}

func (b bench) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(b.dir, name))
	return string(content)
}

// spawn starts a script with a child, and returns the child's process ID and the outcome to come.
func (b bench) spawn(timeout time.Duration) (child string, outcome chan ledger.Outcome) {
	outcome = make(chan ledger.Outcome, 1)
	go func() {
		outcome <- b.attend(protocol.StartAttempt, `sleep 100 & echo $! >"$PARAM_DIR/child"; wait`, timeout)
	}()
	peer.Await(b.t, "the script to start", func() bool { return strings.HasSuffix(b.read("child"), "\n") })
	return strings.TrimSpace(b.read("child")), outcome
}

func (b bench) awaitDeath(pid string) {
	peer.Await(b.t, "the child to die", func() bool {
		stat, err := os.ReadFile("/proc/" + pid + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
}

func TestAnAttemptStartsOnceHoweverManyTry(t *testing.T) {
	onEachShell(t, func(b bench) {
		var racers sync.WaitGroup
		for range 8 {
			racers.Go(func() {
				outcome := b.attend(protocol.StartAttempt, `echo once >>"$PARAM_DIR/starts"; echo out; echo err >&2; exit 3`, time.Minute)
				assert.Equal(b.t, ledger.Outcome{Kind: ledger.Exited, ExitCode: 3, LogTail: "out\nerr\n"}, outcome)
			})
		}
		racers.Wait()
		assert.Equal(b.t, "once\n", b.read("starts"))
	})
}

func TestAnAttemptThatWasGivenUpNeverStarts(t *testing.T) {
	onEachShell(t, func(b bench) {
		for _, mode := range []protocol.AttemptMode{protocol.StopAttempt, protocol.StartAttempt, protocol.AttachAttempt} {
			assert.Equal(b.t, ledger.NotStarted, b.attend(mode, `echo once >"$PARAM_DIR/starts"`, time.Minute).Kind)
		}
		assert.Empty(b.t, b.read("starts"))
	})
}

func TestStopKillsTheGroup(t *testing.T) {
	onEachShell(t, func(b bench) {
		child, outcome := b.spawn(time.Minute)
		assert.Equal(b.t, ledger.Cancelled, b.attend(protocol.StopAttempt, "", time.Minute).Kind)
		assert.Equal(b.t, ledger.Cancelled, (<-outcome).Kind)
		b.awaitDeath(child)
	})
}

func TestAKilledSupervisorIsNoSuccess(t *testing.T) {
	onEachShell(t, func(b bench) {
		child, outcome := b.spawn(time.Minute)
		peer.Await(b.t, "the script to be on record", func() bool { return b.read("attempts/t/1/leader") != "" })
		supervisor, err := strconv.Atoi(strings.Split(b.read("attempts/t/1/lock"), "@")[0])
		require.NoError(b.t, err)
		require.NoError(b.t, syscall.Kill(supervisor, syscall.SIGKILL))
		assert.Equal(b.t, ledger.Killed, (<-outcome).Kind)
		assert.Empty(b.t, b.read("done/t"))
		if _, err := exec.LookPath("setsid"); err == nil {
			b.awaitDeath(child)
		}
	})
}

func TestLogsAreScrubbed(t *testing.T) {
	onEachShell(t, func(b bench) {
		outcome := b.attend(protocol.StartAttempt, `echo made-here >"$SLIPWAY_SECRET_OUTPUTS/x"; printf '%s\n%s' ' a *[x]\ b *[x]\ c' 'made-here x'; exit 1`, time.Minute, `*[x]\`)
		assert.Equal(b.t, " a *** b *** c\n*** x\n", outcome.LogTail)
		assert.Equal(b.t, outcome.LogTail, b.read("attempts/t/1/log"))
	})
}

func TestACutOffUploadStartsNothing(t *testing.T) {
	onEachShell(t, func(b bench) {
		require.NoError(b.t, os.MkdirAll(b.dir, 0o700))
		e := &execution{Attempt: protocol.Attempt{Mode: protocol.StartAttempt, ID: "t/1", Target: protocol.Target{Local: true}}, seen: new(atomic.Bool)}
		outcome, err := b.activities.attend(b.t.Context(), e, "begin.sh", []taskdir.File{{Name: "env", Content: []byte("true")}})
		require.NoError(b.t, err)
		assert.Equal(b.t, ledger.UploadFailed, outcome.Kind)
		assert.False(b.t, e.seen.Load())
	})
}
