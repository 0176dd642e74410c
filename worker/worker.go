// Package worker builds and runs Slipway's Temporal workers. Start is the entry point.
//
// A process runs one worker for each task queue that it serves. The main queue has the workflows and the activities
// that only read. Activities that change something go to separate queues, so that a command such as "slipway status"
// can answer queries without carrying an interrupted run forward.
package worker

import (
	"context"
	"log/slog"
	"sync"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	sdk "go.temporal.io/sdk/worker"

	"github.com/slipway/slipway/activities/registry"
	"github.com/slipway/slipway/activities/ssh"
	"github.com/slipway/slipway/internal/base/fence"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/service/metrics"
	"github.com/slipway/slipway/workflows"
)

// Options say which queues a process serves, and what its activities may use.
type Options struct {
	// ServeWorkflows serves the main queue: workflows, queries, logs and other reads.
	ServeWorkflows bool
	// ServeChanges serves the activities that change hosts and the cloud, for every cluster.
	ServeChanges bool
	// ServeSchedules serves the syncs that Schedules start, and the runs that enrollment starts.
	// It is meant for a long-running process.
	ServeSchedules bool
	// QueuesPerCluster sends each cluster's changes to queues of its own, and makes ServeChanges serve all of those.
	QueuesPerCluster bool
	// OnlyQueues is an alternative to ServeChanges, for a command that carries out some of one cluster's changes.
	OnlyQueues []string

	// Key decrypts secrets.
	Key seal.Key
	// AgentSocket is the socket of an SSH agent, if any.
	AgentSocket string
	// IsStandalone is true for a worker of an external Temporal, which need not be on the operator's machine.
	IsStandalone bool
	// LocalDir holds the attempts of local tasks. If it is empty, they are refused, and so are kubeconfig plugins and
	// any ProxyCommand.
	LocalDir string
	// RefusalsDir is where the passwords that sudo has refused are noted.
	RefusalsDir string

	// The remaining fields may be nil.
	Metrics *metrics.Registry
	Log     *slog.Logger
	Guards  *ssh.PendingConfirmations
}

// Start starts the workers, and returns the function that stops them. Stopping leaves scripts running on their hosts,
// where the next worker attaches to them.
func Start(c client.Client, options Options) (stop func(), err error) {
	p := &pool{
		client:     c,
		options:    options,
		activities: newActivitySet(c, options),
	}
	if err := p.startWorkers(); err != nil {
		p.stopWorkers()
		return nil, err
	}

	ctx, stopDiscovery := context.WithCancel(context.Background())
	var discovering sync.WaitGroup
	if options.ServeChanges && options.QueuesPerCluster {
		discovery := newClusterDiscovery(c, options.Log, p.startClusterWorker)
		discovering.Go(func() { discovery.run(ctx) })
	}

	return func() {
		// Discovery adds workers to the pool, so it has to end first.
		stopDiscovery()
		discovering.Wait()
		p.stopWorkers()
	}, nil
}

// pool is the set of workers of one process.
type pool struct {
	client     client.Client
	options    Options
	activities *activitySet
	workers    []sdk.Worker
}

func (p *pool) startWorkers() error {
	if p.options.ServeWorkflows {
		if err := p.startWorkflowWorker(protocol.MainQueue, baseOptions()); err != nil {
			return err
		}
	}
	if p.options.ServeChanges {
		if err := p.startChangeWorker(protocol.ChangesQueue, baseOptions()); err != nil {
			return err
		}
	}
	if len(p.options.OnlyQueues) > 0 {
		if err := p.startCommandWorkers(p.options.OnlyQueues); err != nil {
			return err
		}
	}
	if p.options.ServeSchedules {
		return p.startWorkflowWorker(protocol.ScheduleQueue, scheduleOptions())
	}
	return nil
}

// startCommandWorkers serves some of one cluster's queues, and that cluster's share of the queue common to all.
func (p *pool) startCommandWorkers(queues []string) error {
	for _, queue := range queues {
		if err := p.startChangeWorker(queue, baseOptions()); err != nil {
			return err
		}
	}
	options := baseOptions()
	options.MaxConcurrentActivityTaskPollers = 1
	options.Interceptors = []interceptor.WorkerInterceptor{&sharedQueueFilter{client: p.client, ownQueues: queues}}
	return p.startChangeWorker(protocol.ChangesQueue, options)
}

// startClusterWorker serves one queue of a cluster that discovery has found.
func (p *pool) startClusterWorker(queue string) error {
	return p.startChangeWorker(queue, autoscalingOptions())
}

// startWorkflowWorker serves every workflow on a queue, and the activities whose definitions name that queue.
func (p *pool) startWorkflowWorker(queue string, options sdk.Options) error {
	if p.options.QueuesPerCluster {
		options.Interceptors = []interceptor.WorkerInterceptor{&clusterRouter{}}
	}
	w := sdk.New(p.client, queue, options)
	workflows.Register(w)
	p.activities.register(registry.Queue{Name: queue, Worker: w})
	return p.start(w)
}

// startChangeWorker serves the activities that change something, on the common queue or on one of a cluster's own.
func (p *pool) startChangeWorker(queue string, options sdk.Options) error {
	tuner, err := newLimitedTuner(p.activities.sshOptions.BatchLimiter)
	if err != nil {
		return err
	}
	options.Tuner = tuner
	options.MaxConcurrentActivityExecutionSize = 0 // The SDK refuses this option beside a tuner.
	options.DisableWorkflowWorker = true
	// Before each write, an activity checks that this copy of the state has not been overtaken by another.
	options.BackgroundActivityContext = fence.WithCheck(context.Background(), p.activities.stateMarks.CheckWrite)

	w := sdk.New(p.client, queue, options)
	p.activities.register(registry.Queue{Name: protocol.ChangesQueue, Worker: w})
	return p.start(w)
}

func (p *pool) start(w sdk.Worker) error {
	p.workers = append(p.workers, w)
	return w.Start()
}

// stopWorkers stops all workers concurrently, since each may wait some seconds for its activities.
func (p *pool) stopWorkers() {
	var stopping sync.WaitGroup
	for _, w := range p.workers {
		stopping.Go(w.Stop)
	}
	stopping.Wait()
}
