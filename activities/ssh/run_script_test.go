package ssh

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"

	"github.com/slipway/slipway/internal/model/task/batch"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
)

// untimedPace keeps a busy machine from ending a batch.
type untimedPace struct{ batch.Pace }

func (*untimedPace) QuickLimit() time.Duration { return time.Hour }

func (p *untimedPace) AllowsNext(_ time.Duration, lastHadOutputs bool) bool {
	return p.Pace.AllowsNext(0, lastHadOutputs)
}

// batchedAttempt returns an install that succeeds, with a batch of tasks named a, b, c and so on. Each batched task
// logs its name to the file ran before its script.
func (f *fixture) batchedAttempt(scripts ...string) protocol.Attempt {
	f.runner.pace = &untimedPace{}
	attempt := f.scriptAttempt("1", op.Install, "")
	for i, script := range scripts {
		task := f.newTask(files{"install.sh": `printf $SLIPWAY_TASK >>"$PARAM_DIR/ran"; ` + script})
		task.Name = string(rune('a' + i))
		origin := f.refTo(task, op.Install).Origin
		attempt.Batch = append(attempt.Batch, ledger.BatchedTask{Task: task.Name, Origin: origin, Number: 1, Nonce: "n"})
	}
	return attempt
}

// summarize returns the names of the tasks that have a result. That of an open one is followed by a question mark.
func summarize(results []ledger.BatchedResult) string {
	summary := ""
	for _, result := range results {
		summary += result.Task
		if result.Open {
			summary += "?"
		}
	}
	return summary
}

func TestABatchGoesOnOnlyAfterPlainSuccesses(t *testing.T) {
	for _, test := range []struct {
		name             string
		control          protocol.Control
		scripts          []string
		wantRan, results string
	}{
		{"all succeed", protocol.Control{}, []string{"", ""}, "ab", "ab"},
		{"one fails", protocol.Control{}, []string{"", "exit 1", ""}, "ab", "ab?"},
		{"one has outputs", protocol.Control{}, []string{`echo 1 >"$SLIPWAY_OUTPUTS/x"`, ""}, "a", "a"},
		{"the run is paused", protocol.Control{Paused: true}, []string{""}, "", ""},
		{"the run is cancelled", protocol.Control{Cancelled: true}, []string{""}, "", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t)
			f.temporal.setState("run", test.control)
			attempt := f.batchedAttempt(test.scripts...)
			assert.Equal(t, test.results, summarize(f.run(attempt).BatchResults))

			// A later try finds the same results, and starts none of the other tasks even if it may.
			f.temporal.setState("run", protocol.Control{})
			assert.Equal(t, test.results, summarize(f.run(retried(attempt, protocol.StartAttempt)).BatchResults))
			assert.Equal(t, test.wantRan, f.read("ran"))
		})
	}
}

func TestTheNextTaskOfALostAttemptMayHaveStarted(t *testing.T) {
	f := newFixture(t)
	outcome := f.run(retried(f.batchedAttempt("", ""), protocol.AttachAttempt))
	assert.Equal(t, ledger.FolderLost, outcome.Kind)
	assert.Equal(t, "a?", summarize(outcome.BatchResults))
}

func TestALimiterHasNoCapacityWhileABatchWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := BatchLimiter{slots: semaphore.NewWeighted(1)}
		waitForCapacity := func() error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			return limiter.WaitForCapacity(ctx)
		}
		require.NoError(t, waitForCapacity())

		releaseFirst, err := limiter.acquire(t.Context())
		require.NoError(t, err)
		require.ErrorIs(t, waitForCapacity(), context.DeadlineExceeded)

		second := make(chan func())
		go func() {
			release, _ := limiter.acquire(t.Context())
			second <- release
		}()
		synctest.Wait()
		releaseFirst()
		releaseFirst()
		require.ErrorIs(t, waitForCapacity(), context.DeadlineExceeded)

		releaseSecond := <-second
		releaseSecond()
		require.NoError(t, waitForCapacity())
	})
}
