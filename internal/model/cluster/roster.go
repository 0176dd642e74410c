package cluster

import (
	"errors"
	"fmt"
	"slices"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
)

// maxRoster leaves room for servers that have left the spec, and keeps the state within one payload.
const maxRoster = 7500

// Member is a server that the cluster has state for.
type Member struct {
	Name    string `json:"name"`
	Hetzner bool   `json:"cloud,omitempty"`
	// ControlPlane is true if it runs etcd for a cluster that Slipway builds.
	ControlPlane bool `json:"control_plane,omitempty"`
	Protect      bool `json:"protect,omitempty"`
	Dropped      bool `json:"dropped,omitempty"`
}

// Names returns the members' names in order.
func Names(roster []Member) []string {
	names := make([]string, len(roster))
	for i, member := range roster {
		names[i] = member.Name
	}
	return names
}

// Rename hands one server's state to a new name.
type Rename struct{ From, To string }

// NextRoster returns the roster once the plan is applied, and the renames that lead to it.
func (s *State) NextRoster(p *desired.Cluster) ([]Member, []Rename, error) {
	left := make(map[string]Member, len(s.Roster))
	for _, member := range s.Roster {
		left[member.Name] = member
	}
	roster := make([]Member, 0, len(p.Servers))
	var renames []Rename
	var faults []error
	for _, server := range p.Servers {
		member := Member{Name: server.Name, Hetzner: server.Hetzner != nil, Protect: server.Protect, ControlPlane: server.IsControlPlane()}
		before, known := left[server.Name]
		if !known {
			before, known = left[server.RenamedFrom]
			if known {
				renames = append(renames, Rename{From: before.Name, To: server.Name})
			}
		}
		if known && before.Hetzner != member.Hetzner {
			faults = append(faults, fmt.Errorf("%s cannot change between an existing host and a Hetzner server; first run: slipway destroy --server %s",
				server.Name, before.Name))
		}
		delete(left, before.Name)
		roster = append(roster, member)
	}
	for _, member := range s.Roster {
		if _, dropped := left[member.Name]; dropped {
			member.Dropped = true
			roster = append(roster, member)
		}
	}
	if len(roster) > maxRoster {
		faults = append(faults, fmt.Errorf("with those that have left the spec, %d servers are over the limit of %d; destroy the old ones first", len(roster), maxRoster))
	}
	return roster, renames, errors.Join(faults...)
}

// Filter narrows a run to some servers. The zero value selects all.
type Filter struct {
	Servers []string `json:"servers,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
}

// SelectsAll reports whether the filter names no server.
func (f Filter) SelectsAll() bool { return len(f.Servers)+len(f.Exclude) == 0 }

func (f Filter) passes(name string) bool {
	return (len(f.Servers) == 0 || slices.Contains(f.Servers, name)) && !slices.Contains(f.Exclude, name)
}

// Select returns the indexes of the names that pass. A name that matches nothing is an error:
// a mistyped --exclude must not leave its server in.
func (f Filter) Select(names []string) (dag.Set, error) {
	for _, name := range slices.Concat(f.Servers, f.Exclude) {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("there is no server %q%s", name, text.Suggest(name, names))
		}
	}
	var selected dag.Set
	for i, name := range names {
		if f.passes(name) {
			selected.Add(i)
		}
	}
	if selected == nil && !f.SelectsAll() {
		return nil, errors.New("--server and --exclude leave no server to work on")
	}
	return selected, nil
}

// SelectForDestroy is Select on the roster, refusing protected servers.
func (s *State) SelectForDestroy(filter Filter) (dag.Set, error) {
	selected, err := filter.Select(Names(s.Roster))
	var protected []string
	for i, member := range s.Roster {
		if member.Protect && selected.Has(i) {
			protected = append(protected, member.Name)
		}
	}
	if len(protected) > 0 {
		return nil, fmt.Errorf("protect is set on %s; apply the spec with protect: false first, or use --exclude", text.List(protected))
	}
	return selected, err
}

// AnyHetzner reports whether any selected member is a Hetzner server.
func AnyHetzner(roster []Member, selected dag.Set) bool {
	for i, member := range roster {
		if member.Hetzner && selected.Has(i) {
			return true
		}
	}
	return false
}

// AddProtection marks the members that a plan protects, and unmarks none.
func (s *State) AddProtection(p *desired.Cluster) {
	protected := map[string]bool{}
	for _, server := range p.Servers {
		if server.Protect {
			protected[server.Name], protected[server.RenamedFrom] = true, true
		}
	}
	protect(s.Roster, protected)
}

// KeepProtection carries protect over to the next roster, for a run that has no business lifting it.
func (s *State) KeepProtection(next []Member, renames []Rename) {
	protected := map[string]bool{}
	for _, member := range s.Roster {
		protected[member.Name] = member.Protect
	}
	for _, rename := range renames {
		protected[rename.To] = protected[rename.From]
	}
	protect(next, protected)
}

// KeepProtectionOutside is KeepProtection for the members that an apply's filter leaves out.
// Its plan says nothing of them, so nobody has agreed to lift theirs.
func (s *State) KeepProtectionOutside(filter Filter, next []Member, renames []Rename) {
	kept := slices.Clone(next)
	s.KeepProtection(kept, renames)
	for i, member := range kept {
		if !filter.passes(member.Name) {
			next[i] = member
		}
	}
}

func protect(roster []Member, names map[string]bool) {
	for i, member := range roster {
		roster[i].Protect = member.Protect || names[member.Name]
	}
}
