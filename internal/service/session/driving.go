package session

import (
	"context"
	"slices"

	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/service/statedir"
	"github.com/slipway/slipway/worker"
)

// driversLock is shared by the commands that carry out one cluster's run.
func driversLock(cluster string) statedir.Lock {
	return statedir.Lock(cluster+".") + statedir.ChangeWorkersLock
}

// HasPersistentWorker reports whether runs go on when no command is waiting for them.
func (s *Session) HasPersistentWorker() bool {
	return !s.IsEmbedded() || s.dir.IsLockedExclusive(statedir.DaemonLock)
}

// Driver says what is carrying out a cluster's run at the moment, or is empty if nothing is.
func (s *Session) Driver(cluster string) string {
	switch {
	case !s.IsEmbedded():
		return "a worker"
	case s.HasPersistentWorker():
		return "slipway server"
	case s.dir.IsLockedShared(driversLock(cluster)):
		return "another command"
	}
	return ""
}

// Driven reports whether anything is carrying out a cluster's run at the moment.
func (s *Session) Driven(cluster string) bool { return s.Driver(cluster) != "" }

// IntendToDrive makes the cluster count as driven from now on, so that a run is not taken for abandoned
// between its start and that of its worker.
func (s *Session) IntendToDrive(ctx context.Context, cluster string) error {
	if !s.IsEmbedded() || s.releaseCluster != nil {
		return nil
	}
	release, err := s.dir.LockShared(ctx, driversLock(cluster))
	if err == nil {
		s.releaseCluster = release
	}
	return err
}

// Drive makes this process carry out a cluster's run, unless something that outlasts it does.
// It is cheap to call again, as one must in case slipway server has stopped.
func (s *Session) Drive(ctx context.Context, cluster string) error {
	if err := s.IntendToDrive(ctx, cluster); err != nil {
		return err
	}
	return s.driveQueues(ctx, protocol.RunQueue(cluster), protocol.MaintenanceQueue(cluster))
}

// DriveUpkeep is Drive for a cluster's repairs, publication and events. It sets no run going.
func (s *Session) DriveUpkeep(ctx context.Context, cluster string) error {
	return s.driveQueues(ctx, protocol.MaintenanceQueue(cluster))
}

func (s *Session) driveQueues(ctx context.Context, queues ...string) error {
	if slices.Equal(s.driving, queues) || s.HasPersistentWorker() {
		return nil
	}
	if err := s.Work(ctx, worker.Options{OnlyQueues: queues}); err != nil {
		return err
	}
	s.driving = queues
	return nil
}

// StopChanges stops the workers that carry out changes. Scripts go on on their hosts.
func (s *Session) StopChanges() {
	for _, stop := range s.changeWorkers {
		stop()
	}
	if s.releaseCluster != nil {
		s.releaseCluster()
	}
	s.changeWorkers, s.driving, s.releaseCluster = nil, nil, nil
}

// Unconfirmed names the attempts of this process's workers that their hosts may yet roll back.
// It may be called at any time, and from any goroutine.
func (s *Session) Unconfirmed() []string { return s.guards.Unconfirmed() }

// ConfirmAttempts sees those attempts through, and names the ones whose hosts have stopped answering.
func (s *Session) ConfirmAttempts(ctx context.Context) []string { return s.guards.ConfirmAll(ctx) }
