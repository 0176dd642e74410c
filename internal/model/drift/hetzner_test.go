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
	"github.com/slipway/slipway/internal/model/ownership"
)

// inputAfterApply returns the input for one server behind a firewall, just as an apply has left them.
func inputAfterApply(t *testing.T) changeset.Input {
	owner := ownership.Owner{Cluster: "shop", UID: "u", Epoch: 1}
	labels := map[string]string{"tier": "web"}
	rules := []desired.HetznerFirewallRule{{Protocol: "tcp", FromPort: 22, ToPort: 22, Peers: desired.Anywhere()}}
	host := desired.Host{
		Name:    "a",
		Labels:  labels,
		Hetzner: &desired.HetznerServer{Type: "cx23", Image: "debian-12", Firewall: "main"},
	}
	applied := &desired.Cluster{
		Name:    "shop",
		Servers: []desired.Server{{Host: host}},
		Hetzner: desired.HetznerResources{Firewalls: []desired.HetznerFirewall{{Name: "main", Rules: rules}}},
	}
	state := cluster.State{Owner: owner, Roster: []cluster.Member{{Name: "a", Hetzner: true}}}
	record := changeset.ServerRecord{
		Host:          host,
		HetznerID:     1,
		HetznerName:   "shop-a",
		HetznerLabels: labels,
	}
	project := &inventory.Inventory{
		Servers: []inventory.Server{{
			Resource: inventory.Resource{ID: 1, Name: "shop-a", Labels: owner.Labels(nil, nil, labels)},
			Status:   "running",
			Type:     "cx23",
			IPv4:     "192.0.2.1",
		}},
		Firewalls: []inventory.Firewall{{
			Resource: inventory.Resource{ID: 2, Name: "shop-main", Labels: owner.Labels(nil, nil, nil)},
			Rules:    rules,
			Servers:  []int64{1},
		}},
	}

	input, err := ReapplyInput(state, applied, map[string]changeset.ServerRecord{"a": record}, project)
	require.NoError(t, err)
	return input
}

func TestWhichDriftAtHetznerCanBeRepaired(t *testing.T) {
	type edit func(*changeset.Input)
	removeLabel := func(in *changeset.Input) { delete(in.Project.Servers[0].Labels, "tier") }
	renameServer := func(in *changeset.Input) { in.Project.Servers[0].Name = "x" }
	neverApplyLabels := func(in *changeset.Input) { in.Records[0].HetznerLabels = nil }
	removeRules := func(in *changeset.Input) { in.Project.Firewalls[0].Rules = nil }
	deleteFirewall := func(in *changeset.Input) { in.Project.Firewalls = nil }
	changeType := func(in *changeset.Input) { in.Project.Servers[0].Type = "other" }
	addStray := func(in *changeset.Input) {
		stray := inventory.Resource{ID: 3, Name: "stray", Labels: in.Project.Servers[0].Labels}
		in.Project.Servers = append(in.Project.Servers, inventory.Server{Resource: stray})
	}

	tests := map[string]struct {
		edits []edit
		// want has "SUBJECT: REPAIR" for each difference.
		want []string
	}{
		"no drift": {},
		"a label":  {[]edit{removeLabel}, []string{"server shop-a: labels"}},
		"a label and a name": {
			[]edit{removeLabel, renameServer}, []string{"server shop-a: labels", "server shop-a: "},
		},
		"a label not yet applied": {[]edit{removeLabel, neverApplyLabels}, []string{"server shop-a: "}},
		"a firewall rule":         {[]edit{removeRules}, []string{"firewall shop-main: firewall"}},
		"a deleted firewall":      {[]edit{deleteFirewall}, []string{"firewall shop-main: firewall"}},
		"a stray server":          {[]edit{addStray}, []string{"server stray: "}},
		"nothing after a refusal": {[]edit{removeRules, changeType}, []string{"plan: ", "firewall shop-main: "}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			input := inputAfterApply(t)
			for _, edit := range test.edits {
				edit(&input)
			}

			var got []string
			for _, difference := range CompareHetzner(input) {
				got = append(got, difference.Subject+": "+string(difference.Repair))
				require.Equal(t, difference.Repair != "", difference.Step != nil)
				if difference.Step != nil {
					assert.NotEqual(t, changeset.VerbDelete, difference.Step.Verb)
				}
			}
			assert.Equal(t, test.want, got)
		})
	}
}

func TestAComparisonLastsAMinuteOrUntilARunEnds(t *testing.T) {
	comparedAt := time.Unix(1000, 0)
	open := cluster.Finding{Kind: cluster.HetznerDrift, Subject: "open"}
	state := &cluster.State{LastSync: &cluster.SyncReport{
		ComparedAt: comparedAt,
		Drift:      []cluster.Finding{open, {Kind: cluster.HetznerDrift, Repaired: true}, {Kind: cluster.TaskDrift}},
	}}

	last := LastComparison(state)
	assert.Equal(t, []cluster.Finding{open}, last.Findings)
	assert.True(t, last.IsFresh(comparedAt.Add(59*time.Second)))
	assert.False(t, last.IsFresh(comparedAt.Add(time.Minute)))

	state.Runs = []cluster.Run{{EndedAt: comparedAt.Add(time.Second)}}
	assert.False(t, LastComparison(state).IsFresh(comparedAt))
}

func TestADifferenceBeyondTheLimitStaysOpen(t *testing.T) {
	all := make([]Difference, maxDifferences, maxDifferences+1)
	all = append(all, newDifference("server last", ""))
	gone := newDifference("server gone", "").Finding

	listed, unlisted := LimitDifferences(all)
	assert.Len(t, listed, maxDifferences)
	assert.Equal(t, 1, unlisted)
	assert.Equal(t, []cluster.Finding{gone}, ClearedHetzner([]cluster.Finding{all[maxDifferences].Finding, gone}, all))
}
