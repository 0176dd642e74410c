package planning

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/model/task/op"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

// gather also returns the hash of the token, if the request needs Hetzner.
func (a *activities) gather(ctx context.Context, query protocol.ChangeSetRequest) (input changeset.Input, token digest.Digest, err error) {
	state, err := entity.Cluster(ctx, a.client, query.Cluster)
	if err != nil {
		return input, "", err
	}
	input = changeset.Input{Operation: query.Operation, Options: query.Options, WholeCluster: query.SelectsAll(), Force: query.Force, State: state.UnlessDestroyed(), Selected: query.Selected, LoginKeys: query.LoginKeys}
	names, err := a.cast(ctx, query, &input)
	if err != nil {
		return input, "", err
	}
	servers, err := entity.FilteredServers(ctx, a.client, query.Cluster, names, protocol.StatusFilter{EventsAfter: math.MaxInt32})
	if err != nil {
		return input, "", err
	}
	for _, server := range servers {
		known := server.ChangeSetRecord()
		known.UpToDate = !query.Force && server.IsUpToDate(query.Desired)
		input.Records = append(input.Records, known)
	}
	if query.Operation == cluster.Apply && query.CompareInputs {
		if err := a.compareInputs(ctx, query, &input); err != nil {
			return input, "", err
		}
	}
	if err := a.gatherDelivery(ctx, query, &input); err != nil {
		return input, "", err
	}
	if query.Hetzner.Token != "" {
		token, err = a.survey(ctx, query.Hetzner, &input)
	}
	if err == nil && input.Project != nil && (query.Operation != cluster.Destroy || !query.Force) {
		err = failure.Permanent.Wrap(changeset.CheckHetznerProject(input.State, token, input.Project))
	}
	// Machines that enroll have just called, and one that another state has must not hold up the others.
	if err == nil && query.Operation == cluster.Apply && !query.NoRefresh && query.ExpectedDesired == "" {
		err = a.refresh(ctx, query, &input, servers)
	}
	if err == nil {
		err = a.rereadMarks(ctx, &input)
	}
	return input, token, err
}

// rereadMarks comes last, since a run of this very state may have left its mark while the project and the hosts were read.
func (a *activities) rereadMarks(ctx context.Context, input *changeset.Input) error {
	latest, err := entity.Cluster(ctx, a.client, input.State.Cluster)
	input.State.Marks = latest.Marks
	return err
}

// cast fills in the plans and the roster, and returns the names that the roster's states are still under.
func (a *activities) cast(ctx context.Context, query protocol.ChangeSetRequest, input *changeset.Input) (names []string, err error) {
	state := &input.State
	input.Roster = state.Roster
	if !query.Operation.WorksFromDesired() {
		return cluster.Names(input.Roster), nil
	}
	input.Desired, err = a.blobs.Desired(ctx, query.Cluster, query.Desired)
	if err != nil {
		return nil, err
	}
	if state.Desired != "" {
		input.Applied, err = a.blobs.Desired(ctx, query.Cluster, state.Desired)
		if err != nil {
			return nil, err
		}
	}
	if query.Operation == cluster.BuildImage {
		input.Roster = []cluster.Member{{Name: input.Desired.Servers[0].Name, Hetzner: true}}
		return cluster.Names(input.Roster), nil
	}
	roster, renames, err := state.NextRoster(input.Desired)
	input.Roster, names = roster, cluster.Names(roster)
	for _, rename := range renames {
		names[slices.Index(names, rename.To)] = rename.From
	}
	return names, failure.Permanent.Wrap(err)
}

func (a *activities) survey(ctx context.Context, cloud protocol.HetznerAccess, input *changeset.Input) (digest.Digest, error) {
	api, err := a.clouds.Open(protocol.HetznerAccount{Access: cloud, Owner: input.State.Owner})
	if err != nil {
		return "", err
	}
	var servers, images []int64
	for i, known := range input.Records {
		if known.ProviderID != 0 && input.Selected.Has(i) {
			servers = append(servers, known.ProviderID)
		}
	}
	for _, server := range cmp.Or(input.Desired, &desired.Cluster{}).Servers {
		id, err := strconv.ParseInt(cmp.Or(server.Hetzner, &desired.HetznerServer{}).Image, 10, 64)
		if err == nil && !slices.Contains(images, id) {
			images = append(images, id)
		}
	}
	input.Project, err = api.ReadInventory(ctx, servers, images)
	return api.TokenHash, err
}

// compareInputs finds the secrets that have changed since the last apply, and the completed tasks that would notice anything.
func (a *activities) compareInputs(ctx context.Context, query protocol.ChangeSetRequest, input *changeset.Input) (err error) {
	input.ChangedSecrets, err = a.changedSecrets(ctx, query.Cluster, input.State.Credentials, query.Credentials)
	if err != nil {
		return err
	}
	input.Facts, err = a.readFacts(ctx, input.Desired)
	if err != nil {
		return err
	}
	nonce := uuid.NewString()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, server := range input.Desired.Servers {
		known := &input.Records[i]
		group.Go(func() error {
			for _, index := range server.Tasks {
				task := &input.Desired.Tasks[index]
				entry := known.Entry(task.Name)
				if !entry.HasRun() {
					entry = known.Entry(task.RenamedFrom)
				}
				if !input.Selected.Has(i) || !task.HasInputs || entry.State != ledger.Completed || entry.Inputs == "" {
					continue
				}
				inputs, err := a.hash(ctx, protocol.InputQuery{HashKey: input.State.HashKey, Installed: entry.Inputs, TaskRef: protocol.TaskRef{
					Cluster: query.Cluster, Server: server.Name, Task: task.Name, Op: op.Install, Desired: query.Desired, Index: i, Nonce: nonce,
					Origin: ledger.Origin{Desired: query.Desired, Credentials: query.Credentials, Task: index},
				}})
				// An output that is missing now is one that the run has yet to produce.
				if err != nil && failure.KindOf(err) != failure.Permanent {
					return err
				}
				if err == nil && inputs.Hash != entry.Inputs {
					known.ChangedInputs = append(known.ChangedInputs, task.Name)
				}
			}
			return nil
		})
	}
	return group.Wait()
}

func (a *activities) changedSecrets(ctx context.Context, clusterName string, applied, wanted digest.Digest) (names []string, err error) {
	before, err := a.blobs.Credentials(ctx, clusterName, applied)
	if err != nil {
		return nil, err
	}
	after, err := a.blobs.Credentials(ctx, clusterName, wanted)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(after.Secrets)) {
		if before.Secrets[name] == "" {
			continue
		}
		was, wasErr := a.key.Open(before.Secrets[name])
		is, isErr := a.key.Open(after.Secrets[name])
		if err := cmp.Or(wasErr, isErr); err != nil {
			return nil, failure.Permanent.Wrap(err)
		}
		if !bytes.Equal(was, is) {
			names = append(names, name)
		}
	}
	return names, nil
}
