// Package statemark decides, from the marks that were found at Hetzner and on the hosts, whether a copy of a cluster's
// state is still the current one.
//
// Package ownership defines the marks, and package activities/marks reads and writes them. Start with Observation.
package statemark

import (
	"fmt"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/ownership"
)

// Observation is what the places that hold marks have answered. A place that did not answer is left out, since a host
// that is down must not block work on the others.
type Observation struct {
	// HetznerMarks has one mark, or none. It has more only while a run replaces the mark.
	HetznerMarks []ownership.Mark
	// HetznerIsEmpty is true if the project has answered that it has neither a mark nor a server of the cluster's.
	HetznerIsEmpty bool

	// Hosts has the hosts on which some state has claimed the cluster's directory, in the order of the roster.
	Hosts []Host
	// AllHostsUnclaimed is true if hosts were asked, and every one has answered that it has no such directory.
	AllHostsUnclaimed bool
}

// Host is what was found in the cluster's directory on a host.
type Host struct {
	Name string
	Dir  string
	// OwnerUID is the UID of the state that has claimed the directory.
	OwnerUID string
	Mark     ownership.Mark
}

// CheckMarks fails if another copy of the state has left a mark that this one does not know.
// It ignores the hosts that a state with another UID has claimed, whose marks are that state's.
func (o Observation) CheckMarks(state cluster.State) error {
	for _, mark := range o.HetznerMarks {
		if err := state.Marks.Check(ownership.HetznerPlace, mark); err != nil {
			return err
		}
	}
	for _, host := range o.Hosts {
		if host.OwnerUID != state.UID {
			continue
		}
		if err := state.Marks.Check(host.Name, host.Mark); err != nil {
			return err
		}
	}
	return nil
}

// CheckHostOwners fails if a state with another UID has claimed a host, as the recovery of existing hosts does.
// It allows that while a run of this state is active whose mark is no older, since that run may be claiming them back.
func (o Observation) CheckHostOwners(state cluster.State) error {
	for _, host := range o.Hosts {
		mayBeReclaimed := state.ActiveRun() != nil && host.Mark.UnixTime() <= state.Marks.Latest().UnixTime()
		if host.OwnerUID != state.UID && !mayBeReclaimed {
			return fmt.Errorf("%s: %w", host.Name, ownership.ForeignHostError(host.Dir, state.Cluster, host.OwnerUID))
		}
	}
	return nil
}

// LooksDestroyed reports whether the state has left marks and nothing is left of the cluster, which is how the destroy
// of another copy leaves it.
func (o Observation) LooksDestroyed(state cluster.State) bool {
	if !ExpectsMarks(state) || len(o.Hosts) > 0 {
		return false
	}
	if state.Project.IsBound() {
		return o.HetznerIsEmpty
	}
	return o.AllHostsUnclaimed
}

// ExpectsMarks reports whether a state's marks must exist. An active run may have yet to write them, or may be
// removing them.
func ExpectsMarks(state cluster.State) bool {
	return len(state.Marks) > 0 && state.ActiveRun() == nil
}

// IgnoresMarks reports whether an operation goes ahead whatever marks it finds. A recovery does, since it is the way
// for a state to become the current one.
func IgnoresMarks(operation cluster.Operation) bool { return operation == cluster.Recover }

// UsesHosts reports whether an operation reads and writes the marks on hosts. A failover must not wait for the host
// that has died, and a recovery marks every host itself.
func UsesHosts(operation cluster.Operation) bool {
	return operation != cluster.MoveFloatingIP && operation != cluster.Recover
}
