// Package host is the part of a server's job that works on the server's operating system over SSH, apart from running
// tasks. It pins the host key, claims the host for the cluster, configures mounts and addresses, and reboots.
//
// Start with Host.Connect in connect.go.
package host

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
	"github.com/slipway/slipway/workflows/server/jobenv"
)

// Inputs is what a Host reads, beside its own state.
type Inputs struct {
	// Target returns how to reach the host at present. It changes as the machine gets its address and its keys.
	Target func() sshtarget.Target
	// WantedDir is the folder in which the spec puts Slipway's files on the host.
	WantedDir string
	// NATServer names the server through which this one reaches the internet, if there is one.
	NATServer string
	// RequiredIP returns the private address that the host must have at present, if there is one.
	RequiredIP func() string
	// NetworkRange is the range of the cluster's network, if the job is an apply and there is one.
	NetworkRange string
}

// Host is one server's operating system, as SSH shows it.
type Host struct {
	env       jobenv.Env
	target    func() sshtarget.Target
	wantedDir string
	natServer string

	requiredIP   func() string
	networkRange string
	// lacksRoute is true if Connect has found that the host routes only a part of networkRange.
	lacksRoute bool

	status   *protocol.HostStatus
	progress *protocol.HostProgress
}

// New returns the part that works on status and progress.
func New(env jobenv.Env, status *protocol.HostStatus, progress *protocol.HostProgress, inputs Inputs) *Host {
	return &Host{
		env:          env,
		target:       inputs.Target,
		wantedDir:    inputs.WantedDir,
		natServer:    inputs.NATServer,
		requiredIP:   inputs.RequiredIP,
		networkRange: inputs.NetworkRange,
		status:       status,
		progress:     progress,
	}
}

// HasBeenReached reports whether Slipway has ever logged in to this machine.
func (h *Host) HasBeenReached() bool {
	return h.status.HostKey != ""
}

// HasFiles reports whether Slipway has put files on the host.
func (h *Host) HasFiles() bool {
	return h.status.Dir != ""
}

// RequireReached fails if no apply has set the server up yet.
func (h *Host) RequireReached(workflow.Context) error {
	if !h.HasBeenReached() {
		return failure.Permanent.Errorf("the server has not been created yet; run slipway apply first")
	}
	return nil
}

// RetryPolicy returns the policy for activities that use SSH. It retries for the spec's ssh.connect_timeout.
func (h *Host) RetryPolicy() wf.RetryPolicy {
	policy := h.env.RetryPolicy("SSH", h.connectTimeout())
	policy.Booting = h.status.BootKey != nil
	return policy
}

// AddressRetryPolicy is RetryPolicy for the activities that need the host's private address. They wait as long for that
// as for SSH.
func (h *Host) AddressRetryPolicy() wf.RetryPolicy {
	policy := h.RetryPolicy()
	policy.ReadyTimeout = h.connectTimeout()
	policy.ReadyAdvice = "check its DHCP client, or run slipway node reboot " + h.env.Server + ", and then apply again"
	return policy
}

func (h *Host) connectTimeout() time.Duration {
	return time.Duration(h.env.Host.SSH.ConnectTimeout)
}

// Generalize removes the host keys and the machine ID, so that the machine's disk can become an image.
func (h *Host) Generalize(ctx workflow.Context) error {
	if h.progress.Generalized {
		return nil
	}

	options := wf.Options("remove the host keys and machine ID")
	if _, err := wf.ExecuteWithRetry(ctx, h.RetryPolicy(), options, protocol.GeneralizeImage, h.target()); err != nil {
		return err
	}
	h.progress.Generalized = true
	return nil
}

// RemoveFiles removes Slipway's files, and with them the cluster's claim, from an existing host that leaves the
// cluster. It does not wait long for a host that is down.
func (h *Host) RemoveFiles(ctx workflow.Context) error {
	options := wf.Options("remove Slipway's files from " + h.env.Server)
	request := protocol.ConnectRequest{Target: h.target(), UID: h.env.Run.Owner.UID}
	_, err := wf.ExecuteWithRetry(ctx, jobenv.Briefly(h.RetryPolicy()), options, protocol.ReleaseHost, request)
	return err
}
