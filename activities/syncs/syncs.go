// Package syncs holds the activities that observe a cluster, report what is new, and keep its Schedule.
package syncs

import (
	"context"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/slipway/slipway/activities/internal/pulse"
	"github.com/slipway/slipway/internal/blob"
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

type activities struct {
	client    client.Client
	blobs     *blob.Store
	clouds    *hetznerapi.Clients
	hosts     Hosts
	workloads Workloads
}

// Register adds the activities to a worker.
func Register(r worker.ActivityRegistry, c client.Client, blobs *blob.Store, clouds *hetznerapi.Clients, hosts Hosts, workloads Workloads) {
	a := &activities{client: c, blobs: blobs, clouds: clouds, hosts: hosts, workloads: workloads}
	pulse.Register(r, protocol.ScopeSync, a.scope)
	pulse.Register(r, protocol.IsUndisturbed, a.isUndisturbed)
	pulse.Register(r, protocol.RecordSync, a.record)
	pulse.Register(r, protocol.SurveyCloud, a.surveyCloud)
	pulse.Register(r, protocol.SyncServers, a.syncServers)
	pulse.Register(r, protocol.ProbeTask, a.probeTask)
	pulse.Register(r, protocol.KeepSchedule, a.keepSchedule)
}
