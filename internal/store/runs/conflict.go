package runs

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/logs"
)

const idlePollInterval = time.Second

// ConflictPolicy says what a command does about an active run that does other work. At most one field is set.
//
// With neither, the operator is asked whether to supersede the run. --yes answers that question only for an abandoned
// run: one that no worker executes, and none of whose scripts is still running.
type ConflictPolicy struct {
	// Wait lets the active run end first.
	Wait bool
	// Supersede cancels the active run, and kills its scripts.
	Supersede bool
}

// errOvertaken means that a command that has waited finds another run under way after all, and has to start over.
var errOvertaken = errors.New("another run has started first")

// WaitThen calls command. If the policy is to wait, it first waits until no run is under way, and does both again if
// another run starts before the command's own.
func (l Launcher) WaitThen(ctx context.Context, command func() error) error {
	if !l.OnConflict.Wait {
		return command()
	}
	for {
		if err := l.waitUntilIdle(ctx); err != nil {
			return err
		}
		err := command()
		if !errors.Is(err, errOvertaken) {
			return err
		}
	}
}

// waitUntilIdle returns once the cluster has no active run, or one that is abandoned and so would never end. It does
// not execute the run that it waits for, because whoever interrupted that run may not want it to continue.
func (l Launcher) waitUntilIdle(ctx context.Context) error {
	isFirstPoll := true
	lastMessage := ""
	forever := wait.Backoff{Duration: idlePollInterval, Steps: math.MaxInt}
	return wait.ExponentialBackoffWithContext(ctx, forever, func(ctx context.Context) (bool, error) {
		if !isFirstPoll {
			if err := l.Cluster.Refresh(ctx); err != nil {
				return false, err
			}
		}
		isFirstPoll = false
		if l.Cluster.Active == nil {
			return true, nil
		}

		activity, err := l.describeActivity(ctx)
		if err != nil || activity == "" {
			return true, err
		}
		message := fmt.Sprintf("Waiting for %s: %s.", l.describeActiveRun(), activity)
		if message != lastMessage {
			l.Operator.Say("%s", message)
			lastMessage = message
		}
		return false, nil
	})
}

// supersede cancels the active run in favour of a launch, if that is allowed or agreed to, and waits for it to end.
func (l Launcher) supersede(ctx context.Context, launch *pendingLaunch) error {
	// This command may have executed an earlier run. Its worker must not resume this one, or make it look under way.
	l.Cluster.workers.StopChangeWorkers()

	active := l.Cluster.Active
	if !active.Control.Cancelled {
		if err := l.confirmSupersede(ctx, launch); err != nil {
			return err
		}
	}

	l.Operator.Say("Cancelling run %d.", active.Number)
	controller := Controller{Cluster: l.Cluster, Operator: l.Operator}
	if _, err := controller.Cancel(ctx); err != nil {
		return err
	}

	// A plan that was made before the cancellation may be out of date.
	if launch.Review != nil {
		launch.isPrepared = false
	}
	return l.Cluster.Refresh(ctx)
}

// confirmSupersede shows what would replace the active run, and returns nil if the run may be cancelled for it.
func (l Launcher) confirmSupersede(ctx context.Context, launch *pendingLaunch) error {
	active := l.Cluster.Active
	if launch.Request.DryRun && !active.Request.DryRun {
		return fmt.Errorf("%s is unfinished, and a dry run cancels nothing; add --wait, or see slipway status",
			l.describeActiveRun())
	}

	l.Operator.Say("Run %d, %s by %s, is unfinished. %s",
		active.Number, active.Title(), active.RequestedBy, whyNotAttach(active, launch.Launch))
	if err := l.checkMayCancel(ctx); err != nil {
		return err
	}
	if err := l.review(launch); err != nil {
		return err
	}

	l.Operator.Say("Superseding run %d kills its running scripts; what it has completed stays completed.", active.Number)
	switch {
	case l.OnConflict.Supersede:
		return nil
	case l.Operator.AssumesYes():
		// Someone may have resumed the run during the review.
		return l.checkMayCancel(ctx)
	}
	return l.Operator.Confirm(ctx, fmt.Sprintf("Supersede run %d?", active.Number))
}

