package changeset

import (
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// likelyRename is a warning that is shown before any refusal or other advice.
func (b *builder) likelyRename(format string, args ...any) {
	addOnce(&b.out.LikelyRenames, format, args...)
	b.warn(format, args...)
}

// flagRenames points out where something goes and its like comes, which renamed_from would make one.
func (b *builder) flagRenames() {
	b.flagServerRenames()
	for i, server := range b.Desired.Servers {
		if b.Selected.Has(i) {
			b.flagTaskRenames(i, server)
			b.flagVolumeRenames(i, server)
		}
	}
	b.flagFloatingIPRenames()
}

// flagServerRenames pairs servers of the same type and image first, and then any that do the same work.
func (b *builder) flagServerRenames() {
	var gone, added []int
	pools := map[string]bool{}
	for i := range b.Roster {
		if i >= len(b.Desired.Servers) {
			gone = append(gone, i)
			continue
		}
		pools[b.Desired.Servers[i].Pool] = true
		if b.Records[i].Host.Name == "" {
			added = append(added, i)
		}
	}
	for _, similar := range []func(old, i int) bool{b.sameMachine, b.sameWork} {
		var unpaired []int
		for _, old := range gone {
			was := &b.Records[old].Host
			at := slices.IndexFunc(added, func(i int) bool {
				// A pool that has only shrunk has not been renamed.
				shrunk := was.Pool != "" && pools[was.Pool] && b.Desired.Servers[i].Pool != ""
				return !shrunk && similar(old, i)
			})
			if at < 0 {
				unpaired = append(unpaired, old)
				continue
			}
			b.flagServerRename(was, &b.Desired.Servers[added[at]].Host)
			added = slices.Delete(added, at, at+1)
		}
		gone = unpaired
	}
}

func (b *builder) flagServerRename(was, is *desired.Host) {
	const cure = "; if it is, give it renamed_from: %[2]s, and nothing is made again"
	if was.Pool != "" && is.Pool != "" {
		b.likelyRename("pool %s looks like a new name for pool %s"+cure, is.Pool, was.Pool)
	} else {
		b.likelyRename("%s looks like a new name for %s"+cure, is.Name, was.Name)
	}
}

func (b *builder) sameMachine(old, i int) bool {
	was, is := &b.Records[old].Host, &b.Desired.Servers[i].Host
	if was.Hetzner == nil || is.Hetzner == nil {
		return was.Address != "" && was.Address == is.Address
	}
	return was.Role == is.Role && was.Hetzner.Type == is.Hetzner.Type && was.Hetzner.Image == is.Hetzner.Image
}

// sameWork notices a Hetzner server that is renamed and resized at once.
func (b *builder) sameWork(old, i int) bool {
	known, server := &b.Records[old], &b.Desired.Servers[i]
	if known.Host.Hetzner == nil || server.Hetzner == nil || known.Host.Role != server.Role {
		return false
	}
	isNew := func(task int) bool { return !known.Entry(b.Desired.Tasks[task].Name).HasRun() }
	return len(server.Tasks) == len(known.Entries) && !slices.ContainsFunc(server.Tasks, isNew)
}

func (b *builder) flagFloatingIPRenames() {
	if b.Applied == nil {
		return
	}
	before, after := b.Applied.Hetzner.FloatingIPs, b.Desired.Hetzner.FloatingIPs
	for _, old := range before {
		if slices.ContainsFunc(after, func(ip desired.HetznerFloatingIP) bool { return ip.Name == old.Name || ip.RenamedFrom == old.Name }) {
			continue
		}
		for _, ip := range after {
			known := slices.ContainsFunc(before, func(other desired.HetznerFloatingIP) bool {
				return other.Name == ip.Name || other.Name == ip.RenamedFrom
			})
			if !known && ip.Type == old.Type {
				b.likelyRename("floating IP %s looks like a new name for %s; "+
					"if it is, give it renamed_from: %[2]s, and it keeps its address", ip.Name, old.Name)
			}
		}
	}
}

func (b *builder) flagTaskRenames(i int, server desired.Server) {
	entries := &b.Records[i].Ledger
	for _, old := range entries.Entries {
		listed := func(index int) bool {
			return ledger.SameTask(b.Desired.Tasks[index].Name, old.Task) || ledger.SameTask(b.Desired.Tasks[index].RenamedFrom, old.Task)
		}
		if old.State != ledger.Completed || slices.ContainsFunc(server.Tasks, listed) {
			continue
		}
		for _, index := range server.Tasks {
			task := b.Desired.Tasks[index]
			if task.Content == old.Content && !entries.Entry(task.Name).HasRun() {
				b.likelyRename("task %s looks like a new name for %s; if it is, give it renamed_from: %[2]s, and it is not installed again", task.Name, old.Task)
			}
		}
	}
}

func (b *builder) flagVolumeRenames(i int, server desired.Server) {
	was := b.Records[i].Host.Hetzner
	if was == nil || server.Hetzner == nil {
		return
	}
	for _, old := range was.Volumes {
		if slices.ContainsFunc(server.Hetzner.Volumes, func(v desired.HetznerVolume) bool { return v.Name == old.Name || v.RenamedFrom == old.Name }) {
			continue
		}
		for _, step := range b.orders[i].Volumes {
			if step.ID == 0 && (step.Volume.Mount == old.Mount || step.Volume.Size == old.Size) {
				b.likelyRename("volume %s of %s looks like a new name for %s; if it is, give it renamed_from: %[3]s, or its data is lost", step.Volume.Name, subject(&server.Host), old.Name)
			}
		}
	}
}
