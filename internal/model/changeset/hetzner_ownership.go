package changeset

import (
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

// CheckHetznerProject refuses a token unless it is known to open the cluster's own project. With a token for another
// project, every server would look deleted, and would be created again.
//
// The API has no ID for a project, so a new token is accepted if it sees something of the cluster's.
func CheckHetznerProject(state cluster.State, tokenHash digest.Digest, read *inventory.Inventory) error {
	if !state.Project.IsBound() || state.Project.Token == tokenHash {
		return nil
	}

	project := newHetznerProject(read, state.Owner)
	for _, r := range project.allResources() {
		isKnownKey := r.kind == inventory.KindSSHKey && slices.Contains(state.Project.SSHKeys, r.ID)
		if project.owns(r.Resource) || isKnownKey {
			return nil
		}
	}
	return fmt.Errorf("HCLOUD_TOKEN is for another Hetzner project: it sees none of the servers and keys of cluster %s; "+
		"use a token of the cluster's own project or, if all of it is gone, run slipway destroy --force", state.Cluster)
}

// checkOwnership reports whether this state may change the project. It refuses a state that a recovery has superseded,
// one that owns nothing while a cluster of its name exists, and one that another copy of itself has overtaken.
func checkOwnership(in Input, project hetznerProject, out *draft) bool {
	ownsAny := false
	for _, r := range project.allResources() {
		if !project.owns(r.Resource) {
			continue
		}
		if err := project.checkOwner(r.kind, r.Resource); err != nil {
			out.refuseWith(err)
			return false
		}
		// A key can outlive its cluster, so it does not show that this state has one.
		if r.kind != inventory.KindSSHKey {
			ownsAny = true
		}
	}

	// A forced destroy is the way to give up a state whose own resources are gone.
	abandonsState := in.Operation == cluster.Destroy && in.Force && in.State.Generation > 0
	others := project.resourcesWithClusterName()
	if !ownsAny && len(others) > 0 && !abandonsState {
		out.refuseForeignState(project.checkOwner(others[0].kind, others[0].Resource).Error())
		return false
	}

	if err := checkStateMarks(in.State.Marks, project); err != nil {
		out.refuseWith(err)
		return false
	}
	return true
}

func checkStateMarks(history ownership.MarkHistory, project hetznerProject) error {
	for _, group := range project.StateMarks {
		if !project.owns(group.Resource) {
			continue
		}
		mark := ownership.Mark(group.Labels[ownership.LabelMark])
		if err := history.Check(ownership.HetznerPlace, mark); err != nil {
			return err
		}
	}
	return nil
}
