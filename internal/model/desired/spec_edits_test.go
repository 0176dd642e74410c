package desired

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSpecEditsToRemove(t *testing.T) {
	member := func(name string) Server {
		return Server{Host: Host{Name: name, Pool: "w", Hetzner: &HetznerServer{}}}
	}
	cluster := &Cluster{Servers: []Server{
		member("w-1"),
		member("w-2"),
		member("w-3"),
		{Host: Host{Name: "nas"}},
		{Host: Host{Name: "rack", Pool: "metal"}},
		{Host: Host{Name: "node-1", Template: DefaultTemplate}},
	}}
	all := cluster.ServerNames()

	for name, test := range map[string]struct{ removed, roster, want []string }{
		"a single server":     {[]string{"nas"}, all, []string{"remove servers.nas"}},
		"a host in a pool":    {[]string{"rack"}, all, []string{"remove servers.rack"}},
		"an enrolled machine": {[]string{"node-1"}, all, nil},
		"the last member":     {[]string{"w-3"}, all, []string{"in pools.w, set count: 2 and exclude: []"}},
		"two members":         {[]string{"w-1", "w-2"}, all, []string{"in pools.w, set count: 1 and exclude: [w-1, w-2]"}},
		"after another":       {[]string{"w-3"}, all[1:], []string{"in pools.w, set count: 1 and exclude: [w-1]"}},
	} {
		assert.Equal(t, test.want, cluster.SpecEditsToRemove(test.removed, test.roster), name)
	}
}
