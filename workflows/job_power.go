package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/protocol"
)

// resize never leaves a server off that it found running, however the change goes.
func (j *job) resize(ctx workflow.Context, seen protocol.Observation) (protocol.Observation, error) {
	m, from := &j.server.Machine, seen.Server.Type
	if seen.State != protocol.ProviderRunning && !m.LeftOff() {
		return seen, nil
	}
	j.tellAddress()
	if err := j.takeTurn(ctx); err != nil {
		return seen, err
	}
	err := j.shutDown(ctx, j.cloudPatience())
	if err == nil {
		j.WaitingFor = "the resize to " + j.Orders.Resize
		_, err = persist(ctx, j.cloudPatience(), purchase("resize "+m.CloudName), protocol.ResizeServer, protocol.Resize{CloudServer: j.cloudServer(), Type: j.Orders.Resize})
	}
	switch {
	case err == nil:
		j.server.Note(fmt.Sprintf("resized from %s to %s", from, j.Orders.Resize), j.cause(ctx))
		return j.observeChange(ctx, nil)
	case j.dismissed:
	default:
		if _, startErr := j.powerOn(uncancellable(ctx)); startErr != nil {
			j.warn(m.CloudName + " may be off, and the next apply starts it: " + protocol.Message(startErr))
		}
	}
	return seen, err
}

// shutDown asks the guest, and never pulls the plug.
func (j *job) shutDown(ctx workflow.Context, wait patience) error {
	j.server.Stopped, j.WaitingFor, wait.subject = true, "the server to shut down", "the server to shut down"
	_, err := persist(ctx, wait, purchase("shut down "+j.server.CloudName), protocol.StopServer, j.cloudServer())
	if err == nil {
		j.server.ProviderState = protocol.ProviderOff
	}
	return err
}

func (j *job) powerOn(ctx workflow.Context) (protocol.Observation, error) {
	started, err := persist(ctx, j.cloudPatience(), change("start server "+j.server.CloudName), protocol.StartServer, j.cloudServer())
	if err != nil {
		return protocol.Observation{}, err
	}
	return j.observeChange(ctx, started.Actions)
}
