package interrupt

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/cli/console/consoletest"
)

// fakeConfirmations confirms all its attempts but the last, unless its context has ended.
type fakeConfirmations struct{ attempts []string }

func (f *fakeConfirmations) Unconfirmed() []string { return f.attempts }

func (f *fakeConfirmations) ConfirmAll(ctx context.Context) []string {
	if ctx.Err() != nil {
		return f.attempts
	}
	return f.attempts[len(f.attempts)-1:]
}

func TestShutdownConfirmsWhatTheWorkersHadStartedWhenTheyStopped(t *testing.T) {
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	confirmations := &fakeConfirmations{}
	stopWorkers := func() { confirmations.attempts = []string{"firewall on a", "firewall on b"} }

	var announced []string
	handler := NewHandler(consoletest.New(t).Console, confirmations)
	unconfirmed := handler.Shutdown(interrupted, stopWorkers, func(attempts []string) { announced = attempts })

	assert.Equal(t, []string{"firewall on a", "firewall on b"}, announced)
	assert.Equal(t, []string{"firewall on b"}, unconfirmed)
}

func TestShutdownDoesNotWaitWithoutAttempts(t *testing.T) {
	handler := NewHandler(consoletest.New(t).Console, &fakeConfirmations{})
	assert.Empty(t, handler.Shutdown(t.Context(), func() {}, func([]string) { t.Error("it has announced a wait") }))
}
