package protocol

import (
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/model/task/facts"
	"github.com/slipway/slipway/internal/model/task/ledger"
)

// BackfillFacts gives the installed tasks that have no facts on record those that the server has had so far,
// as after a recovery or a correction. It must come before the server takes on another plan's host.
func (s *ServerState) BackfillFacts(steps []dag.Step) {
	if s.Host.Name == "" {
		return
	}
	for _, step := range steps {
		for _, name := range []string{step.Task, step.RenamedFrom} {
			entry := s.Find(name)
			if entry == nil || entry.Facts != "" || entry.State != ledger.Completed && !entry.WasCompleted() {
				continue
			}
			former := facts.Values{Task: entry.Task, Host: s.Host, PublicIP: s.PublicIP, PrivateIP: s.PrivateIP}
			entry.Facts = former.Snapshot(step.Reads)
		}
	}
}
