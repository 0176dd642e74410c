package planning

import (
	"cmp"
	"context"
	"slices"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/model/publishing/publish"
	"github.com/slipway/slipway/internal/protocol"
)

// PublicationDryRun says what publishing a source would do, after an apply on the selected servers.
type PublicationDryRun func(context.Context, ownership.Owner, publish.Source, protocol.ChangeSetRequest) (publish.Report, error)

func (a *activities) foreseePublication(ctx context.Context, query protocol.ChangeSetRequest, input *changeset.Input) (err error) {
	if query.Operation != cluster.Apply && query.Operation != cluster.Destroy {
		return nil
	}
	input.ProtectedServices, err = a.protectedServices(ctx, input)
	if err != nil {
		return err
	}
	if query.Operation == cluster.Destroy && !input.WholeCluster {
		return nil
	}
	source := publish.Source{Desired: query.Desired, Credentials: cmp.Or(query.Credentials, input.State.Credentials)}
	input.Publication, err = a.foresee(ctx, input.State.Owner, source, query)
	// After a recovery, only the state's plan knows of the protection.
	for _, service := range input.ProtectedServices {
		if !slices.Contains(input.Publication.Protected, service.Name) {
			input.Publication.Protected = append(input.Publication.Protected, service.Name)
		}
	}
	return err
}

// protectedServices returns those that the state's plan sets protect on.
func (a *activities) protectedServices(ctx context.Context, input *changeset.Input) (desired.Services, error) {
	if input.State.Desired == "" {
		return nil, nil
	}
	applied, err := a.blobs.Desired(ctx, input.State.Cluster, input.State.Desired)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(applied.Services), func(service desired.Service) bool { return !service.Protect }), nil
}
