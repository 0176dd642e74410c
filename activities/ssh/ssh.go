// Package ssh holds the activities that work on hosts over SSH, and on the worker for local tasks.
package ssh

import (
	"context"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/activities/registry"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/blob"
)

// Options say what the worker has, and allows.
type Options struct {
	Key seal.Key
	// AgentSocket is the worker's SSH agent, if it has one.
	AgentSocket string
	// LocalDir holds the attempts of local tasks. If it is empty, they are refused.
	LocalDir     string
	BatchLimiter BatchLimiter
	// Confirmations learns of the attempts that wait for a confirmation. It may be nil.
	Confirmations *PendingConfirmations
}

type activities struct {
	keys      sshconn.Keyring
	client    client.Client
	blobs     *blob.Store
	shell     shell
	checksums checksums
	rosters   rosters
	histories histories
	seats     BatchLimiter
	guards    *PendingConfirmations
	pace      pace
	leave     leave
}

// Register adds the activities to a worker.
func Register(r registry.Queue, c client.Client, blobs *blob.Store, options Options) Prober {
	keys := sshconn.Keyring{Key: options.Key, AgentSocket: options.AgentSocket}
	a := &activities{keys: keys, client: c, blobs: blobs, shell: shell{pool: sshconn.NewPool(keys), localDir: options.LocalDir}, seats: options.BatchLimiter}
	a.guards = options.Confirmations
	registry.Add(r, protocol.CheckWorker, a.checkWorker)
	registry.Add(r, protocol.CheckRunWorker, a.checkWorker)
	registry.Add(r, protocol.GenerateBootKey, a.makeBootKey)
	registry.Add(r, protocol.GenerateHostKey, a.makeHostKey)
	registry.Add(r, protocol.ActivateHostKey, a.useHostKey)
	registry.Add(r, protocol.ConfigureGuest, a.configureGuest)
	registry.Add(r, protocol.GeneralizeImage, a.sealImage)
	registry.Add(r, protocol.ConnectHost, a.reachHost)
	registry.Add(r, protocol.ReleaseHost, a.releaseHost)
	registry.Add(r, protocol.SyncTeamKeys, a.syncTeamKeys)
	registry.Add(r, protocol.WriteMarkers, a.markTasks)
	registry.Add(r, protocol.ReadMarkers, a.readMarkers)
	registry.Add(r, protocol.RebootHost, a.rebootHost)
	registry.Add(r, protocol.ResolveInputs, a.resolveInputs)
	registry.Add(r, protocol.RunScript, a.runScript)
	registry.Add(r, protocol.ReadLog, a.readLog)
	registry.Add(r, protocol.ResealFetched, a.resealFetched)
	registry.Add(r, protocol.CompareSecrets, a.compareSecrets)
	registry.Add(r, protocol.InspectHosts, a.visitHosts)
	return Prober{a}
}

// NewInputHasher returns ResolveInputs as a function, for an activity that needs it many times.
func NewInputHasher(c client.Client, blobs *blob.Store, key seal.Key) func(context.Context, protocol.InputQuery) (protocol.Inputs, error) {
	return (&activities{keys: sshconn.Keyring{Key: key}, client: c, blobs: blobs}).resolveInputs
}
