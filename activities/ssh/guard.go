package ssh

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/taskdir"
)

// guard is the task's, if this operation has one.
func (e *execution) guard() desired.Guard {
	if !e.Op.IsInstallOrUpdate() {
		return desired.Guard{}
	}
	return e.task.Guard
}

// guardTime is the longest that a guard can add to an attempt.
func (e *execution) guardTime() time.Duration {
	guard := e.guard()
	if !guard.IsZero() {
		return time.Duration(guard.HealthTimeout + guard.ConfirmTimeout + e.task.Timeout)
	}
	return 0
}

// confirm tells the host that it can still be reached, as soon as the attempt asks.
func (a *activities) confirm(ctx context.Context, e *execution) {
	for ctx.Err() == nil {
		answer, err := askGuard(ctx, a.shell, e.Target, e.ID, "await")
		if err != nil {
			pauseAfterOutage(ctx)
		} else if answer == "told" {
			a.guards.remove(e)
			return
		}
	}
}

// attendGuarded is attend, and confirms the attempt meanwhile if it has a guard that waits for that.
// If this is interrupted, the attempt stays among the worker's guards until the deadline of ctx.
func (a *activities) attendGuarded(ctx context.Context, e *execution, script string, files []taskdir.File) (ledger.Outcome, error) {
	if e.guard().ConfirmTimeout == 0 {
		return a.attend(ctx, e, script, files)
	}
	deadline, _ := ctx.Deadline()
	a.guards.add(a.shell, e, deadline)
	go a.confirm(ctx, e)
	outcome, err := a.attend(ctx, e, script, files)
	if err == nil {
		a.guards.remove(e)
	}
	return outcome, err
}

func (w *workFolder) guardSettings() string {
	guard, flag := w.guard(), map[bool]string{true: "yes"}
	return fmt.Sprintf("guarded=%s undo_failure=%s health_timeout=%.0f confirm_wait=%d\n", flag[!guard.IsZero()], flag[guard.RollbackOnFailure],
		math.Ceil(time.Duration(guard.HealthTimeout).Seconds()), (time.Duration(guard.ConfirmTimeout).Milliseconds()+99)/100)
}

// guardPhases has the environment become the health check or the rollback, when it is asked to.
func (w *workFolder) guardPhases() string {
	guard := w.guard()
	if guard.IsZero() {
		return ""
	}
	check := make([]string, len(guard.HealthCheck))
	for i, word := range guard.HealthCheck {
		check[i] = text.ShellQuote(word)
	}
	phases := fmt.Sprintf("case $2 in\nhealth) cd \"$1/%s\" && exec %s; exit;;\nrollback)\n", partFolder(len(w.commands)), strings.Join(check, " "))
	for _, command := range slices.Backward(w.rollbacks) {
		phases += "(" + command + ") || exit\n"
	}
	return phases + "exit;;\nesac\n"
}
