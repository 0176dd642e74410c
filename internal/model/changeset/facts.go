package changeset

import (
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/facts"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// Facts say what a plan's tasks read of their surroundings.
type Facts struct {
	// Reads goes by the indexes of the plan's tasks. It is nil if inputs are not compared.
	Reads [][]string
	// Servers is the plan's facts.HashServers.
	Servers digest.Digest
}

// changedFacts returns the facts that a task on server i has read, and that the request would change.
func (b *builder) changedFacts(i, index int, entry ledger.Entry) []string {
	if b.Facts.Reads == nil {
		return nil
	}
	task, reads, known := &b.Desired.Tasks[index], b.Facts.Reads[index], &b.Records[i]
	// The server's workflow assumes the same of an entry without facts.
	if entry.Facts == "" && known.Host.Name != "" {
		former := facts.Values{Task: entry.Task, Host: known.Host, PublicIP: known.PublicIP, PrivateIP: known.PrivateIP}
		entry.Facts = former.Snapshot(reads)
	}
	now := facts.Values{
		Task: task.Name, Profile: task.Profile, ParamTypes: facts.HashParamTypes(task),
		Servers: b.Facts.Servers, Host: b.Desired.Servers[i].Host,
	}
	now.PublicIP, now.PrivateIP = b.addresses(i)
	return ledger.ChangedFacts(dag.Step{Work: task.Work}, entry, now.Snapshot(reads))
}

// addresses returns those that a server which is not replaced will have.
func (b *builder) addresses(i int) (public, private string) {
	host, machine, network := &b.Desired.Servers[i].Host, b.machines[i], b.orders[i].Network
	switch {
	case host.Hetzner == nil:
		return host.Address, host.PrivateAddress
	case machine == nil:
		return b.Records[i].PublicIP, b.Records[i].PrivateIP
	case network.Name != "" && !machine.AddressIn(network.ID).IsValid():
		return machine.IPv4, "one that it has yet to get"
	}
	return machine.IPv4, machine.PrivateIP(network.ID)
}
