// Package marks keeps a copy of the state that another copy has overtaken from changing anything.
//
// Each run that changes something first records a mark in its state, and then writes it to the first few hosts and to
// the Hetzner project. It also writes it to each host that it works on. A state that finds a mark which it does not
// know stops. Package statemark makes those decisions.
//
// Start with write.go, the activity that starts a run's changes. verify.go and check_write.go check the marks outside
// that activity. hosts.go and hetzner.go are the two kinds of places that hold marks.
package marks

import (
	"context"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/activities/registry"
	"github.com/slipway/slipway/activities/ssh"
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/blob"
)

// readTimeout keeps a place that is down from holding up a run for long.
const readTimeout = 5 * time.Second

// credentialReader is the part of blob.Store that a Guard uses.
type credentialReader interface {
	Credentials(ctx context.Context, cluster string, content digest.Digest) (protocol.Credentials, error)
}

// Guard reads and writes marks for one worker.
type Guard struct {
	client         client.Client
	blobs          credentialReader
	hetznerClients *hetznerapi.Clients
	hosts          hostMarks
	clusterNames   *clusterResolver
	verifications  *verifications
}

// New returns a guard that has not verified any cluster yet.
func New(c client.Client, blobs *blob.Store, hetznerClients *hetznerapi.Clients, workDirs ssh.WorkDirs) *Guard {
	return &Guard{
		client:         c,
		blobs:          blobs,
		hetznerClients: hetznerClients,
		hosts:          hostMarks{client: c, workDirs: workDirs},
		clusterNames:   newClusterResolver(c),
		verifications:  &verifications{byCluster: map[string]*verification{}},
	}
}

// Register adds the activities to a worker.
func (g *Guard) Register(queue registry.Queue) {
	registry.Add(queue, protocol.WriteStateMark, g.writeStateMark)
	registry.Add(queue, protocol.ClearStateMarks, g.clearStateMarks)
}
