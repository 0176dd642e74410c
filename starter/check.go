package starter

import (
	"cmp"
	"context"
	"fmt"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/cli/bundle"
	"github.com/slipway/slipway/internal/cli/secrets"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/spec/dryrun"
)

// check is apply --check. It needs no connection unless it uploads.
func (a *app) check(ctx context.Context, flags runFlags, upload bool) error {
	s, err := a.loadSpecWith(flags, "")
	if err != nil {
		return err
	}
	_, selected, err := flags.resolve(&s.Desired)
	if err != nil {
		return err
	}
	var problems document.Problems
	values := bundle.ReadSecrets(s, selected, new(secrets.Reader), &problems)
	steps, err := dryrun.Check(ctx, s, selected, values, &problems)
	err = cmp.Or(err, problems.Err())
	if err != nil {
		return err
	}
	passed := findings{Cluster: s.Cluster, Findings: []protocol.InspectFinding{
		protocol.NewInspectFinding("tasks", fmt.Sprintf("%s resolved, rendered and checked; nothing was run", text.Count(steps, "step")), nil),
	}}
	if !upload {
		return a.conclude(passed, "slipway apply")
	}
	wanted, err := a.gather(ctx, s, flags)
	if err != nil {
		return err
	}
	return a.onSpec(ctx, s.Identity, func(t *target) error {
		found, err := t.inspect(ctx, wanted, true)
		if err != nil {
			return err
		}
		passed.Findings = append(passed.Findings, found...)
		return a.conclude(passed, "slipway apply")
	})
}
