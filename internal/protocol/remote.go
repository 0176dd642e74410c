package protocol

import (
	"github.com/slipway/slipway/internal/dag"
	"github.com/slipway/slipway/internal/digest"
	"github.com/slipway/slipway/internal/hostkey"
	"github.com/slipway/slipway/internal/ledger"
	"github.com/slipway/slipway/internal/seal"
)

// Activities over SSH.
const (
	// CheckLoginKeys returns the keys that the selected Hetzner servers need, once the worker
	// is known to be able to log in with every selected server's key.
	CheckLoginKeys Activity[KeyCheck, []CloudKey] = "CheckLoginKeys"
	MakeBootKey    Activity[None, BootKey]        = "MakeBootKey"
	// MakeHostKey waits for cloud-init, then has the host make a key that it does not use yet.
	MakeHostKey Activity[Target, hostkey.Key]     = "MakeHostKey"
	UseHostKey  Activity[Target, None]            = "UseHostKey"
	ReachHost   Activity[Contact, Reached]        = "ReachHost"
	ReleaseHost Activity[Contact, None]           = "ReleaseHost"
	RunScript   Activity[Attempt, ledger.Outcome] = "RunScript"
	ReadLog     Activity[LogRequest, LogPage]     = "ReadLog"
)

// Target is a host, and Slipway's folder on it.
type Target struct {
	Address string        `json:"address"`
	Port    int           `json:"port"`
	User    string        `json:"user"`
	Key     LoginKey      `json:"key,omitzero"`
	Trust   hostkey.Trust `json:"trust,omitzero"`
	Dir     string        `json:"dir,omitempty"`
}

// KeyCheck names the keys of a run's servers.
type KeyCheck struct {
	Cluster     string        `json:"cluster"`
	Plan        digest.Digest `json:"plan"`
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

// Contact is a visit to a host outside any task.
type Contact struct {
	Target Target `json:"target"`
	UID    string `json:"uid"`
	Claim  Claim  `json:"claim,omitempty"`
	// FormerDir is moved to the target's, after a rename or a change of work_dir.
	FormerDir string `json:"former_dir,omitempty"`
}

// Reached is what a host showed.
type Reached struct {
	HostKey hostkey.Key `json:"host_key"`
	// UID is the one in the host's marker afterwards, if it has one.
	UID string `json:"uid,omitempty"`
}

// AttemptMode says what to do about an attempt before waiting for its end.
type AttemptMode string

// The modes. All of them attach to an attempt that has started; only one starts an attempt that has not.
const (
	StartAttempt  AttemptMode = "start"
	FollowAttempt AttemptMode = "follow"
	StopAttempt   AttemptMode = "stop"
)

// Attempt is one execution of a script.
type Attempt struct {
	Mode    AttemptMode `json:"mode"`
	ID      string      `json:"id"`
	Cluster string      `json:"cluster"`
	Server  string      `json:"server"`
	Task    string      `json:"task"`
	Number  int         `json:"number"`
	// Plan and Index find the task's files and parameters.
	Plan      digest.Digest `json:"plan,omitempty"`
	Index     int           `json:"index"`
	PrivateIP string        `json:"private_ip,omitempty"`
	Target    Target        `json:"target"`
}

// LogRequest asks for a page of an attempt's log.
type LogRequest struct {
	Target    Target `json:"target"`
	AttemptID string `json:"attempt_id"`
	Offset    int64  `json:"offset"`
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
