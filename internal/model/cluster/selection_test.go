package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
)

func existingHost(name string) desired.Host {
	return desired.Host{Name: name, Address: "192.0.2.1"}
}

func hetznerServer(name string) desired.Host {
	return desired.Host{Name: name, Hetzner: &desired.HetznerServer{}}
}

func desiredWith(hosts ...desired.Host) *desired.Cluster {
	want := &desired.Cluster{}
	for _, host := range hosts {
		want.Servers = append(want.Servers, desired.Server{Host: host})
	}
	return want
}

func setOf(indexes ...int) dag.Set {
	var set dag.Set
	for _, i := range indexes {
		set.Add(i)
	}
	return set
}

func only(names ...string) Filter {
	return Filter{Servers: names}
}

func TestSelectFromDesired(t *testing.T) {
	mixed := desiredWith(existingHost("db"), hetznerServer("web"))
	onlyHosts := desiredWith(existingHost("db"))
	unenrolled := desired.Host{Name: "edge", FleetNode: desired.FleetNode{MachineID: "id"}}
	withOldServer := State{Roster: []Member{{Name: "old", Hetzner: true}}}
	bound := State{Project: HetznerProject{Token: "hash"}}

	tests := map[string]struct {
		state     State
		request   Request
		desired   *desired.Cluster
		want      Selection
		wantError string
	}{
		"an apply with a Hetzner server needs the token": {
			request: Request{Operation: Apply},
			desired: mixed,
			want:    Selection{ServerCount: 2, RosterCount: 2, Selected: setOf(0, 1), Drains: true, Token: TokenRequired},
		},
		"an apply that selects only existing hosts does not": {
			state:   bound,
			request: Request{Operation: Apply, Filter: only("db")},
			desired: mixed,
			want:    Selection{ServerCount: 2, RosterCount: 2, Selected: setOf(0), Drains: true},
		},
		"an apply also selects the servers that have left the spec": {
			state:   withOldServer,
			request: Request{Operation: Apply},
			desired: onlyHosts,
			want:    Selection{ServerCount: 1, RosterCount: 2, Selected: setOf(0, 1), Drains: true, Token: TokenRequired},
		},
		"a cluster that was at Hetzner uses a token if it has one": {
			state:   bound,
			request: Request{Operation: Apply},
			desired: onlyHosts,
			want:    Selection{ServerCount: 1, RosterCount: 1, Selected: setOf(0), Drains: true, Token: TokenOptional},
		},
		"a task needs no token, and leaves out the servers that have left the spec": {
			state:   withOldServer,
			request: Request{Operation: Task},
			desired: mixed,
			want:    Selection{ServerCount: 2, RosterCount: 2, Selected: setOf(0, 1), Drains: true},
		},
		"an adoption drains nothing": {
			request: Request{Operation: Adopt},
			desired: onlyHosts,
			want:    Selection{ServerCount: 1, RosterCount: 1, Selected: setOf(0)},
		},
		"a machine that has yet to enroll is not selected": {
			request: Request{Operation: Apply},
			desired: desiredWith(unenrolled, existingHost("db")),
			want:    Selection{ServerCount: 2, RosterCount: 2, Selected: setOf(1), Drains: true},
		},
		"another environment is refused": {
			state:     State{Generation: 1, Environment: "production"},
			request:   Request{Operation: Apply},
			desired:   onlyHosts,
			wantError: `is bound to environment "production"`,
		},
		"an existing host cannot become a Hetzner server": {
			state:     State{Roster: []Member{{Name: "web"}}},
			request:   Request{Operation: Apply},
			desired:   mixed,
			wantError: "first run: slipway destroy --server web",
		},
		"a request that builds on an older desired state is refused": {
			state:     State{Desired: "newer"},
			request:   Request{Operation: Apply, ExpectedDesired: "older"},
			desired:   onlyHosts,
			wantError: "has been applied meanwhile",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			selection, err := test.state.SelectFromDesired(test.request, test.desired)
			if test.wantError != "" {
				assert.ErrorContains(t, err, test.wantError)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, test.want, selection)
		})
	}
}

func TestSelectFromRoster(t *testing.T) {
	applied := State{
		Generation: 1,
		Desired:    "applied",
		Project:    HetznerProject{Token: "hash"},
		Roster:     []Member{{Name: "db"}, {Name: "web", Hetzner: true}},
	}
	protected := State{Roster: []Member{{Name: "db", Protect: true}, {Name: "web"}}}

	tests := map[string]struct {
		state     State
		request   Request
		want      Selection
		wantError string
	}{
		"a destroy of the cluster drains nothing": {
			state:   applied,
			request: Request{Operation: Destroy},
			want:    Selection{ServerCount: 2, Selected: setOf(0, 1), Token: TokenRequired},
		},
		"a destroy of an existing host drains it, and needs no token": {
			state:   applied,
			request: Request{Operation: Destroy, Filter: only("db")},
			want:    Selection{ServerCount: 2, Selected: setOf(0), Drains: true},
		},
		"a destroy needs the token for shared resources that have outlasted the servers": {
			state:   State{Generation: 1, Project: applied.Project},
			request: Request{Operation: Destroy},
			want:    Selection{Token: TokenRequired},
		},
		"a destroy without state needs the token to look for leftovers": {
			request: Request{Operation: Destroy, DeletesLeftovers: true},
			want:    Selection{Token: TokenRequired},
		},
		"a destroy of a protected server is refused": {
			state:     protected,
			request:   Request{Operation: Destroy},
			wantError: "protect is set on db",
		},
		"a destroy that excludes the protected server is not": {
			state:   protected,
			request: Request{Operation: Destroy, Filter: Filter{Exclude: []string{"db"}}},
			want:    Selection{ServerCount: 2, Selected: setOf(1)},
		},
		"a node operation needs no token, even on a Hetzner server": {
			state:   applied,
			request: Request{Operation: Node, Filter: only("web")},
			want:    Selection{ServerCount: 2, Selected: setOf(1), Drains: true},
		},
		"a restore selects no server": {
			state:   applied,
			request: Request{Operation: Restore},
			want:    Selection{ServerCount: 2, Drains: true},
		},
		"a prune selects no server, and needs the token": {
			request: Request{Operation: PruneImages},
			want:    Selection{Token: TokenRequired},
		},
		"a floating IP involves the server that is named": {
			state:   applied,
			request: Request{Operation: MoveFloatingIP, Filter: only("web")},
			want:    Selection{ServerCount: 2, Selected: setOf(1), Drains: true, Token: TokenRequired},
		},
		"a cluster that is not at Hetzner has no floating IPs": {
			request:   Request{Operation: MoveFloatingIP},
			wantError: "has no floating IPs",
		},
		"a mistyped exclusion is refused": {
			state:     applied,
			request:   Request{Operation: Destroy, Filter: Filter{Exclude: []string{"wbe"}}},
			wantError: `there is no server "wbe"`,
		},
		"a filter that leaves nothing is refused": {
			state:     applied,
			request:   Request{Operation: Destroy, Filter: Filter{Servers: []string{"db"}, Exclude: []string{"db"}}},
			wantError: "leave no server",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			selection, err := test.state.SelectFromRoster(test.request)
			if test.wantError != "" {
				assert.ErrorContains(t, err, test.wantError)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, test.want, selection)
		})
	}
}
