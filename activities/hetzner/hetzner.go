// Package hetzner holds the activities on the Hetzner Cloud API.
package hetzner

import (
	"go.temporal.io/sdk/worker"

	"github.com/slipway/slipway/activities/internal/pulse"
	"github.com/slipway/slipway/internal/blob"
	"github.com/slipway/slipway/internal/hetznerapi"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/seal"
)

type activities struct {
	key      seal.Key
	blobs    *blob.Store
	clients  *hetznerapi.Clients
	listings *listings
}

// Register adds the activities to a worker.
func Register(r worker.ActivityRegistry, key seal.Key, blobs *blob.Store, clients *hetznerapi.Clients) {
	a := &activities{key: key, blobs: blobs, clients: clients, listings: newListings()}
	pulse.Register(r, protocol.TakeRunStep, a.takeRunStep)
	pulse.Register(r, protocol.TakeStep, a.takeStep)
	pulse.Register(r, protocol.CreateServer, a.createServer)
	pulse.Register(r, protocol.ObserveServer, a.observeServer)
	pulse.Register(r, protocol.StartServer, a.startServer)
	pulse.Register(r, protocol.StopServer, a.stopServer)
	pulse.Register(r, protocol.ResizeServer, a.resizeServer)
	pulse.Register(r, protocol.MoveServer, a.moveServer)
	pulse.Register(r, protocol.SnapshotServer, a.snapshotServer)
	pulse.Register(r, protocol.UpdateServer, a.updateServer)
	pulse.Register(r, protocol.DeleteServer, a.deleteServer)
}

// project is a client with this package's methods.
type project struct{ hetznerapi.Client }

func (a *activities) open(account protocol.Account) (project, error) {
	client, err := a.clients.Open(account)
	return project{client}, err
}
