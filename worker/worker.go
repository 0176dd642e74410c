// Package worker builds Slipway's Temporal workers.
package worker

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	sdk "go.temporal.io/sdk/worker"

	"github.com/slipway/slipway/activities/controlplane"
	"github.com/slipway/slipway/activities/coordination"
	"github.com/slipway/slipway/activities/events"
	"github.com/slipway/slipway/activities/hetzner"
	"github.com/slipway/slipway/activities/kubernetes"
	"github.com/slipway/slipway/activities/marks"
	"github.com/slipway/slipway/activities/planning"
	"github.com/slipway/slipway/activities/publishing"
	"github.com/slipway/slipway/activities/registry"
	"github.com/slipway/slipway/activities/ssh"
	"github.com/slipway/slipway/activities/syncing"
	"github.com/slipway/slipway/internal/base/fence"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/client/hetznerapi"
	"github.com/slipway/slipway/internal/client/sshconn"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/service/metrics"
	"github.com/slipway/slipway/internal/store/blob"
	"github.com/slipway/slipway/workflows"
)

// Options say what a worker serves, and with what.
type Options struct {
	// ServeWorkflows serves workflows, queries and logs. Changes reaches out to hosts and the cloud.
	// ServeSchedules serves the syncs that Schedules start and the runs that enrollment starts, and is for a worker that lasts.
	ServeWorkflows, ServeChanges, ServeSchedules bool
	// QueuesPerCluster gives each cluster's changes queues of their own. Changes then serves those of every cluster.
	QueuesPerCluster bool
	// OnlyQueues is in place of Changes, for a command that carries out some of one cluster's changes.
	OnlyQueues  []string
	Key         seal.Key
	AgentSocket string
	// LocalDir holds the attempts of local tasks. If it is empty, they are refused.
	LocalDir string
	// Metrics, Log and Guards may be nil.
	Metrics *metrics.Registry
	Log     *slog.Logger
	Guards  *ssh.PendingConfirmations
}

// pool is one process's workers, one for each queue, and what they share.
type pool struct {
	Options
	client     client.Client
	blobs      *blob.Store
	hosts      ssh.Options
	clouds     *hetznerapi.Clients
	kubernetes kubernetes.Options
	services   *publishing.Activities
	folders    ssh.WorkDirs
	marks      *marks.Guard
	workers    []sdk.Worker
}

// Start starts polling, and returns the function that stops it. Stopping leaves scripts
// running on their hosts, for the next worker to attach to.
func Start(c client.Client, options Options) (stop func(), err error) {
	p := &pool{Options: options, client: c, blobs: blob.NewStore(c)}
	p.hosts = ssh.Options{
		Key: options.Key, AgentSocket: options.AgentSocket, LocalDir: options.LocalDir, BatchLimiter: ssh.NewBatchLimiter(), Confirmations: options.Guards,
	}
	p.clouds = hetznerapi.NewClients(options.Key, options.Metrics.TemporalHandler())
	p.kubernetes = kubernetes.Options{Key: options.Key, AgentSocket: options.AgentSocket, AllowExec: options.LocalDir != ""}
	p.services = publishing.New(c, p.blobs, p.clouds, sshconn.Keyring{Key: options.Key, AgentSocket: options.AgentSocket})
	p.folders = ssh.NewWorkDirs(sshconn.Keyring{Key: options.Key, AgentSocket: options.AgentSocket})
	p.marks = marks.New(c, p.blobs, p.clouds, p.folders)
	if err := p.start(); err != nil {
		p.stop()
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var discovering sync.WaitGroup
	if options.ServeChanges && options.QueuesPerCluster {
		discovering.Go(func() { p.serveEveryCluster(ctx) })
	}
	return func() {
		cancel()
		discovering.Wait()
		p.stop()
	}, nil
}

func (p *pool) start() error {
	var errs []error
	if p.ServeWorkflows {
		errs = append(errs, p.serveWorkflows())
	}
	if p.ServeChanges {
		errs = append(errs, p.serveChanges(protocol.ChangesQueue))
	}
	for _, queue := range p.OnlyQueues {
		errs = append(errs, p.serveChanges(queue))
	}
	if len(p.OnlyQueues) > 0 {
		errs = append(errs, p.serveChanges(protocol.ChangesQueue, func(options *sdk.Options) {
			options.MaxConcurrentActivityTaskPollers = 1
			options.Interceptors = []interceptor.WorkerInterceptor{&ownChangesOnly{client: p.client, queues: p.OnlyQueues}}
		}))
	}
	if p.ServeSchedules {
		errs = append(errs, p.serveSchedules())
	}
	return errors.Join(errs...)
}

// stop stops all at once, since each may wait some seconds for its activities.
func (p *pool) stop() {
	var stopping sync.WaitGroup
	for _, w := range p.workers {
		stopping.Go(w.Stop)
	}
	stopping.Wait()
}

func (p *pool) serve(w sdk.Worker) error {
	p.workers = append(p.workers, w)
	return w.Start()
}

func (p *pool) workflowTuning() sdk.Options {
	options := tuning()
	if p.QueuesPerCluster {
		options.Interceptors = []interceptor.WorkerInterceptor{&clusterRouting{}}
	}
	return options
}

func (p *pool) serveWorkflows() error {
	w := sdk.New(p.client, protocol.MainQueue, p.workflowTuning())
	workflows.Register(w)
	p.registerActivities(registry.Queue{Name: protocol.MainQueue, Worker: w})
	return p.serve(w)
}

func (p *pool) serveChanges(queue string, adjustments ...func(*sdk.Options)) error {
	options, err := changesTuning(p.hosts.BatchLimiter)
	if err != nil {
		return err
	}
	for _, adjust := range adjustments {
		adjust(&options)
	}
	options.BackgroundActivityContext = fence.WithCheck(context.Background(), p.marks.CheckWrite)
	w := sdk.New(p.client, queue, options)
	p.registerActivities(registry.Queue{Name: protocol.ChangesQueue, Worker: w})
	return p.serve(w)
}

func (p *pool) serveSchedules() error {
	options := p.workflowTuning()
	options.MaxConcurrentWorkflowTaskPollers, options.MaxConcurrentActivityTaskPollers = 2, 2
	w := sdk.New(p.client, protocol.ScheduleQueue, options)
	workflows.Register(w)
	p.registerActivities(registry.Queue{Name: protocol.ScheduleQueue, Worker: w})
	return p.serve(w)
}

// registerActivities offers every activity to a worker, which takes those whose definitions name its queue.
func (p *pool) registerActivities(queue registry.Queue) {
	c, blobs := p.client, p.blobs
	hosts := ssh.Register(queue, c, blobs, p.hosts)
	workloads := kubernetes.Register(queue, c, blobs, p.kubernetes)
	coordination.Register(queue, c, blobs, p.Key)
	planning.Register(queue, c, blobs, p.Key, p.clouds, ssh.NewInputHasher(c, blobs, p.Key), p.services.Plan, p.folders)
	hetzner.Register(queue, p.Key, blobs, p.clouds)
	controlplane.Register(queue, c, blobs, p.hosts)
	syncing.Register(queue, c, blobs, p.clouds, hosts, workloads, p.marks)
	events.Register(queue, c, blobs, p.Key)
	p.marks.Register(queue)
	p.services.Register(queue)
}
