package hetzner

import (
	"context"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/protocol"
)

func (a *activities) startServer(ctx context.Context, ref protocol.HetznerServerRef) (protocol.ServerActions, error) {
	api, server, err := a.openOwn(ctx, ref)
	if err != nil || server.Status == hcloud.ServerStatusRunning {
		return protocol.ServerActions{ID: ref.ID}, err
	}
	action, _, err := api.Server.Poweron(ctx, server)
	if err != nil {
		return protocol.ServerActions{}, hetznerapi.Classify("starting "+ref.Name, err)
	}
	return protocol.ServerActions{ID: server.ID, ActionIDs: []int64{action.ID}}, nil
}

// stopServer only ever asks the guest. Its action succeeds once the signal is sent, so the status has to be watched.
func (a *activities) stopServer(ctx context.Context, ref protocol.HetznerServerRef) (off bool, err error) {
	api, err := a.open(ref.HetznerAccount)
	if err != nil {
		return false, err
	}
	isOff := func(server *hcloud.Server) (bool, error) {
		return server == nil || server.Status == hcloud.ServerStatusOff, nil
	}
	server, err := api.own(ctx, ref)
	if err == nil && server != nil && server.Status != hcloud.ServerStatusOff {
		err = hetznerapi.Classify("shutting down "+ref.Name, api.finish(ctx)(api.Server.Shutdown(ctx, server)))
		if err == nil {
			server, err = a.watch(ctx, api, ref, time.Now(), isOff)
		}
	}
	if err != nil {
		return false, err
	}
	return isOff(server)
}

// awaitShutdown waits a while for a shutdown that Hetzner has accepted, and reports whether the server still runs.
// The server's actions are the only record of a request whose reply never came.
func (a *activities) awaitShutdown(ctx context.Context, api project, ref protocol.HetznerServerRef) (bool, error) {
	newestFirst := hcloud.ActionListOpts{Sort: []string{"id:desc"}}
	actions, _, err := api.Server.Action.ListFor(ctx, &hcloud.Server{ID: ref.ID}, newestFirst)
	if err != nil || !wasAskedToShutDown(actions, time.Now()) {
		return false, hetznerapi.Classify("reading the actions of "+ref.Name, hetznerapi.IgnoreNotFound(err))
	}
	server, err := a.watch(ctx, api, ref, time.Now(), func(server *hcloud.Server) (bool, error) {
		return server.Status != hcloud.ServerStatusRunning, nil
	})
	return server != nil && server.Status == hcloud.ServerStatusRunning, err
}

// wasAskedToShutDown takes a server's actions, newest first.
func wasAskedToShutDown(actions []*hcloud.Action, now time.Time) bool {
	// A guest that still runs after this long has ignored the request.
	const ignoredAfter = 15 * time.Minute
	for _, action := range actions {
		if action.Status == hcloud.ActionStatusError {
			continue
		}
		switch action.Command {
		case "shutdown_server":
			return now.Sub(action.Started) < ignoredAfter
		case "start_server", "reboot_server", "reset_server", "change_server_type":
			return false
		}
	}
	return false
}

// resizeServer keeps the disk as it is, so that the server can go back to a smaller type.
func (a *activities) resizeServer(ctx context.Context, resize protocol.ResizeServerRequest) (protocol.None, error) {
	api, server, err := a.openOwn(ctx, resize.HetznerServerRef)
	if err == nil && server.ServerType.Name != resize.Type {
		err = api.finish(ctx)(api.Server.ChangeType(ctx, server, hcloud.ServerChangeTypeOpts{ServerType: &hcloud.ServerType{Name: resize.Type}}))
	}
	return protocol.None{}, hetznerapi.Classify("resizing "+resize.Name+" to "+resize.Type, err)
}
