package run

import (
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// sharedResources carries out the change set's steps on the Hetzner resources that belong to no one server, such as the
// network, the firewalls and the SSH keys. The steps form one list: the setup steps, which come before the servers'
// work, and then the removal steps, which come after it.
type sharedResources struct {
	info    *runInfo
	status  *status
	control *control
	servers *servers

	progress  *protocol.StepProgress
	leftovers **changeset.Leftovers
}

// setUpNext takes the next setup step, or reports that none is left.
func (s *sharedResources) setUpNext(ctx workflow.Context) (done bool, err error) {
	if s.progress.Step == s.info.plan.SetupSteps {
		return true, nil
	}

	resource, err := s.applyNextStep(ctx)
	if err != nil {
		return false, s.recordAfterFailure(ctx, err)
	}
	// The steps of a recovery only relabel what exists.
	if s.info.request.Operation != cluster.Recover {
		s.info.plan.Resources.Put(resource)
	}
	return false, nil
}

// recordAfterFailure records what the steps before a failed one have created, so that it is not forgotten.
// It returns the step's error, unless the recording fails too.
func (s *sharedResources) recordAfterFailure(ctx workflow.Context, stepErr error) error {
	// The count includes the step that failed.
	if s.progress.Step <= 1 {
		return stepErr
	}
	if err := s.record(ctx); err != nil {
		return err
	}
	return stepErr
}

// record stores the shared resources in the cluster's state. It also binds the cluster to its Hetzner project, which by
// now holds something to recognise it by.
func (s *sharedResources) record(ctx workflow.Context) error {
	plan := s.info.plan
	operation := s.info.request.Operation
	if plan.TokenHash == "" || !operation.WorksFromDesired() {
		return nil
	}

	change := cluster.Change{
		Project: &cluster.HetznerProject{Token: plan.TokenHash, SSHKeys: plan.Resources.IDs(inventory.KindSSHKey)},
	}
	if operation == cluster.Apply {
		// The list must not be nil, which would be sent as null and leave the stored list as it is.
		change.Resources = new(append(cluster.Resources{}, plan.Resources...))
	}
	return recordChange(ctx, s.info, "record the shared resources", change)
}

// removeNext takes the next removal step, or reports that none is left. It removes nothing if a server has failed.
// A step that fails permanently does not keep the others from being tried, and checkRemovals reports it.
func (s *sharedResources) removeNext(ctx workflow.Context) (done bool, err error) {
	if s.info.record.Totals.FailedServers > 0 || s.stepsLeft() <= 0 {
		return true, nil
	}

	_, err = s.applyNextStep(ctx)
	if failure.KindOf(err) != failure.Permanent {
		return false, err
	}
	if len(s.progress.RemovalErrors) < maxNotes {
		s.progress.RemovalErrors = append(s.progress.RemovalErrors, shortMessage(err))
	}
	return false, nil
}

// checkRemovals fails if a removal has failed, or if the plan knew of one that could not be made.
func (s *sharedResources) checkRemovals(workflow.Context) error {
	problems := s.removalProblems()
	if len(problems) == 0 {
		return nil
	}
	return failure.Permanent.Errorf("%s", strings.Join(problems, ". "))
}

func (s *sharedResources) removalProblems() []string {
	problems := slices.Clone(s.progress.RemovalErrors)
	if s.info.plan.Blocked != "" {
		problems = append(problems, s.info.plan.Blocked)
	}
	return problems
}

// noteSkippedRemovals tells the operator if a server's failure has kept servers or resources from being removed.
func (s *sharedResources) noteSkippedRemovals(workflow.Context) error {
	serversLeft := s.info.plan.RemoveServers.Len() - s.servers.progress.Removed.Len()
	if s.stepsLeft() > 0 || serversLeft > 0 {
		s.status.note("the remaining removals were skipped, and are left to a run in which no server fails")
	}
	return nil
}

// listLeftovers adds to the result what still costs money after a destroy. It never fails the run.
func (s *sharedResources) listLeftovers(ctx workflow.Context) error {
	isCancelled := ctx.Err() != nil
	if s.info.scope.Hetzner.Token == "" || isCancelled {
		return nil //nolint:nilerr // A cancel only skips the list.
	}

	policy := s.status.hetznerRetryPolicy()
	policy.Timeout = min(policy.Timeout, wf.BriefTimeout)
	options := wf.Options("list what still costs money")
	leftovers, err := wf.ExecuteWithRetry(ctx, policy, options, protocol.ListLeftovers, s.nextStep())
	if err != nil {
		s.status.noteAlways("what still costs money is unknown: " + shortMessage(err))
	} else {
		*s.leftovers = &leftovers
	}
	return nil
}

// applyNextStep returns the resource that the step was about. The step counts as taken even if it fails.
func (s *sharedResources) applyNextStep(ctx workflow.Context) (cluster.Resource, error) {
	if err := s.control.awaitUnpaused(ctx); err != nil {
		return cluster.Resource{}, err
	}

	ref := s.nextStep()
	s.progress.Step++

	options := wf.WaitForCancelOptions(fmt.Sprintf("resources: step %d of %d", s.progress.Step, s.stepCount()))
	applied, err := wf.ExecuteWithRetry(ctx, s.status.hetznerRetryPolicy(), options, protocol.ApplyStoredStep, ref)
	if err != nil {
		return cluster.Resource{}, err
	}
	s.status.note(applied.Note)
	return applied.Resource, nil
}

func (s *sharedResources) nextStep() protocol.StepRef {
	return protocol.StepRef{
		Account:      s.info.hetznerAccount(),
		ChangeSet:    s.info.plan.ChangeSet,
		Index:        s.progress.Step,
		AfterFailure: len(s.removalProblems()) > 0,
	}
}

func (s *sharedResources) stepCount() int {
	return s.info.plan.SetupSteps + s.info.plan.RemovalSteps
}

func (s *sharedResources) stepsLeft() int {
	return s.stepCount() - s.progress.Step
}
