package changeset

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

// productionSpec has every safeguard.
const productionSpec = `hetzner: {location: fsn1, firewall: [{port: 22}]}
floating_ips: {front: {protect: true}}
servers:
  db: {type: cx23, image: debian-12, protect: true, tasks: [os], volumes: [{name: data, size: 10, protect: true}]}
  nas: {address: nas.test, protect: true, tasks: [os]}`

// changeSetFor returns the change set of an edit to a spec that has been applied.
func changeSetFor(t *testing.T, source string, edits []string, given ...option) *ChangeSet {
	t.Helper()
	in := newInput(t, source, edited(source, edits...))
	for _, change := range given {
		change(&in)
	}
	result := Compute(in)
	return &result.ChangeSet
}

func TestLiftingASafeguardNeedsApproval(t *testing.T) {
	const (
		firewallLoss   = "leave server shop-db without a firewall"
		protectionLoss = "lift the protection of server shop-db"
	)
	noFirewall := []string{", firewall: [{port: 22}]", ""}
	unprotectServer := []string{"12, protect: true", "12"}
	foreignFirewall := func(in *Input) {
		in.Project.Firewalls = append(in.Project.Firewalls, inventory.Firewall{SelectedServers: []int64{1}})
	}
	zoneDeletion := publish.Change{Action: publish.Delete, Kind: publish.KindZone, Name: "shop.test"}

	tests := []struct {
		name  string
		edits []string
		given []option
		loss  string
	}{
		{name: "no difference"},
		{name: "other rules", edits: []string{"{port: 22}", "{port: 22}, {port: 443}"}},
		{name: "another firewall", edits: []string{"type:", "firewall: [{port: 22}], type:"}},
		{name: "no firewall", edits: noFirewall, loss: firewallLoss},
		{name: "firewall: none", edits: []string{"type:", "firewall: none, type:"}, loss: firewallLoss},
		{
			name:  "no firewall on a recreated server",
			edits: noFirewall,
			given: []option{deletedByHand(1)},
			loss:  firewallLoss,
		},
		{name: "someone else's firewall stays", edits: noFirewall, given: []option{foreignFirewall}},
		{name: "a server", edits: unprotectServer, loss: protectionLoss},
		{
			name:  "a server that only the state protects",
			edits: unprotectServer,
			given: []option{func(in *Input) { in.Project.Servers[0].Protected = false }},
			loss:  protectionLoss,
		},
		{name: "an existing host", edits: []string{"test, protect: true", "test"}, loss: "lift the protection of host nas"},
		{name: "a volume", edits: []string{"10, protect: true", "10"}, loss: "lift the protection of volume shop-db-data"},
		{
			name:  "an address",
			edits: []string{"{protect: true}", "{}"},
			loss:  "lift the protection of floating IP shop-front",
		},
		{name: "a balancer", given: []option{publishing(balancerDeletion())}, loss: "delete load balancer shop-www"},
		{name: "a zone", given: []option{publishing(zoneDeletion)}, loss: "delete DNS zone shop.test"},
	}
	harmless := changeSetFor(t, productionSpec, nil)
	for _, tc := range tests {
		t.Run(tc.name, func(t *testing.T) {
			changes := changeSetFor(t, productionSpec, tc.edits, tc.given...)

			require.NoError(t, changes.Err())
			assert.Empty(t, changes.Unapproved(changes))
			if tc.loss == "" {
				assert.NoError(t, changes.CheckLosses())
				return
			}
			assert.Equal(t, []string{tc.loss}, changes.Losses())
			assert.ErrorContains(t, changes.CheckLosses(), tc.loss+"; add --allow-destroy")
			assert.Contains(t, changes.Unapproved(harmless), tc.loss)
		})
	}
}

func TestApprovingAChangeDoesNotApproveLiftingItsProtection(t *testing.T) {
	resized := changeSetFor(t, productionSpec, []string{"cx23", "cx33"})
	unprotected := changeSetFor(t, productionSpec, []string{"cx23", "cx33", "12, protect: true", "12"})

	assert.Equal(t, []string{"lift the protection of server shop-db"}, unprotected.Unapproved(resized))
}

func TestAnApprovalIsForOneID(t *testing.T) {
	shrink := []string{"count: 2", "count: 1"}
	approved := changeSetFor(t, webSpec, shrink)

	recreated := changeSetFor(t, webSpec, shrink, func(in *Input) {
		in.Project.Servers[1].ID = 50
		in.Records[1].HetznerID = 50
	})
	assert.Equal(t, []string{"delete server shop-web-2"}, recreated.Unapproved(approved))
	assert.Contains(t, recreated.StaleReason(approved), "ID 50")

	gone := changeSetFor(t, webSpec, shrink, deletedByHand(2))
	assert.Empty(t, gone.Unapproved(approved), "forgetting a server is less than deleting it")
}

func TestASavedPlanIsStaleUnlessItWouldDoExactlyTheSame(t *testing.T) {
	grow := []string{"count: 2", "count: 3"}
	saved := changeSetFor(t, webSpec, grow)

	assert.Empty(t, changeSetFor(t, webSpec, grow).StaleReason(saved))
	assert.Contains(t, changeSetFor(t, webSpec, grow, deletedByHand(1)).StaleReason(saved), "now also create server")
	assert.Contains(t, changeSetFor(t, webSpec, nil).StaleReason(saved), "no longer create server shop-web-3")

	nextGeneration := changeSetFor(t, webSpec, grow, func(in *Input) { in.State.Generation++ })
	assert.Equal(t, "the cluster has been changed since", nextGeneration.StaleReason(saved))
}

func TestAnApprovalCoversTheHostKeysThatItsPlanShowed(t *testing.T) {
	showing := func(fingerprint string) *ChangeSet {
		return changeSetFor(t, webSpec, nil, firstHost(func(host *HostObservation) {
			host.NewKeys = []HostKey{{Server: "web-1", Fingerprint: fingerprint}}
		}))
	}

	assert.Empty(t, showing("one").ChangedHostKeys(showing("one")))
	assert.Equal(t, []string{"web-1"}, showing("two").ChangedHostKeys(showing("one")))
}

func TestThePublisherMayProtectOnlyTheBalancersThatThePlanShows(t *testing.T) {
	out := &draft{}
	addPublication(publish.Report{Changes: []publish.Change{
		{Action: publish.Create, Kind: publish.KindBalancer, Name: "api", Detail: "lb11; protect it from deletion"},
		{Action: publish.Create, Kind: publish.KindBalancer, Name: "web", Detail: "lb11"},
	}}, out)

	assert.Equal(t, []string{"api"}, out.PublicationApproval().Protections)
}
