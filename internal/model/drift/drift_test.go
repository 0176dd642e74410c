package drift

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/kubernetes/converge"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

func TestOnlyRunningOffAndGoneAreCertain(t *testing.T) {
	var servers []inventory.Server
	for i, status := range []string{"running", "off", "starting", "deleting", "absent"} {
		servers = append(servers, inventory.Server{Resource: inventory.Resource{ID: int64(i + 1)}, Status: status})
	}
	provider := HetznerServerStates([]int64{1, 2, 3, 4, 5, 6, 0}, servers)
	for i, want := range []State{Running, Off, Unknown, Unknown, Unknown, Absent, Unknown} {
		assert.Equal(t, want, provider.Get(i), i)
	}
}

func TestHowFarALookGoes(t *testing.T) {
	type outcome struct {
		loggedIn, probed bool
		// told is the zero value if the server is told nothing.
		told     Condition
		observed State
		findings int
	}
	existing := func(r *ServerRecord) { r.Hetzner, r.Created = false, false }
	for name, c := range map[string]struct {
		change   func(*ServerRecord)
		provider State
		silent   string
		skipSSH  bool
		fault    string
		want     outcome
	}{
		"as it was":          {provider: Running, want: outcome{true, true, Condition{}, Running, 0}},
		"off":                {provider: Off, want: outcome{false, false, Condition{State: Off}, Off, 1}},
		"still off":          {change: func(r *ServerRecord) { r.State = Off }, provider: Off, want: outcome{false, false, Condition{}, Off, 1}},
		"gone":               {provider: Absent, want: outcome{false, false, Condition{State: Absent}, Absent, 1}},
		"starting":           {provider: Unknown, want: outcome{false, false, Condition{State: Unknown}, Unknown, 1}},
		"an outage":          {silent: "no API", want: outcome{false, false, Condition{State: Unknown}, Unknown, 0}},
		"unreachable":        {provider: Running, fault: "refused", want: outcome{true, false, Condition{Running, true}, Running, 1}},
		"still unreachable":  {change: func(r *ServerRecord) { r.Unreachable = true }, provider: Running, fault: "other words", want: outcome{true, false, Condition{}, Running, 1}},
		"reachable again":    {change: func(r *ServerRecord) { r.Unreachable = true }, provider: Running, want: outcome{true, true, Condition{State: Running}, Running, 0}},
		"without SSH":        {provider: Running, skipSSH: true, want: outcome{false, true, Condition{}, Running, 0}},
		"not made":           {change: func(r *ServerRecord) { r.Created, r.State = false, Absent }, want: outcome{false, false, Condition{}, Unknown, 0}},
		"never reached":      {change: func(r *ServerRecord) { r.Reached = false }, provider: Running, want: outcome{false, false, Condition{}, Running, 1}},
		"out of the spec":    {change: func(r *ServerRecord) { r.Dropped = true }, provider: Running, want: outcome{false, false, Condition{}, Running, 0}},
		"a host":             {change: existing, silent: "no API", want: outcome{true, true, Condition{}, Running, 0}},
		"a host that's down": {change: existing, fault: "refused", want: outcome{true, false, Condition{Unknown, true}, Unknown, 1}},
		"a host without SSH": {change: existing, skipSSH: true, want: outcome{false, true, Condition{}, Unknown, 0}},
	} {
		record := ServerRecord{
			Member: cluster.Member{Name: "a", Hetzner: true}, Condition: Condition{State: Running}, Created: true, Reached: true,
			Entries: []ledger.Entry{{Task: "db", State: ledger.Completed, Origin: ledger.Origin{Desired: "p"}}},
		}
		if c.change != nil {
			c.change(&record)
		}
		provider := ServerStates{Error: c.silent}
		provider.Set(9, c.provider)
		look := NewServerCheck(record, 9, provider, Options{SkipSSH: c.skipSSH})
		got := outcome{loggedIn: look.NeedsLogin()}
		if got.loggedIn {
			look.RecordLogin(c.fault)
		}
		for _, entry := range look.TasksToProbe() {
			got.probed = true
			look.RecordAnswer(entry, ledger.Ready.Because("fine"))
		}
		news, changed := look.Observation()
		if changed {
			got.told = news.Condition
		}
		got.observed, got.findings = look.ObservedState(), look.Report.Totals.Drift
		assert.Equal(t, c.want, got, name)
		assert.Equal(t, changed, len(news.Notes) == 1, name)
	}
}

