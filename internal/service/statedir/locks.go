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
	// Server is held by the process that has the database open.
	Server Lock = "server.lock"
	// Starting is held by whoever is starting a server.
	Starting Lock = "starting.lock"
	// Clients is shared by the commands that need the server.
	Clients Lock = "clients.lock"
	// Resident is held by slipway server, whose worker outlasts any command.
	Resident Lock = "resident.lock"
	// Drivers is shared by the processes that carry out changes.
	Drivers Lock = "drivers.lock"
)

const lockPoll = 20 * time.Millisecond

func (d Dir) file(lock Lock) *flock.Flock {
	return flock.New(d.path(string(lock)), flock.SetPermissions(0o600))
}

// Hold waits until it has the lock alone, and returns the function that frees it.
func (d Dir) Hold(ctx context.Context, lock Lock) (release func(), err error) {
	file := d.file(lock)
	_, err = file.TryLockContext(ctx, lockPoll)
	return func() { _ = file.Close() }, err
}

// Share waits until nobody holds the lock alone, and returns the function that frees it.
func (d Dir) Share(ctx context.Context, lock Lock) (release func(), err error) {
	file := d.file(lock)
	_, err = file.TryRLockContext(ctx, lockPoll)
	return func() { _ = file.Close() }, err
}

// IsHeld reports whether someone holds the lock alone.
func (d Dir) IsHeld(lock Lock) bool {
	file := d.file(lock)
	defer file.Close()
	got, err := file.TryRLock()
	return err == nil && !got
}

// IsShared reports whether anyone shares the lock.
func (d Dir) IsShared(lock Lock) bool {
	file := d.file(lock)
	got, err := file.TryLock()
	_ = file.Close()
	return err == nil && !got && !d.IsHeld(lock)
}
