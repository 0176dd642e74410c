package changeset

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// KindService is the kind of a change to a service as a whole.
const KindService inventory.Kind = "service"

const liftFirst = "first apply it unchanged with protect: false and --allow-destroy"

// flagServiceRenames lists the renames, and points out where a service with something to lose goes, and its like comes.
func (b *builder) flagServiceRenames() {
	if b.Applied == nil {
		return
	}
	applied := func(name string) bool {
		return slices.ContainsFunc(b.Applied.Services, func(service desired.Service) bool { return service.Name == name })
	}
	for _, service := range b.Desired.Services {
		if applied(service.RenamedFrom) && !applied(service.Name) {
			b.change(Change{Action: Update, Kind: KindService, Name: service.Name, Details: []string{"renamed from " + service.RenamedFrom}})
		}
	}
	added := slices.DeleteFunc(slices.Clone(b.Desired.Services), func(service desired.Service) bool {
		return applied(service.Name) || applied(service.RenamedFrom)
	})
	for _, was := range b.Applied.Services {
		if b.Desired.Services.Find(was.Name) != nil || was.Balancer == nil && !was.Protect {
			continue
		}
		at := closestService(was, added)
		if at < 0 {
			continue
		}
		b.likelyRename("service %s looks like a new name for %s; if it is, give it renamed_from: %[2]s, and its balancer keeps its address",
			added[at].Name, was.Name)
		added = slices.Delete(added, at, at+1)
	}
}

// closestService returns the index of the candidate that has the most in common with a service, or -1 if none has anything.
func closestService(was desired.Service, candidates desired.Services) int {
	best, bestScore := -1, 0
	for i, is := range candidates {
		if was.Balancer != nil && (is.Balancer == nil || is.Balancer.Provider != was.Balancer.Provider) {
			continue
		}
		score := 0
		if slices.Equal(was.Instances, is.Instances) {
			score += 2
		}
		if was.Balancer != nil && was.Balancer.Port == is.Balancer.Port {
			score++
		}
		if score > bestScore {
			best, bestScore = i, score
		}
	}
	return best
}

// checkProtectedServices refuses what protect forbids. Lifting it is a change of its own, so a deletion takes two applies.
func (b *builder) checkProtectedServices() {
	for _, name := range b.Publication.Protected {
		service := b.Desired.Services.Find(name)
		if service == nil {
			b.refuse("service %s has left the spec, but protect is set on it; %s", name, liftFirst)
			continue
		}
		for _, change := range b.Publication.Changes {
			if change.Service == service.Name && breaksProtection(change, service) {
				b.refuse("protect is set on service %s, and this would delete %s %s; %s", name, change.Kind, change.Name, liftFirst)
			}
		}
		if !service.Protect {
			b.change(Change{Action: Update, Kind: KindService, Name: service.Name, Details: []string{DetailLiftProtection}})
		}
	}
}

// breaksProtection lets a protected service move to another name in DNS, or to other nginx servers.
func breaksProtection(change publish.Change, service *desired.Service) bool {
	switch {
	case change.Action != publish.Delete:
		return false
	case change.Kind == publish.KindRecord:
		return service.Record == nil
	case change.Kind == publish.KindBalancer:
		return change.ID != 0 || service.Balancer == nil
	}
	return true
}

// refuseToDestroyProtectedServices also heeds a protect that has been written and not yet applied.
func (b *builder) refuseToDestroyProtectedServices() {
	for _, name := range b.Publication.Protected {
		b.refuse("protect is set on service %s; %s", name, liftFirst)
	}
	for _, spared := range b.ProtectedInSpec {
		name, isService := strings.CutPrefix(spared, desired.ProtectedServicePrefix)
		if isService && len(b.Publication.Changes) > 0 && !slices.Contains(b.Publication.Protected, name) {
			b.refuse("the spec sets protect on service %s; remove that first", name)
		}
	}
}

// refuseToEmptyProtectedServices is for a destroy of some servers, which would withdraw a service by taking all that it runs on.
func (b *builder) refuseToEmptyProtectedServices() {
	takesAll := func(servers []string) bool {
		taken := false
		for i, member := range b.Roster {
			if !slices.Contains(servers, member.Name) {
				continue
			}
			if !b.Selected.Has(i) {
				return false
			}
			taken = true
		}
		return taken
	}
	for _, service := range b.ProtectedServices {
		var servers []string
		for _, instance := range service.Instances {
			servers = append(servers, instance.Server)
		}
		if takesAll(servers) || takesAll(service.NginxServers) {
			b.refuse("protect is set on service %s, and this would leave it without a server; %s", service.Name, liftFirst)
		}
	}
}
