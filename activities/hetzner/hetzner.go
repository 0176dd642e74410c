// Package hetzner holds the activities on the Hetzner Cloud API.
package hetzner

import (
	"github.com/slipway/slipway/activities/registry"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/blob"
)

type activities struct {
	key      seal.Key
	blobs    *blob.Store
	clients  *hetznerapi.Clients
	listings *listings
}

// Register adds the activities to a worker.
func Register(r registry.Queue, key seal.Key, blobs *blob.Store, clients *hetznerapi.Clients) {
	a := &activities{key: key, blobs: blobs, clients: clients, listings: newListings()}
	registry.Add(r, protocol.ApplyStoredStep, a.takeRunStep)
	registry.Add(r, protocol.ApplyStep, a.takeStep)
	registry.Add(r, protocol.CreateServer, a.createServer)
	registry.Add(r, protocol.ObserveServer, a.observeServer)
	registry.Add(r, protocol.StartServer, a.startServer)
	registry.Add(r, protocol.StopServer, a.stopServer)
	registry.Add(r, protocol.ResizeServer, a.resizeServer)
	registry.Add(r, protocol.ChangeServerNetwork, a.moveServer)
	registry.Add(r, protocol.SnapshotServer, a.snapshotServer)
	registry.Add(r, protocol.UpdateServer, a.updateServer)
	registry.Add(r, protocol.DeleteServer, a.deleteServer)
}

// project is a client with this package's methods.
type project struct{ hetznerapi.Client }

func (a *activities) open(account protocol.HetznerAccount) (project, error) {
	client, err := a.clients.Open(account)
	return project{client}, err
}
