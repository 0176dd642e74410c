// Package syncing holds the activities that observe a cluster, report what is new, and keep its Schedule.
package syncing

import (
	"context"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/activities/registry"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/blob"
)

// Hosts looks at servers over SSH.
type Hosts interface {
	CheckLogin(ctx context.Context, target protocol.Target) error
	RunProbe(ctx context.Context, server *protocol.ServerState, entry ledger.Entry, nonce string) (ledger.ProbeResult, error)
	WriteMarkers(ctx context.Context, marks protocol.WriteMarkersRequest) error
}

// Workloads looks at Kubernetes. It returns no answers where there is no kubeconfig.
type Workloads interface {
	Probe(ctx context.Context, ref protocol.KubeRef, probes []protocol.WorkloadProbe) ([]ledger.ProbeResult, error)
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
func Register(r registry.Queue, c client.Client, blobs *blob.Store, clouds *hetznerapi.Clients, hosts Hosts, workloads Workloads, marks Marks) {
	a := &activities{client: c, blobs: blobs, clouds: clouds, hosts: hosts, workloads: workloads, marks: marks}
	registry.Add(r, protocol.ScopeSync, a.scope)
	registry.Add(r, protocol.CheckNoRunStarted, a.isUndisturbed)
	registry.Add(r, protocol.RecordSync, a.record)
	registry.Add(r, protocol.ObserveHetzner, a.surveyCloud)
	registry.Add(r, protocol.SyncServers, a.syncServers)
	registry.Add(r, protocol.ProbeTask, a.probeTask)
	registry.Add(r, protocol.ReconcileSchedules, a.keepSchedule)
}
