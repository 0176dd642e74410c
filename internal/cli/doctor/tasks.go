package doctor

import (
	"context"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/bundle"
	"github.com/slipway/slipway/internal/cli/prepare"
	"github.com/slipway/slipway/internal/cli/secrets"
	"github.com/slipway/slipway/internal/cli/target"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/spec/dryrun"
)

// CheckTasks resolves, renders and syntax-checks the tasks of the selected servers, and prints the findings. It needs
// no connection, unless upload has it also copy the rendered files to the hosts.
func CheckTasks(ctx context.Context, connector *target.Connector, options prepare.Options, upload bool) error {
	loaded, err := connector.Specs.Load(options.Spec)
	if err != nil {
		return err
	}
	selected, err := options.Selection.Resolve(&loaded.Desired)
	if err != nil {
		return err
	}

	var problems document.Problems
	values := bundle.ReadSecrets(loaded, selected.Indexes, new(secrets.Reader), &problems)
	steps, err := dryrun.Check(ctx, loaded, selected.Indexes, values, &problems)
	if err != nil {
		return err
	}
	if err := problems.Err(); err != nil {
		return err
	}
	report := &Report{Cluster: loaded.Cluster}
	report.add("tasks", text.Count(steps, "step")+" resolved, rendered and checked; nothing was run", nil)

	if upload {
		findings, err := uploadTasks(ctx, connector, loaded, options)
		if err != nil {
			return err
		}
		report.Findings = append(report.Findings, findings...)
	}
	return report.print(connector.Console, "slipway apply")
}

func uploadTasks(
	ctx context.Context, connector *target.Connector, loaded *spec.Spec, options prepare.Options,
) ([]protocol.InspectFinding, error) {
	request, err := prepare.ForApplyOf(ctx, connector, loaded, options)
	if err != nil {
		return nil, err
	}

	var findings []protocol.InspectFinding
	err = connector.WithClusterOf(ctx, loaded.Identity, func(c *target.Cluster) error {
		stored, err := request.Store(ctx, c)
		if err != nil {
			return err
		}
		inspection := newInspectRequest(request, stored)
		inspection.Upload = true
		findings, err = c.Commands.Inspect(ctx, inspection)
		return err
	})
	return findings, err
}
