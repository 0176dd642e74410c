package outputs

import (
	"fmt"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
)

// Missing is an output that a task reads, and that the state does not have.
type Missing struct {
	Name string
	// Producer is the entry of the task that should have written the output, and Written names those that it has.
	Producer ledger.Entry
	Written  []string
	// HasUpdateScript is true if the producer has an update.sh. It matters only for a lost output.
	HasUpdateScript bool
}

// IsLost reports whether the producer was adopted or recovered, so that it may have written the output without this
// state seeing it. A name that is close to that of another output is taken for a misspelling instead.
func (m Missing) IsLost() bool {
	_, looksLikeTypo := text.Nearest(m.Name, m.Written)
	return m.Producer.IsAdopted() && !looksLikeTypo
}

// Explain says why the output is missing on the producer's servers, and what to do about it.
func (m Missing) Explain(servers ...string) string {
	place := m.Producer.Task + " on " + text.List(servers)
	if !m.IsLost() {
		return fmt.Sprintf("%s has written no output %q%s", place, m.Name, text.Suggest(m.Name, m.Written))
	}

	arguments := m.Producer.Task + " --server " + servers[0]
	if len(servers) > 1 {
		arguments = m.Producer.Task + " --server NAME for each"
	}
	problem := fmt.Sprintf("this state lacks the output %s of %s, whose install it has not seen", m.Name, place)
	update := "run slipway task update " + arguments + ", then slipway apply"

	// An update that has run since, and has not written the output, would not write it the next time either.
	wasUpdated := m.Producer.Last.Operation == op.Update && m.Producer.Last.State == ledger.Completed
	if m.HasUpdateScript && !wasUpdated {
		return problem + "; " + update
	}

	edit := "add an update.sh that writes the output"
	if m.HasUpdateScript {
		edit = "have its update.sh write the output"
	}
	const lastResort = "The other way, slipway task reinstall, runs install.sh again and can destroy data"
	return fmt.Sprintf("%s; %s, %s. %s", problem, edit, update, lastResort)
}
