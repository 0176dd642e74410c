// Package syncs holds the activities that observe a cluster, report what is new, and keep its Schedule.
package syncs

import (
	"context"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/slipway/slipway/activities/internal/pulse"
	"github.com/slipway/slipway/internal/blob"
	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/hetznerapi"
	"github.com/slipway/slipway/internal/ledger"
	"github.com/slipway/slipway/internal/protocol"
)

// Hosts looks at servers over SSH.
type Hosts interface {
	LogIn(ctx context.Context, target protocol.Target) error
	Run(ctx context.Context, server *protocol.ServerState, entry ledger.Entry, nonce string) (ledger.Answer, error)
	Mark(ctx context.Context, marks protocol.Marks) error
}

// Workloads looks at Kubernetes. It returns no answers where there is no kubeconfig.
type Workloads interface {
	Ask(ctx context.Context, ref protocol.KubeRef, probes []protocol.WorkloadProbe) ([]ledger.Answer, error)
}

// Marks tells whether another copy of the state has overtaken this one.
type Marks interface {
	Verify(ctx context.Context, state cluster.State, ssh bool) error
}

type activities struct {
	client    client.Client
	blobs     *blob.Store
	clouds    *hetznerapi.Clients
	hosts     Hosts
	workloads Workloads
	marks     Marks
}

// Register adds the activities to a worker.
func Register(r worker.ActivityRegistry, c client.Client, blobs *blob.Store, clouds *hetznerapi.Clients, hosts Hosts, workloads Workloads, marks Marks) {
	a := &activities{client: c, blobs: blobs, clouds: clouds, hosts: hosts, workloads: workloads, marks: marks}
	pulse.Register(r, protocol.ScopeSync, a.scope)
	pulse.Register(r, protocol.IsUndisturbed, a.isUndisturbed)
	pulse.Register(r, protocol.RecordSync, a.record)
	pulse.Register(r, protocol.SurveyCloud, a.surveyCloud)
	pulse.Register(r, protocol.SyncServers, a.syncServers)
	pulse.Register(r, protocol.ProbeTask, a.probeTask)
	pulse.Register(r, protocol.KeepSchedule, a.keepSchedule)
}
