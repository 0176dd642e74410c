package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/slipway/slipway/internal/cli/planfile"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

func (a *app) planCommand() *cobra.Command {
	var flags runFlags
	var out string
	var exitCode bool
	command := &cobra.Command{
		Use:     "plan",
		GroupID: "build",
		Short:   "Show what an apply would create, change, replace, delete and run, and what it would cost",
		Long: `Show what an apply with the same flags would do. It reads the state and the Hetzner project,
and logs in to every selected host to compare its markers, unless --no-refresh is given.
It changes nothing. A host that does not answer is a warning.`,
		Example: "  slipway plan --exit-code\n  slipway plan --replace web-2 --out reviewed.json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			return a.onApply(ctx, flags, func(t *target, wanted application) error { return t.plan(ctx, wanted, flags, out, exitCode) })
		},
	}
	a.addApplyFlags(command, &flags)
	command.Flags().Lookup("detach").Hidden = true
	command.Flags().StringVar(&out, "out", "", "save the plan to this `file`, for apply --plan")
	command.Flags().BoolVar(&exitCode, "exit-code", false, "exit with 3 if anything would change, or a host does not answer")
	return command
}

func (t *target) plan(ctx context.Context, wanted application, flags runFlags, out string, exitCode bool) error {
	request := wanted.request
	wanted.forLater = true
	if err := t.store(ctx, wanted, &request); err != nil {
		return err
	}
	stored, result, err := t.preview(ctx, request)
	if err != nil {
		return err
	}
	if t.active != nil {
		t.say("Run %d is unfinished, so this plan may not hold for long.", t.active.Progress.Number)
	}
	if err := t.print(render.Plan{ChangeSet: result.ChangeSet, Operation: cluster.Apply}); err != nil {
		return err
	}
	switch {
	case len(result.Refusals) > 0:
		return toldError{}
	case out != "":
		request.Approved = stored
		saved := planfile.New(wanted.Spec, request, result.ChangeSet)
		saved.Profile, saved.IP = flags.profile, string(flags.ip)
		if err := saved.Save(out); err != nil {
			return err
		}
		t.hint("slipway apply --plan " + out)
	case len(result.LikelyRenames) > 0:
		t.say("If that is a rename, add renamed_from to the spec before you apply.")
	case len(result.Losses()) > 0:
		t.hint("slipway apply --allow-destroy, with the same flags")
	case !result.IsEmpty():
		t.hint("slipway apply, with the same flags")
	}
	// A plan without changes promises that every selected server has answered.
	if exitCode && (!result.IsEmpty() || len(result.Unreachable) > 0) {
		return toldError{status: exitChanges}
	}
	return nil
}

// applySaved runs what was stored when the plan was made, so it needs neither the spec nor its secrets.
func (a *app) applySaved(command *cobra.Command, path string, detach bool) (err error) {
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && !slices.Contains([]string{"plan", "detach", "allow-destroy", "wait", "supersede"}, flag.Name) {
			err = usagef("--%s cannot change a saved plan; give it to slipway plan --out", flag.Name)
		}
	})
	saved, loadErr := planfile.Load(path)
	if err := cmp.Or(err, loadErr); err != nil {
		return usageError{err}
	}
	wanted := application{request: saved.Request}
	wanted.request.Exact, wanted.request.RequestedBy = true, whoAsks()
	wanted.saveDirs, err = a.compareSpec(saved)
	if err != nil {
		return err
	}
	ctx := command.Context()
	return a.onSpec(ctx, saved.Identity(), func(t *target) error {
		// What is shown is what was stored, whatever the file says of it.
		reviewed, err := t.blobs.ChangeSet(ctx, saved.Request.Cluster, saved.Request.Approved)
		if failure.KindOf(err) == failure.Permanent {
			return fmt.Errorf("%s was made with other state, or has expired; check SLIPWAY_STATE_DIR or TEMPORAL_ADDRESS, or make a new plan", path)
		} else if err != nil {
			return err
		}
		if t.active != nil && !sameWork(t.active.Request, wanted.request) && !t.queue.supersede {
			return fmt.Errorf("the saved plan is stale: run %d has started since; wait for that, and make a new plan", t.active.Progress.Number)
		}
		wanted.review = func() error { return t.checkSaved(ctx, wanted.request, &reviewed.ChangeSet) }
		return t.run(ctx, wanted, detach, func(*protocol.Request) error {
			render.Plan{ChangeSet: reviewed.ChangeSet, Operation: cluster.Apply}.Write(t.progress)
			return nil
		})
	})
}

// checkSaved keeps a saved plan that is stale already from superseding another run.
func (t *target) checkSaved(ctx context.Context, request protocol.Request, reviewed *changeset.ChangeSet) error {
	_, result, err := t.preview(ctx, request)
	if err != nil {
		return err
	}
	if err := protocol.NewPlanSummary(result, reviewed, true).Err(); err != nil {
		return errors.New(failure.Message(err))
	}
	return nil
}

// compareSpec refuses a plan that the spec at hand has moved on from. It returns where that spec saves fetched files.
func (a *app) compareSpec(saved planfile.File) (map[[2]string]string, error) {
	if _, err := a.specFiles(); err != nil {
		return nil, nil //nolint:nilerr,nilnil // No spec is at hand.
	}
	s, err := a.loadSpecWith(runFlags{profile: saved.Profile, ip: addressKind(saved.IP)}, "")
	if err != nil {
		return nil, err
	}
	if s.Desired.SpecDigest != saved.Spec {
		return nil, errors.New("the saved plan is stale, and nothing was done: the spec or its tasks have changed since; name the same files with -f, or make a new plan")
	}
	return s.SaveDirs, nil
}
