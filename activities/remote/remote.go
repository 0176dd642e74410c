// Package remote holds the activities that work on hosts over SSH, and on the worker for local tasks.
package remote

import (
	"context"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/slipway/slipway/activities/internal/pulse"
	"github.com/slipway/slipway/internal/blob"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/seal"
	"github.com/slipway/slipway/internal/sshconn"
)

// Options say what the worker has, and allows.
type Options struct {
	Key seal.Key
	// AgentSocket is the worker's SSH agent, if it has one.
	AgentSocket string
	// LocalDir holds the attempts of local tasks. If it is empty, they are refused.
	LocalDir string
	Seats    Seats
	// Guards learns of the attempts that wait for a confirmation. It may be nil.
	Guards *Guards
}

type activities struct {
	keys      sshconn.Keyring
	client    client.Client
	blobs     *blob.Store
	shell     shell
	checksums checksums
	rosters   rosters
	histories histories
	seats     Seats
	guards    *Guards
	pace      pace
	leave     leave
}

// Register adds the activities to a worker.
func Register(r worker.ActivityRegistry, c client.Client, blobs *blob.Store, options Options) Prober {
	keys := sshconn.Keyring{Key: options.Key, AgentSocket: options.AgentSocket}
	a := &activities{keys: keys, client: c, blobs: blobs, shell: shell{pool: sshconn.NewPool(keys), localDir: options.LocalDir}, seats: options.Seats}
	a.guards = options.Guards
	pulse.Register(r, protocol.CheckWorker, a.checkWorker)
	pulse.Register(r, protocol.MakeBootKey, a.makeBootKey)
	pulse.Register(r, protocol.MakeHostKey, a.makeHostKey)
	pulse.Register(r, protocol.UseHostKey, a.useHostKey)
	pulse.Register(r, protocol.ConfigureGuest, a.configureGuest)
	pulse.Register(r, protocol.SealImage, a.sealImage)
	pulse.Register(r, protocol.ReachHost, a.reachHost)
	pulse.Register(r, protocol.ReleaseHost, a.releaseHost)
	pulse.Register(r, protocol.SyncTeamKeys, a.syncTeamKeys)
	pulse.Register(r, protocol.MarkTasks, a.markTasks)
	pulse.Register(r, protocol.ReadMarkers, a.readMarkers)
	pulse.Register(r, protocol.RebootHost, a.rebootHost)
	pulse.Register(r, protocol.ResolveInputs, a.resolveInputs)
	pulse.Register(r, protocol.RunScript, a.runScript)
	pulse.Register(r, protocol.ReadLog, a.readLog)
	pulse.Register(r, protocol.ResealFetched, a.resealFetched)
	pulse.Register(r, protocol.CompareSecrets, a.compareSecrets)
	pulse.Register(r, protocol.VisitHosts, a.visitHosts)
	return Prober{a}
}

// InputHasher returns ResolveInputs as a function, for an activity that needs it many times.
func InputHasher(c client.Client, blobs *blob.Store, key seal.Key) func(context.Context, protocol.InputQuery) (protocol.Inputs, error) {
	return (&activities{keys: sshconn.Keyring{Key: key}, client: c, blobs: blobs}).resolveInputs
}
