package starter

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/google/uuid"
	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/entity"
)

func (a *app) publishCommand() *cobra.Command {
	var request protocol.PublishRequest
	var exitCode bool
	command := &cobra.Command{
		Use:     "publish",
		GroupID: "build",
		Short:   "Probe the services, and bring their load balancers and DNS records in line",
		Long: `Probe the services, and bring their load balancers and DNS records in line. It publishes the
services as they were last applied; to change them, use slipway apply.`,
		Example: "  slipway publish --dry-run --exit-code\n  slipway publish --forget old.example.com",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if request.DryRun && len(request.Forget) > 0 {
				return usagef("--forget has no dry run; slipway status lists what is waiting to be removed")
			}
			ctx := command.Context()
			return a.onCluster(ctx, func(t *target) error { return t.publish(ctx, request, exitCode) })
		},
	}
	a.addClusterFlag(command)
	command.Flags().BoolVar(&request.DryRun, "dry-run", false, "only show what would change")
	command.Flags().BoolVar(&exitCode, "exit-code", false, "exit with 3 if anything was out of line")
	command.Flags().StringArrayVar(&request.Forget, "forget", nil, "stop trying to remove the old record or balancer with this `name`, and leave it where it is")
	return command
}

func (t *target) publish(ctx context.Context, request protocol.PublishRequest, exitCode bool) error {
	request.Cluster = t.state.Cluster
	if t.state.UnlessDestroyed().Generation == 0 {
		return errors.New("cluster " + request.Cluster + " has nothing to publish; run slipway apply")
	}
	if err := t.noteUnappliedServices(ctx); err != nil {
		return err
	}
	if len(request.Forget) > 0 {
		if err := t.confirm(ctx, "Stop tracking "+text.List(request.Forget)+", which may still exist and cost money?"); err != nil {
			return err
		}
	}
	if !request.DryRun {
		// The publisher may be in the middle of that run's work, and would finish it first.
		if t.active != nil && !t.session.Driven(request.Cluster) {
			return errors.New("publishing now would set an unfinished run going; pick that up with " + pickUp(t.active.Request) + ", or end it with slipway cancel")
		}
		if err := t.session.DriveUpkeep(ctx, request.Cluster); err != nil {
			return err
		}
	}
	report, err := t.pass(ctx, request)
	if err == nil {
		report.Changes = append([]publish.Change{}, report.Changes...)
		err = t.print(render.PublicationResult{Cluster: request.Cluster, Report: report})
	}
	switch {
	case err != nil:
		return err
	case len(report.Errors) > 0:
		return toldError{}
	case exitCode && len(report.Changes) > 0:
		return toldError{status: exitChanges}
	}
	return nil
}

func (t *target) pass(ctx context.Context, request protocol.PublishRequest) (report publish.Report, err error) {
	options := client.StartWorkflowOptions{ID: "publish/" + request.Cluster + "/" + uuid.NewString(), TaskQueue: protocol.MainQueue, StaticSummary: "publish " + request.Cluster}
	run, err := t.session.ExecuteWorkflow(ctx, options, protocol.PublishWorkflow, request)
	if err != nil {
		return report, err
	}
	defer t.watchFailures(ctx, options.ID, protocol.PublisherID(request.Cluster))()
	if err := run.Get(ctx, &report); ctx.Err() != nil {
		return report, ctx.Err()
	} else if err != nil {
		report = failure.DetailOf[publish.Report](err)
		if len(report.Errors) == 0 {
			return report, errors.New(failure.Message(err))
		}
	}
	return report, nil
}

// noteUnappliedServices keeps anyone from taking a pass for the publication of their edits.
func (t *target) noteUnappliedServices(ctx context.Context) error {
	files, err := t.specFiles()
	if err != nil || slices.Contains(files, "-") {
		return nil //nolint:nilerr // No spec is at hand.
	}
	s, err := spec.Load(spec.Options{}, files...)
	if err != nil || s.Cluster != t.state.Cluster {
		return nil //nolint:nilerr // Publication must work while the spec is broken.
	}
	publisher, err := entity.Publisher(ctx, t.session, t.state.Owner)
	published := &desired.Cluster{}
	if err == nil && publisher.Desired != "" {
		published, err = t.blobs.Desired(ctx, t.state.Cluster, publisher.Desired)
	}
	if err == nil && !reflect.DeepEqual(published.Services, s.Desired.Services) {
		t.say("The spec's services differ from the published ones, which this goes by. To publish the difference, run slipway apply.")
	}
	return err
}

// publication returns how the services stand.
func (t *target) publication(ctx context.Context) (render.Publication, error) {
	publisher, err := entity.Publisher(ctx, t.session, t.state.Owner)
	return render.NewPublication(publisher), err
}

func (w application) publishesAtHetzner() bool {
	return w.Bundle != nil && w.request.Operation == cluster.Apply && w.Desired.Services.NeedHetznerToken()
}
