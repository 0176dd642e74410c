package render

import (
	"fmt"
	"io"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
)

const bytesPerMiB = 1 << 20

// Backups is the result of `slipway etcd list`.
type Backups struct {
	Cluster string           `json:"cluster"`
	Backups []cluster.Backup `json:"backups"`
}

// Write prints a row for each backup.
func (l Backups) Write(out io.Writer) {
	if len(l.Backups) == 0 {
		fmt.Fprintf(out, "Cluster %s has no backups.\n", l.Cluster)
		return
	}

	rows := [][]string{{"BACKUP", "TAKEN", "SIZE"}}
	for _, backup := range l.Backups {
		size := fmt.Sprintf("%.1f MiB", float64(backup.Size)/bytesPerMiB)
		rows = append(rows, []string{backup.Name, Timestamp(backup.TakenAt), size})
	}
	WriteTable(out, rows)
}

// LastBackup is the part of a Status about the backups of etcd.
type LastBackup struct {
	cluster.BackupStatus
	// Age is zero, and absent from the JSON, only if there is no backup.
	Age text.Duration `json:"age,omitempty"`
}

// NewLastBackup returns nil unless Slipway has initialised Kubernetes in the cluster, or has taken a backup of it.
func NewLastBackup(state cluster.State, now time.Time) *LastBackup {
	current := state.UnlessDestroyed()
	hasBackup := current.Backups.Last.Name != ""
	if !current.Kubernetes.Initialised && !hasBackup {
		return nil
	}

	last := &LastBackup{BackupStatus: current.Backups}
	if hasBackup {
		age := now.Sub(last.Last.TakenAt).Round(time.Second)
		last.Age = text.Duration(max(age, time.Second))
	}
	return last
}

func (b *LastBackup) write(out io.Writer) {
	if b.Last.Name == "" {
		fmt.Fprintln(out, "Last backup of etcd: none.")
	} else {
		fmt.Fprintf(out, "Last backup of etcd: %s ago, %s.\n", b.Age, b.Last.Name)
	}
	if b.Error != "" {
		fmt.Fprintf(out, "The backup at %s failed: %s\n", Timestamp(b.FailedAt), b.Error)
	}
}
