package changeset

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

const adviceLiftProtectionFirst = "first apply it unchanged with protect: false and --allow-destroy"

// addPublication lists what the publisher's dry run has found. Only what can never work refuses the request. Any other
// error is a warning, since it concerns one service, and the others can still be published.
func addPublication(report publish.Report, out *draft) {
	for _, published := range report.Changes {
		change := Change{
			Action:  Action(published.Action),
			Kind:    inventory.Kind(published.Kind),
			Name:    published.Name,
			ID:      published.ID,
			Monthly: published.Monthly,
		}
		if published.Detail != "" {
			change.Details = strings.Split(published.Detail, "; ")
		}

		// The dry run reports the creation of a missing zone once for each record in it.
		isListed := slices.ContainsFunc(out.Changes, func(other Change) bool {
			return other.String() == change.String() && other.ID == change.ID
		})
		if !isListed {
			out.addChange(change)
		}
	}

	for _, refusal := range report.Refusals {
		out.refuse("service %s", refusal)
	}
	for _, problem := range slices.Concat(without(report.Errors, report.Refusals), report.Warnings) {
		out.warn("publication: %s", problem)
	}
}

// checkServices compares the desired services with the applied ones.
func checkServices(in Input, project hetznerProject, out *draft) {
	checkHetznerBalancerZones(in.Desired, project, out)
	if in.Applied != nil {
		describeServiceRenames(in.Applied.Services, in.Desired.Services, out)
		warnOfServiceRenames(in.Applied.Services, in.Desired.Services, out)
	}
	checkProtectedServices(in.Desired.Services, in.Publication, out)
}

func describeServiceRenames(applied, want desired.Services, out *draft) {
	for _, service := range want {
		if hasService(applied, service.RenamedFrom) && !hasService(applied, service.Name) {
			out.addUpdate(KindService, service.Name, "renamed from "+service.RenamedFrom)
		}
	}
}

// hasService looks only at present names, unlike desired.Services.Find.
func hasService(services desired.Services, name string) bool {
	return slices.ContainsFunc(services, func(service desired.Service) bool { return service.Name == name })
}

// checkProtectedServices refuses what protect forbids. Lifting the protection is a change of its own, so deleting a
// protected service takes two applies.
func checkProtectedServices(want desired.Services, report publish.Report, out *draft) {
	for _, name := range report.Protected {
		service := want.Find(name)
		if service == nil {
			out.refuse("service %s has left the spec, but protect is set on it; %s", name, adviceLiftProtectionFirst)
			continue
		}

		for _, change := range report.Changes {
			if change.Service == service.Name && breaksProtection(change, service) {
				out.refuse("protect is set on service %s, and this would delete %s %s; %s",
					name, change.Kind, change.Name, adviceLiftProtectionFirst)
			}
		}
		if !service.Protect {
			out.addUpdate(KindService, service.Name, DetailLiftProtection)
		}
	}
}

// breaksProtection reports whether a change deletes something that a protected service must keep. The service may move
// to another name in DNS, or to other nginx servers. It may not lose a Hetzner balancer, which is one with an ID.
func breaksProtection(change publish.Change, service *desired.Service) bool {
	if change.Action != publish.Delete {
		return false
	}
	switch change.Kind {
	case publish.KindRecord:
		return service.Record == nil
	case publish.KindBalancer:
		return change.ID != 0 || service.Balancer == nil
	default:
		return true
	}
}

// refuseToDestroyProtectedServices also respects a protect that is in the spec but has not been applied yet, as long
// as anything is published.
func refuseToDestroyProtectedServices(report publish.Report, protectedInSpec []string, out *draft) {
	for _, name := range report.Protected {
		out.refuse("protect is set on service %s; %s", name, adviceLiftProtectionFirst)
	}
	if len(report.Changes) == 0 {
		return
	}
	for _, protected := range protectedInSpec {
		name, isService := strings.CutPrefix(protected, desired.ProtectedServicePrefix)
		if isService && !slices.Contains(report.Protected, name) {
			out.refuse("the spec sets protect on service %s; remove that first", name)
		}
	}
}

// refuseToEmptyProtectedServices refuses a destroy of some servers that would take a protected service down, by
// destroying all of its instances or all of its nginx servers.
func refuseToEmptyProtectedServices(protected desired.Services, servers roster, out *draft) {
	destroysAll := func(names []string) bool {
		members := servers.filter(func(s *server) bool { return slices.Contains(names, s.Name) })
		return len(members) > 0 && len(members.selected()) == len(members)
	}

	for _, service := range protected {
		var instanceServers []string
		for _, instance := range service.Instances {
			instanceServers = append(instanceServers, instance.Server)
		}
		if destroysAll(instanceServers) || destroysAll(service.NginxServers) {
			out.refuse("protect is set on service %s, and this would leave it without a server; %s",
				service.Name, adviceLiftProtectionFirst)
		}
	}
}
