package target

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
)

func shop() *desired.Cluster {
	return &desired.Cluster{Servers: []desired.Server{
		{Host: desired.Host{Name: "db"}},
		{Host: desired.Host{Name: "web-1", Pool: "web"}},
		{Host: desired.Host{Name: "web-2", Pool: "web"}},
	}}
}

func TestResolve(t *testing.T) {
	web := []string{"web"}
	for name, test := range map[string]struct {
		servers, exclude, pools []string
		selected                []string
		err                     string
	}{
		"no flags":            {selected: []string{"db", "web-1", "web-2"}},
		"a pool":              {pools: web, selected: []string{"web-1", "web-2"}},
		"a pool and a server": {pools: web, servers: []string{"db"}, selected: []string{"db", "web-1", "web-2"}},
		"a pool but one":      {pools: web, exclude: []string{"web-1"}, selected: []string{"web-2"}},
		"an unknown pool":     {pools: []string{"wbe"}, err: `no pool "wbe"`},
		"an unknown server":   {servers: []string{"old"}, err: "old"},
	} {
		t.Run(name, func(t *testing.T) {
			selection := Selection{Filter: cluster.Filter{Servers: test.servers, Exclude: test.exclude}, Pools: test.pools}
			resolved, err := selection.Resolve(shop())
			if test.err != "" {
				assert.ErrorContains(t, err, test.err)
				assert.ErrorAs(t, err, new(exit.UsageError))
				return
			}
			require.NoError(t, err)
			assert.Equal(t, test.selected, dag.Pick(resolved.Indexes, shop().ServerNames()))
		})
	}
}

func TestAServerThatHasLeftTheSpecCanBeSelected(t *testing.T) {
	resolved, err := Selection{Filter: cluster.Filter{Servers: []string{"old"}}}.ResolveAllowingUnknown(shop())
	require.NoError(t, err)
	assert.Equal(t, []string{"old"}, resolved.Filter.Servers)
	assert.Empty(t, dag.Pick(resolved.Indexes, shop().ServerNames()))
}

func TestNarrowingToATaskDropsOtherTasksAndServers(t *testing.T) {
	web := protocol.ServerState{Name: "web"}
	web.Entries = []ledger.Entry{{Task: "os"}, {Task: "app"}}
	web.Events = []ledger.Event{{Task: "os"}, {Task: "app"}}
	servers := []protocol.ServerState{{Name: "db"}, web}

	narrowed, err := narrowToTask(servers, "app")
	require.NoError(t, err)
	require.Len(t, narrowed, 1)
	assert.Equal(t, []ledger.Entry{{Task: "app"}}, narrowed[0].Entries)
	assert.Equal(t, []ledger.Event{{Task: "app"}}, narrowed[0].Events)

	_, err = narrowToTask(servers, "apt")
	assert.ErrorAs(t, err, new(exit.UsageError))
}
