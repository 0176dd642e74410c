package statedir

import (
	"context"
	"time"

	"github.com/gofrs/flock"
)

// Lock names a file lock. The kernel frees one when its holder dies, so none is ever stale.
type Lock string

// The locks.
const (
	// ServerLock is held by the process that has the database open.
	ServerLock Lock = "server.lock"
	// StartupLock is held by whoever is starting a server.
	StartupLock Lock = "starting.lock"
	// ClientsLock is shared by the commands that need the server.
	ClientsLock Lock = "clients.lock"
	// DaemonLock is held by slipway server, whose worker outlasts any command.
	DaemonLock Lock = "resident.lock"
	// ChangeWorkersLock is shared by the processes that carry out changes.
	ChangeWorkersLock Lock = "drivers.lock"
)

const lockPoll = 20 * time.Millisecond

func (d Dir) file(lock Lock) *flock.Flock {
	return flock.New(d.path(string(lock)), flock.SetPermissions(0o600))
}

// LockExclusive waits until it has the lock alone, and returns the function that frees it.
func (d Dir) LockExclusive(ctx context.Context, lock Lock) (release func(), err error) {
	file := d.file(lock)
	_, err = file.TryLockContext(ctx, lockPoll)
	return func() { _ = file.Close() }, err
}

// LockShared waits until nobody holds the lock alone, and returns the function that frees it.
func (d Dir) LockShared(ctx context.Context, lock Lock) (release func(), err error) {
	file := d.file(lock)
	_, err = file.TryRLockContext(ctx, lockPoll)
	return func() { _ = file.Close() }, err
}

// IsLockedExclusive reports whether someone holds the lock alone.
func (d Dir) IsLockedExclusive(lock Lock) bool {
	file := d.file(lock)
	defer file.Close()
	got, err := file.TryRLock()
	return err == nil && !got
}

// IsLockedShared reports whether anyone shares the lock.
func (d Dir) IsLockedShared(lock Lock) bool {
	file := d.file(lock)
	got, err := file.TryLock()
	_ = file.Close()
	return err == nil && !got && !d.IsLockedExclusive(lock)
}