func (l Launcher) review(launch *pendingLaunch) error {
	if launch.Review != nil {
		return launch.Review()
	}
	l.Operator.Say("In its place, this command would run %s.", launch.Request.Title())
	return launch.prepareOnce()
}

// whyNotAttach says, as a sentence, why a launch cannot attach to the active run.
func whyNotAttach(active *ActiveRun, launch Launch) string {
	switch {
	case active.QueryFails:
		return "Its workflow does not answer; see slipway status."
	case active.Title() != launch.Request.Title():
		return "The cluster admits one run at a time."
	case active.Nonce == launch.StaleSecretsNonce:
		return "A secret has changed since."
	case active.Desired != launch.Request.Desired:
		return "The spec or its scripts have changed since."
	}
	return "It was started with other flags."
}

// checkMayCancel protects a run that is under way. Only --supersede, or a person's answer, may cancel such a run.
func (l Launcher) checkMayCancel(ctx context.Context) error {
	if l.OnConflict.Supersede {
		return nil
	}
	activity, err := l.describeActivity(ctx)
	if err != nil {
		return err
	}

	isAbandoned := activity == ""
	willAskPerson := !l.Operator.AssumesYes() && l.Operator.IsInteractive()
	switch {
	case isAbandoned:
		return nil
	case l.OnConflict.Wait:
		return errOvertaken
	case willAskPerson:
		l.Operator.Say("At this moment, %s.", activity)
		return nil
	}
	return fmt.Errorf("nothing was done: %s holds the cluster, and %s, so --yes does not cancel it\n"+
		"  To queue behind it:                 add --wait\n"+
		"  To cancel it and kill its scripts:  add --supersede", l.describeActiveRun(), activity)
}

func (l Launcher) describeActiveRun() string {
	run := l.Cluster.Active
	return fmt.Sprintf("run %d (%s by %s, started %s)",
		run.Number, run.Title(), run.RequestedBy, l.Operator.FormatTime(run.StartedAt))
}

// describeActivity says what is executing the active run, or else which of its scripts is still running. It returns ""
// for an abandoned run.
func (l Launcher) describeActivity(ctx context.Context) (string, error) {
	c := l.Cluster
	worker := c.workers.DescribeRunWorker(c.Name())
	if worker != "" {
		return worker + " is carrying it out", nil
	}

	names, err := c.participants(ctx, c.Active.Request)
	if err != nil {
		return "", err
	}
	servers, _, err := c.QueryServers(ctx, names, protocol.StatusFilter{})
	if err != nil {
		return "", err
	}
	channel, err := logs.NewChannel(c.client, c.Name())
	if err != nil {
		return "", err
	}
	defer channel.Close(ctx)

	for _, server := range servers {
		script := describeRunningScript(ctx, channel, server)
		if script != "" {
			return script, ctx.Err()
		}
	}
	return "", nil
}

// describeRunningScript names a script that is running on a server, or returns "". It asks the host, because the
// ledger does not learn of a script's end while no worker executes the run.
func describeRunningScript(ctx context.Context, channel *logs.Channel, server protocol.ServerState) string {
	for _, entry := range server.Entries {
		if entry.Last.State != ledger.Running {
			continue
		}
		task, err := channel.RunningTask(ctx, server, entry)
		if err != nil {
			// Unknown is not absent: the run does not count as abandoned.
			return fmt.Sprintf("%s may still be running on %s (%s)", entry.Task, server.Name, failure.Message(err))
		}
		if task != "" {
			return fmt.Sprintf("%s is running on %s", task, server.Name)
		}
	}
	return ""
}
