package render

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
)

// Nodes lists a cluster's Kubernetes nodes. Its JSON is what scripts get.
type Nodes struct {
	Cluster string          `json:"cluster"`
	Nodes   []protocol.Node `json:"nodes"`
}

func (l Nodes) Write(out io.Writer) {
	rows := [][]string{{"SERVER", "NODE", "ROLE", "STATE", "VERSION", "ETCD"}}
	for _, node := range l.Nodes {
		if node.Cordoned {
			node.State += ", cordoned"
		}
		row := []string{node.Server, node.Name, node.Role, node.State, text.Line(node.Version, 40), node.Etcd}
		for i := range row {
			row[i] = cmp.Or(row[i], "-")
		}
		rows = append(rows, row)
	}
	WriteTable(out, rows)
}

// Backups lists backups of etcd. Its JSON is what scripts get.
type Backups struct {
	Cluster string           `json:"cluster"`
	Backups []cluster.Backup `json:"backups"`
}

func (l Backups) Write(out io.Writer) {
	if len(l.Backups) == 0 {
		fmt.Fprintf(out, "Cluster %s has no backups.\n", l.Cluster)
		return
	}
	rows := [][]string{{"BACKUP", "TAKEN", "SIZE"}}
	for _, backup := range l.Backups {
		rows = append(rows, []string{backup.Name, Timestamp(backup.TakenAt), fmt.Sprintf("%.1f MiB", float64(backup.Size)/(1<<20))})
	}
	WriteTable(out, rows)
}

// LastBackup is how a cluster's backups stand.
type LastBackup struct {
	cluster.BackupStatus
	// Age is absent if no backup has been made.
	Age text.Duration `json:"age,omitempty"`
}

// NewLastBackup returns nil for a cluster that has no Kubernetes of Slipway's making.
func NewLastBackup(state cluster.State, now time.Time) *LastBackup {
	if !state.UnlessDestroyed().Kubernetes.Initialised && state.UnlessDestroyed().Backups.Last.Name == "" {
		return nil
	}
	last := &LastBackup{BackupStatus: state.Backups}
	if last.Last.Name != "" {
		last.Age = text.Duration(max(time.Second, now.Sub(last.Last.TakenAt).Round(time.Second)))
	}
	return last
}

func writeLastBackup(out io.Writer, backups *LastBackup) {
	if backups == nil {
		return
	}
	if backups.Last.Name == "" {
		fmt.Fprintln(out, "Last backup of etcd: none.")
	} else {
		fmt.Fprintf(out, "Last backup of etcd: %s ago, %s.\n", backups.Age, backups.Last.Name)
	}
	if backups.Error != "" {
		fmt.Fprintf(out, "The try at %s failed: %s\n", Timestamp(backups.FailedAt), backups.Error)
	}
}
