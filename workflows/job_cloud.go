package workflows

import (
	"fmt"
	"maps"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/protocol"
)

// provision makes sure that the server exists and runs. The run has checked that the token
// is the project's, so a server that it cannot find really is gone.
func (j *job) provision(ctx workflow.Context) error {
	m := &j.server.Machine
	var seen protocol.Observation
	var err error
	if m.ProviderID != 0 {
		if seen, err = j.observe(ctx, nil); err != nil {
			return err
		}
	}
	if seen.State == protocol.ProviderAbsent {
		j.server.Note(fmt.Sprintf("server %d no longer exists; making a new one, whose tasks start afresh", m.ProviderID), j.cause(ctx))
		j.forgetMachine()
	}
	switch {
	case m.ProviderID == 0:
		seen, err = j.create(ctx)
	case seen.State == protocol.ProviderOff && m.HostKey == "":
		seen, err = j.powerOn(ctx)
	}
	switch {
	case err != nil:
		return err
	case seen.ActionError != "":
		return protocol.Refused.Errorf("Hetzner could not bring up %s: %s; apply again to retry", m.CloudName, seen.ActionError)
	case seen.State != protocol.ProviderRunning:
		return protocol.Refused.Errorf("%s is %s at Hetzner; start it and apply again, or use --exclude %s", m.CloudName, seen.State, j.server.Name)
	}
	return j.reconcile(ctx, seen)
}

func (j *job) forgetMachine() {
	j.server.Machine = protocol.Machine{ProviderState: protocol.ProviderAbsent}
	j.server.Reset()
}

func (j *job) create(ctx workflow.Context) (protocol.Observation, error) {
	m, host := &j.server.Machine, j.server.Host
	if err := j.awaitUnpaused(ctx); err != nil {
		return protocol.Observation{}, err
	}
	// The key is kept before the order goes out, so that an adopted server can be recognised.
	if m.BootKey == nil {
		key, err := call(ctx, bookkeeping("make a throwaway host key"), protocol.MakeBootKey, protocol.None{})
		if err != nil {
			return protocol.Observation{}, err
		}
		m.BootKey, m.CloudName = &key, plan.CloudName(j.server.Cluster, j.server.Name)
	}
	m.ProviderState, j.ordering = protocol.ProviderUnknown, true
	ordered, err := persist(ctx, j.cloudPatience(), purchase("create server "+m.CloudName), protocol.CreateServer, protocol.Order{
		Account: j.account(), Name: m.CloudName, Hetzner: *host.Hetzner, Labels: host.Labels,
		User: host.SSH.User, Port: host.SSH.Port, Key: j.CloudKey, BootKey: *m.BootKey,
	})
	if j.ordering = false; err != nil {
		if protocol.KindOf(err) == protocol.Refused {
			m.ProviderState = protocol.ProviderAbsent
		}
		return protocol.Observation{}, err
	}
	m.ProviderID, m.CloudLabels, j.Created = ordered.ID, host.Labels, true
	note := fmt.Sprintf("created %s (%s, %s) with ID %d", m.CloudName, host.Hetzner.Type, host.Hetzner.Image, ordered.ID)
	if ordered.Adopted {
		note = fmt.Sprintf("adopted %s with ID %d, made by an order whose reply was lost", m.CloudName, ordered.ID)
	}
	j.server.Note(note, j.cause(ctx))
	return j.observe(ctx, ordered.Actions)
}

// powerOn is only for a server that never came up. One that someone has switched off stays off.
func (j *job) powerOn(ctx workflow.Context) (protocol.Observation, error) {
	started, err := persist(ctx, j.cloudPatience(), change("start server "+j.server.CloudName), protocol.StartServer, j.cloudServer(nil))
	if err != nil {
		return protocol.Observation{}, err
	}
	return j.observe(ctx, started.Actions)
}

func (j *job) observe(ctx workflow.Context, actions []int64) (protocol.Observation, error) {
	m := &j.server.Machine
	if len(actions) > 0 {
		j.WaitingFor = "the server to boot"
	}
	seen, err := persist(ctx, j.cloudPatience(), change("look at server "+m.CloudName), protocol.ObserveServer, j.cloudServer(actions))
	if err == nil {
		m.ProviderState, m.PublicIP, m.PrivateIP = seen.State, seen.PublicIP, seen.PrivateIP
	} else if ctx.Err() == nil {
		m.ProviderState = protocol.ProviderUnknown
	}
	return seen, err
}

// reconcile corrects the name and the labels, and says what it cannot correct.
func (j *job) reconcile(ctx workflow.Context, seen protocol.Observation) error {
	m, host := &j.server.Machine, j.server.Host
	update := protocol.ServerUpdate{CloudServer: j.cloudServer(nil), Labels: j.Run.Owner.Labels(seen.Labels, m.CloudLabels, host.Labels)}
	update.Name = plan.CloudName(j.server.Cluster, j.server.Name)
	//workflowcheck:ignore Equality does not depend on the order of iteration.
	if update.Name != seen.Name || !maps.Equal(update.Labels, seen.Labels) {
		if _, err := persist(ctx, j.cloudPatience(), change("update the name and labels of "+update.Name), protocol.UpdateServer, update); err != nil {
			return err
		}
		j.server.Note("updated the name and labels of "+update.Name, j.cause(ctx))
	}
	m.CloudName, m.CloudLabels = update.Name, host.Labels
	return nil
}

func (j *job) account() protocol.Account { return protocol.Account{Cloud: j.Cloud, Owner: j.Run.Owner} }

func (j *job) cloudServer(actions []int64) protocol.CloudServer {
	return protocol.CloudServer{Account: j.account(), Name: j.server.CloudName, ID: j.server.ProviderID, Actions: actions, Nonce: j.Run.Nonce}
}

func (j *job) cloudPatience() patience { return j.patience("Hetzner's API") }
