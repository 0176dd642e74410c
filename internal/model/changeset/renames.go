package changeset

import (
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// warnOfRenames points out where something leaves the spec and something similar enters it. If the user meant a rename,
// renamed_from keeps the first from being deleted.
func warnOfRenames(applied, want *desired.Cluster, servers roster, out *draft) {
	warnOfServerRenames(want.Tasks, servers, out)
	for _, s := range servers.inSpec().selected() {
		warnOfTaskRenames(want.Tasks, s, out)
		warnOfVolumeRenames(s, out)
	}
	if applied != nil {
		warnOfFloatingIPRenames(applied.Hetzner.FloatingIPs, want.Hetzner.FloatingIPs, out)
	}
}

// warnOfServerRenames pairs each dropped server with at most one new server. It looks for the same machine first, and
// then for the same tasks.
func warnOfServerRenames(tasks []desired.Task, servers roster, out *draft) {
	isWantedPool := map[string]bool{}
	for _, s := range servers.inSpec() {
		isWantedPool[s.want.Pool] = true
	}
	dropped := servers.dropped()
	added := servers.inSpec().filter(func(s *server) bool { return s.record.Host.Name == "" })

	sameTasks := func(old, candidate *server) bool { return hasSameTasks(tasks, old, candidate) }
	for _, isSimilar := range []func(old, candidate *server) bool{isSameMachine, sameTasks} {
		var unpaired roster
		for _, old := range dropped {
			oldPool := old.record.Host.Pool
			match := slices.IndexFunc(added, func(candidate *server) bool {
				// A pool that is still in the spec has only shrunk, so no other pool is a new name for it.
				poolHasShrunk := oldPool != "" && isWantedPool[oldPool] && candidate.want.Pool != ""
				return !poolHasShrunk && isSimilar(old, candidate)
			})
			if match < 0 {
				unpaired = append(unpaired, old)
				continue
			}
			warnOfServerRename(&old.record.Host, &added[match].want.Host, out)
			added = slices.Delete(added, match, match+1)
		}
		dropped = unpaired
	}
}

func warnOfServerRename(old, renamed *desired.Host, out *draft) {
	const advice = "; if it is, give it renamed_from: %[2]s, and nothing is made again"
	if old.Pool != "" && renamed.Pool != "" {
		out.warnOfRename("pool %s looks like a new name for pool %s"+advice, renamed.Pool, old.Pool)
	} else {
		out.warnOfRename("%s looks like a new name for %s"+advice, renamed.Name, old.Name)
	}
}

// isSameMachine compares existing hosts by address, and Hetzner servers by role, type and image.
func isSameMachine(old, candidate *server) bool {
	applied := &old.record.Host
	want := candidate.want
	if applied.Hetzner == nil || want.Hetzner == nil {
		return applied.Address != "" && applied.Address == want.Address
	}
	sameHardware := applied.Hetzner.Type == want.Hetzner.Type && applied.Hetzner.Image == want.Hetzner.Image
	return applied.Role == want.Role && sameHardware
}

// hasSameTasks recognizes a Hetzner server that is renamed and resized in one edit.
func hasSameTasks(tasks []desired.Task, old, candidate *server) bool {
	applied := &old.record.Host
	want := candidate.want
	if applied.Hetzner == nil || want.Hetzner == nil || applied.Role != want.Role {
		return false
	}
	isNewTask := func(index int) bool { return !old.record.Entry(tasks[index].Name).HasRun() }
	return len(want.Tasks) == len(old.record.Entries) && !slices.ContainsFunc(want.Tasks, isNewTask)
}

// warnOfTaskRenames looks for a new task with the same content as a completed one that has left the spec.
func warnOfTaskRenames(tasks []desired.Task, s *server, out *draft) {
	for _, old := range s.record.Entries {
		isStillWanted := slices.ContainsFunc(s.want.Tasks, func(index int) bool {
			return ledger.SameTask(tasks[index].Name, old.Task) || ledger.SameTask(tasks[index].RenamedFrom, old.Task)
		})
		if old.State != ledger.Completed || isStillWanted {
			continue
		}

		for _, index := range s.want.Tasks {
			task := &tasks[index]
			if task.Content == old.Content && !s.record.Entry(task.Name).HasRun() {
				out.warnOfRename("task %s looks like a new name for %s; "+
					"if it is, give it renamed_from: %[2]s, and it is not installed again", task.Name, old.Task)
			}
		}
	}
}

// warnOfVolumeRenames looks for a new volume with the same mount or size as one that has left the spec.
func warnOfVolumeRenames(s *server, out *draft) {
	applied := s.record.Host.Hetzner
	if applied == nil || s.want.Hetzner == nil {
		return
	}
	for _, old := range applied.Volumes {
		isStillWanted := slices.ContainsFunc(s.want.Hetzner.Volumes, func(volume desired.HetznerVolume) bool {
			return volume.Name == old.Name || volume.RenamedFrom == old.Name
		})
		if isStillWanted {
			continue
		}

		for _, step := range s.work.Volumes {
			isSimilar := step.Volume.Mount == old.Mount || step.Volume.Size == old.Size
			if step.ID == 0 && isSimilar {
				out.warnOfRename("volume %s of %s looks like a new name for %s; "+
					"if it is, give it renamed_from: %[3]s, or its data is lost", step.Volume.Name, s.subject(), old.Name)
			}
		}
	}
}

// warnOfFloatingIPRenames looks for a new floating IP of the same type as one that has left the spec.
func warnOfFloatingIPRenames(applied, want []desired.HetznerFloatingIP, out *draft) {
	continues := func(ip, old desired.HetznerFloatingIP) bool { return ip.Name == old.Name || ip.RenamedFrom == old.Name }

	for _, old := range applied {
		isStillWanted := slices.ContainsFunc(want, func(ip desired.HetznerFloatingIP) bool { return continues(ip, old) })
		if isStillWanted {
			continue
		}

		for _, ip := range want {
			isNew := !slices.ContainsFunc(applied, func(other desired.HetznerFloatingIP) bool { return continues(ip, other) })
			if isNew && ip.Type == old.Type {
				out.warnOfRename("floating IP %s looks like a new name for %s; "+
					"if it is, give it renamed_from: %[2]s, and it keeps its address", ip.Name, old.Name)
			}
		}
	}
}

// warnOfServiceRenames looks for a new service like one that has left the spec, if that had something to lose.
func warnOfServiceRenames(applied, want desired.Services, out *draft) {
	added := slices.DeleteFunc(slices.Clone(want), func(service desired.Service) bool {
		return hasService(applied, service.Name) || hasService(applied, service.RenamedFrom)
	})

	for _, old := range applied {
		hasSomethingToLose := old.Balancer != nil || old.Protect
		if want.Find(old.Name) != nil || !hasSomethingToLose {
			continue
		}
		match := closestService(old, added)
		if match < 0 {
			continue
		}
		out.warnOfRename("service %s looks like a new name for %s; "+
			"if it is, give it renamed_from: %[2]s, and its balancer keeps its address", added[match].Name, old.Name)
		added = slices.Delete(added, match, match+1)
	}
}

// closestService returns the index of the candidate that has the most in common with a service, or -1 if none has
// anything in common with it.
func closestService(old desired.Service, candidates desired.Services) int {
	best := -1
	bestScore := 0
	for i, candidate := range candidates {
		score := serviceSimilarity(old, candidate)
		if score > bestScore {
			best = i
			bestScore = score
		}
	}
	return best
}

// serviceSimilarity scores two for the same instances, and one for the same port on the same kind of balancer.
func serviceSimilarity(old, candidate desired.Service) int {
	score := 0
	if old.Balancer != nil {
		if candidate.Balancer == nil || candidate.Balancer.Provider != old.Balancer.Provider {
			return 0
		}
		if candidate.Balancer.Port == old.Balancer.Port {
			score++
		}
	}
	if slices.Equal(old.Instances, candidate.Instances) {
		score += 2
	}
	return score
}
