package changeset

import (
	"strconv"
	"strings"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

// placementPlanner assigns servers to placement groups. A group at Hetzner holds only a few servers, so a group in the
// spec becomes several shards, named GROUP-1, GROUP-2 and so on.
type placementPlanner struct {
	project hetznerProject
	out     *draft

	// memberCounts has the number of servers in each shard, including those that this run adds.
	memberCounts map[string]int
	// isPlanned has the shards whose own changes have been added.
	isPlanned map[string]bool
}

// planPlacementGroups puts each new server in the first shard of its group that has room. A server must be off to join
// a group, so one that exists is never moved.
func planPlacementGroups(project hetznerProject, servers roster, out *draft) {
	p := placementPlanner{project: project, out: out, memberCounts: map[string]int{}, isPlanned: map[string]bool{}}
	for _, group := range project.PlacementGroups {
		p.memberCounts[group.Name] = len(group.Servers)
	}
	for _, s := range servers.wantedAtHetzner() {
		if s.want.Hetzner.PlacementGroup != "" {
			p.place(s, s.want.Hetzner.PlacementGroup)
		}
	}
}

func (p *placementPlanner) place(s *server, group string) {
	// A replacement takes the place of the server that it replaces.
	name := p.currentShard(s, group)
	if name == "" && s.work.Create == nil {
		p.out.warn("%s is not in placement group %s, and a running server is never moved; "+
			"a new one would be: slipway apply --replace %[1]s", s.Name, group)
		return
	}
	if name == "" {
		name = p.firstShardWithRoom(group)
		p.memberCounts[name]++
	}

	shard := p.planShard(name)
	if s.work.Create != nil {
		s.work.Create.PlacementGroup = shard
	}
}

// currentShard returns the name of the group's shard that the live server is in, or "" if it is in none.
func (p *placementPlanner) currentShard(s *server, group string) string {
	if s.live == nil {
		return ""
	}
	shard := inventory.ByID(p.project.PlacementGroups, s.live.PlacementGroup)
	if shard == nil {
		return ""
	}
	number, hasPrefix := strings.CutPrefix(shard.Name, p.project.fullName(group+"-"))
	if !hasPrefix || !isNumber(number) {
		return ""
	}
	return shard.Name
}

func (p *placementPlanner) firstShardWithRoom(group string) string {
	for number := 1; ; number++ {
		name := p.project.fullName(group + "-" + strconv.Itoa(number))
		if p.memberCounts[name] < desired.MaxServersPerPlacementGroup {
			return name
		}
	}
}

// planShard creates or updates a shard the first time that a server needs it, and returns the reference to it.
func (p *placementPlanner) planShard(name string) cluster.Resource {
	step := Step{Resource: cluster.Resource{Kind: inventory.KindPlacementGroup, Name: name}}
	actual, err := findOwned(p.project, step.Kind, p.project.PlacementGroups, name)
	if err != nil {
		p.out.refuseWith(err)
		return step.Resource
	}
	if actual != nil {
		step.ID = actual.ID
	}
	if p.isPlanned[name] {
		return step.Resource
	}

	p.isPlanned[name] = true
	if actual == nil {
		p.out.createResource(step, []string{"spread"}, 0)
	} else {
		p.out.updateResource(step, p.project.metadataDifferences(actual.Resource, step))
	}
	return step.Resource
}
