package server

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

func (j *job) sshPatience() wf.RetryPolicy {
	p := j.retryPolicy("SSH")
	p.Booting = j.server.BootKey != nil
	return p
}

// connect makes sure that the host answers, is the right one, and is this cluster's to work on.
func (j *job) connect(ctx workflow.Context) error {
	err := j.awaitGateways(ctx)
	if err == nil && j.server.SSHAddress() == "" {
		err = failure.Permanent.Errorf("the server has no address of the kind that ssh.ip asks for; change that, or use --ip")
	}
	if err == nil {
		err = j.replaceBootKey(ctx)
	}
	if err == nil {
		err = j.claim(ctx)
	}
	if err == nil {
		err = j.restoreMarkers(ctx)
	}
	if err == nil {
		err = j.syncTeamKeys(ctx)
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	j.noteLostContact()
	kind := failure.KindOf(err)
	switch {
	case kind == failure.Unreachable:
		return kind.Errorf("%s; apply again once it is back, or use --exclude %s", failure.Message(err), j.server.Name)
	case kind == failure.WrongHostKey && j.server.Host.Hetzner == nil:
		return kind.Errorf("%s; if the change is expected, put the new key in this server's ssh.host_key", failure.Message(err))
	case kind == failure.WrongHostKey:
		return kind.Errorf("%s; if the server was rebuilt, replace it: slipway apply --replace %s", failure.Message(err), j.server.Name)
	}
	return err
}

// awaitGateways waits for the cluster's own bastion and NAT server, and takes the bastion's key from its state.
func (j *job) awaitGateways(ctx workflow.Context) (err error) {
	via := j.server.Host.SSH.Bastion
	if via != nil && via.Server != "" {
		pin, err := j.awaitGateway(ctx, via.Server)
		if err != nil {
			return err
		}
		j.server.Bastion = pin
	}
	if j.Changes.NATServer != "" {
		_, err = j.awaitGateway(ctx, j.Changes.NATServer)
	}
	return err
}

// awaitGateway needs no limit, since the gateway's own waits have theirs.
func (j *job) awaitGateway(ctx workflow.Context, name string) (protocol.BastionPin, error) {
	j.WaitingFor = name + ", which it goes through"
	defer func() { j.WaitingFor = "" }()
	for {
		pin, err := wf.Execute(ctx, wf.Options("wait for "+name), protocol.AwaitGateway, protocol.GatewayQuery{Cluster: j.server.Cluster, Server: name, Nonce: j.Run.Nonce})
		if failure.KindOf(err) != failure.NotReady {
			return pin, err
		}
	}
}

// followBastion keeps a server that is left out of a run reachable, when that run replaces its bastion.
func (j *job) followBastion(ctx workflow.Context) {
	if j.server.HostKey != "" && j.Run.Operation == cluster.Apply {
		_ = j.awaitGateways(ctx) // The old pin is then the best there is.
	}
}

// noteLostContact is for existing hosts, of which SSH is the only witness.
func (j *job) noteLostContact() {
	if j.server.Host.Hetzner == nil {
		j.server.ProviderState = protocol.ProviderUnknown
	}
}

// replaceBootKey has a new server swap the key from its user data for one that never left it.
// The new key is pinned before it is used, so no crash can leave the host with an unknown key.
func (j *job) replaceBootKey(ctx workflow.Context) (err error) {
	m, name := &j.server.Machine, j.server.Name
	if m.BootKey == nil {
		return nil
	}
	target := j.server.Target()
	target.Trust = hostkey.Trust{Source: "given to cloud-init", Keys: []hostkey.Key{m.BootKey.Public}}
	if m.HostKey == "" {
		j.WaitingFor = "SSH and cloud-init"
		m.HostKey, err = wf.ExecuteWithRetry(ctx, j.sshPatience(), wf.Options("wait for cloud-init and make a host key on "+name), protocol.GenerateHostKey, target)
		if err != nil {
			return err
		}
	}
	target.Trust.Keys = append(target.Trust.Keys, m.HostKey)
	_, err = wf.ExecuteWithRetry(ctx, j.sshPatience(), wf.Options("retire the throwaway host key on "+name), protocol.ActivateHostKey, target)
	return err
}

func (j *job) claim(ctx workflow.Context) error {
	m, uid := &j.server.Machine, j.Run.Owner.UID
	contact := protocol.ConnectRequest{Target: j.server.Target(), UID: uid, Claim: protocol.ClaimIfFree}
	contact.Cluster, contact.Nonce, contact.Recovers = j.server.Cluster, j.Run.Nonce, j.Run.Operation == cluster.Recover
	contact.OpenAttempt = slices.ContainsFunc(j.server.Entries, ledger.Entry.HasOpenAttempt)
	contact.Target.Dir = j.server.WantedDir()
	if m.Dir != contact.Target.Dir {
		contact.FormerDir = m.Dir
	}
	hasProgress := slices.ContainsFunc(j.server.Entries, func(e ledger.Entry) bool { return e.State == ledger.Completed })
	if j.Run.Force && j.Run.Operation == cluster.Apply || j.Run.Operation == cluster.Recover || j.Created {
		contact.Claim = protocol.ClaimAlways
	} else if hasProgress {
		contact.Claim = protocol.ClaimNever
	}
	reach := func() (protocol.ConnectResult, error) {
		return wf.ExecuteWithRetry(ctx, j.sshPatience(), wf.Options("connect to "+j.server.Name), protocol.ConnectHost, contact)
	}
	reached, err := reach()
	// The same key with no marker is the same machine after a clean-up; another key is another machine.
	reinstalled := err == nil && reached.UID == "" && reached.HostKey != m.HostKey && j.server.Host.TrustsEnrolledKey() && j.Run.Operation == cluster.Apply
	if reinstalled {
		j.startAfresh(ctx)
	}
	if reinstalled || err == nil && reached.UID == "" && reached.HostKey == m.HostKey {
		contact.Claim = protocol.ClaimIfFree
		reached, err = reach()
	}
	switch {
	case err != nil:
		return err
	case reached.UID == "":
		return failure.Permanent.Errorf("the host has a new key and no trace of its completed tasks; if it was reinstalled, "+
			"run slipway destroy --server %s to forget them, or else apply with --force to keep them", j.server.Name)
	case reached.UID != uid:
		return failure.Permanent.Wrap(ownership.ForeignHostError(contact.Target.Dir, j.server.Cluster, reached.UID))
	case reached.HostKey != m.HostKey || m.BootKey != nil:
		j.server.LogServerEvent("pinned host key "+reached.HostKey.Fingerprint(), j.cause(ctx))
	}
	via := contact.Target.Via
	if via != nil {
		m.Bastion = protocol.BastionPin{Address: via.Address, Port: via.Port, Key: reached.BastionKey}
	}
	m.HostKey, m.BootKey, m.Dir, m.ProviderState = reached.HostKey, nil, contact.Target.Dir, protocol.ProviderRunning
	m.Unreachable, m.LastWorkingLogin = false, nil
	return nil
}

// restoreMarkers writes those that a host has lost, of the tasks that a forced apply keeps.
func (j *job) restoreMarkers(ctx workflow.Context) error {
	if len(j.Changes.RewriteMarkers) == 0 {
		return nil
	}
	marks := protocol.WriteMarkersRequest{Target: j.server.Target(), Tasks: j.Changes.RewriteMarkers}
	for _, task := range marks.Tasks {
		marks.Content = append(marks.Content, j.server.Entry(task).MarkerContent())
	}
	_, err := wf.ExecuteWithRetry(ctx, j.sshPatience(), wf.Options("write the lost markers on "+j.server.Name), protocol.WriteMarkers, marks)
	return err
}

func (j *job) syncTeamKeys(ctx workflow.Context) error {
	set := j.server.Host.SSH.AuthorizedKeys
	if j.Run.Operation != cluster.Apply || set == "" && !j.server.HasTeamKeys {
		return nil
	}
	j.server.HasTeamKeys = true
	keys := protocol.TeamKeysRequest{Target: j.server.Target(), Cluster: j.server.Cluster, Desired: j.Run.Desired, KeySet: set}
	changed, err := wf.ExecuteWithRetry(ctx, j.sshPatience(), wf.Options("keep authorized_keys in step on "+j.server.Name), protocol.SyncTeamKeys, keys)
	if changed {
		j.server.LogServerEvent("updated authorized_keys of "+keys.Target.User, j.cause(ctx))
	}
	j.server.HasTeamKeys = set != "" || err != nil
	return err
}
