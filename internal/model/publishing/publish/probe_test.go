package publish

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

func TestHowAnInstanceIsProbed(t *testing.T) {
	withoutCheck := func(target *ProbeTarget) {
		target.Health.Type = desired.HealthNone
		target.Tasks = []ledger.Entry{{State: ledger.Failed}}
	}
	tests := map[string]struct {
		change     func(*ProbeTarget)
		wantMethod ProbeMethod
		wantResult ProbeResult
	}{
		"a public address":  {change: func(*ProbeTarget) {}, wantMethod: ConnectDirectly},
		"a private address": {change: func(p *ProbeTarget) { p.Instance.Private = true }, wantMethod: ConnectOverSSH},
		"behind a bastion":  {change: func(p *ProbeTarget) { p.BehindBastion = true }, wantMethod: ConnectOverSSH},
		"via ssh":           {change: func(p *ProbeTarget) { p.Health.Via = "ssh" }, wantMethod: ConnectOverSSH},
		"a private address, via direct": {
			change: func(p *ProbeTarget) {
				p.Instance.Private = true
				p.Health.Via = "direct"
			},
			wantMethod: ConnectDirectly,
		},
		"SSH is needed and cannot be used": {change: func(p *ProbeTarget) {
			p.Health.Via = "ssh"
			p.Server.StateName = ""
		}},
		"the server is off":             {change: func(p *ProbeTarget) { p.Server.Off = true }},
		"no address":                    {change: func(p *ProbeTarget) { p.Server.Public = "" }},
		"heartbeats":                    {change: func(p *ProbeTarget) { p.Health.Type = desired.HealthHeartbeat }},
		"no check, and tasks left over": {change: withoutCheck},
		"no check, and in service": {
			change: func(p *ProbeTarget) {
				withoutCheck(p)
				p.InService = true
			},
			wantResult: ProbePassed,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			target := ProbeTarget{
				Health: desired.Health{Type: desired.HealthTCP},
				Server: Server{StateName: "a", Public: "192.0.2.1", Private: "10.0.0.1"},
			}
			test.change(&target)

			method, probe := target.Method()
			assert.Equal(t, test.wantMethod, method)
			assert.Equal(t, test.wantResult, probe.Result)
		})
	}
}

func TestAServersStateIsFoundAcrossRenames(t *testing.T) {
	plain := &desired.Cluster{}
	renamed := &desired.Cluster{Servers: []desired.Server{{Host: desired.Host{Name: "new"}}}}
	renamed.Servers[0].RenamedFrom = "old"

	tests := map[string]struct {
		want, applied *desired.Cluster
		inRoster      string
		server        Server
		stateName     string
	}{
		"no rename":                   {plain, plain, "a", Server{Name: "a"}, "a"},
		"no state":                    {plain, plain, "b", Server{Name: "a", Gone: true}, "a"},
		"the rename is not applied":   {renamed, plain, "old", Server{Name: "new", FormerName: "old"}, "old"},
		"the rename is applied":       {renamed, renamed, "new", Server{Name: "new", FormerName: "old"}, "new"},
		"the rename is not published": {plain, renamed, "new", Server{Name: "old"}, "new"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			twice := []string{test.server.Name, test.server.Name}
			servers, stateNames := LocateServers(twice, test.want, test.applied, []string{test.inRoster})
			assert.Equal(t, []Server{test.server}, servers)
			assert.Equal(t, []string{test.stateName}, stateNames)
		})
	}
}

func TestAForecastProbesOnlyInstancesThatExistAlready(t *testing.T) {
	f := newFixture(t)
	f.reconcile(ProbePassed, ProbePassed)
	existing := Server{Name: "s0", ID: 1, Public: "192.0.2.1"}

	tests := map[string]struct {
		server      Server
		port        int
		wantAssumed bool
	}{
		"an unchanged instance":       {existing.AfterHetznerApply(), 80, false},
		"a new port":                  {existing.AfterHetznerApply(), 81, true},
		"a server that is not there":  {Server{Name: "s0", Gone: true}.AfterHetznerApply(), 80, true},
		"a server without an address": {Server{Name: "s9"}, 80, false},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			instance := desired.Instance{Server: test.server.Name, Port: test.port}
			assert.Equal(t, test.wantAssumed, f.state.AssumesHealthy("web", instance, test.server))
		})
	}
}
