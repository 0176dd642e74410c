package preview

import (
	"slices"

	"github.com/slipway/slipway/internal/ledger"
	"github.com/slipway/slipway/internal/plan"
)

// flagRenames points out where something goes and its like comes, which renamed_from would make one.
func (b *builder) flagRenames() {
	paired := map[int]bool{}
	for old := len(b.Plan.Servers); old < len(b.Roster); old++ {
		was := b.Known[old].Host
		for i, server := range b.Plan.Servers {
			if paired[i] || b.Known[i].Host.Name != "" || !alike(was, server.Host) {
				continue
			}
			if paired[i] = true; was.Pool != "" && server.Pool != "" {
				b.warn("pool %s looks like a new name for pool %s; if it is, give it renamed_from: %[2]s, and nothing is made again", server.Pool, was.Pool)
			} else {
				b.warn("%s looks like a new name for %s; if it is, give it renamed_from: %[2]s, and nothing is made again", server.Name, was.Name)
			}
			break
		}
	}
	for i, server := range b.Plan.Servers {
		if b.Selected.Has(i) {
			b.flagTaskRenames(i, server)
			b.flagVolumeRenames(i, server)
		}
	}
}

func alike(was, is plan.Host) bool {
	if was.Hetzner == nil || is.Hetzner == nil {
		return was.Address != "" && was.Address == is.Address
	}
	return (was.Pool != is.Pool || is.Pool == "") && was.Role == is.Role && was.Hetzner.Type == is.Hetzner.Type && was.Hetzner.Image == is.Hetzner.Image
}

func (b *builder) flagTaskRenames(i int, server plan.Server) {
	entries := &b.Known[i].Ledger
	for _, old := range entries.Entries {
		listed := func(index int) bool {
			return ledger.SameTask(b.Plan.Tasks[index].Name, old.Task) || ledger.SameTask(b.Plan.Tasks[index].RenamedFrom, old.Task)
		}
		if old.State != ledger.Completed || slices.ContainsFunc(server.Tasks, listed) {
			continue
		}
		for _, index := range server.Tasks {
			if task := b.Plan.Tasks[index]; task.Content == old.Content && !entries.Entry(task.Name).Recorded() {
				b.warn("task %s looks like a new name for %s; if it is, give it renamed_from: %[2]s, and it is not installed again", task.Name, old.Task)
			}
		}
	}
}

func (b *builder) flagVolumeRenames(i int, server plan.Server) {
	was := b.Known[i].Host.Hetzner
	if was == nil || server.Hetzner == nil {
		return
	}
	for _, old := range was.Volumes {
		if slices.ContainsFunc(server.Hetzner.Volumes, func(v plan.Volume) bool { return v.Name == old.Name || v.RenamedFrom == old.Name }) {
			continue
		}
		for _, step := range b.orders[i].Volumes {
			if step.ID == 0 && (step.Volume.Mount == old.Mount || step.Volume.Size == old.Size) {
				b.warn("volume %s of %s looks like a new name for %s; if it is, give it renamed_from: %[3]s, or its data is lost", step.Volume.Name, subject(&server.Host), old.Name)
			}
		}
	}
}
