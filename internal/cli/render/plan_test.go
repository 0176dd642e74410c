package render

import (
	"testing"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
)

const euro inventory.Money = 1_000_000

func TestPlan(t *testing.T) {
	tests := map[string]struct {
		changes changeset.ChangeSet
		want    string
	}{
		"an empty plan still shows the cost": {
			changes: changeset.ChangeSet{Cost: &changeset.Cost{Currency: "EUR", Before: 4 * euro, After: 4 * euro}},
			want: `
No changes to cluster shop.
Monthly cost: 4.00 EUR before and after, without VAT.
`,
		},
		"a changed secret does not contradict an empty plan": {
			changes: changeset.ChangeSet{ChangedSecrets: []string{"DSN"}},
			want: `
No changes to cluster shop.
No task has to run for the secrets that differ from the last apply: DSN.
`,
		},
		"what is open to the internet follows the changes": {
			changes: changeset.ChangeSet{
				Changes:     []changeset.Change{{Action: changeset.Create, Kind: inventory.KindServer, Name: "shop-a"}},
				PublicPorts: []string{"a: tcp 22 from anywhere"},
			},
			want: `
Plan for cluster shop (apply):
  + create server shop-a
Open to the internet:
  a: tcp 22 from anywhere
In all: 1 to create.
`,
		},
		"a refusal hides the changes, but not a likely rename": {
			changes: changeset.ChangeSet{
				Changes:       []changeset.Change{{Action: changeset.Create}},
				LikelyRenames: []string{"use renamed_from"},
				Refusals:      []string{"db is protected"},
			},
			want: `
Warning: use renamed_from
Cannot be done: db is protected
`,
		},
		"a full plan": {
			changes: changeset.ChangeSet{
				Changes: []changeset.Change{
					{Action: changeset.Create, Kind: "server", Name: "a", Details: []string{"cx23"}},
					{Action: changeset.Update, Kind: "server", Name: "b", ID: 2, Details: []string{"resize", "protect"}},
					{Action: changeset.Replace, Kind: "server", Name: "c", ID: 3},
					{Action: changeset.Delete, Kind: "volume", Name: "d", ID: 4},
				},
				Tasks: []changeset.TaskChange{
					{Task: "os", Operation: "install", Servers: []string{"a", "c"}},
					{Task: "app", Reason: "it has no update.sh", Servers: []string{"b"}},
				},
				Kept: []changeset.BilledResource{
					{Kind: "volume", Name: "e", ID: 5, Monthly: euro, Note: "protected"},
				},
				NewHostKeys:    []changeset.HostKey{{Server: "nas", Address: "nas.test:22", Fingerprint: "SHA256:x"}},
				ChangedSecrets: []string{"DSN"},
				Cost:           &changeset.Cost{Currency: "EUR", Before: 4 * euro, After: 8 * euro},
				Requests:       &changeset.RequestEstimate{Needed: 90, Available: 30, Wait: text.Duration(time.Minute)},
				LikelyRenames:  []string{"use renamed_from"},
				Warnings:       []string{"use renamed_from", "a has no firewall"},
				Blockers:       []string{"the network is in use"},
			},
			want: `
Warning: use renamed_from
Plan for cluster shop (apply):
  + create server a: cx23
  ~ change server b
      resize
      protect
  ! replace server c (ID 3)
  - delete volume d (ID 4)
Tasks:
  install os on a, c
  leave app on b: it has no update.sh
Kept:
  volume e (ID 5), 1.00 a month; protected
Host keys to pin on first contact:
  nas at nas.test:22: SHA256:x
Changed secrets: DSN.
In all: 1 to create, 1 to change, 1 to replace, 1 to delete, 2 tasks to run, 1 task outdated.
Monthly cost: 4.00 EUR before, 8.00 EUR after, without VAT.
Rate limit: this takes about 90 requests and 30 are available, so expect to wait about 1m.
Warning: a has no firewall
Blocked: the network is in use
`,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			test.changes.Cluster = "shop"
			assertOutput(t, test.want, Plan{ChangeSet: test.changes, Operation: cluster.Apply})
		})
	}
}
