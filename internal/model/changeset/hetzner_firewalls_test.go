package changeset

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const firewallSpec = `hetzner: {location: fsn1, firewall: [{port: 22}]}
servers: {a: {type: cx23, image: debian-12, tasks: [os]}}`

func TestFirewalls(t *testing.T) {
	const allowSSH = "allow tcp 22 from anywhere"
	ensureDefault := []string{"ensure firewall shop-default"}
	ownFirewall := []string{", firewall: [{port: 22}]", "", "type:", "firewall: [{port: 22}], type:"}
	switchChanges := []string{
		"create firewall shop-server-a: " + allowSSH + "; apply to a",
		"change firewall shop-default: take it off a",
	}
	switchSteps := []string{"ensure firewall shop-server-a", "unapply firewall shop-default"}

	runCases(t, firewallSpec, []testCase{
		{
			name: "with no difference, the server still checks it",
			check: func(t *testing.T, result Result) {
				assert.EqualValues(t, firstFirewallID, result.Work.Servers["a"].Firewall.ID)
			},
		},
		{
			name:    "a new server has it from the start",
			isNew:   true,
			changes: []string{"create firewall shop-default: " + allowSSH, created("a")},
			steps:   ensureDefault,
			check: func(t *testing.T, result Result) {
				assert.Equal(t, "shop-default", result.Work.Servers["a"].Create.Firewall.Name)
				assert.Equal(t, "shop-default", result.Work.Servers["a"].Firewall.Name)
			},
		},
		{
			name:    "rules that forget SSH",
			edits:   []string{"port: 22", "port: 443"},
			changes: []string{"change firewall shop-default: allow tcp 443 from anywhere; no longer " + allowSSH},
			steps:   ensureDefault,
			warning: "will lock the worker out",
		},
		{
			name:    "SSH from some addresses",
			edits:   []string{"port: 22", "port: 1-99, from: [192.0.2.0/24]"},
			changes: []string{"change firewall shop-default: allow tcp 1-99 from 192.0.2.0/24; no longer " + allowSSH},
			steps:   ensureDefault,
			warning: "may lock the worker out",
		},
		{
			name:    "taken off by hand",
			given:   []option{func(in *Input) { in.Project.Firewalls[0].Servers = nil }},
			changes: []string{"change firewall shop-default: apply to a"},
			steps:   ensureDefault,
		},
		{
			name:    "another firewall is applied before the old one is taken off",
			edits:   ownFirewall,
			changes: append(switchChanges, "delete firewall shop-default"),
			steps:   append(switchSteps, "delete firewall shop-default"),
		},
		{
			name:    "one that a label selector uses is not deleted",
			edits:   ownFirewall,
			given:   []option{func(in *Input) { in.Project.Firewalls[0].Selectors = []string{"tier=web"} }},
			changes: switchChanges,
			steps:   switchSteps,
			warning: `still used by the label selector "tier=web"`,
		},
		{name: "a server outside the filter keeps it", edits: ownFirewall[:2], given: []option{selecting()}},
		{
			name:    "someone else's firewall of the same name",
			given:   []option{func(in *Input) { in.Project.Firewalls[0].Labels = nil }},
			refusal: "is not this cluster's",
		},
		{
			name:    "a server that is to be private keeps it while it is public",
			before:  edited(firewallSpec, "fsn1,", "fsn1, network: 10.0.0.0/16,"),
			edits:   []string{"tasks:", "public_ip: false, ssh: {ip: private}, tasks:"},
			warning: "its public_ip is true",
		},
	})
}

func TestPublicServersWithoutAFirewallAreNamed(t *testing.T) {
	result := Compute(newInput(t, webSpec, edited(webSpec, "count: 2", "count: 3")))
	assert.Equal(t, []string{"web-1", "web-2", "web-3"}, result.NoFirewall)
	assert.Contains(t, result.Warnings[0], "web-1, web-2, web-3")

	assert.Empty(t, Compute(newInput(t, firewallSpec, firewallSpec)).NoFirewall)
}

func TestANodeIsCreatedWithoutAFirewallOnlyIfTheSpecSaysSo(t *testing.T) {
	silent := edited(kubernetesSpec, ", firewall: none", "")
	grow := func(source string) Result {
		return Compute(newInput(t, silent, edited(source, "count: 1", "count: 2")))
	}

	existing := Compute(newInput(t, silent, silent))
	require.NoError(t, existing.Err())
	assert.Equal(t, []string{"cp-1", "cp-2", "w-1"}, existing.NoFirewall)

	assert.Contains(t, grow(silent).Refusals[0], "pool w: a Kubernetes node with no firewall")
	assert.Empty(t, grow(kubernetesSpec).Refusals)
	assert.Empty(t, grow(edited(kubernetesSpec, "none", "[{port: 22}]")).Refusals)
	assert.Equal(t, loadSpec(t, silent).SpecDigest, loadSpec(t, kubernetesSpec).SpecDigest, "neither has a firewall")
}
