package cluster

import (
	"cmp"
	"time"
)

// Backup is one snapshot of etcd.
type Backup struct {
	Name    string    `json:"name"`
	TakenAt time.Time `json:"taken_at"`
	Size    int64     `json:"size"`
	// UID is that of the cluster that took the backup. It is empty if the backup does not say.
	UID string `json:"uid,omitempty"`
}

// NewestBackup returns the newest backup that was not taken by a cluster with another UID.
// The backups must be listed newest first.
func NewestBackup(backups []Backup, uid string) (newest Backup, found bool) {
	for _, backup := range backups {
		if backup.UID == "" || backup.UID == uid {
			return backup, true
		}
	}
	return Backup{}, false
}

// BackupStatus is the last backup that was taken, and the failure of the last attempt if that came later.
type BackupStatus struct {
	Last     Backup    `json:"last,omitzero"`
	Error    string    `json:"error,omitempty"`
	FailedAt time.Time `json:"failed_at,omitzero"`
}

// Record takes the outcome of one attempt. A failure keeps the last backup, and a success clears the last failure.
func (b *BackupStatus) Record(outcome BackupStatus) {
	b.Last = cmp.Or(outcome.Last, b.Last)
	b.Error = outcome.Error
	b.FailedAt = outcome.FailedAt
}
