package starter

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/logs"
)

// queueFlags say what a command does about an unfinished run that has other work.
type queueFlags struct{ wait, supersede bool }

// runCommands are the commands that start a run.
func runCommands() []string {
	return []string{
		"apply", "task", "converge", "destroy", "image build", "image prune", "etcd restore", "fip assign", "fip unassign",
		"node cordon", "node uncordon", "node drain", "node reboot", "node replace", "node remove", "node install",
		"state set", "state reset", "state adopt", "state recover",
	}
}

func (a *app) addQueueFlags(root *cobra.Command) {
	for _, path := range runCommands() {
		command, _, _ := root.Find(strings.Fields(path)) // A test checks that each exists.
		flags := command.Flags()
		flags.BoolVar(&a.queue.wait, "wait", false, "if a run is under way, wait for its end and then plan afresh")
		flags.BoolVar(&a.queue.supersede, "supersede", false, "cancel a run that does other work, and kill its scripts")
	}
}

func (f queueFlags) check() error {
	if f.wait && f.supersede {
		return usagef("--wait lets an unfinished run end, and --supersede cancels it; give only one of them")
	}
	return nil
}

// overtakenError means that a command with --wait has met another run after all, and has to start over.
type overtakenError struct{}

func (overtakenError) Error() string { return "another run has started first" }

// inTurn calls do at once or, with --wait, when no run is under way.
func (t *target) inTurn(ctx context.Context, do func(*target) error) error {
	for t.queue.wait {
		if err := t.awaitTurn(ctx); err != nil {
			return err
		}
		err := do(t)
		if !errors.Is(err, overtakenError{}) {
			return err
		}
	}
	return do(t)
}

// awaitTurn does not carry out the run that it waits for: whoever interrupted that may not want it to go on.
// So it also returns once such a run has no script running, since it would never end.
func (t *target) awaitTurn(ctx context.Context) error {
	told := ""
	for t.active != nil {
		activity, err := t.activeWork(ctx)
		if err != nil || activity == "" {
			return err
		}
		message := fmt.Sprintf("Waiting for %s: %s.", t.describeActive(), activity)
		if message != told {
			t.say("%s", message)
			told = message
		}
		if err := sleep(ctx, time.Second); err != nil {
			return err
		}
		if err := t.refresh(ctx); err != nil {
			return err
		}
	}
	return nil
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}

func (t *target) describeActive() string {
	run := t.active.Progress
	return fmt.Sprintf("run %d (%s by %s, started %s)", run.Number, run.Title(), run.RequestedBy, render.Timestamp(run.StartedAt))
}

// activeWork says who is carrying out the unfinished run, or which of its scripts is running.
// It is empty for a run that has been abandoned.
func (t *target) activeWork(ctx context.Context) (string, error) {
	driver := t.session.Driver(t.state.Cluster)
	if driver != "" {
		return driver + " is carrying it out", nil
	}
	names, err := t.participants(ctx, t.active.Request)
	if err != nil {
		return "", err
	}
	servers, _, err := t.answeringServers(ctx, names, protocol.StatusFilter{})
	if err != nil {
		return "", err
	}
	channel, err := logs.NewChannel(t.session, t.state.Cluster)
	if err != nil {
		return "", err
	}
	defer channel.Close(ctx)
	for _, server := range servers {
		script := runningScript(ctx, channel, server)
		if script != "" {
			return script, ctx.Err()
		}
	}
	return "", nil
}

// runningScript asks the host, because the ledger does not learn of a script's end while nothing carries out its run.
func runningScript(ctx context.Context, channel *logs.Channel, server protocol.ServerState) string {
	for _, entry := range server.Entries {
		if entry.Last.State != ledger.Running {
			continue
		}
		task, err := channel.RunningTask(ctx, server, entry)
		if err != nil {
			return fmt.Sprintf("%s may still be running on %s (%s)", entry.Task, server.Name, failure.Message(err))
		}
		if task != "" {
			return fmt.Sprintf("%s is running on %s", task, server.Name)
		}
	}
	return ""
}

// supersede cancels the unfinished run, if that is allowed or agreed to. review shows what would be done in its place.
func (t *target) supersede(ctx context.Context, request protocol.Request, review func() error) error {
	// This command may have carried out an earlier run. It must not take this one along, or count as its driver.
	t.session.StopChanges()
	if !t.active.Progress.Control.Cancelled {
		if err := t.agreeToSupersede(ctx, request, review); err != nil {
			return err
		}
	}
	t.say("Cancelling run %d.", t.active.Progress.Number)
	if _, err := t.cancelActive(ctx); err != nil {
		return err
	}
	return t.refresh(ctx)
}

func (t *target) agreeToSupersede(ctx context.Context, request protocol.Request, review func() error) error {
	run := t.active.Progress
	if request.DryRun && !t.active.DryRun {
		return fmt.Errorf("%s is unfinished, and a dry run cancels nothing; add --wait, or see slipway status", t.describeActive())
	}
	t.say("Run %d, %s by %s, is unfinished. %s", run.Number, run.Title(), run.RequestedBy, t.difference(request))
	if err := t.spareActive(ctx); err != nil {
		return err
	}
	if err := review(); err != nil {
		return err
	}
	t.say("Superseding run %d kills its running scripts; what it has completed stays completed.", run.Number)
	switch {
	case t.queue.supersede:
		return nil
	case t.yes:
		// Someone may have picked the run up during the review.
		return t.spareActive(ctx)
	}
	return t.confirm(ctx, fmt.Sprintf("Supersede run %d?", run.Number))
}

func (t *target) difference(request protocol.Request) string {
	run := t.active.Progress
	switch {
	case t.activeUnanswered:
		return "Its workflow does not answer; see slipway status."
	case run.Title() != request.Title():
		return "The cluster admits one run at a time."
	case run.Nonce == t.staleSecrets:
		return "A secret has changed since."
	case run.Desired != request.Desired:
		return "The spec or its scripts have changed since."
	}
	return "It was started with other flags."
}

// spareActive refuses to cancel a run that is under way, unless --supersede is given or a person is there to ask.
func (t *target) spareActive(ctx context.Context) error {
	if t.queue.supersede {
		return nil
	}
	activity, err := t.activeWork(ctx)
	switch {
	case err != nil || activity == "":
		return err
	case t.queue.wait:
		return overtakenError{}
	case !t.yes && t.interactive():
		t.say("At this moment, %s.", activity)
		return nil
	}
	return fmt.Errorf("nothing was done: %s holds the cluster, and %s, so --yes does not cancel it\n"+
		"  To queue behind it:                 add --wait\n"+
		"  To cancel it and kill its scripts:  add --supersede", t.describeActive(), activity)
}
