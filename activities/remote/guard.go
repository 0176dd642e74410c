package remote

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/slipway/slipway/internal/plan"
	"github.com/slipway/slipway/internal/text"
)

// guard is the task's, if this operation has one.
func (e *execution) guard() plan.Guard {
	if !e.Op.Delivers() {
		return plan.Guard{}
	}
	return e.task.Guard
}

// guardTime is the longest that a guard can add to an attempt.
func (e *execution) guardTime() time.Duration {
	if guard := e.guard(); !guard.IsZero() {
		return time.Duration(guard.HealthTimeout + guard.Confirm + e.task.Timeout)
	}
	return 0
}

// confirm tells the host that it can still be reached, as soon as the attempt asks. Only a new
// connection shows that: an old one outlasts a broken sshd, a lost key and most firewall rules.
func (a *activities) confirm(ctx context.Context, e *execution) {
	ask := func(what string) (string, error) {
		r, err := a.shell.ask(ctx, e.Target, invocation{script: "confirm.sh", inDir: true, args: []string{e.ID, what}})
		return strings.Join(r.words, " "), err
	}
	for ctx.Err() == nil {
		answer, err := ask("await")
		if answer == "wanted" {
			a.shell.pool.Forget(e.Target)
			if _, err = ask("confirm"); err == nil {
				return
			}
		}
		if err != nil {
			select {
			case <-ctx.Done():
			case <-time.After(2 * time.Second):
			}
		}
	}
}

func (w *workFolder) guardSettings() string {
	guard, flag := w.guard(), map[bool]string{true: "yes"}
	return fmt.Sprintf("guarded=%s undo_failure=%s health_timeout=%.0f confirm_wait=%d\n", flag[!guard.IsZero()], flag[guard.OnFailure],
		math.Ceil(time.Duration(guard.HealthTimeout).Seconds()), (time.Duration(guard.Confirm).Milliseconds()+99)/100)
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
