package worker

import "github.com/slipway/slipway/activities/ssh"

// NewPendingConfirmations returns an empty set for the workers of one process to share. The process keeps it, so that
// it can still confirm guarded scripts after it has stopped its workers.
func NewPendingConfirmations() *ssh.PendingConfirmations {
	return ssh.NewPendingConfirmations()
}
