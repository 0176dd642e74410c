package workfolder

import (
	"fmt"
	"time"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/op"
)

// overdueAfter is how long past its timeouts an attempt may lack an exit marker before its host counts as hung.
const overdueAfter = 5 * time.Minute

// Attempt is what a work folder is built for: one operation on one task on one server.
type Attempt struct {
	ID string
	Op op.Op
	// TaskName is the task's present name. Task may be from an earlier desired state, and have a former one.
	TaskName string
	Task     *desired.Task

	Cluster   string
	Server    string
	PublicIP  string
	PrivateIP string

	// Keep leaves the work folder on the host after a success.
	Keep bool
	// Debug traces shell scripts with -x.
	Debug bool
	// ChecksMarker makes the host refuse an install whose task has a completion marker, unless Repeat is set.
	ChecksMarker bool
	Repeat       bool
	// Installed is true if the ledger has the task as completed.
	Installed bool
}

// Guard returns the task's guard, which only applies to an install or an update.
func (a Attempt) Guard() desired.Guard {
	if !a.Op.IsInstallOrUpdate() {
		return desired.Guard{}
	}
	return a.Task.Guard
}

// MaxDuration returns how long a worker waits for the attempt to end.
func (a Attempt) MaxDuration() time.Duration {
	total := a.Task.Timeout + a.Task.RebootTimeout
	guard := a.Guard()
	if !guard.IsZero() {
		// A rollback gets the same timeout as the script.
		total += guard.HealthTimeout + guard.ConfirmTimeout + a.Task.Timeout
	}
	return time.Duration(total) + overdueAfter
}

// FilesToFetch returns the paths of the files that the host collects after a success.
func (a Attempt) FilesToFetch() []string {
	if a.Op.Uninstalls() {
		return nil
	}
	return a.Task.Fetch
}

// IsChange reports whether the attempt changes a task that is installed. If it fails, the task's completion marker
// stays and says that the change is incomplete, so that a recovery learns of the failure.
func (a Attempt) IsChange() bool {
	isRepeatedInstall := a.Op == op.Install && a.Repeat && a.Task.OnChange == op.Install
	return a.Op == op.Update || isRepeatedInstall
}

// MarkerLine returns the content of a completion marker, which is a stored format.
func MarkerLine(attemptID string, content digest.Digest) string {
	return fmt.Sprintf("v1 %s %s", attemptID, content)
}

// markerAction is what the host does to a task's completion marker. The words are in work folders on hosts.
type markerAction string

const (
	keepMarker markerAction = "keep"
	// refuseIfMarked ends the attempt before its script if the marker exists.
	refuseIfMarked markerAction = "check"
	// markIncomplete makes an existing marker say that a change is incomplete.
	markIncomplete markerAction = "spoil"
	writeMarker    markerAction = "set"
	// rewriteMarker writes the marker only if it exists.
	rewriteMarker markerAction = "refresh"
	removeMarker  markerAction = "clear"
)

type markerActions struct{ onStart, onSuccess, onFailure markerAction }

func (a Attempt) markerActions() markerActions {
	switch a.Op {
	case op.Install:
		actions := markerActions{onStart: markIncomplete, onSuccess: writeMarker, onFailure: removeMarker}
		if a.ChecksMarker && !a.Repeat {
			actions.onStart = refuseIfMarked
		}
		if a.IsChange() {
			actions.onFailure = keepMarker
		}
		return actions
	case op.Update:
		// An update does not install a task, so it creates a marker only for one that the ledger has as installed.
		actions := markerActions{onStart: markIncomplete, onSuccess: rewriteMarker, onFailure: keepMarker}
		if a.Installed {
			actions.onSuccess = writeMarker
		}
		return actions
	case op.Reinstall:
		return markerActions{onStart: markIncomplete, onSuccess: removeMarker, onFailure: removeMarker}
	case op.Delete:
		return markerActions{onStart: markIncomplete, onSuccess: removeMarker, onFailure: keepMarker}
	default:
		return markerActions{onStart: keepMarker, onSuccess: keepMarker, onFailure: keepMarker}
	}
}
