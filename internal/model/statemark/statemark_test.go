package statemark

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/ownership"
)

func idleState() cluster.State {
	return cluster.State{
		Owner: ownership.Owner{Cluster: "shop", UID: "u"},
		Marks: ownership.MarkHistory{"10-a", "20-b"},
	}
}

func withActiveRun(state cluster.State) cluster.State {
	state.Runs = []cluster.Run{{State: cluster.Running}}
	return state
}

func onHost(uid string, mark ownership.Mark) Observation {
	return Observation{Hosts: []Host{{Name: "web", Dir: "/var/lib/slipway/shop", OwnerUID: uid, Mark: mark}}}
}

func TestCheckMarks(t *testing.T) {
	tests := map[string]struct {
		found Observation
		// place is empty if the state is current.
		place string
	}{
		"no place has answered":          {Observation{}, ""},
		"a host has an older known mark": {onHost("u", "10-a"), ""},
		"a host has no mark":             {onHost("u", ""), ""},
		"a host belongs to another UID":  {onHost("other", "30-x"), ""},
		"a host has an unknown mark":     {onHost("u", "30-x"), "web"},
		"Hetzner has an unknown mark": {
			Observation{HetznerMarks: []ownership.Mark{"20-b", "30-x"}}, ownership.HetznerPlace,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			err := test.found.CheckMarks(idleState())
			if test.place == "" {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, test.place+" has the mark of a run")
			}
		})
	}
}

func TestOnlyANewerActiveRunMayReclaimAHost(t *testing.T) {
	const refusal = "web: /var/lib/slipway/shop on the host belongs to a cluster shop with other state (UID other)"
	running := withActiveRun(idleState())

	assert.NoError(t, onHost("u", "20-b").CheckHostOwners(idleState()))
	assert.NoError(t, onHost("other", "15-x").CheckHostOwners(running))
	assert.ErrorContains(t, onHost("other", "15-x").CheckHostOwners(idleState()), refusal)
	assert.ErrorContains(t, onHost("other", "30-x").CheckHostOwners(running), refusal)
}

func TestLooksDestroyed(t *testing.T) {
	atHetzner := idleState()
	atHetzner.Project.Token = "hash"
	hostRemains := onHost("u", "20-b")
	hostRemains.HetznerIsEmpty = true

	tests := map[string]struct {
		state cluster.State
		found Observation
		want  bool
	}{
		"the project is empty":             {atHetzner, Observation{HetznerIsEmpty: true}, true},
		"all existing hosts are unclaimed": {idleState(), Observation{AllHostsUnclaimed: true}, true},
		"no place has answered":            {idleState(), Observation{}, false},
		"the project has not answered":     {atHetzner, Observation{AllHostsUnclaimed: true}, false},
		"a host is still claimed":          {atHetzner, hostRemains, false},
		"a run is active":                  {withActiveRun(atHetzner), Observation{HetznerIsEmpty: true}, false},
		"the state has left no marks":      {cluster.State{}, Observation{AllHostsUnclaimed: true}, false},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { assert.Equal(t, test.want, test.found.LooksDestroyed(test.state)) })
	}
}

func TestOperationsThatSkipChecks(t *testing.T) {
	assert.True(t, IgnoresMarks(cluster.Recover))
	assert.False(t, IgnoresMarks(cluster.MoveFloatingIP))
	assert.True(t, UsesHosts(cluster.Destroy))
	assert.False(t, UsesHosts(cluster.MoveFloatingIP))
	assert.False(t, UsesHosts(cluster.Recover))
}
