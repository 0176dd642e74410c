package hcloudsim

import (
	"slices"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
)

const (
	serversPerGroup  = 10
	groupsPerProject = 50
)

func groupKind() kind[schema.PlacementGroup, schema.PlacementGroup] {
	return kind[schema.PlacementGroup, schema.PlacementGroup]{
		name:      "placement_group",
		view:      viewGroup,
		validName: shortName,
		stored:    func(p *project) map[int64]*schema.PlacementGroup { return p.groups },
		metadata:  func(g *schema.PlacementGroup) (*string, *map[string]string) { return &g.Name, &g.Labels },
		matches:   func(r request, g *schema.PlacementGroup) bool { return r.has("type", g.Type) },
	}
}

func (c *Cloud) serveGroups(routes handlers) {
	groupKind().serve(routes, decoded(c.createGroup), func(r request, g *schema.PlacementGroup) response {
		delete(r.project.groups, g.ID)
		return noContent()
	}, nil)
}

func viewGroup(p *project, g *schema.PlacementGroup) schema.PlacementGroup {
	v := *g
	isMember := func(s *server) bool { return s.group == g.ID }
	v.Servers = idsWhere(p.servers, isMember)
	v.Servers = append(v.Servers, slices.Concat(idsWhere(p.deleting, isMember), idsWhere(p.unreleased, isMember))...)
	return v
}

func (c *Cloud) createGroup(r request, g schema.PlacementGroup) response {
	refusal := groupKind().check(r.project, g.Name, g.Labels, nil)
	switch {
	case refusal.refused():
		return refusal
	case g.Type != "spread":
		return invalid("type", "must be spread")
	case len(r.project.groups) >= groupsPerProject:
		return overLimit("placement_group_limit", "placement group limit reached")
	}
	g.ID = c.nextID()
	g.Created = time.Now().UTC()
	g.Labels = orEmpty(g.Labels)
	r.project.groups[g.ID] = &g
	return groupKind().created(r, &g)
}

// checkGroup counts a deleted server for as long as it has a machine.
func (p *project) checkGroup(id int64, joiner *server) response {
	isMember := func(s *server) bool { return s.group == id && s != joiner }
	switch {
	case p.groups[id] == nil:
		return invalid("placement_group", "placement group not found")
	case len(idsWhere(p.servers, isMember))+len(idsWhere(p.deleting, isMember)) >= serversPerGroup:
		return refuse("placement_group_member_limit_reached", "the placement group is full")
	}
	return response{}
}

func (c *Cloud) addToGroup(r request, s *server, wanted schema.ServerActionAddToPlacementGroupRequest) response {
	refusal := r.project.checkGroup(wanted.PlacementGroup, s)
	switch {
	case refusal.refused():
		return refusal
	case r.project.groups[s.group] != nil:
		return refuse("already_in_placement_group", "the server is already part of a placement group")
	case s.Status != "off":
		return notStopped()
	}
	s.group = wanted.PlacementGroup
	return c.respondAction(r, actionSpec{
		command: "add_to_placement_group",
		locks:   ref("server", s.ID),
		undo:    func() { s.group = 0 },
	})
}

func (c *Cloud) removeFromGroup(r request, s *server) response {
	return c.respondAction(r, actionSpec{
		command: "remove_from_placement_group",
		locks:   ref("server", s.ID),
		work:    noError(func() { s.group = 0 }),
	})
}
