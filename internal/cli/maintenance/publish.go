package maintenance

import (
	"context"
	"fmt"
	"reflect"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/exit"
	"github.com/slipway/slipway/internal/cli/render"
	"github.com/slipway/slipway/internal/cli/runner"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

// Publish reconciles the load balancers and DNS records of the applied services once, and prints the report. The
// request has only the command's flags. With exitCode, any change makes the command exit with exit.Changes.
func Publish(
	ctx context.Context, c *target.Cluster, specs target.Specs, request protocol.PublishRequest, exitCode bool,
) error {
	if c.State.UnlessDestroyed().Generation == 0 {
		return fmt.Errorf("cluster %s has nothing to publish; run slipway apply", c.Name())
	}
	if err := warnOfUnappliedServices(ctx, c, specs); err != nil {
		return err
	}
	if len(request.Forget) > 0 {
		question := "Stop tracking " + text.List(request.Forget) + ", which may still exist and cost money?"
		if err := c.Console.Confirm(ctx, question); err != nil {
			return err
		}
	}
	if !request.DryRun {
		if err := startPublishWorker(ctx, c); err != nil {
			return err
		}
	}

	request.Cluster = c.Name()
	report, err := c.Commands.Publish(ctx, request)
	if err != nil {
		return err
	}
	if report.Changes == nil {
		// Scripts get an empty list, and not null.
		report.Changes = []publish.Change{}
	}
	if err := c.Console.Print(render.PublicationResult{Cluster: c.Name(), Report: report}); err != nil {
		return err
	}

	switch {
	case len(report.Errors) > 0:
		return exit.With(exit.Failed)
	case exitCode && len(report.Changes) > 0:
		return exit.With(exit.Changes)
	}
	return nil
}

// startPublishWorker refuses while a run is interrupted. The publisher may be in the middle of that run's work, and
// would finish it first.
func startPublishWorker(ctx context.Context, c *target.Cluster) error {
	if c.Active != nil && !c.HasRunWorker() {
		return fmt.Errorf("publishing now would resume an unfinished run; continue that with %s, "+
			"or end it with slipway cancel", runner.AttachCommand(c.Active.Request))
	}
	return c.Session.Workers.EnsureMaintenanceWorker(ctx, c.Name())
}

// warnOfUnappliedServices warns an operator who has edited the spec's services that this command ignores the edits.
// Publishing must work without a spec, and while the spec is invalid.
func warnOfUnappliedServices(ctx context.Context, c *target.Cluster, specs target.Specs) error {
	loaded := specs.LoadIfAvailable(c.Name())
	if loaded == nil {
		return nil
	}
	publisher, err := entity.Publisher(ctx, c.Session, c.State.Owner)
	if err != nil {
		return err
	}
	published := &desired.Cluster{}
	if publisher.Desired != "" {
		published, err = c.Blobs.Desired(ctx, c.Name(), publisher.Desired)
		if err != nil {
			return err
		}
	}

	if !reflect.DeepEqual(published.Services, loaded.Desired.Services) {
		c.Console.Say("The spec's services differ from the published ones, and this command ignores the spec. " +
			"To publish the difference, run slipway apply.")
	}
	return nil
}
