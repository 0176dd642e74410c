package changeset

import (
	"slices"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

// server is one member of the roster: what is wanted, recorded and observed of it, and what has been decided about it.
type server struct {
	cluster.Member
	// index is the server's position in the roster.
	index      int
	isSelected bool
	// want is nil if the server has left the spec, or the operation has no desired state.
	want   *desired.Server
	record ServerRecord
	// live is the server at Hetzner. It is nil for an existing host, and for a server that does not exist.
	live *inventory.Server

	// The remaining fields are decisions.

	work ServerWork
	// isRemoved is true if an apply takes the server off the roster.
	isRemoved bool
	// isDeleted is true if the live server is deleted, because it is removed, replaced or destroyed.
	isDeleted bool
	// losesFirewall is true if the server has one of the cluster's firewalls, and will have none.
	losesFirewall bool
}

// remaining returns the live server if it is still there after this request, and nil if it is replaced or absent.
// It is meant for servers that stay in the spec.
func (s *server) remaining() *inventory.Server {
	if s.work.ReplaceID != 0 {
		return nil
	}
	return s.live
}

// subject names a desired server in a message. A member of a pool is named by its pool, so that the messages for all
// members are the same, and are shown once.
func (s *server) subject() string {
	if s.want.Pool != "" {
		return "pool " + s.want.Pool
	}
	return s.Name
}

// roster has the servers of the desired state in their order, and then those that have left the spec.
type roster []*server

func newRoster(in Input, project hetznerProject) roster {
	servers := make(roster, len(in.Roster))
	for i, member := range in.Roster {
		servers[i] = &server{
			Member:     member,
			index:      i,
			isSelected: in.Selected.Has(i),
			record:     in.Records[i],
			live:       inventory.ByID(project.Servers, in.Records[i].HetznerID),
		}
		if in.Desired != nil && i < len(in.Desired.Servers) {
			servers[i].want = &in.Desired.Servers[i]
		}
	}
	return servers
}

func (r roster) filter(matches func(*server) bool) roster {
	var matching roster
	for _, s := range r {
		if matches(s) {
			matching = append(matching, s)
		}
	}
	return matching
}

// find returns the first server that matches, or nil.
func (r roster) find(matches func(*server) bool) *server {
	i := slices.IndexFunc(r, matches)
	if i < 0 {
		return nil
	}
	return r[i]
}

func (r roster) selected() roster { return r.filter(func(s *server) bool { return s.isSelected }) }

// inSpec returns the servers of the desired state.
func (r roster) inSpec() roster { return r.filter(func(s *server) bool { return s.want != nil }) }

// dropped returns the servers that have left the spec.
func (r roster) dropped() roster { return r.filter(func(s *server) bool { return s.want == nil }) }

// wantedAtHetzner returns the selected servers of the desired state that are Hetzner servers.
func (r roster) wantedAtHetzner() roster {
	return r.filter(func(s *server) bool { return s.isSelected && s.want != nil && s.want.Hetzner != nil })
}

// wantedByName returns the server of the desired state with this name, or nil.
func (r roster) wantedByName(name string) *server {
	return r.find(func(s *server) bool { return s.want != nil && s.Name == name })
}

// byLiveID returns the member whose live server has this ID, or nil.
func (r roster) byLiveID(id int64) *server {
	return r.find(func(s *server) bool { return s.live != nil && s.live.ID == id })
}

func (r roster) names() []string {
	var names []string
	for _, s := range r {
		names = append(names, s.Name)
	}
	return names
}

func (r roster) workByName() map[string]ServerWork {
	work := map[string]ServerWork{}
	for _, s := range r.selected() {
		work[s.Name] = s.work
	}
	return work
}
