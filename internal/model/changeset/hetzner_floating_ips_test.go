package changeset

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/cluster"
)

const (
	floatingIPSetting = "floating_ips: {front: {servers: [web-1, web-2]}}\n"
	floatingIPSpec    = floatingIPSetting + webSpec
)

func assignedTo(serverID int64) option {
	return func(in *Input) { in.Project.FloatingIPs[0].Server = serverID }
}

func TestCreatingAndChangingFloatingIPs(t *testing.T) {
	const changed = "change floating IP shop-front: "
	ensure := []string{"ensure floating IP shop-front"}
	runCases(t, floatingIPSpec, []testCase{
		{name: "no difference"},
		{
			name:    "a new address",
			before:  webSpec,
			edits:   []string{"pools:", floatingIPSetting + "pools:"},
			changes: []string{"create floating IP shop-front: ipv4, fsn1; assign to web-1"},
			steps:   ensure,
			check: func(t *testing.T, result Result) {
				assert.Equal(t, VerbAssign, result.Work.Servers["web-1"].FloatingIPs[0].Verb)
				assert.Empty(t, result.Work.Servers["web-2"].FloatingIPs[0].Verb, "web-2 is only configured for it")
			},
		},
		{name: "a failover is not undone", given: []option{assignedTo(2)}},
		{
			name:    "unassigned, with the first server outside the filter",
			given:   []option{assignedTo(0), selecting("web-2")},
			changes: []string{changed + "assign to web-2"},
			steps:   ensure,
		},
		{
			name:    "it leaves a working server only for one whose tasks have succeeded",
			edits:   []string{"web-1, web-2", "web-2"},
			changes: []string{changed + "assign to web-2"},
			steps:   ensure,
			check: func(t *testing.T, result Result) {
				step := result.Work.Servers["web-2"].FloatingIPs[0]
				assert.True(t, step.SkipAfterFailure)
				assert.True(t, step.Reassigns)
			},
		},
		{
			name:    "it follows a replaced server",
			given:   []option{assignedTo(2), replacing("web-2")},
			changes: []string{replaced("web-2"), changed + "assign to web-2"},
			steps:   ensure,
		},
		{
			name:    "a new name",
			edits:   []string{"front: {", "edge: {renamed_from: front, "},
			changes: []string{"change floating IP shop-edge: rename from shop-front"},
			steps:   []string{"ensure floating IP shop-edge"},
		},
		{
			name:    "renamed by hand",
			given:   []option{func(in *Input) { in.Project.FloatingIPs[0].Name = "by-hand" }},
			changes: []string{changed + "rename from by-hand"},
			steps:   ensure,
		},
		{name: "another type", edits: []string{"front: {", "front: {type: ipv6, "}, refusal: "cannot become ipv6"},
		{
			name:    "another cluster's address of the same name",
			given:   []option{func(in *Input) { in.Project.FloatingIPs[0].Labels = otherClusterLabels() }},
			refusal: "belongs to cluster blog",
		},
	})
}

func TestRemovingFloatingIPs(t *testing.T) {
	drop := []string{floatingIPSetting, ""}
	runCases(t, floatingIPSpec, []testCase{
		{
			name:    "dropped",
			edits:   drop,
			changes: []string{"delete floating IP shop-front: the address 198.51.100.1 is given up"},
			steps:   []string{"delete floating IP shop-front"},
		},
		{name: "dropped under a filter", edits: drop, given: []option{selecting("web-1", "web-2")}},
		{
			name:    "dropped and protected",
			edits:   drop,
			given:   []option{func(in *Input) { in.Project.FloatingIPs[0].Protected = true }},
			refusal: "has left the spec, but is protected",
		},
		{
			name:    "dropped and assigned to someone else's server",
			edits:   drop,
			given:   []option{withForeignServer, assignedTo(foreignServerID)},
			warning: "still used by server theirs",
		},
	})
}

func TestMovingAFloatingIP(t *testing.T) {
	moving := func(subject string, servers ...string) option {
		return func(in *Input) {
			operation(cluster.MoveFloatingIP)(in)
			selecting(servers...)(in)
			in.Subject = subject
		}
	}
	runCases(t, floatingIPSpec, []testCase{
		{
			name:    "to another server",
			given:   []option{moving("front", "web-2")},
			changes: []string{"change floating IP shop-front: assign to web-2"},
			check: func(t *testing.T, result Result) {
				assert.True(t, result.Work.Servers["web-2"].FloatingIPs[0].Reassigns)
			},
		},
		{
			name:    "to no server, by its address",
			given:   []option{moving("198.51.100.1")},
			changes: []string{"change floating IP shop-front: unassign it"},
			steps:   []string{"assign floating IP shop-front"},
		},
		{name: "an unknown name", given: []option{moving("frnt", "web-2")}, refusal: `did you mean "front"`},
		{
			name:    "to a server that is gone",
			given:   []option{moving("front", "web-2"), deletedByHand(2)},
			refusal: "cannot hold a floating IP",
		},
	})
}
