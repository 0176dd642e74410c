package hetznerapi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"github.com/slipway/slipway/internal/protocol/failure"
)

// Actions are the states of the actions of one request. Hetzner runs them in parallel, and each can fail alone.
type Actions []*hcloud.Action

// HaveEnded reports whether there is nothing left to wait for. If a resource could not be created, the actions that
// were to follow do not count.
func (a Actions) HaveEnded() bool {
	return len(a.withStatus(hcloud.ActionStatusRunning)) == 0 || a.HasCreateFailed()
}

// RunningCommand returns the command of an action that is still running, or "" if none is.
func (a Actions) RunningCommand() string {
	running := a.withStatus(hcloud.ActionStatusRunning)
	if len(running) == 0 {
		return ""
	}
	return running[0].Command
}

// HasCreateFailed reports whether the action that creates a server or a volume has failed.
func (a Actions) HasCreateFailed() bool {
	isCreate := func(action *hcloud.Action) bool {
		return action.Command == "create_server" || action.Command == "create_volume"
	}
	return slices.ContainsFunc(a.withStatus(hcloud.ActionStatusError), isCreate)
}

// IsSoldOut reports whether an action has failed for lack of capacity.
func (a Actions) IsSoldOut() bool {
	return slices.ContainsFunc(a, func(action *hcloud.Action) bool {
		return IsSoldOut(hcloud.Error{Code: hcloud.ErrorCode(action.ErrorCode)})
	})
}

// Failures describes all actions that have failed. It is empty if none has.
func (a Actions) Failures() string {
	var failures []string
	for _, action := range a.withStatus(hcloud.ActionStatusError) {
		description := fmt.Sprintf("%s failed: %s (%s)", action.Command, action.ErrorMessage, action.ErrorCode)
		failures = append(failures, description)
	}
	return strings.Join(failures, ", and ")
}

// Err returns nil if all actions have succeeded, and failure.NotReady if some still run. If any has failed, it returns
// failure.Permanent, or failure.Transient if all that have failed are worth another try.
func (a Actions) Err() error {
	failed := a.withStatus(hcloud.ActionStatusError)
	switch {
	case slices.ContainsFunc(failed, isFinalFailure):
		return failure.Permanent.Errorf("%s", a.Failures())
	case len(failed) > 0:
		return failure.Transient.Errorf("%s", a.Failures())
	case !a.HaveEnded():
		return failure.NotReady.Errorf("%s is still running", a.RunningCommand())
	default:
		return nil
	}
}

func isFinalFailure(action *hcloud.Action) bool {
	// These can be ordered again without harm, whatever has gone wrong.
	repeatable := []string{"apply_firewall", "remove_firewall", "attach_to_network", "detach_from_network"}
	if slices.Contains(repeatable, action.Command) {
		return false
	}

	// Hetzner often gives the code unknown_error, and names the cause only in the message.
	reason := strings.ToLower(action.ErrorCode + " " + action.ErrorMessage)
	isMentioned := func(cause string) bool { return strings.Contains(reason, cause) }
	return !slices.ContainsFunc([]string{"locked", "conflict", "timeout", "timed out"}, isMentioned)
}

func (a Actions) withStatus(status hcloud.ActionStatus) Actions {
	return slices.DeleteFunc(slices.Clone(a), func(action *hcloud.Action) bool { return action.Status != status })
}
