package protocol

import (
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/cluster"
)

// Activities on etcd's backups.
const (
	TakeBackup MainActivity[string, cluster.Backup] = "TakeBackup"
	// ListBackups returns the newest first.
	ListBackups MainActivity[string, []cluster.Backup] = "ListBackups"
	// RestoreEtcd takes one stage of a restore on every node that it concerns.
	RestoreEtcd ChangeActivity[RestoreRequest, None] = "RestoreEtcd"
)

// Workflows that take a cluster's name, and the signal by which the first tells the Cluster workflow how it went.
const (
	BackupWorkflow      = "Backup"
	ListBackupsWorkflow = "Backups"
	BackedUpSignal      = "backed-up"
)

// PhaseRestore is the phase in which a restore does all its work.
const PhaseRestore Phase = "restore"

// BackupID is the ID of a cluster's Schedule for backups, and starts those of its Backup workflows.
func BackupID(clusterName string) string { return "backup/" + clusterName }

// RestoreStage is a part of a restore that every control plane finishes before any starts the next.
type RestoreStage string

// The stages, in order. The first changes nothing that runs.
const (
	StageSnapshot     RestoreStage = "stage"
	HaltControlPlanes RestoreStage = "halt"
	SwapData          RestoreStage = "swap"
	RestartKubelets   RestoreStage = "restart"
)

// ResumeControlPlanes undoes HaltControlPlanes after a cancel, and leaves the data as it is.
const ResumeControlPlanes RestoreStage = "resume"

// RestoreRequest puts a backup in the place of etcd's data.
type RestoreRequest struct {
	Cluster string       `json:"cluster"`
	Backup  string       `json:"backup"`
	Stage   RestoreStage `json:"stage"`
	// Nonce is the run's. It names the new etcd cluster, so that no old member can speak to it.
	Nonce string `json:"nonce"`
	// Identity is an age key for a backup that the workers' own does not open.
	Identity seal.Sealed `json:"identity,omitempty"`
}
