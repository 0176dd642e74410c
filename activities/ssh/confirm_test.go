package ssh

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
)

func (f *fixture) guardedAttempt(guard desired.Guard, script string) protocol.Attempt {
	task := f.newTask(files{"install.sh": script, "rollback.sh": `echo rollback >>"$PARAM_DIR/ran"`})
	task.Guard = guard
	return f.newAttempt("1", op.Install, task)
}

func TestAFailedHealthCheckRollsBack(t *testing.T) {
	f := newFixture(t)
	guard := desired.Guard{
		HealthCheck:       []string{"test", "-e", "no such file"},
		HealthTimeout:     text.Duration(time.Minute),
		RollbackOnFailure: true,
	}
	outcome := f.run(f.guardedAttempt(guard, ""))
	assert.Equal(t, ledger.Unhealthy, outcome.GuardFailure)
	assert.Equal(t, ledger.RolledBack, outcome.Rollback)
	assert.Equal(t, "rollback\n", f.read("ran"))
}

func TestAnAttemptIsConfirmedOverANewConnection(t *testing.T) {
	f := newFixture(t)
	server := f.useOpenSSH()
	_, err := f.hosts.readMarkers(t.Context(), protocol.MarkerQuery{Target: f.target})
	require.NoError(t, err)

	assert.True(t, f.run(f.guardedAttempt(desired.Guard{ConfirmTimeout: text.Duration(time.Hour)}, "")).Succeeded())
	assert.Equal(t, 2, server.Connections())
	assert.Empty(t, f.runner.confirmations.Unconfirmed())
}

func TestAnInterruptedAttemptIsStillConfirmed(t *testing.T) {
	onEachShell(t, func(t *testing.T, f *fixture) {
		pending := f.runner.confirmations
		attempt := f.guardedAttempt(desired.Guard{ConfirmTimeout: text.Duration(time.Hour)}, blockingScript)
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		ended := make(chan error)
		go func() {
			_, err := f.runOnce(ctx, attempt)
			ended <- err
		}()
		f.awaitStart(attempt)
		interrupt()
		require.Error(t, <-ended)
		assert.Equal(t, []string{"my-db on web"}, pending.Unconfirmed())

		f.write("go", "")
		assert.Empty(t, pending.ConfirmAll(t.Context()))
		assert.FileExists(t, f.path("shop/web/attempts/my-db/1/confirmed"))
		assert.Empty(t, pending.ConfirmAll(t.Context()), "an attempt that has ended needs no confirmation")

		assert.True(t, f.run(retried(attempt, protocol.AttachAttempt)).Succeeded())
		assert.Empty(t, pending.Unconfirmed())
	})
}

func TestAHostThatDoesNotAnswerIsNamedUntilItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pending := NewPendingConfirmations()
		// A shell without a folder refuses every local call.
		pending.add(confirmation{
			target:    sshtarget.Target{Local: true},
			name:      "my-db on web",
			deadline:  time.Now().Add(time.Hour),
			maxOutage: time.Minute,
		})
		assert.Equal(t, []string{"my-db on web"}, pending.ConfirmAll(t.Context()))
		assert.NotEmpty(t, pending.Unconfirmed(), "it gives up long before the deadline")

		time.Sleep(time.Hour)
		assert.Empty(t, pending.Unconfirmed())
	})
}
