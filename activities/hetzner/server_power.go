package hetzner

import (
	"context"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// startServer powers a server on, and does not wait for it.
func (a *activities) startServer(ctx context.Context, ref protocol.HetznerServerRef) (protocol.ServerActions, error) {
	s, err := a.openServer(ctx, ref)
	if err != nil {
		return protocol.ServerActions{}, err
	}
	if s.raw.Status == hcloud.ServerStatusRunning {
		return protocol.ServerActions{ID: s.ID}, nil
	}

	action, _, err := s.api.Server.Poweron(ctx, s.raw)
	if err != nil {
		return protocol.ServerActions{}, hetznerapi.ClassifyRepeatable("starting "+ref.Name, err)
	}
	return protocol.ServerActions{ID: s.ID, ActionIDs: []int64{action.ID}}, nil
}

// stopServer asks the guest to shut down, and never cuts its power. It reports whether the server is off or gone.
func (a *activities) stopServer(ctx context.Context, ref protocol.HetznerServerRef) (bool, error) {
	s, exists, err := a.findServer(ctx, ref)
	if err != nil {
		return false, err
	}
	if !exists || s.raw.Status == hcloud.ServerStatusOff {
		return true, nil
	}

	action, _, err := s.api.Server.Shutdown(ctx, s.raw)
	if err := s.api.awaitAction(ctx, action, err); err != nil {
		return false, hetznerapi.Classify("shutting down "+ref.Name, err)
	}

	// The action succeeds as soon as the signal has been sent, so only the status shows what the guest has done.
	ref.ID = s.ID
	isOff := func(latest *hcloud.Server) bool { return latest.Status == hcloud.ServerStatusOff }
	latest, err := a.watchServer(ctx, s.api, ref, time.Now(), isOff)
	if err != nil {
		return false, err
	}
	return latest == nil || latest.Status == hcloud.ServerStatusOff, nil
}

// resizeServer leaves the disk at its size, so that the server can go back to a smaller type.
func (a *activities) resizeServer(ctx context.Context, request protocol.ResizeServerRequest) (protocol.None, error) {
	s, err := a.openServer(ctx, request.HetznerServerRef)
	if err != nil {
		return protocol.None{}, err
	}
	// A resize takes minutes, so an earlier try has often ended, or lost its response, with the action still running.
	if s.raw.Status == hcloud.ServerStatusMigrating {
		return protocol.None{}, failure.NotReady.Errorf("%s is %s", request.Name, s.Status)
	}
	if s.Type == request.Type {
		return protocol.None{}, nil
	}

	options := hcloud.ServerChangeTypeOpts{ServerType: &hcloud.ServerType{Name: request.Type}, UpgradeDisk: false}
	action, _, err := s.api.Server.ChangeType(ctx, s.raw, options)
	if s.raw.Status == hcloud.ServerStatusOff && hcloud.IsError(err, hcloud.ErrorCodeServerNotStopped) {
		return protocol.None{}, failure.NotReady.Errorf("%s is off, but Hetzner is still working on it", request.Name)
	}
	err = s.api.awaitAction(ctx, action, err)
	return protocol.None{}, hetznerapi.Classify("resizing "+request.Name+" to "+request.Type, err)
}
