package protocol

import (
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// Activities over SSH.
const (
	// CheckWorker returns the public halves of the selected Hetzner servers' login keys, once the worker
	// is known to have what the selected servers need of it: keys, uploads and leave to run local tasks.
	CheckWorker MainActivity[CheckWorkerRequest, map[string]hostkey.Key] = "CheckWorker"
	// CheckRunWorker is CheckWorker on the worker that will make a run's changes.
	CheckRunWorker  ChangeActivity[CheckWorkerRequest, map[string]hostkey.Key] = "CheckWorker"
	GenerateBootKey MainActivity[None, BootKey]                                = "MakeBootKey"
	// GenerateHostKey waits for cloud-init, then has the host make a key that it does not use yet.
	GenerateHostKey ChangeActivity[Target, hostkey.Key]                 = "MakeHostKey"
	ActivateHostKey ChangeActivity[Target, None]                        = "UseHostKey"
	ConnectHost     ChangeActivity[ConnectRequest, ConnectResult]       = "ReachHost"
	ReleaseHost     ChangeActivity[ConnectRequest, None]                = "ReleaseHost"
	RunScript       ChangeActivity[Attempt, ledger.Outcome]             = "RunScript"
	SyncTeamKeys    ChangeActivity[TeamKeysRequest, bool]               = "SyncTeamKeys"
	WriteMarkers    ChangeActivity[WriteMarkersRequest, None]           = "MarkTasks"
	ReadMarkers     ChangeActivity[MarkerQuery, ledger.HostMarkers]     = "ReadMarkers"
	ResolveInputs   ChangeActivity[InputQuery, Inputs]                  = "ResolveInputs"
	InspectHosts    MainActivity[InspectHostsRequest, []InspectFinding] = "VisitHosts"
	// CompareSecrets reports whether no secret has different values in two credentials blobs.
	CompareSecrets MainActivity[[2]BlobRef, bool]                     = "CompareSecrets"
	ResealFetched  MainActivity[FetchRequest, map[string]seal.Sealed] = "ResealFetched"
	ReadLog        MainActivity[LogRequest, LogPage]                  = "ReadLog"
)

// Hop is one SSH login.
type Hop struct {
	Address string        `json:"address,omitempty"`
	Port    int           `json:"port,omitempty"`
	User    string        `json:"user,omitempty"`
	Key     LoginKey      `json:"key,omitzero"`
	Trust   hostkey.Trust `json:"trust,omitzero"`
}

// Target is a host, and Slipway's folder on it.
type Target struct {
	Hop
	Via  *Hop   `json:"via,omitempty"`
	Sudo bool   `json:"sudo,omitempty"`
	Dir  string `json:"dir,omitempty"`
	// Local stands for the worker itself. Dir is then relative to its folder for local tasks.
	Local bool `json:"local,omitempty"`
}

// MarkerQuery asks what a host shows of its tasks. The fingerprints of their inputs come back keyed with HashKey.
type MarkerQuery struct {
	Target
	HashKey seal.Sealed `json:"hash_key,omitempty"`
}

// CheckWorkerRequest names a run's servers.
type CheckWorkerRequest struct {
	Cluster     string        `json:"cluster"`
	Desired     digest.Digest `json:"plan"`
	Credentials digest.Digest `json:"credentials"`
	Selected    dag.Set       `json:"selected,omitempty"`
}

// Claim says when to put the cluster's marker on a host.
type Claim string

// The kinds of claims.
const (
	ClaimNever Claim = "never"
	// ClaimIfFree leaves a host alone on which another owner has completed a task.
	ClaimIfFree Claim = "if_free"
	ClaimAlways Claim = "always"
)

// ConnectRequest is a visit to a host outside any task.
type ConnectRequest struct {
	Target Target `json:"target"`
	UID    string `json:"uid"`
	Claim  Claim  `json:"claim,omitempty"`
	// FormerDir is moved to the target's, after a rename or a change of work_dir.
	FormerDir string `json:"former_dir,omitempty"`
	// Cluster and Nonce name the run, whose state must know the host's mark unless the run Recovers it.
	Cluster  string `json:"cluster,omitempty"`
	Nonce    string `json:"nonce,omitempty"`
	Recovers bool   `json:"recovers,omitempty"`
	// OpenAttempt is true if an outcome has yet to be read. A missing folder of attempts then stays missing, as proof of the loss.
	OpenAttempt bool `json:"open_attempt,omitempty"`
}

// ConnectResult is what a host showed.
type ConnectResult struct {
	HostKey    hostkey.Key `json:"host_key"`
	BastionKey hostkey.Key `json:"bastion_key,omitempty"`
	// UID is the one in the host's marker afterwards, if it has one.
	UID string `json:"uid,omitempty"`
}

// TeamKeysRequest asks for the login user's authorized_keys to hold one of a plan's key sets, or none.
type TeamKeysRequest struct {
	Target  Target        `json:"target"`
	Cluster string        `json:"cluster"`
	Desired digest.Digest `json:"plan"`
	KeySet  digest.Digest `json:"set,omitempty"`
}

// WriteMarkersRequest brings the completion markers on a host in line with a correction.
type WriteMarkersRequest struct {
	Target Target `json:"target"`
	// Content is empty for a task that is not completed.
	Tasks   []string        `json:"tasks"`
	Content []digest.Digest `json:"content"`
}

// LogRequest asks for a page of an attempt's log.
type LogRequest struct {
	Target    Target `json:"target"`
	AttemptID string `json:"attempt_id"`
	// Cluster and Server find secrets to hide, beside those that the host hides itself.
	Cluster string `json:"cluster"`
	Server  string `json:"server"`
	Offset  int64  `json:"offset"`
	// LastLines, if above zero, replaces Offset.
	LastLines int `json:"last_lines,omitempty"`
	// Reader is a key of the asking command's own, so that whole logs never stand in history.
	Reader seal.Recipient `json:"reader"`
}

// LogPage is a part of a log.
type LogPage struct {
	Text seal.Sealed `json:"text"`
	Next int64       `json:"next"`
	// More is true if the next page can be read at once; Ended, if the script has ended.
	More  bool `json:"more,omitempty"`
	Ended bool `json:"ended,omitempty"`
	// Missing is true if the host has no folder for the attempt, or none yet.
	Missing bool `json:"missing,omitempty"`
}

// FetchRequest asks for the files that a task has fetched, sealed to the asking command's own key.
type FetchRequest struct {
	Cluster string         `json:"cluster"`
	Outputs digest.Digest  `json:"outputs"`
	Reader  seal.Recipient `json:"reader"`
}
