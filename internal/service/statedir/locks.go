package statedir

import (
	"context"
	"time"

	"github.com/gofrs/flock"
)

// Lock is the name of a lock file. The kernel releases a file lock when its holder dies, so none is ever stale.
type Lock string

const (
	// ServerLock is held exclusively by the process that has the database open.
	ServerLock Lock = "server.lock"
	// StartupLock is held exclusively by a process that is launching a server.
	StartupLock Lock = "starting.lock"
	// DaemonLock is held exclusively by "slipway server", whose worker outlasts every other command.
	DaemonLock Lock = "resident.lock"
	// ClientsLock is shared by the commands that need the server to keep running.
	ClientsLock Lock = "clients.lock"
	// ChangeWorkersLock is shared by the processes whose workers carry out changes.
	ChangeWorkersLock Lock = "drivers.lock"
)

const lockRetryInterval = 20 * time.Millisecond

func (d Dir) lockFile(lock Lock) *flock.Flock {
	return flock.New(d.path(string(lock)), flock.SetPermissions(0o600))
}

// LockExclusive waits until nobody else holds the lock, and takes it. Calling release is safe after an error too.
func (d Dir) LockExclusive(ctx context.Context, lock Lock) (release func(), err error) {
	file := d.lockFile(lock)
	_, err = file.TryLockContext(ctx, lockRetryInterval)
	return func() { _ = file.Close() }, err
}

// LockShared waits until nobody holds the lock exclusively, and shares it. Calling release is safe after an error too.
func (d Dir) LockShared(ctx context.Context, lock Lock) (release func(), err error) {
	file := d.lockFile(lock)
	_, err = file.TryRLockContext(ctx, lockRetryInterval)
	return func() { _ = file.Close() }, err
}

// IsLockedExclusive reports whether some process holds the lock exclusively.
func (d Dir) IsLockedExclusive(lock Lock) bool {
	file := d.lockFile(lock)
	defer file.Close()
	acquired, err := file.TryRLock()
	return err == nil && !acquired
}

// IsLockedShared reports whether at least one process shares the lock.
func (d Dir) IsLockedShared(lock Lock) bool {
	file := d.lockFile(lock)
	acquired, err := file.TryLock()
	_ = file.Close()

	isHeld := err == nil && !acquired
	return isHeld && !d.IsLockedExclusive(lock)
}
