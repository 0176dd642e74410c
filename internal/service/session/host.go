package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/slipway/slipway/internal/service/statedir"
)

// StartTemporal starts the embedded Temporal and Temporal Web on the wanted ports. For a wanted port of zero it prefers
// the previous endpoint's port. It returns the wanted endpoint with the ports filled in.
//
// A Host is given this function so that this package need not import the Temporal server, which is slow to compile.
type StartTemporal func(
	ctx context.Context, dir statedir.Dir, wanted, previous statedir.Endpoint, logFile io.Writer,
) (statedir.Endpoint, error)

// Host runs a state directory's embedded server in this process.
type Host struct {
	Config        Config
	StartTemporal StartTemporal
	// Wanted has the ports to listen on. A port of zero leaves the choice to StartTemporal.
	Wanted statedir.Endpoint
}

// ServeOnDemand runs the server, with a worker for workflows only, until its last client has gone or ctx ends.
func (h Host) ServeOnDemand(ctx context.Context) error {
	dir, err := OpenStateDir(h.Config.Settings)
	if err != nil {
		return err
	}
	h.Wanted.OnDemand = true

	s := newSession(h.Config)
	s.dir = dir
	defer s.Close()
	if err := h.startServer(ctx, s); err != nil {
		return err
	}

	// Every client shares this lock, so getting it exclusively means that none is left. Keeping it makes a new client
	// wait for this process to exit, and then start a server of its own.
	unlock, err := dir.LockExclusive(ctx, statedir.ClientsLock)
	if errors.Is(err, context.Canceled) {
		return nil
	}
	keepLockedUntilExit(unlock)
	return err
}

// Serve is slipway server. It starts the server and workers for all queues, calls run, and stops them when run returns.
// If an on-demand server is running already, Serve joins it and keeps it alive in place of starting one.
func (h Host) Serve(ctx context.Context, run func(*Session, statedir.Endpoint) error) error {
	dir, err := OpenStateDir(h.Config.Settings)
	if err != nil {
		return err
	}
	unlock, err := TryLock(ctx, dir, statedir.DaemonLock)
	if err != nil {
		return fmt.Errorf("slipway server is already running for %s; see slipway server status", dir)
	}
	defer unlock()
	if err := dir.WriteDaemonPID(os.Getpid()); err != nil {
		return err
	}

	s, err := h.startOrJoinServer(ctx, dir)
	if err != nil {
		return err
	}
	defer s.Close()

	// Workflows are served by whichever process runs the server.
	if err := s.Workers.Start(ctx, Queues{Changes: true, Schedules: true}); err != nil {
		return err
	}
	return run(s, dir.ReadEndpoint())
}

func (h Host) startOrJoinServer(ctx context.Context, dir statedir.Dir) (*Session, error) {
	unlock, err := dir.LockExclusive(ctx, statedir.StartupLock)
	if err != nil {
		return nil, err
	}
	if dir.IsLockedExclusive(statedir.ServerLock) {
		// Joining takes the startup lock itself.
		unlock()
		return Open(ctx, h.Config)
	}
	defer unlock()

	s := newSession(h.Config)
	s.dir = dir
	return s, h.startServer(ctx, s)
}

// startServer takes the directory's database for this process, starts the server, and connects the session to it.
func (h Host) startServer(ctx context.Context, s *Session) error {
	unlock, err := TryLock(ctx, s.dir, statedir.ServerLock)
	if err != nil {
		return fmt.Errorf("another server holds %s", s.dir)
	}
	// The database stays open until the process exits, so no other process may have it before then.
	keepLockedUntilExit(unlock)

	starting := s.dir.ReadEndpoint()
	starting.Ready = false
	starting.OnDemand = h.Wanted.OnDemand
	starting.StartError = ""
	err = s.dir.WithRecoverySteps(h.startLockedServer(ctx, s, starting))

	// The command that is waiting for this server reads the reason from the endpoint file.
	damage, isDamaged := errors.AsType[*statedir.DamageError](err)
	if isDamaged {
		starting.StartError = damage.Message
		_ = s.dir.WriteEndpoint(starting) // If this fails, that command shows the log, which has the reason too.
	}
	return err
}

// startLockedServer does the work of startServer. starting is the previous server's endpoint, marked as not ready.
func (h Host) startLockedServer(ctx context.Context, s *Session, starting statedir.Endpoint) error {
	if err := s.dir.WriteEndpoint(starting); err != nil {
		return err
	}
	logFile, err := s.dir.OpenLog()
	if err != nil {
		return err
	}
	if err := s.dir.CheckFiles(); err != nil {
		return err
	}
	// The key is created before the database is. A database without a key has therefore lost it.
	if _, err := s.dir.Key(); err != nil {
		return err
	}

	endpoint, err := h.StartTemporal(ctx, s.dir, h.Wanted, starting, logFile)
	if err != nil {
		return err
	}
	findOwnServer := func(context.Context) (statedir.Endpoint, error) { return endpoint, nil }
	if err := s.dialEmbedded(ctx, logFile, findOwnServer); err != nil {
		return err
	}
	if err := s.Workers.Start(ctx, Queues{Workflows: true}); err != nil {
		return err
	}

	ready := endpoint
	ready.PID = os.Getpid()
	ready.Ready = true
	return s.dir.WriteEndpoint(ready)
}

// TryLock takes a lock exclusively, and fails if another process keeps it. It waits a second, because other processes
// take a lock for an instant to see whether it is free.
func TryLock(ctx context.Context, dir statedir.Dir, lock statedir.Lock) (unlock func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	return dir.LockExclusive(ctx, lock)
}

// keepLockedUntilExit keeps a lock's file reachable from a timer that never fires. Otherwise the garbage collector
// would close the file, which releases the lock.
func keepLockedUntilExit(unlock func()) {
	const century = 100 * 365 * 24 * time.Hour
	time.AfterFunc(century, unlock)
}
