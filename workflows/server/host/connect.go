package host

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// ConnectOptions describes what the rest of the job expects to find on the host.
type ConnectOptions struct {
	// IsNewMachine is true if this job has created the machine.
	IsNewMachine bool
	// HasCompletedTasks and HasOpenAttempt describe the server's ledger.
	HasCompletedTasks bool
	HasOpenAttempt    bool
	// OnReinstall is called if an enrolled machine turns out to have been reinstalled, before it is claimed again.
	OnReinstall func(workflow.Context)
}

// Connect makes sure that the host answers, that it is the right one, and that it is this cluster's to work on.
// It pins the host key on first contact, and waits until a Hetzner server has its private address.
func (h *Host) Connect(ctx workflow.Context, options ConnectOptions) error {
	if err := h.AwaitGateways(ctx); err != nil {
		return err
	}
	if h.target().Address == "" {
		return failure.Permanent.Errorf("the server has no address of the kind that ssh.ip asks for; " +
			"change that, or use --ip")
	}
	if err := h.replaceBootKey(ctx); err != nil {
		return err
	}

	request := h.connectRequest(options)
	result, err := h.claim(ctx, request, options.OnReinstall)
	if err != nil {
		return err
	}
	if err := h.checkOwner(result); err != nil {
		return err
	}
	h.recordConnection(ctx, request.Target, result)
	h.lacksRoute = result.LacksRoute
	return nil
}

func (h *Host) connectRequest(options ConnectOptions) protocol.ConnectRequest {
	request := protocol.ConnectRequest{
		Target:      h.target(),
		UID:         h.env.Run.Owner.UID,
		Cluster:     h.env.Cluster,
		Nonce:       h.env.Run.Nonce,
		Recovers:    h.env.Run.Operation == cluster.Recover,
		OpenAttempt: options.HasOpenAttempt,
	}

	// Adopting and recovering run no task, and must work on a server whose network is broken.
	if h.env.Run.Operation != cluster.Adopt && !request.Recovers {
		request.RequiredIP = h.requiredIP()
		request.NetworkRange = h.networkRange
	}

	request.Target.Dir = h.wantedDir
	if h.status.Dir != h.wantedDir {
		request.FormerDir = h.status.Dir
	}

	switch {
	case h.env.IsForced(cluster.Apply) || request.Recovers || options.IsNewMachine:
		request.Claim = protocol.ClaimAlways
	case options.HasCompletedTasks:
		// The host should have the cluster's claim already. Writing one would hide that it is another machine.
		request.Claim = protocol.ClaimNever
	default:
		request.Claim = protocol.ClaimIfFree
	}
	return request
}

// claim logs in to the host. If the host has no claim and the reason for that is known, it logs in again to write one.
func (h *Host) claim(
	ctx workflow.Context, request protocol.ConnectRequest, onReinstall func(workflow.Context),
) (protocol.ConnectResult, error) {
	result, err := h.logIn(ctx, request)
	if err != nil || result.UID != "" {
		return result, err
	}

	switch {
	case result.HostKey == h.status.HostKey:
		// This is the same machine, from which someone has removed Slipway's files.
	case h.env.Host.TrustsEnrolledKey() && h.env.IsApply():
		// The machine has enrolled again with a new key, and someone has approved that key.
		onReinstall(ctx)
	default:
		return result, nil
	}
	request.Claim = protocol.ClaimIfFree
	return h.logIn(ctx, request)
}

func (h *Host) logIn(ctx workflow.Context, request protocol.ConnectRequest) (protocol.ConnectResult, error) {
	options := wf.Options("connect to " + h.env.Server)
	return wf.ExecuteWithRetry(ctx, h.AddressRetryPolicy(), options, protocol.ConnectHost, request)
}

// checkOwner fails unless the host carries this cluster's claim.
func (h *Host) checkOwner(result protocol.ConnectResult) error {
	if result.UID == "" {
		return failure.Permanent.Errorf("the host has a new key and no trace of its completed tasks; "+
			"if it was reinstalled, run slipway destroy --server %s to forget them, "+
			"or else apply with --force to keep them", h.env.Server)
	}
	if result.UID != h.env.Run.Owner.UID {
		return failure.Permanent.Wrap(ownership.ForeignHostError(h.wantedDir, h.env.Cluster, result.UID))
	}
	return nil
}

// recordConnection pins the keys that a successful connection has seen.
func (h *Host) recordConnection(ctx workflow.Context, target sshtarget.Target, result protocol.ConnectResult) {
	if result.HostKey != h.status.HostKey || h.status.BootKey != nil {
		h.env.LogEvent(ctx, "pinned host key "+result.HostKey.Fingerprint())
	}
	h.status.PinBastions(target.Hop, result)

	h.status.HostKey = result.HostKey
	h.status.BootKey = nil
	h.status.Dir = target.Dir
	h.status.Unreachable = false
	// The run's login has worked, so there is no earlier one to go back to.
	h.status.LastWorkingLogin = nil
}

// AddNextStep returns a connection error with what the operator can do about it, where that is known.
func (h *Host) AddNextStep(err error) error {
	kind := failure.KindOf(err)
	message := failure.Message(err)
	switch {
	case kind == failure.Unreachable:
		return kind.Errorf("%s; apply again once it is back, or use --exclude %s", message, h.env.Server)
	case kind == failure.WrongHostKey && h.env.IsHetzner():
		return kind.Errorf("%s; if the server was rebuilt, replace it: slipway apply --replace %s", message, h.env.Server)
	case kind == failure.WrongHostKey:
		return kind.Errorf("%s; if the change is expected, put the new key in this server's ssh.host_key", message)
	default:
		return err
	}
}
