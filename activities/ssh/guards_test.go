package ssh

import (
	"context"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/model/task/taskdir"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec/payload"
	"github.com/slipway/slipway/testsuite/peer"
)

func guardedExecution() *execution {
	hour := text.Duration(time.Hour)
	ref := protocol.TaskRef{Server: "a", Task: "t", Op: op.Install}
	return &execution{
		Attempt: protocol.Attempt{TaskRef: ref, Mode: protocol.StartAttempt, ID: "t/1", Target: protocol.Target{Local: true}},
		task:    &desired.Task{Policy: dag.Policy{Timeout: hour}, Guard: desired.Guard{ConfirmTimeout: hour}}, seen: new(atomic.Bool),
	}
}

func TestAnInterruptedAttemptIsStillConfirmed(t *testing.T) {
	onEachShell(t, func(b bench) {
		t, e := b.t, guardedExecution()
		b.guards = NewPendingConfirmations()
		folder := newWorkFolder(e, payload.TemplateData{}, []desired.Param{{Name: "dir", Value: b.dir}})
		script := `echo yes >"$PARAM_DIR/began"; until [ -e "$PARAM_DIR/go" ] || [ ! -d "$PARAM_DIR" ]; do sleep 1; done`
		require.NoError(t, folder.add(t.Context(), desired.Part{}, []taskdir.File{{Name: "install.sh", Mode: 0o755, Content: []byte(script)}}))
		ctx, interrupt := context.WithTimeout(t.Context(), time.Hour)
		defer interrupt()
		ended := make(chan error)
		go func() {
			_, err := b.attendGuarded(ctx, e, "attempt.sh", folder.contents())
			ended <- err
		}()
		peer.Await(t, "the script to start", func() bool { return b.read("began") != "" })
		interrupt()
		require.Error(t, <-ended)
		assert.Equal(t, []string{"t on a"}, b.guards.Unconfirmed())

		require.NoError(t, os.WriteFile(filepath.Join(b.dir, "go"), nil, 0o600))
		assert.Empty(t, b.guards.ConfirmAll(t.Context()))
		assert.FileExists(t, filepath.Join(b.dir, "attempts/t/1/confirmed"))
		assert.Empty(t, b.guards.ConfirmAll(t.Context()), "one that has been judged holds nothing up")

		following, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		e = guardedExecution()
		e.Mode = protocol.AttachAttempt
		outcome, err := b.attendGuarded(following, e, "attempt.sh", nil)
		require.NoError(t, err)
		assert.True(t, outcome.Succeeded())
		assert.Empty(t, b.guards.Unconfirmed())
	})
}

func TestAHostThatStaysSilentIsNamed(t *testing.T) {
	guards, e := NewPendingConfirmations(), guardedExecution()
	e.task.Guard.ConfirmTimeout = text.Duration(time.Second)
	// A shell without a folder refuses every local call.
	guards.add(shell{}, e, time.Now().Add(time.Hour))
	assert.Equal(t, []string{"t on a"}, guards.ConfirmAll(t.Context()))

	guards.add(shell{}, e, time.Now().Add(-time.Second))
	assert.Empty(t, guards.Unconfirmed(), "its time is up")
}
