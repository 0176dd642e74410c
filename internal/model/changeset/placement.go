package changeset

import (
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

// placementGroups puts each new server in the first shard of its group that has room. Joining
// needs a server to be off, so none that exists is ever moved.
func (b *builder) placementGroups() {
	taken, seen := map[string]int{}, map[string]bool{}
	for _, group := range b.project.PlacementGroups {
		taken[group.Name] = len(group.Servers)
	}
	for i, host := range b.wanted {
		group, present := host.Hetzner.PlacementGroup, ""
		machine := b.machines[i]
		if machine != nil {
			shard := inventory.ByID(b.project.PlacementGroups, machine.PlacementGroup)
			if shard != nil && b.isShardOf(shard.Name, group) {
				present = shard.Name
			}
		}
		purchase := b.orders[i].Create
		if group == "" || purchase == nil && present == "" {
			if group != "" {
				b.warn("%s is not in placement group %s, and a running server is never moved; a new one would be: slipway apply --replace %[1]s", host.Name, group)
			}
			continue
		}
		// A replacement takes the place of the server that it replaces.
		for number := 1; present == ""; number++ {
			shard := b.cloudName(group + "-" + strconv.Itoa(number))
			if taken[shard] < desired.MaxServersPerPlacementGroup {
				present = shard
				taken[shard]++
			}
		}
		shard := b.ensureShard(present, seen)
		if purchase != nil {
			purchase.PlacementGroup = shard
		}
	}
}

func (b *builder) isShardOf(name, group string) bool {
	number, found := strings.CutPrefix(name, b.cloudName(group+"-"))
	return found && number != "" && isID(number)
}

func (b *builder) ensureShard(name string, seen map[string]bool) cluster.Resource {
	step, details := Step{Resource: cluster.Resource{Kind: inventory.KindPlacementGroup, Name: name}}, []string{"spread"}
	actual, free := claim(b, inventory.KindPlacementGroup, b.project.PlacementGroups, name)
	if actual != nil {
		step.ID, details = actual.ID, b.upkeep(actual.Resource, step)
	}
	if free && !seen[name] {
		b.ensure(actual != nil, step, details, 0)
	}
	seen[name] = true
	return step.Resource
}

func (b *builder) removePlacementGroups() {
	for _, group := range b.project.PlacementGroups {
		switch {
		case !b.owner.Owns(group.Labels) || b.isWanted(inventory.KindPlacementGroup, group.Resource):
		case !b.vacated(group.Servers, func(int) bool { return false }):
			b.out.Work.Resources.Put(reference(inventory.KindPlacementGroup, group.Resource))
		case !b.blocked(inventory.KindPlacementGroup, group.Resource, b.strangers(group.Servers)):
			b.remove(inventory.KindPlacementGroup, group.Resource, 0)
		}
	}
}
