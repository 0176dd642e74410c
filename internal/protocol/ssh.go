package protocol

import (
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/hostkey"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/sshtarget"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// Activities over SSH.
const (
	// CheckWorker checks that the worker has what the selected servers need: keys, files to upload, and permission to
	// run local tasks. It returns the public login keys of the selected Hetzner servers.
	CheckWorker MainActivity[CheckWorkerRequest, map[string]hostkey.Key] = "CheckWorker"
	// CheckRunWorker is CheckWorker on the worker that will make a run's changes.
	CheckRunWorker  ChangeActivity[CheckWorkerRequest, map[string]hostkey.Key] = "CheckWorker"
	GenerateBootKey MainActivity[None, BootKey]                                = "MakeBootKey"
	// GenerateHostKey waits for cloud-init, and then has the host generate a key. ActivateHostKey switches to it.
	GenerateHostKey ChangeActivity[sshtarget.Target, hostkey.Key]       = "MakeHostKey"
	ActivateHostKey ChangeActivity[sshtarget.Target, None]              = "UseHostKey"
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

// MarkerQuery asks for a host's completion markers. The fingerprints of the tasks' inputs are keyed with HashKey.
type MarkerQuery struct {
	sshtarget.Target
	HashKey seal.Sealed `json:"hash_key,omitempty"`
}

// CheckWorkerRequest names the servers of a run, and their credentials.
type CheckWorkerRequest struct {
	Cluster     string        `json:"cluster"`
	Desired     digest.Digest `json:"plan"`
	Credentials digest.Digest `json:"credentials"`
	Selected    dag.Set       `json:"selected,omitempty"`
}

// Claim says when to write the cluster's ownership marker to a host.
type Claim string

// The kinds of claims.
const (
	ClaimNever Claim = "never"
	// ClaimIfFree leaves a host alone on which another owner has completed a task.
	ClaimIfFree Claim = "if_free"
	ClaimAlways Claim = "always"
)

// ConnectRequest is the input of ConnectHost and ReleaseHost, which log in to a host outside any task.
type ConnectRequest struct {
	Target sshtarget.Target `json:"target"`
	UID    string           `json:"uid"`
	Claim  Claim            `json:"claim,omitempty"`
	// FormerDir is moved to Target.Dir. It is set after a rename, or a change of work_dir.
	FormerDir string `json:"former_dir,omitempty"`
	// Cluster and Nonce identify the run. Its state must know the host's state mark, unless Recovers is true.
	Cluster  string `json:"cluster,omitempty"`
	Nonce    string `json:"nonce,omitempty"`
	Recovers bool   `json:"recovers,omitempty"`
	// OpenAttempt is true if an attempt's outcome has yet to be read. If the folder for attempts is missing, it is then
	// not created again, since its absence proves that the attempt was lost.
	OpenAttempt bool `json:"open_attempt,omitempty"`
	// RequiredIP is the private address that the host must have. Until it does, the activity fails as NotReady.
	RequiredIP string `json:"required_ip,omitempty"`
	// NetworkRange is the range that a host with a RequiredIP should have a route to.
	NetworkRange string `json:"network_range,omitempty"`
}

// ConnectResult is what ConnectHost has found on a host.
type ConnectResult struct {
	HostKey    hostkey.Key `json:"host_key"`
	BastionKey hostkey.Key `json:"bastion_key,omitempty"`
	// OuterBastionKeys is for the bastions in front of the host's own, beginning with the nearest to it.
	OuterBastionKeys []hostkey.Key `json:"outer_bastion_keys,omitempty"`
	// UID is the cluster UID in the host's ownership marker afterwards. It is empty if there is no marker.
	UID string `json:"uid,omitempty"`
	// LacksRoute is true if the host routes only a part of the request's NetworkRange.
	LacksRoute bool `json:"lacks_route,omitempty"`
}

// TeamKeysRequest puts one of a desired state's key sets into the login user's authorized_keys.
// With an empty KeySet, it removes the team's keys.
type TeamKeysRequest struct {
	Target  sshtarget.Target `json:"target"`
	Cluster string           `json:"cluster"`
	Desired digest.Digest    `json:"plan"`
	KeySet  digest.Digest    `json:"set,omitempty"`
}

// WriteMarkersRequest makes the completion markers on a host match a correction of the ledger.
type WriteMarkersRequest struct {
	Target sshtarget.Target `json:"target"`
	// Tasks and Content have the same order. The content digest is empty for a task that is not completed.
	Tasks   []string        `json:"tasks"`
	Content []digest.Digest `json:"content"`
}

// LogRequest asks for a page of an attempt's log.
type LogRequest struct {
	Target    sshtarget.Target `json:"target"`
	AttemptID string           `json:"attempt_id"`
	// Cluster and Server are used to find the secrets to mask, beside those that the host masks itself.
	Cluster string `json:"cluster"`
	Server  string `json:"server"`
	Offset  int64  `json:"offset"`
	// LastLines, if above zero, replaces Offset.
	LastLines int `json:"last_lines,omitempty"`
	// Reader is a key that only the requesting command has, so that whole logs are never readable in a history.
	Reader seal.Recipient `json:"reader"`
}

// LogPage is a part of a log.
type LogPage struct {
	Text seal.Sealed `json:"text"`
	Next int64       `json:"next"`
	// More is true if the next page can be read at once. Ended is true if the script has ended.
	More  bool `json:"more,omitempty"`
	Ended bool `json:"ended,omitempty"`
	// Missing is true if the host has no folder for the attempt, or none yet.
	Missing bool `json:"missing,omitempty"`
}

// FetchRequest asks for the files that a task has fetched, sealed to a key that only the requesting command has.
type FetchRequest struct {
	Cluster string         `json:"cluster"`
	Outputs digest.Digest  `json:"outputs"`
	Reader  seal.Recipient `json:"reader"`
}
