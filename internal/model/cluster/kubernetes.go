package cluster

import (
	"cmp"
	"time"
)

// Kubernetes is what is true of the cluster's Kubernetes, whichever servers it runs on.
type Kubernetes struct {
	// InitNode is the server that was told to initialise it. Initialised is true once one has, and stays so.
	InitNode    string `json:"founder,omitempty"`
	Initialised bool   `json:"initialised,omitempty"`
	// Endpoint is in every node's certificates and configuration, so it never changes.
	Endpoint string `json:"endpoint,omitempty"`
}

func (k *Kubernetes) learn(news Kubernetes) {
	if !k.Initialised {
		k.InitNode, k.Endpoint = cmp.Or(news.InitNode, k.InitNode), cmp.Or(news.Endpoint, k.Endpoint)
	}
	k.Initialised, k.Endpoint = k.Initialised || news.Initialised, cmp.Or(k.Endpoint, news.Endpoint)
}

// Backup is one snapshot of etcd.
type Backup struct {
	Name    string    `json:"name"`
	TakenAt time.Time `json:"taken_at"`
	Size    int64     `json:"size"`
	// UID is that of the cluster that made it. It is empty if the backup does not say.
	UID string `json:"uid,omitempty"`
}

// NewestBackup returns the first of the backups, which are listed newest first, that no other cluster UID made.
func NewestBackup(backups []Backup, uid string) (newest Backup, found bool) {
	for _, backup := range backups {
		if backup.UID == "" || backup.UID == uid {
			return backup, true
		}
	}
	return Backup{}, false
}

// BackupStatus is the last one that was made, and why any later try failed.
type BackupStatus struct {
	Last     Backup    `json:"last,omitzero"`
	Error    string    `json:"error,omitempty"`
	FailedAt time.Time `json:"failed_at,omitzero"`
}

// Record takes the outcome of one try.
func (b *BackupStatus) Record(news BackupStatus) {
	b.Last, b.Error, b.FailedAt = cmp.Or(news.Last, b.Last), news.Error, news.FailedAt
}
