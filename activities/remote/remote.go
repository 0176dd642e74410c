// Package remote holds the activities that work on hosts over SSH.
package remote

import (
	"go.temporal.io/sdk/worker"

	"github.com/slipway/slipway/activities/internal/pulse"
	"github.com/slipway/slipway/internal/blob"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/seal"
)

type activities struct {
	key   seal.Key
	blobs *blob.Store
	pool  *pool
}

// Register adds the activities to a worker. agentSocket is the worker's SSH agent, if it has one.
func Register(r worker.ActivityRegistry, key seal.Key, blobs *blob.Store, agentSocket string) {
	a := &activities{key: key, blobs: blobs, pool: newPool(keyring{key: key, agentSocket: agentSocket})}
	pulse.Register(r, protocol.CheckLoginKeys, a.checkLoginKeys)
	pulse.Register(r, protocol.MakeBootKey, a.makeBootKey)
	pulse.Register(r, protocol.MakeHostKey, a.makeHostKey)
	pulse.Register(r, protocol.UseHostKey, a.useHostKey)
	pulse.Register(r, protocol.ReachHost, a.reachHost)
	pulse.Register(r, protocol.ReleaseHost, a.releaseHost)
	pulse.Register(r, protocol.RunScript, a.runScript)
	pulse.Register(r, protocol.ReadLog, a.readLog)
}