// applied is a server behind a firewall, as an apply leaves them.
func applied() changeset.Input {
	owner, labels := ownership.Owner{Cluster: "shop", UID: "u", Epoch: 1}, map[string]string{"tier": "web"}
	host := desired.Host{Name: "a", Labels: labels, Hetzner: &desired.HetznerServer{Type: "cx23", Image: "debian-12", Firewall: "main"}}
	rules := []desired.HetznerFirewallRule{{Protocol: "tcp", FromPort: 22, ToPort: 22, Peers: desired.Anywhere()}}
	p := &desired.Cluster{Name: "shop", Servers: []desired.Server{{Host: host}}, Hetzner: desired.HetznerResources{Firewalls: []desired.HetznerFirewall{{Name: "main", Rules: rules}}}}
	return changeset.Input{
		Operation: cluster.Apply, WholeCluster: true, State: cluster.State{Owner: owner}, Desired: p, Applied: p,
		Roster: []cluster.Member{{Name: "a", Hetzner: true}}, Selected: []byte{1}, Records: []changeset.ServerRecord{{Host: host, ProviderID: 1, HetznerName: "shop-a", HetznerLabels: labels}},
		Project: &inventory.Inventory{
			Servers:   []inventory.Server{{Resource: inventory.Resource{ID: 1, Name: "shop-a", Labels: owner.Labels(nil, nil, labels)}, Status: "running", Type: "cx23", IPv4: "192.0.2.1"}},
			Firewalls: []inventory.Firewall{{Resource: inventory.Resource{ID: 2, Name: "shop-main", Labels: owner.Labels(nil, nil, nil)}, Rules: rules, Servers: []int64{1}}},
		},
	}
}

func TestWhatInTheCloudCanBeRepaired(t *testing.T) {
	relabel := func(in *changeset.Input) { delete(in.Project.Servers[0].Labels, "tier") }
	for name, c := range map[string]struct {
		change func(*changeset.Input)
		want   []string
	}{
		"nothing":             {func(*changeset.Input) {}, nil},
		"a label":             {relabel, []string{"server shop-a: labels"}},
		"a label and a name":  {func(in *changeset.Input) { relabel(in); in.Project.Servers[0].Name = "x" }, []string{"server shop-a: labels", "server shop-a: "}},
		"a label not applied": {func(in *changeset.Input) { relabel(in); in.Records[0].HetznerLabels = nil }, []string{"server shop-a: "}},
		"a rule":              {func(in *changeset.Input) { in.Project.Firewalls[0].Rules = nil }, []string{"firewall shop-main: firewall"}},
		"a firewall deleted":  {func(in *changeset.Input) { in.Project.Firewalls = nil }, []string{"firewall shop-main: firewall"}},
		"a stray server": {func(in *changeset.Input) {
			in.Project.Servers = append(in.Project.Servers, inventory.Server{Resource: inventory.Resource{ID: 3, Name: "stray", Labels: in.Project.Servers[0].Labels}})
		}, []string{"server stray: "}},
		"a refusal": {func(in *changeset.Input) {
			in.Project.Firewalls[0].Rules, in.Project.Servers[0].Type = nil, "other"
		}, []string{"plan: ", "firewall shop-main: "}},
	} {
		input := applied()
		c.change(&input)
		var got []string
		for _, difference := range CompareHetzner(input) {
			got = append(got, difference.Subject+": "+string(difference.Repair))
			require.Equal(t, difference.Repair != "", difference.Step != nil, name)
			assert.True(t, difference.Step == nil || difference.Step.Verb != changeset.VerbDelete, name)
		}
		assert.Equal(t, c.want, got, name)
	}
}

func TestAComparisonLastsAMinuteOrUntilARun(t *testing.T) {
	at, open := time.Unix(1000, 0), cluster.Finding{Kind: cluster.CloudDrift, Subject: "open"}
	state := &cluster.State{LastSync: &cluster.SyncReport{ComparedAt: at, Drift: []cluster.Finding{open, {Kind: cluster.CloudDrift, Repaired: true}, {Kind: cluster.TaskDrift}}}}
	last := LastComparison(state)
	assert.Equal(t, []cluster.Finding{open}, last.Findings)
	assert.True(t, last.IsFresh(at.Add(59*time.Second)))
	assert.False(t, last.IsFresh(at.Add(time.Minute)))
	state.Runs = []cluster.Run{{EndedAt: at.Add(time.Second)}}
	assert.False(t, LastComparison(state).IsFresh(at))
}

func TestNodes(t *testing.T) {
	report := NodeReport(converge.LabelDrift{
		Changes: []converge.LabelChange{{Node: "a", Key: "k", Value: "v"}}, Count: 600, Repaired: true, AbsentRequired: []string{"cp"}, AbsentOptional: []string{"b"},
	})
	assert.Equal(t, cluster.SyncTotals{Drift: 601, Repaired: 600}, report.Totals)
	assert.Equal(t, []cluster.Finding{
		{Kind: "node", Subject: "cp", Detail: "it is required, and the cluster lacks it"}, {Kind: "node", Subject: "a", Detail: "it lacks the label k=v", Repaired: true},
	}, report.Drift)
	assert.Len(t, report.Notes, 1)
	assert.Equal(t, []string{"node labels: no API"}, NodeReport(converge.LabelDrift{Unknown: "no API"}).Errors)
}
