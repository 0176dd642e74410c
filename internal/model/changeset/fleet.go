package changeset

import (
	"cmp"

	"github.com/slipway/slipway/internal/model/desired"
)

// fleet tells of servers that start or stop draining, and keeps a plan from dropping a machine that has enrolled.
func (b *builder) fleet() {
	planned := map[string]bool{}
	for i, server := range b.Desired.Servers {
		planned[server.Name], planned[server.RenamedFrom] = !server.AwaitsEnrollment(), !server.AwaitsEnrollment()
		change := (Change{Action: Update, Kind: KindHost, Name: server.Name})
		switch {
		case server.AwaitsEnrollment() && b.Records[i].Address == "" && b.WholeCluster:
			b.warn("%s has yet to phone home, and is left out", server.Name)
		case !b.Selected.Has(i) || server.IsDraining() == b.Records[i].Drained:
		case server.IsDraining():
			change.Details = []string{"unpublish and drain it"}
			b.change(change)
		default:
			change.Details = []string{"put it back in service"}
			b.change(change)
		}
	}
	members := map[string]bool{}
	for _, member := range b.State.Roster {
		members[member.Name] = true
	}
	for _, server := range cmp.Or(b.Applied, &desired.Cluster{}).Servers {
		if _, listed := planned[server.Name]; server.Enrolled && members[server.Name] && !planned[server.Name] && (listed || server.Template != "") {
			b.refuse("%s has enrolled, and this plan lacks it; make a new plan from a spec with its enrollment section, or run slipway node remove %[1]s", server.Name)
		}
	}
}
