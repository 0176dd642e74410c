package changeset

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/publishing/publish"
)

func withService(name, settings string) string {
	return web + "\nservices: {" + name + ": {instances: {pool: web}, port: 80, load_balancer: {provider: hetzner}, " + settings + "}}"
}

func TestProtectedServices(t *testing.T) {
	deletion := publish.Change{Service: "www", Kind: publish.KindBalancer, Name: "shop-www", ID: 5, Action: publish.Delete}
	move := publish.Change{Service: "site", Kind: publish.KindRecord, Name: "www.example.com", Action: publish.Delete}
	for name, c := range map[string]struct {
		after   string
		changes []publish.Change
		refusal string
		lifts   bool
	}{
		"unchanged":             {after: withService("www", "protect: true")},
		"lifted":                {after: withService("www", ""), lifts: true},
		"removed":               {after: web, refusal: "service www has left the spec, but protect is set"},
		"another balancer":      {after: withService("www", "protect: true"), changes: []publish.Change{deletion}, refusal: "would delete load balancer shop-www"},
		"lifted and deleted":    {after: withService("www", ""), changes: []publish.Change{deletion}, refusal: "would delete", lifts: true},
		"renamed and unguarded": {after: withService("site", "renamed_from: www"), lifts: true},
		"renamed, with its record": {
			after: withService("site", "renamed_from: www, protect: true, dns: {}") + "\ndns: {example.com: {provider: hetzner}}", changes: []publish.Change{move},
		},
	} {
		t.Run(name, func(t *testing.T) {
			in := applying(t, withService("www", "protect: true"), c.after)
			in.Publication = publish.Report{Protected: []string{"www"}, Changes: c.changes}
			result := Compute(in)
			if c.refusal == "" {
				require.NoError(t, result.Err())
			} else {
				require.ErrorContains(t, result.Err(), c.refusal)
			}
			lifted := result.DescribeChanges(func(c Change) bool { return c.Kind == KindService && c.Details[0] == DetailLiftProtection })
			assert.Equal(t, c.lifts, len(lifted) > 0)
		})
	}
}

func TestADestroyHeedsAServicesProtection(t *testing.T) {
	in := applying(t, withService("www", ""), withService("www", "protect: true"))
	in.Operation, in.ProtectedInSpec, in.Desired = cluster.Destroy, in.Desired.ProtectedNames(), nil
	in.Publication.Changes = []publish.Change{{Service: "www", Kind: publish.KindBalancer, Name: "shop-www", ID: 5, Action: publish.Delete}}
	result := Compute(in)
	require.ErrorContains(t, result.Err(), "the spec sets protect on service www")
	assert.Equal(t, []publish.Deletion{{Kind: publish.KindBalancer, Name: "shop-www", ID: 5}}, result.PublicationApproval().Deletions)

	in.ProtectedInSpec, in.Publication.Protected = nil, []string{"www"}
	result = Compute(in)
	require.ErrorContains(t, result.Err(), "protect is set on service www")
}

func TestADestroyOfServersLeavesAProtectedServiceOne(t *testing.T) {
	in := applying(t, withService("www", "protect: true"), withService("www", "protect: true"))
	in.Operation, in.ProtectedServices, in.Desired, in.Applied, in.WholeCluster = cluster.Destroy, in.Desired.Services, nil, nil, false
	result := Compute(in)
	require.ErrorContains(t, result.Err(), "protect is set on service www, and this would leave it without a server")

	in.Selected = nil
	in.Selected.Add(0)
	result = Compute(in)
	require.NoError(t, result.Err())
}

func TestALikelyRenameOfAServiceIsPointedOut(t *testing.T) {
	shown := func(after string) string {
		encoded, err := json.Marshal(Compute(applying(t, withService("www", ""), after)).ChangeSet)
		require.NoError(t, err)
		return string(encoded)
	}
	assert.Contains(t, shown(withService("site", "")), "give it renamed_from: www")
	assert.NotContains(t, shown(withService("site", "renamed_from: www")), "looks like")
	assert.NotContains(t, shown(web), "looks like")
}
