package starter

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/cli/bundle"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/dag"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/spec"
	"github.com/slipway/slipway/internal/store/logs"
)

// application is a request, with its spec if it has one, that is ready to be stored and run.
type application struct {
	*bundle.Bundle
	request  protocol.Request
	selected dag.Set
	saveDirs map[[2]string]string
	// specEdits are what the spec needs once the run has succeeded.
	specEdits []string
	// review, if set, shows the request's plan before another run is superseded for it.
	review func() error
	// forLater is true if the request is saved, and not run now.
	forLater bool
}

func (w application) usesHetzner() bool {
	return w.Bundle != nil && (w.request.SelectsAll() && w.Desired.UsesHetzner() ||
		slices.ContainsFunc(dag.Pick(w.selected, w.Desired.Servers), func(server desired.Server) bool { return server.Hetzner != nil }))
}

// gather does all the reading and checking for an apply that needs no connection.
func (a *app) gather(ctx context.Context, s *spec.Spec, flags runFlags) (application, error) {
	filter, selected, err := flags.resolve(&s.Desired, flags.strangers(&s.Desired)...)
	if err != nil {
		return application{}, err
	}
	return a.gatherFor(ctx, s, selected, protocol.Request{Operation: cluster.Apply, Filter: filter, Flags: flags.Flags, Options: flags.options})
}

func (a *app) gatherFor(ctx context.Context, s *spec.Spec, selected dag.Set, request protocol.Request) (application, error) {
	b, err := bundle.Gather(ctx, s, a.operator())
	if err == nil {
		err = b.Finalize(selected)
	}
	if err == nil && request.Operation == cluster.Apply {
		err = cmp.Or(b.ReadKubernetes(), b.ReadServiceSecrets(), b.ReadManifests())
	}
	if err != nil {
		return application{}, err
	}
	request.Cluster, request.Desired, request.RequestedBy = s.Cluster, b.Digest, whoAsks()
	return application{Bundle: b, selected: selected, request: request, saveDirs: s.SaveDirs}, nil
}

func (a *app) operator() bundle.Operator {
	operator := bundle.Operator{AgentSocket: a.settings.AgentSocket}
	if a.interactive() {
		operator.AskPassphrase = a.askPassphrase
	}
	return operator
}

func (t *target) store(ctx context.Context, wanted application, request *protocol.Request) error {
	sealing, err := t.sealing(ctx)
	switch {
	case err != nil:
		return err
	case wanted.Bundle == nil:
		return t.storeToken(ctx, sealing, request)
	// A token is stored only for a cluster that has a use for it.
	case !wanted.Desired.UsesHetzner() && !wanted.Desired.Services.NeedHetznerToken() && !t.state.Project.IsBound():
		sealing.Token = ""
	}
	sealing.Timeout = wanted.Desired.Hetzner.Timeout
	request.Credentials, err = wanted.Store(ctx, t.blobs, sealing, t.keptPlan(wanted))
	return err
}

// storeToken puts this command's token in the place of the one that was stored before.
func (t *target) storeToken(ctx context.Context, sealing bundle.SealOptions, request *protocol.Request) error {
	inCloud := t.state.Project.IsBound() || slices.ContainsFunc(t.state.Roster, func(member cluster.Member) bool { return member.Hetzner })
	if sealing.Token == "" || !inCloud && !request.WorksWithoutState() {
		return nil
	}
	stored, err := t.blobs.Credentials(ctx, request.Cluster, cmp.Or(request.Credentials, t.state.UnlessDestroyed().Credentials))
	if err != nil {
		return errors.New(failure.Message(err))
	}
	if request.Operation.WorksFromDesired() && stored.Cloud.Token == "" {
		return nil
	}
	request.Credentials, err = bundle.StoreToken(ctx, t.blobs, request.Cluster, stored, sealing)
	return err
}

// run starts an application or attaches to it, sees it through, and saves what it has fetched.
// approve is called before a new run starts.
func (t *target) run(ctx context.Context, wanted application, detach bool, approve func(*protocol.Request) error) error {
	if err := t.checkDetach(detach); err != nil {
		return err
	}
	if err := t.compareSecrets(ctx, wanted); err != nil {
		return err
	}
	workflowID, err := t.launchReviewed(ctx, wanted.request, func(request *protocol.Request) error {
		if err := t.store(ctx, wanted, request); err != nil {
			return err
		}
		return approve(request)
	}, wanted.review)
	if err != nil {
		return err
	}
	return t.finish(ctx, wanted, workflowID, detach)
}

// compareSecrets keeps a command from attaching to a run that has other values for its secrets.
func (t *target) compareSecrets(ctx context.Context, wanted application) error {
	if t.active == nil || wanted.Bundle == nil || len(wanted.SecretValues) == 0 || !sameWork(t.active.Request, wanted.request) {
		return nil
	}
	channel, err := logs.NewChannel(t.session, t.state.Cluster)
	if err != nil {
		return err
	}
	defer channel.Close(ctx)
	if err := t.store(ctx, wanted, &wanted.request); err != nil {
		return err
	}
	same, err := channel.SameSecrets(ctx, t.active.Credentials, wanted.request.Credentials)
	if !same {
		t.staleSecrets = t.active.Progress.Nonce
	}
	return err
}

// keptPlan is the applied one, unless the request is for later: that needs a lease of its own.
func (t *target) keptPlan(wanted application) digest.Digest {
	if wanted.forLater {
		return ""
	}
	return t.state.UnlessDestroyed().Desired
}
