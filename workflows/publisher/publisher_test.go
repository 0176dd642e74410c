package publisher_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/workflows/internal/wftest"
)

func TestThePublisherTellsItsDowntimeFromSilence(t *testing.T) {
	env := wftest.NewEnvironment()
	began := env.Now()
	env.RegisterDelayedCallback(func() {
		env.SetContinueAsNewSuggested(true)
		env.SignalWorkflow(protocol.HeartbeatSignal, publish.Heartbeat{})
	}, time.Hour+time.Second)
	restored := publish.State{Source: publish.Source{Desired: "p"}, Uptime: publish.Uptime{Tick: time.Minute, SeenAt: began.Add(-24 * time.Hour)}}
	env.ExecuteWorkflow(protocol.PublisherWorkflow, restored)
	uptime := wftest.ContinuedAsNew[publish.State](t, env).Uptime
	assert.WithinDuration(t, began.Add(time.Minute), uptime.Since, time.Second)
	assert.WithinDuration(t, began.Add(time.Hour), uptime.SeenAt, time.Second)
}
