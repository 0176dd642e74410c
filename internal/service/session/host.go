package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/slipway/slipway/internal/service/settings"
	"github.com/slipway/slipway/internal/service/statedir"
	"github.com/slipway/slipway/worker"
)

// Launch starts Temporal and Temporal Web on the endpoint's ports or, for those that are zero,
// preferably on the former endpoint's. It returns the endpoint with the ports filled in.
type Launch func(ctx context.Context, dir statedir.Dir, wanted, former statedir.Endpoint, logs io.Writer) (statedir.Endpoint, error)

// Host is a process that holds a state directory's server.
type Host struct {
	Settings settings.Settings
	Launch   Launch
	// Wanted has the ports to listen on, where they matter.
	Wanted   statedir.Endpoint
	Observer Observer
}

// ServeOnDemand runs the server for as long as any client needs it.
func (h Host) ServeOnDemand(ctx context.Context) error {
	dir, err := OpenStateDir(h.Settings)
	if err != nil {
		return err
	}
	h.Wanted.OnDemand = true
	session := &Session{settings: h.Settings, dir: dir}
	defer session.Close()
	if err := h.start(ctx, session); err != nil {
		return err
	}
	release, err := dir.LockExclusive(ctx, statedir.ClientsLock)
	if errors.Is(err, context.Canceled) {
		return nil
	}
	holdUntilExit(release)
	return err
}

// Serve runs the server and a full worker until ctx ends. If a command has a server running
// already, it keeps that one alive instead. All that lasts until ready returns.
func (h Host) Serve(ctx context.Context, ready func(*Session, statedir.Endpoint) error) error {
	dir, err := OpenStateDir(h.Settings)
	if err != nil {
		return err
	}
	release, err := holdSoon(ctx, dir, statedir.DaemonLock)
	if err != nil {
		return fmt.Errorf("slipway server is already running for %s; see slipway server status", dir)
	}
	defer release()
	if err := dir.WriteDaemonPID(os.Getpid()); err != nil {
		return err
	}
	session, err := h.startOrJoin(ctx, dir)
	if err != nil {
		return err
	}
	defer session.Close()
	if err := session.Work(ctx, worker.Options{ServeChanges: true, ServeSchedules: true}); err != nil {
		return err
	}
	return ready(session, dir.ReadEndpoint())
}

func (h Host) startOrJoin(ctx context.Context, dir statedir.Dir) (*Session, error) {
	release, err := dir.LockExclusive(ctx, statedir.StartupLock)
	if err != nil {
		return nil, err
	}
	if dir.IsLockedExclusive(statedir.ServerLock) {
		release()
		return Open(ctx, h.Settings, h.Observer)
	}
	defer release()
	session := &Session{settings: h.Settings, dir: dir, Observer: h.Observer}
	return session, h.start(ctx, session)
}

func (h Host) start(ctx context.Context, session *Session) error {
	dir := session.dir
	release, err := holdSoon(ctx, dir, statedir.ServerLock)
	if err != nil {
		return fmt.Errorf("another server holds %s", dir)
	}
	holdUntilExit(release)
	former := dir.ReadEndpoint()
	former.Ready, former.OnDemand, former.StartError = false, h.Wanted.OnDemand, ""
	err = dir.WithRecoverySteps(h.launch(ctx, session, former))
	damage, damaged := errors.AsType[*statedir.DamageError](err)
	if damaged {
		former.StartError = damage.Message
		_ = dir.WriteEndpoint(former) // The log has it too.
	}
	return err
}

func (h Host) launch(ctx context.Context, session *Session, former statedir.Endpoint) error {
	dir := session.dir
	logs, logErr := dir.OpenLog()
	if err := errors.Join(logErr, dir.WriteEndpoint(former)); err != nil {
		return err
	}
	if err := dir.CheckFiles(); err != nil {
		return err
	}
	// A new key comes before the database, so that a database without one has lost it.
	if _, err := dir.Key(); err != nil {
		return err
	}
	endpoint, err := h.Launch(ctx, dir, h.Wanted, former, logs)
	if err != nil {
		return err
	}
	if err := session.dialEmbedded(ctx, logs, func(context.Context) (statedir.Endpoint, error) { return endpoint, nil }); err != nil {
		return err
	}
	if err := session.Work(ctx, worker.Options{ServeWorkflows: true}); err != nil {
		return err
	}
	endpoint.PID, endpoint.Ready = os.Getpid(), true
	return dir.WriteEndpoint(endpoint)
}

// holdSoon allows for others who take the lock for an instant, to see whether it is free.
func holdSoon(ctx context.Context, dir statedir.Dir, lock statedir.Lock) (func(), error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	return dir.LockExclusive(ctx, lock)
}

// holdUntilExit keeps a lock's file from being collected. The database stays open until the
// process ends, so no other process may be let in before that.
func holdUntilExit(release func()) { time.AfterFunc(100*365*24*time.Hour, release) }
