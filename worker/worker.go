// Package worker builds Slipway's Temporal workers.
package worker

import (
	"context"

	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/worker"

	"github.com/slipway/slipway/activities/controlplane"
	"github.com/slipway/slipway/activities/entities"
	"github.com/slipway/slipway/activities/hetzner"
	"github.com/slipway/slipway/activities/kube"
	"github.com/slipway/slipway/activities/marks"
	"github.com/slipway/slipway/activities/previews"
	"github.com/slipway/slipway/activities/publication"
	"github.com/slipway/slipway/activities/remote"
	"github.com/slipway/slipway/activities/sinks"
	"github.com/slipway/slipway/activities/syncs"
	"github.com/slipway/slipway/internal/blob"
	"github.com/slipway/slipway/internal/fence"
	"github.com/slipway/slipway/internal/hetznerapi"
	"github.com/slipway/slipway/internal/metrics"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/seal"
	"github.com/slipway/slipway/internal/sshconn"
	"github.com/slipway/slipway/workflows"
)

// Options say what a worker serves, and with what.
type Options struct {
	// Workflows serves workflows, queries and logs. Changes reaches out to hosts and the cloud.
	// Schedules serves the syncs that Schedules start, and is for a worker that lasts.
	Workflows, Changes, Schedules bool
	Key                           seal.Key
	AgentSocket                   string
	// LocalDir holds the attempts of local tasks. If it is empty, they are refused.
	LocalDir string
	// Metrics may be nil.
	Metrics *metrics.Registry
}

// Start starts polling, and returns the function that stops it. Stopping leaves scripts
// running on their hosts, for the next worker to attach to.
func Start(c client.Client, options Options) (stop func(), err error) {
	var workers []sdk.Worker
	blobs, hosts := blob.NewStore(c), remote.Options{Key: options.Key, AgentSocket: options.AgentSocket, LocalDir: options.LocalDir, Seats: remote.NewSeats()}
	clouds := hetznerapi.NewClients(options.Key, options.Metrics.Handler())
	kubernetes := kube.Options{Key: options.Key, AgentSocket: options.AgentSocket, AllowExec: options.LocalDir != ""}
	services := publication.New(c, blobs, clouds, sshconn.Keyring{Key: options.Key, AgentSocket: options.AgentSocket})
	folders := remote.NewFolders(sshconn.Keyring{Key: options.Key, AgentSocket: options.AgentSocket})
	runMarks := marks.New(c, blobs, clouds, folders)
	if options.Workflows {
		w := sdk.New(c, protocol.Queue, tuning())
		workflows.Register(w)
		entities.Register(w, c, blobs, options.Key)
		previews.Register(w, c, blobs, options.Key, clouds, remote.InputHasher(c, blobs, options.Key), services.Foresee, folders)
		hetzner.Register(w, options.Key, blobs, clouds)
		controlplane.Register(w, c, blobs, hosts)
		syncs.Register(w, c, blobs, clouds, remote.Register(w, c, blobs, hosts), kube.Register(w, c, blobs, kubernetes), runMarks)
		services.Register(w)
		workers = append(workers, w)
	}
	if options.Changes {
		activitiesOnly, err := changesTuning(hosts.Seats)
		if err != nil {
			return nil, err
		}
		activitiesOnly.BackgroundActivityContext = fence.With(context.Background(), runMarks.CheckWrite)
		w := sdk.New(c, protocol.ChangesQueue, activitiesOnly)
		runMarks.Register(w)
		entities.RegisterEnrollment(w, c, blobs)
		sinks.Register(w, c, blobs, options.Key)
		hetzner.Register(w, options.Key, blobs, clouds)
		controlplane.Register(w, c, blobs, hosts)
		syncs.Register(w, c, blobs, clouds, remote.Register(w, c, blobs, hosts), kube.Register(w, c, blobs, kubernetes), runMarks)
		services.Register(w)
		workers = append(workers, w)
	}
	if options.Schedules {
		workflowsOnly := tuning()
		workflowsOnly.LocalActivityWorkerOnly, workflowsOnly.MaxConcurrentWorkflowTaskPollers = true, 2
		w := sdk.New(c, protocol.ScheduleQueue, workflowsOnly)
		workflows.Register(w)
		workers = append(workers, w)
	}
	stop = func() {
		for _, w := range workers {
			w.Stop()
		}
	}
	for _, w := range workers {
		if err := w.Start(); err != nil {
			stop()
			return nil, err
		}
	}
	return stop, nil
}
