package changeset

import (
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

// maxMessages limits each list of warnings, refusals and blockers.
const maxMessages = 200

// draft is a Result while it is being computed. The steps of an operation append to it in turn.
type draft struct {
	Result
}

func newDraft(state cluster.State) *draft {
	out := &draft{}
	out.Cluster = state.Cluster
	out.Approval = state.Approval()
	// These two are empty lists in JSON, and never null.
	out.Changes = []Change{}
	out.Tasks = []TaskChange{}
	return out
}

func (d *draft) addChange(change Change) { d.Changes = append(d.Changes, change) }

// addUpdate adds a change to something that has no ID.
func (d *draft) addUpdate(kind inventory.Kind, name, detail string) {
	d.addChange(Change{Action: Update, Kind: kind, Name: name, Details: []string{detail}})
}

func (d *draft) addSetup(step Step) { d.Work.Setup = append(d.Work.Setup, step) }

func (d *draft) addRemoval(step Step) { d.Work.Removals = append(d.Work.Removals, step) }

// createResource plans the creation of a shared resource.
func (d *draft) createResource(step Step, details []string, monthly inventory.Money) {
	step.Verb = VerbEnsure
	d.addSetup(step)
	d.addChange(Change{Action: Create, Kind: step.Kind, Name: step.Name, Details: details, Monthly: monthly})
}

// updateResource records that an existing shared resource stays, and plans its update if there are differences.
func (d *draft) updateResource(step Step, differences []string) {
	d.retain(step.Resource)
	if len(differences) == 0 {
		return
	}
	step.Verb = VerbEnsure
	d.addSetup(step)
	d.addChange(updateOf(step.Resource, differences...))
}

// retain records that a shared resource exists and stays, which keeps the cleanup from deleting it.
func (d *draft) retain(resource cluster.Resource) { d.Work.Resources.Put(resource) }

func (d *draft) isRetained(kind inventory.Kind, id int64) bool {
	return slices.ContainsFunc(d.Work.Resources, func(r cluster.Resource) bool { return r.Kind == kind && r.ID == id })
}

func (d *draft) warn(format string, args ...any) {
	d.Warnings = appendMessage(d.Warnings, format, args...)
}

// warnOfRename adds a warning that is also shown before any refusal or other advice.
func (d *draft) warnOfRename(format string, args ...any) {
	d.LikelyRenames = appendMessage(d.LikelyRenames, format, args...)
	d.warn(format, args...)
}

// refuse makes the whole request fail. The computation goes on, so that one plan reports all problems.
func (d *draft) refuse(format string, args ...any) {
	d.Refusals = appendMessage(d.Refusals, format, args...)
}

func (d *draft) refuseWith(err error) { d.refuse("%v", err) }

// refuseForeignState refuses because another state owns the cluster.
func (d *draft) refuseForeignState(refusal string) {
	d.refuse("%s", refusal)
	if d.Work.ForeignStateRefusal == "" {
		d.Work.ForeignStateRefusal = refusal
	}
}

// appendMessage leaves out duplicates, so that what is true of every member of a pool is said once.
func appendMessage(messages []string, format string, args ...any) []string {
	message := fmt.Sprintf(format, args...)
	if len(messages) >= maxMessages || slices.Contains(messages, message) {
		return messages
	}
	return append(messages, message)
}

// updateOf returns the change that updates an existing resource.
func updateOf(resource cluster.Resource, details ...string) Change {
	return Change{Action: Update, Kind: resource.Kind, Name: resource.Name, ID: resource.ID, Details: details}
}
