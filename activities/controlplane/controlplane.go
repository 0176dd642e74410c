// Package controlplane holds the activities on the control planes of a cluster that Slipway builds. They go
// over SSH, so they work while the API does not.
package controlplane

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/activities/registry"
	"github.com/slipway/slipway/activities/ssh"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/kubeadm"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/blob"
	"github.com/slipway/slipway/internal/store/entity"
)

// briefly is how long one control plane has to answer, before the next is asked.
const briefly = 30 * time.Second

type activities struct {
	client client.Client
	blobs  *blob.Store
	key    seal.Key
	shell  ssh.RootShell
}

// Register adds the activities to a worker.
func Register(r registry.Queue, c client.Client, blobs *blob.Store, options ssh.Options) {
	a := &activities{client: c, blobs: blobs, key: options.Key, shell: ssh.NewRootShell(options)}
	registry.Add(r, protocol.ReadBootstrapState, a.readStanding)
	registry.Add(r, protocol.CreateJoinToken, a.invite)
	registry.Add(r, protocol.ResetNode, a.resetNode)
	registry.Add(r, protocol.ListEtcdMembers, a.readEtcd)
	registry.Add(r, protocol.InspectEtcdMembers, a.readEtcd)
	registry.Add(r, protocol.RemoveEtcdMember, a.removeMember)
	registry.Add(r, protocol.TakeBackup, a.takeBackup)
	registry.Add(r, protocol.ListBackups, a.listBackups)
	registry.Add(r, protocol.RestoreEtcd, a.restore)
}

func (a *activities) readStanding(ctx context.Context, clusterName string) (kubeadm.BootstrapState, error) {
	state, servers, err := entity.ControlPlanes(ctx, a.client, clusterName)
	standing := kubeadm.BootstrapState{Kubernetes: state.Kubernetes, Recovered: len(state.Unknown) > 0}
	for _, server := range servers {
		if server.HasJoined() {
			standing.Joined = append(standing.Joined, server.Name)
		}
		if server.NodeEntry().HasRun() {
			standing.Attempted = append(standing.Attempted, server.Name)
		}
	}
	return standing, err
}

// onSurvivor tries the control planes that have joined until one succeeds. The server to avoid comes last, as do those that a run is working on.
func (a *activities) onSurvivor(ctx context.Context, clusterName, avoid string, try func(protocol.ServerState) error) error {
	_, servers, err := entity.ControlPlanes(ctx, a.client, clusterName)
	if err != nil {
		return err
	}
	rank := func(s protocol.ServerState) int {
		switch {
		case s.Name == avoid:
			return 2
		case s.ProviderState != protocol.ProviderRunning || s.Job != nil && s.Job.NodeDrained:
			return 1
		}
		return 0
	}
	slices.SortStableFunc(servers, func(a, b protocol.ServerState) int { return rank(a) - rank(b) })
	var faults []string
	for _, server := range servers {
		if !server.HasJoined() {
			continue
		}
		err := try(server)
		_, final := errors.AsType[finalError](err)
		if err == nil || final {
			return failure.Permanent.Wrap(err)
		}
		faults = append(faults, server.Name+": "+text.Line(failure.Message(err), 200))
	}
	if len(faults) == 0 {
		return failure.Permanent.Errorf("no control plane that has joined the cluster is left, and Slipway initialises a cluster only once; destroy it, and apply afresh")
	}
	return failure.Unreachable.Errorf("no control plane answers (%s)", strings.Join(faults, "; "))
}

// finalError is one that no other control plane would mend.
type finalError struct{ error }

func (a *activities) ask(ctx context.Context, server protocol.ServerState, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, briefly)
	defer cancel()
	_, rest, err := a.shell.Run(ctx, server.Target(), nil, "control_plane.sh", args...)
	return rest, err
}

func (a *activities) invite(ctx context.Context, invitee protocol.JoinTokenRequest) (invitation protocol.JoinToken, err error) {
	role, count := "worker", 2
	if invitee.ControlPlane {
		role, count = desired.RoleControlPlane, 3
	}
	err = a.onSurvivor(ctx, invitee.Cluster, invitee.Server, func(server protocol.ServerState) error {
		line, err := a.ask(ctx, server, "invite", role)
		if err != nil {
			return err
		}
		words := strings.Fields(string(line))
		if len(words) != count || !strings.HasPrefix(words[1], "sha256:") {
			return errors.New("slipway-invite printed something other than a token and a hash")
		}
		invitation.CAHash = words[1]
		invitation.Token, err = a.key.Recipient().Seal([]byte(words[0]))
		if err == nil && invitee.ControlPlane {
			invitation.CertificateKey, err = a.key.Recipient().Seal([]byte(words[2]))
		}
		return err
	})
	return invitation, err
}

func (a *activities) resetNode(ctx context.Context, target protocol.Target) (protocol.None, error) {
	_, _, err := a.shell.Run(ctx, target, nil, "control_plane.sh", "reset")
	return protocol.None{}, err
}
