// Package cluster is the state of one cluster and the rules for changing it. Its JSON is a stored format.
package cluster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/model/ownership"
)

// State is what the Cluster workflow holds.
type State struct {
	ownership.Owner
	Environment string `json:"environment,omitempty"`
	// Generation rises whenever the plan or the roster changes. It is 0 until a plan is accepted.
	Generation  int            `json:"generation"`
	Desired     digest.Digest  `json:"plan,omitempty"`
	Credentials digest.Digest  `json:"credentials,omitempty"`
	Project     HetznerProject `json:"project,omitzero"`
	Resources   Resources      `json:"resources,omitempty"`
	// Unknown lists what a recovery could not restore. No first-time step may rest on any of it.
	Unknown []string `json:"unknown,omitempty"`
	// HashKey keys the hashes by which changed secrets are noticed. It is itself sealed, so
	// sealing everything to a new key changes no hash.
	HashKey seal.Sealed `json:"hash_key,omitempty"`
	// Roster lists the plan's servers in the plan's order, then those that have left the spec.
	Roster []Member `json:"roster"`
	// Runs are the newest, oldest first. Only the last can be unfinished.
	Runs []Run `json:"runs"`
	// Marks are those that this state's runs have left on hosts and in the cloud.
	Marks      ownership.MarkHistory `json:"marks,omitempty"`
	Destroyed  bool                  `json:"destroyed,omitempty"`
	Kubernetes Kubernetes            `json:"kubernetes,omitzero"`
	Backups    BackupStatus          `json:"backups,omitzero"`
	// LastSync is nil until a sync has ended.
	LastSync *SyncReport `json:"last_sync,omitempty"`
	// OpenDrift is what sinks were told was found, and have yet to be told is cleared.
	OpenDrift []Finding `json:"open_drift,omitempty"`
	// TracksDrift is false in a state from before OpenDrift, in which LastSync has what was announced.
	TracksDrift bool `json:"tracks_drift,omitempty"`
	// FallbackLogin is nil once an apply has reached Kubernetes with its own credentials.
	FallbackLogin *FallbackLogin `json:"earlier_login,omitempty"`
	// Deployed is zero while Kubernetes has no manifest or release of the spec's.
	Deployed Deployed `json:"delivered,omitzero"`
}

// HetznerProject identifies a Hetzner project, for which the API has no ID, by what is known to be in it.
type HetznerProject struct {
	// Token is a hash of the last token that was shown to be this project's.
	Token digest.Digest `json:"token,omitempty"`
	// SSHKeys are IDs, which are unique across projects.
	SSHKeys []int64 `json:"ssh_keys,omitempty"`
}

// IsBound reports whether the cluster has used any project yet.
func (p HetznerProject) IsBound() bool { return p.Token != "" }

// Bind records a token, and keys that were seen with it.
func (p *HetznerProject) Bind(seen HetznerProject) {
	p.Token, p.SSHKeys = seen.Token, slices.Concat(p.SSHKeys, seen.SSHKeys)
	slices.Sort(p.SSHKeys)
	p.SSHKeys = slices.Compact(p.SSHKeys)
}

// CheckEnvironment refuses a spec that is meant for another environment than this state.
func (s *State) CheckEnvironment(environment string) error {
	if s.Generation == 0 || strings.EqualFold(environment, s.Environment) {
		return nil
	}
	return fmt.Errorf("cluster %s is bound to environment %q, but the spec says %q; give each environment its own cluster name or state",
		s.Cluster, s.Environment, environment)
}

// Approval ties a plan to the state that was shown when it was agreed to.
type Approval struct {
	UID        string `json:"uid"`
	Generation int    `json:"generation"`
}

// Approval returns what stands for the state as it is now.
func (s *State) Approval() Approval { return Approval{UID: s.UID, Generation: s.Generation} }

// UnlessDestroyed returns the state, or a blank one if the cluster has been destroyed.
func (s *State) UnlessDestroyed() State {
	if s.Destroyed {
		return State{Owner: ownership.Owner{Cluster: s.Cluster}}
	}
	return *s
}
