package changeset

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// publication lists what a dry run has found. Only what cannot work is refused: any other error is one service's, and the others go on.
func (b *builder) publication() {
	report := b.Publication
	for _, found := range report.Changes {
		change := Change{Action: Action(found.Action), Kind: inventory.Kind(found.Kind), Name: found.Name, ID: found.ID, Monthly: found.Monthly}
		if found.Detail != "" {
			change.Details = strings.Split(found.Detail, "; ")
		}
		// Each record of a zone that is missing would make it.
		if !slices.ContainsFunc(b.out.Changes, func(other Change) bool { return other.String() == change.String() && other.ID == change.ID }) {
			b.change(change)
		}
	}
	for _, refusal := range report.Refusals {
		b.refuse("service %s", refusal)
	}
	for _, line := range slices.Concat(without(report.Errors, report.Refusals), report.Warnings) {
		b.warn("publication: %s", line)
	}
	if b.Desired != nil {
		b.checkBalancerZones()
		b.flagServiceRenames()
		b.checkProtectedServices()
	} else if b.WholeCluster {
		b.refuseToDestroyProtectedServices()
	}
}

// PublicationApproval returns what the publisher may delete, once this preview is approved.
func (p *ChangeSet) PublicationApproval() *publish.Approval {
	approval := &publish.Approval{}
	for _, change := range p.Changes {
		kind := publish.Kind(change.Kind)
		if change.Action == Delete && (kind == publish.KindBalancer || kind == publish.KindRecord || kind == publish.KindZone) {
			approval.Deletions = append(approval.Deletions, publish.Deletion{Kind: kind, Name: change.Name, ID: change.ID})
		}
	}
	return approval
}

func (b *builder) checkBalancerZones() {
	zones := map[string]string{}
	for _, server := range b.Desired.Servers {
		if server.Hetzner != nil {
			zones[server.Name] = b.project.Zones[server.Hetzner.Location]
		}
	}
	for _, service := range b.Desired.Services {
		if service.Balancer == nil {
			continue
		}
		location := service.Balancer.Hetzner.Location
		zone := b.project.Zones[location]
		at := slices.IndexFunc(service.Instances, func(i desired.Instance) bool { return zones[i.Server] != "" && zones[i.Server] != zone })
		if at >= 0 && zone != "" {
			b.refuse("service %s: a Hetzner balancer in %s reaches only servers in zone %s, and %s is not; keep them in one zone, or use provider nginx",
				service.Name, location, zone, service.Instances[at].Server)
		}
	}
}
