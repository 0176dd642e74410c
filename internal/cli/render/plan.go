package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
)

// maxHostKeysShown limits the text. The JSON has all host keys.
const maxHostKeysShown = 20

// Plan is the result of `slipway plan`: what a request would do.
type Plan struct {
	changeset.ChangeSet
	Operation cluster.Operation `json:"operation"`
}

// Write prints the likely renames, the changes, the tasks and the cost, and ends with what else needs attention.
func (p Plan) Write(out io.Writer) {
	writeEach(out, "Warning: ", p.LikelyRenames)
	if len(p.Refusals) > 0 {
		writeEach(out, "Cannot be done: ", p.Refusals)
		return
	}

	if p.IsEmpty() {
		fmt.Fprintf(out, "No changes to cluster %s.\n", p.Cluster)
	} else {
		fmt.Fprintf(out, "Plan for cluster %s (%s):\n", p.Cluster, p.Operation)
	}
	for _, change := range p.Changes {
		writeChange(out, change)
	}
	p.writeTasks(out)
	if len(p.Kept) > 0 {
		fmt.Fprintln(out, "Kept:")
		writeBilledResources(out, p.Kept)
	}
	if len(p.PublicPorts) > 0 {
		fmt.Fprintln(out, "Open to the internet:")
		writeEach(out, "  ", p.PublicPorts)
	}
	p.writeHostKeys(out)
	p.writeChangedSecrets(out)

	if !p.IsEmpty() {
		fmt.Fprintf(out, "In all: %s.\n", p.describeTotals())
	}
	p.writeCost(out)
	p.writeRateLimit(out)

	if p.Operation == cluster.Recover {
		writeEach(out, "Not recovered: ", p.Unknown)
	} else {
		writeEach(out, "Not known: ", p.Unknown)
	}
	writeEach(out, "Warning: ", p.warningsExceptRenames())
	writeEach(out, "Blocked: ", p.Blockers)
}

func writeChange(out io.Writer, change changeset.Change) {
	title := fmt.Sprintf("  %s %s", symbolOfAction(change.Action), text.Line(change.String(), maxTitleLength))
	if change.ID != 0 && change.Action != changeset.Update {
		title += fmt.Sprintf(" (ID %d)", change.ID)
	}

	if len(change.Details) == 1 {
		writeEach(out, title+": ", change.Details)
		return
	}
	fmt.Fprintln(out, title)
	writeEach(out, "      ", change.Details)
}

func symbolOfAction(action changeset.Action) string {
	switch action {
	case changeset.Create, changeset.Adopt:
		return "+"
	case changeset.Replace:
		return "!"
	case changeset.Delete, changeset.Forget:
		return "-"
	default:
		return "~"
	}
}

func (p Plan) writeTasks(out io.Writer) {
	if len(p.Tasks) > 0 {
		fmt.Fprintln(out, "Tasks:")
	}
	for _, task := range p.Tasks {
		operation := cmp.Or(task.Operation, "leave")
		title := fmt.Sprintf("  %s %s on %s", operation, task.Task, text.List(task.Servers))
		fmt.Fprintln(out, joinNonEmpty(": ", title, task.Reason))
	}
}

func (p Plan) writeChangedSecrets(out io.Writer) {
	if len(p.ChangedSecrets) == 0 {
		return
	}
	names := strings.Join(p.ChangedSecrets, ", ")
	if p.IsEmpty() {
		fmt.Fprintf(out, "No task has to run for the secrets that differ from the last apply: %s.\n", names)
		return
	}
	fmt.Fprintf(out, "Changed secrets: %s.\n", names)
}

// writeHostKeys lists the keys that the run would pin, so that they can be checked before it does.
func (p Plan) writeHostKeys(out io.Writer) {
	if len(p.NewHostKeys) == 0 {
		return
	}

	fmt.Fprintln(out, "Host keys to pin on first contact:")
	shown := p.NewHostKeys[:min(len(p.NewHostKeys), maxHostKeysShown)]
	for _, key := range shown {
		line := fmt.Sprintf("%s at %s: %s", key.Server, key.Address, key.Fingerprint)
		fmt.Fprintln(out, "  "+text.Line(line, maxLineLength))
	}
	hidden := len(p.NewHostKeys) - len(shown)
	if hidden > 0 {
		fmt.Fprintf(out, "  and %d more, which slipway plan --json lists\n", hidden)
	}
}

// describeTotals returns a line such as "2 to create, 1 to delete, 4 tasks to run".
func (p Plan) describeTotals() string {
	changesByAction := map[changeset.Action]int{}
	for _, change := range p.Changes {
		changesByAction[change.Action]++
	}
	actions := []changeset.Action{
		changeset.Create, changeset.Adopt, changeset.Update, changeset.Replace, changeset.Delete, changeset.Forget,
	}
	var parts []string
	for _, action := range actions {
		parts = append(parts, labelledCount(changesByAction[action], "to "+string(action)))
	}

	tasksToRun := 0
	for _, task := range p.Tasks {
		if task.Operation != "" {
			tasksToRun += len(task.Servers)
		}
	}
	if tasksToRun > 0 {
		parts = append(parts, text.Count(tasksToRun, "task")+" to run")
	}
	if p.OutdatedCount() > 0 {
		parts = append(parts, text.Count(p.OutdatedCount(), "task")+" outdated")
	}
	return joinNonEmpty(", ", parts...)
}

func (p Plan) writeCost(out io.Writer) {
	cost := p.Cost
	if cost == nil {
		return
	}
	if cost.Before == cost.After {
		fmt.Fprintf(out, "Monthly cost: %s %s before and after, without VAT.\n", cost.Before, cost.Currency)
		return
	}
	fmt.Fprintf(out, "Monthly cost: %s %s before, %s %s after, without VAT.\n",
		cost.Before, cost.Currency, cost.After, cost.Currency)
}

func (p Plan) writeRateLimit(out io.Writer) {
	estimate := p.Requests
	if estimate != nil && estimate.Wait > 0 {
		fmt.Fprintf(out, "Rate limit: this takes about %d requests and %d are available, so expect to wait about %s.\n",
			estimate.Needed, estimate.Available, estimate.Wait)
	}
}

// warningsExceptRenames leaves out the warnings that Write has printed first.
func (p Plan) warningsExceptRenames() []string {
	isRename := func(warning string) bool { return slices.Contains(p.LikelyRenames, warning) }
	return slices.DeleteFunc(slices.Clone(p.Warnings), isRename)
}

func writeBilledResources(out io.Writer, resources []changeset.BilledResource) {
	var lines []string
	for _, r := range resources {
		title := fmt.Sprintf("%s %s (ID %d), %s a month", r.Kind, r.Name, r.ID, r.Monthly)
		lines = append(lines, joinNonEmpty("; ", title, r.Note))
	}
	writeEach(out, "  ", lines)
}
