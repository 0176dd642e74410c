package runner

import (
	"strings"

	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
)

// AttachCommand returns the command with which an operator attaches to an unfinished run. Only an apply or a destroy is
// safe to repeat. Any other operation would be done twice if the run had ended meanwhile.
func AttachCommand(request protocol.Request) string {
	if request.Operation == cluster.Apply || request.Operation == cluster.Destroy {
		return "slipway " + string(request.Operation) + ", with the same flags"
	}
	return "slipway resume --cluster " + request.Cluster
}

// hintAfterSuccess returns the usual next step after a run. The first case that matches wins.
func hintAfterSuccess(request protocol.Request, result render.Result) string {
	switch {
	case request.Operation == cluster.Destroy && request.SelectsAll():
		return "slipway apply would build the cluster afresh"
	case request.Operation == cluster.Converge:
		return "slipway status"
	case request.Operation == cluster.Adopt:
		return "slipway sync --confirm, to complete the tasks that probe ready; then slipway plan"
	case request.Operation == cluster.Recover:
		return "slipway status, then slipway plan"
	case request.Operation == cluster.BuildImage:
		return "name the image in a class, pool or server, and run slipway plan"
	case request.Operation == cluster.PruneImages:
		return "slipway image list"
	case request.Operation == cluster.Node, request.Operation == cluster.Restore:
		return "slipway node list"
	case len(result.SpecEdits) > 0:
		return "edit the spec, or the next apply creates the server again"
	case request.Operation == cluster.MoveFloatingIP:
		return "slipway fip list"
	case result.Totals.Outdated > 0:
		return "slipway apply, which updates the outdated tasks or says why it cannot"
	case request.Correction.State == ledger.Pending, strings.HasPrefix(request.Detail, string(op.Reinstall)):
		return "slipway apply, to install what is now pending"
	case strings.HasPrefix(request.Detail, string(op.Delete)):
		return "take it out of the spec if it is still there, or the next apply installs it again"
	}
	return "slipway status, or slipway logs"
}

func hintAfterFailedServers(operation cluster.Operation) string {
	switch {
	case operation == cluster.Apply:
		return "fix the cause and run slipway apply again; completed tasks are skipped"
	case operation.HasChangeSet():
		return "fix the cause and run the command again"
	}
	// Without a plan, the command would repeat its work on the servers that have succeeded.
	return "fix the cause and run the command again, with --server for those that failed"
}
