// Package hetzner has the activities that change a Hetzner project. Package changeset decides what is changed.
//
// Every activity can be repeated after a lost response, and checks a resource's ownership labels just before it writes
// to it. Only a 404 for a resource's own ID shows that it is gone.
//
// Start with steps.go, which applies one step of a change set. Each kind of resource has a file of its own.
// The activities of a server's workflow are in servers.go and server_*.go.
package hetzner

import (
	"context"
	"time"

	"github.com/slipway/slipway/activities/registry"
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/hetzneraccess"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/blob"
)

// blobReader is the part of blob.Store that these activities use.
type blobReader interface {
	ChangeSet(ctx context.Context, cluster string, content digest.Digest) (*changeset.Result, error)
	Desired(ctx context.Context, cluster string, content digest.Digest) (*desired.Cluster, error)
}

type activities struct {
	key      seal.Key
	blobs    blobReader
	clients  *hetznerapi.Clients
	listings *serverListings
	// watchTime is how long one activity waits for a server. After that the workflow waits, where users can see it.
	watchTime time.Duration
}

func newActivities(key seal.Key, blobs blobReader, clients *hetznerapi.Clients) *activities {
	return &activities{
		key:       key,
		blobs:     blobs,
		clients:   clients,
		listings:  newServerListings(),
		watchTime: 30 * time.Second,
	}
}

// Register adds the activities to a worker.
func Register(queue registry.Queue, key seal.Key, blobs *blob.Store, clients *hetznerapi.Clients) {
	a := newActivities(key, blobs, clients)
	registry.Add(queue, protocol.ApplyStoredStep, a.applyStoredStep)
	registry.Add(queue, protocol.ApplyStep, a.applyStep)
	registry.Add(queue, protocol.CreateServer, a.createServer)
	registry.Add(queue, protocol.ObserveServer, a.observeServer)
	registry.Add(queue, protocol.StartServer, a.startServer)
	registry.Add(queue, protocol.ApplyServerFirewall, a.applyServerFirewall)
	registry.Add(queue, protocol.StopServer, a.stopServer)
	registry.Add(queue, protocol.ResizeServer, a.resizeServer)
	registry.Add(queue, protocol.ChangeServerNetwork, a.changeServerNetwork)
	registry.Add(queue, protocol.SnapshotServer, a.snapshotServer)
	registry.Add(queue, protocol.UpdateServer, a.updateServer)
	registry.Add(queue, protocol.DeleteServer, a.deleteServer)
}

func (a *activities) open(account hetzneraccess.Account) (project, error) {
	client, err := a.clients.Open(account)
	return project{client}, err
}
