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

// Plan is what a request would do. Its JSON is what scripts get.
type Plan struct {
	changeset.ChangeSet
	Operation cluster.Operation `json:"operation"`
}

// Write lists the likely renames, the changes, the tasks and the cost, and ends with what else needs attention.
func (p Plan) Write(out io.Writer) {
	writeEach(out, "Warning: ", p.LikelyRenames)
	switch {
	case len(p.Refusals) > 0:
		writeEach(out, "Cannot be done: ", p.Refusals)
		return
	case p.IsEmpty():
		fmt.Fprintf(out, "No changes to cluster %s.\n", p.Cluster)
	default:
		fmt.Fprintf(out, "Plan for cluster %s (%s):\n", p.Cluster, p.Operation)
	}
	p.writeChanges(out)
	p.writeTasks(out)
	if len(p.Kept) > 0 {
		fmt.Fprintln(out, "Kept:")
		writeBills(out, p.Kept)
	}
	p.writeHostKeys(out)
	if len(p.ChangedSecrets) > 0 {
		fmt.Fprintf(out, "Changed secrets: %s.\n", strings.Join(p.ChangedSecrets, ", "))
	}
	if !p.IsEmpty() {
		fmt.Fprintf(out, "In all: %s.\n", p.summary())
	}
	p.writeCost(out)
	writeEach(out, "Unknown: ", p.Unknown)
	isRename := func(warning string) bool { return slices.Contains(p.LikelyRenames, warning) }
	writeEach(out, "Warning: ", slices.DeleteFunc(slices.Clone(p.Warnings), isRename))
	writeEach(out, "Blocked: ", p.Blockers)
}

func writeEach(out io.Writer, lead string, lines []string) {
	for _, line := range lines {
		fmt.Fprintln(out, lead+text.Line(line, 1000))
	}
}

func (p Plan) writeChanges(out io.Writer) {
	signs := map[changeset.Action]string{changeset.Create: "+", changeset.Adopt: "+", changeset.Update: "~", changeset.Replace: "!", changeset.Delete: "-", changeset.Forget: "-"}
	for _, change := range p.Changes {
		title := "  " + signs[change.Action] + " " + text.Line(change.String(), 200)
		if change.ID != 0 && change.Action != changeset.Update {
			title += fmt.Sprintf(" (ID %d)", change.ID)
		}
		if len(change.Details) == 1 {
			writeEach(out, title+": ", change.Details)
		} else {
			fmt.Fprintln(out, title)
			writeEach(out, "      ", change.Details)
		}
	}
}

func (p Plan) writeTasks(out io.Writer) {
	if len(p.Tasks) > 0 {
		fmt.Fprintln(out, "Tasks:")
	}
	for _, task := range p.Tasks {
		line := fmt.Sprintf("  %s %s on %s", cmp.Or(task.Operation, "leave"), task.Task, text.List(task.Servers))
		fmt.Fprintln(out, strings.TrimSuffix(line+": "+task.Reason, ": "))
	}
}

// writeHostKeys lists the keys that the run would pin, so that they can be checked before it does.
func (p Plan) writeHostKeys(out io.Writer) {
	const mostShown = 20
	if len(p.NewHostKeys) == 0 {
		return
	}
	fmt.Fprintln(out, "Host keys to pin on first contact:")
	shown := p.NewHostKeys[:min(len(p.NewHostKeys), mostShown)]
	for _, key := range shown {
		line := fmt.Sprintf("%s at %s: %s", key.Server, key.Address, key.Fingerprint)
		fmt.Fprintln(out, "  "+text.Line(line, 1000))
	}
	more := len(p.NewHostKeys) - len(shown)
	if more > 0 {
		fmt.Fprintf(out, "  and %d more, which slipway plan --json lists\n", more)
	}
}

func (p Plan) summary() string {
	actions := []changeset.Action{changeset.Create, changeset.Adopt, changeset.Update, changeset.Replace, changeset.Delete, changeset.Forget}
	var parts []string
	for _, action := range actions {
		count := len(p.DescribeChanges(func(c changeset.Change) bool { return c.Action == action }))
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", count, action))
		}
	}
	steps := 0
	for _, task := range p.Tasks {
		if task.Operation != "" {
			steps += len(task.Servers)
		}
	}
	if steps > 0 {
		parts = append(parts, text.Count(steps, "task")+" to run")
	}
	if p.OutdatedCount() > 0 {
		parts = append(parts, text.Count(p.OutdatedCount(), "task")+" outdated")
	}
	return strings.Join(parts, ", ")
}

func (p Plan) writeCost(out io.Writer) {
	cost := p.Cost
	switch {
	case cost == nil:
	case cost.Before == cost.After:
		fmt.Fprintf(out, "Monthly cost: %s %s before and after, without VAT.\n", cost.Before, cost.Currency)
	default:
		fmt.Fprintf(out, "Monthly cost: %s %s before, %s %[2]s after, without VAT.\n", cost.Before, cost.Currency, cost.After)
	}
	estimate := p.Requests
	if estimate != nil && estimate.Wait > 0 {
		fmt.Fprintf(out, "Rate limit: this takes about %d requests and %d are free, so expect to wait about %s for it.\n", estimate.Needed, estimate.Available, estimate.Wait)
	}
}

func writeBills(out io.Writer, bills []changeset.BilledResource) {
	for _, bill := range bills {
		line := fmt.Sprintf("%s %s (ID %d), %s a month; %s", bill.Kind, bill.Name, bill.ID, bill.Monthly, bill.Note)
		writeEach(out, "  ", []string{strings.TrimSuffix(line, "; ")})
	}
}

func writeRemains(out io.Writer, remains *changeset.Leftovers) {
	switch {
	case remains == nil:
	case remains.Count == 0:
		fmt.Fprintln(out, "Nothing of the cluster's costs money any more.")
	default:
		fmt.Fprintf(out, "Still costing money, %s %s a month:\n", remains.Monthly, remains.Currency)
		writeBills(out, remains.Items)
		if remains.Count > len(remains.Items) {
			fmt.Fprintf(out, "  and %d more\n", remains.Count-len(remains.Items))
		}
	}
}
