package publish

import (
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/desired"
)

// Server is what was observed of one server.
type Server struct {
	Name string `json:"name"`
	// FormerName is the name from before a rename.
	FormerName string `json:"formerly,omitempty"`
	// StateName is the name under which the server's state is stored. It is empty if SSH cannot be used.
	StateName string `json:"holder,omitempty"`
	// ID is the server's ID at Hetzner, or zero.
	ID int64 `json:"id,omitempty"`
	// Public and Private are IP addresses. One is empty if the server has none, or if its host name did not resolve.
	Public  string `json:"public,omitempty"`
	Private string `json:"private,omitempty"`
	// Unresolved is true if the server has a host name for which DNS returned no address.
	Unresolved bool `json:"unresolved,omitempty"`
	// Off and Gone are true only if that is known for certain.
	Off  bool `json:"off,omitempty"`
	Gone bool `json:"gone,omitempty"`
}

// Address returns the private or the public address.
func (s Server) Address(private bool) string {
	if private {
		return s.Private
	}
	return s.Public
}

// AfterHetznerApply returns a Hetzner server as an apply will leave it, for a plan.
// Placeholders stand in for the addresses that Hetzner has not assigned yet.
func (s Server) AfterHetznerApply() Server {
	unassigned := Placeholder(s.Name)
	if s.Gone || s.ID == 0 {
		return Server{
			Name:    s.Name,
			Public:  unassigned,
			Private: unassigned,
		}
	}

	if s.Private == "" {
		s.Private = unassigned
	}
	return s
}

// Placeholder returns a stand-in, for a dry run, for the address of something that has not been created yet.
func Placeholder(name string) string { return "<" + name + ">" }

// IsPlaceholder reports whether an address came from Placeholder.
func IsPlaceholder(address string) bool { return strings.HasPrefix(address, "<") }

// LocateServers works out under which name the state of each named server is stored. It returns the servers sorted by
// name and without duplicates, and in parallel the names to read their states under.
//
// The names come from want, which may be older or newer than the applied desired state, so a rename may lie between
// the two in either direction. roster names the servers that have state. One that is not in it is marked as gone.
func LocateServers(names []string, want, applied *desired.Cluster, roster []string) ([]Server, []string) {
	inRoster := map[string]bool{}
	for _, name := range roster {
		inRoster[name] = true
	}
	formerNames := map[string]string{}
	for _, server := range want.Servers {
		formerNames[server.Name] = server.RenamedFrom
	}
	laterNames := map[string]string{}
	for _, server := range applied.Servers {
		laterNames[server.RenamedFrom] = server.Name
	}

	var servers []Server
	var stateNames []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		candidates := []string{name, formerNames[name], laterNames[name]}
		match := slices.IndexFunc(candidates, func(candidate string) bool { return inRoster[candidate] })

		stateName := name
		if match >= 0 {
			stateName = candidates[match]
		}
		stateNames = append(stateNames, stateName)
		servers = append(servers, Server{
			Name:       name,
			FormerName: formerNames[name],
			Gone:       match < 0,
		})
	}
	return servers, stateNames
}
