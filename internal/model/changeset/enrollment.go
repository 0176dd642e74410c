package changeset

import (
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
)

// describeDraining adds a change for each server that the spec takes out of service or puts back, and warns of the
// machines that have not phoned home yet.
func describeDraining(wholeCluster bool, servers roster, out *draft) {
	for _, s := range servers.inSpec() {
		isAwaited := s.want.AwaitsEnrollment() && s.record.Address == ""
		if isAwaited && wholeCluster {
			out.warn("%s has yet to phone home, and is left out", s.Name)
			continue
		}
		if !s.isSelected || s.want.IsDraining() == s.record.Drained {
			continue
		}

		if s.want.IsDraining() {
			out.addUpdate(KindHost, s.Name, "unpublish and drain it")
		} else {
			out.addUpdate(KindHost, s.Name, "put it back in service")
		}
	}
}

// checkEnrolledMachines refuses a desired state that would lose a machine which has enrolled. That happens if it was
// resolved before the machine enrolled, or from a spec without the enrollment section.
func checkEnrolledMachines(applied *desired.Cluster, stateRoster []cluster.Member, servers roster, out *draft) {
	if applied == nil {
		return
	}

	// hasAddress is false for an entry of the spec that still waits for its machine.
	hasAddress := map[string]bool{}
	for _, s := range servers.inSpec() {
		hasAddress[s.Name] = !s.want.AwaitsEnrollment()
		hasAddress[s.want.RenamedFrom] = !s.want.AwaitsEnrollment()
	}
	isMember := map[string]bool{}
	for _, member := range stateRoster {
		isMember[member.Name] = true
	}

	for _, machine := range applied.Servers {
		isKept, hasEntry := hasAddress[machine.Name]
		if !machine.Enrolled || !isMember[machine.Name] || isKept {
			continue
		}
		// A machine whose own entry has been deleted from the spec is dropped on purpose, like any existing host.
		if hasEntry || machine.Template != "" {
			out.refuse("%s has enrolled, and this plan lacks it; make a new plan from a spec with its enrollment section, "+
				"or run slipway node remove %[1]s", machine.Name)
		}
	}
}
