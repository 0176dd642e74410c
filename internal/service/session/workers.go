package session

import (
	"context"
	"fmt"
	"log/slog"
	"slices"

	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/service/metrics"
	"github.com/slipway/slipway/internal/service/statedir"
)

// StartWorker starts Temporal workers, and returns the function that stops them. A session is given this function so
// that this package need not import every workflow and activity.
type StartWorker func(c client.Client, options WorkerOptions) (stop func(), err error)

// Queues says which task queues a worker polls.
type Queues struct {
	// Workflows is the main queue: workflow tasks, queries, and activities that change nothing outside Temporal.
	Workflows bool
	// Changes is the queues of the activities that change hosts and the cloud, for every cluster.
	Changes bool
	// Schedules is the queue of the work that no command starts: scheduled syncs and backups, and runs for enrollment.
	Schedules bool
	// OnlyChanges replaces Changes with the named queues of one cluster.
	OnlyChanges []string
}

// WorkerOptions is what a session passes to StartWorker.
type WorkerOptions struct {
	Queues Queues
	// QueuesPerCluster gives each cluster's changes queues of their own, so that a command can execute one cluster's run
	// without resuming another's.
	QueuesPerCluster bool
	Key              seal.Key
	AgentSocket      string
	IsStandalone     bool
	// RefusalsDir is where the passwords that sudo has refused are noted.
	RefusalsDir string
	// LocalDir holds the attempts of local tasks. If it is empty, local tasks are refused.
	LocalDir string
	// Log and Metrics may be nil.
	Log     *slog.Logger
	Metrics *metrics.Registry
}

// Workers are the Temporal workers that this process runs, and what it knows of the workers of other processes.
//
// With an external Temporal or with slipway server, a persistent worker executes every run. Otherwise, the on-demand
// server only executes workflows, and a run's changes make progress only while a command runs a worker for them.
type Workers struct {
	session *Session
	// stopChangeWorkers has a function for each running worker that executes changes.
	stopChangeWorkers []func()
	// clusterQueues has the queues of one cluster that this command polls.
	clusterQueues []string
	// unlockRunWorker is set while this process counts as a worker for a cluster's run.
	unlockRunWorker func()
}

// Start runs a worker until the session is closed or, if it executes changes, until StopChangeWorkers is called.
func (w *Workers) Start(ctx context.Context, queues Queues) error {
	config := w.session.config
	dir, err := OpenStateDir(config.Settings)
	if err != nil {
		return err
	}
	key, err := w.session.workerKey(ctx)
	if err != nil {
		return err
	}

	options := WorkerOptions{
		Queues:           queues,
		QueuesPerCluster: w.session.IsEmbedded(),
		Key:              key,
		AgentSocket:      config.Settings.AgentSocket,
		IsStandalone:     !w.session.IsEmbedded(),
		RefusalsDir:      dir.SudoRefusalsPath(),
		Log:              config.Log,
		Metrics:          config.Metrics,
	}
	if config.AllowLocal || w.session.IsEmbedded() {
		options.LocalDir = dir.LocalTasksPath()
	}
	stop, err := config.StartWorker(w.session.Client, options)
	if err != nil {
		return fmt.Errorf("starting a worker: %w", err)
	}

	if queues.Changes || len(queues.OnlyChanges) > 0 {
		w.stopChangeWorkers = append(w.stopChangeWorkers, stop)
	} else {
		w.session.onClose(stop)
	}
	return nil
}

// EnsureRunWorker has this process execute a cluster's run, unless a persistent worker does. It is cheap to call
// again, and a command that follows a run must do so, in case slipway server stops meanwhile.
func (w *Workers) EnsureRunWorker(ctx context.Context, cluster string) error {
	if err := w.AnnounceRunWorker(ctx, cluster); err != nil {
		return err
	}
	return w.ensureClusterWorker(ctx, protocol.RunQueue(cluster), protocol.MaintenanceQueue(cluster))
}

// EnsureMaintenanceWorker is like EnsureRunWorker for a cluster's repairs, publication and events. It does not resume
// an interrupted run.
func (w *Workers) EnsureMaintenanceWorker(ctx context.Context, cluster string) error {
	return w.ensureClusterWorker(ctx, protocol.MaintenanceQueue(cluster))
}

func (w *Workers) ensureClusterWorker(ctx context.Context, queues ...string) error {
	if slices.Equal(w.clusterQueues, queues) || w.HasPersistentWorker() {
		return nil
	}
	if err := w.Start(ctx, Queues{OnlyChanges: queues}); err != nil {
		return err
	}
	w.clusterQueues = queues
	return nil
}

// AnnounceRunWorker tells other commands that this process executes a cluster's run. A command calls it before it
// starts a run, so that the run does not look abandoned until the command's worker has started.
func (w *Workers) AnnounceRunWorker(ctx context.Context, cluster string) error {
	if !w.session.IsEmbedded() || w.unlockRunWorker != nil {
		return nil
	}
	unlock, err := w.session.dir.LockShared(ctx, runWorkersLock(cluster))
	if err != nil {
		return err
	}
	w.unlockRunWorker = unlock
	return nil
}

// StopChangeWorkers stops the workers that execute changes, and undoes AnnounceRunWorker. Scripts that have started
// keep running on their hosts.
func (w *Workers) StopChangeWorkers() {
	for _, stop := range w.stopChangeWorkers {
		stop()
	}
	w.stopChangeWorkers = nil
	w.clusterQueues = nil

	if w.unlockRunWorker != nil {
		w.unlockRunWorker()
		w.unlockRunWorker = nil
	}
}

// HasPersistentWorker reports whether runs continue when no command is waiting for them.
func (w *Workers) HasPersistentWorker() bool {
	return !w.session.IsEmbedded() || w.session.dir.IsLockedExclusive(statedir.DaemonLock)
}

// HasRunWorker reports whether any process would execute a cluster's run at this moment.
func (w *Workers) HasRunWorker(cluster string) bool { return w.DescribeRunWorker(cluster) != "" }

// DescribeRunWorker names, for a message, what would execute a cluster's run at this moment. It returns "" if nothing
// would.
func (w *Workers) DescribeRunWorker(cluster string) string {
	switch {
	case !w.session.IsEmbedded():
		return "a worker"
	case w.HasPersistentWorker():
		return "slipway server"
	case w.session.dir.IsLockedShared(runWorkersLock(cluster)):
		return "another command"
	}
	return ""
}

// CheckAlive is for after a query has got no answer. It returns nil if a worker of an external Temporal answers now.
// The embedded server is its own worker, so there is nothing else to ask.
func (w *Workers) CheckAlive(ctx context.Context) error {
	s := w.session
	if s.IsEmbedded() {
		return fmt.Errorf("the embedded server does not answer; see %s", s.dir.LogPath())
	}
	_, err := s.requestRecipient(ctx)
	return err
}

// runWorkersLock returns the lock that the commands which execute one cluster's run share.
func runWorkersLock(cluster string) statedir.Lock {
	return statedir.Lock(cluster+".") + statedir.ChangeWorkersLock
}
