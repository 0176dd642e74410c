package protocol

import (
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/facts"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// BackfillFacts records the server's current facts for the installed tasks that have none, as after a recovery or a
// correction. It must be called before SetHost stores the host of another desired state.
func (s *ServerState) BackfillFacts(steps []dag.Step) {
	if s.Host.Name == "" {
		return
	}

	for _, step := range steps {
		for _, name := range []string{step.Task, step.RenamedFrom} {
			entry := s.Find(name)
			if entry == nil || entry.Facts != "" {
				continue
			}
			if entry.State == ledger.Completed || entry.WasCompleted() {
				current := facts.Values{Task: entry.Task, Host: s.Host, PublicIP: s.PublicIP, PrivateIP: s.PrivateIP}
				entry.Facts = current.Snapshot(step.Reads)
			}
		}
	}
}
