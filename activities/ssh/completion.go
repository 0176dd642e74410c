package ssh

import (
	"fmt"
	"strings"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
)

// completion is the line in a task's on-host marker, a stored format.
func completion(attemptID string, content digest.Digest) string {
	return fmt.Sprintf("v1 %s %s", attemptID, content)
}

// markerSettings tell the host what an attempt does to its task's completion marker.
func (e *execution) markerSettings() string {
	onStart, onSuccess, onFailure := "spoil", "keep", "keep"
	switch e.Op {
	case op.Install:
		onSuccess = "set"
		if !e.staysMarked() {
			onFailure = "clear"
		}
		if e.ChecksMarker && !e.Repeat {
			onStart = "check"
		}
	case op.Update:
		onSuccess = "refresh"
		if e.Installed {
			onSuccess = "set"
		}
	case op.Reinstall:
		onSuccess, onFailure = "clear", "clear"
	case op.Delete:
		onSuccess = "clear"
	default:
		onStart = "keep"
	}
	var out strings.Builder
	fmt.Fprintf(&out, "on_start=%s on_success=%s on_failure=%s\n", onStart, onSuccess, onFailure)
	fmt.Fprintf(&out, "task=%s\n", text.ShellQuote(e.Task))
	fmt.Fprintf(&out, "spellings=%s former=%s\n", spellings(e.Task), spellings(e.task.RenamedFrom))
	fmt.Fprintf(&out, "completion=%s\n", text.ShellQuote(completion(e.ID, e.task.Content)))
	fmt.Fprintf(&out, "incomplete=%s\n", text.ShellQuote(completion(e.ID, ledger.IncompleteContent)))
	return out.String()
}

// staysMarked reports whether a failure is a failed change, which a recovery must learn of from the marker.
func (e *execution) staysMarked() bool {
	return e.Op == op.Update || e.Op == op.Install && e.Repeat && e.task.OnChange == op.Install
}

// spellings returns a quoted shell pattern for a task's name, in which - and _ are alike.
func spellings(task string) string {
	return text.ShellQuote(strings.NewReplacer("-", "[-_]", "_", "[-_]").Replace(task))
}
