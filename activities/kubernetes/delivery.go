package kubernetes

import (
	"context"
	"errors"

	"github.com/slipway/slipway/activities/registry"
	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/client/helm"
	"github.com/slipway/slipway/internal/client/kubeclient"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/internal/store/entity"
)

func (a *activities) registerDelivery(r registry.Queue) {
	registry.Add(r, protocol.PrepareDeploy, a.prepareDelivery)
	registry.Add(r, protocol.ApplyManifests, a.delivering((*shipment).applyManifests))
	registry.Add(r, protocol.InstallRelease, a.delivering((*shipment).installRelease))
	registry.Add(r, protocol.RemoveDropped, a.delivering((*shipment).removeDropped))
}

func (a *activities) deliveryWork(ctx context.Context, ref protocol.DeployRequest) (*manifests.Diff, error) {
	stored, err := a.blobs.ChangeSet(ctx, ref.Cluster, ref.ChangeSet)
	if err != nil {
		return nil, err
	}
	return stored.Work.Manifests, nil
}

func (a *activities) prepareDelivery(ctx context.Context, ref protocol.DeployRequest) (outline protocol.DeploySummary, err error) {
	work, err := a.deliveryWork(ctx, ref)
	if err != nil {
		return outline, err
	}
	outline.KubeRef, outline.Removals = ref.KubeRef, len(work.Remove)
	if len(work.Wanted)+len(work.Remove) == 0 {
		return outline, nil
	}
	p, err := a.blobs.Desired(ctx, ref.Cluster, ref.Desired)
	if err != nil {
		return outline, err
	}
	if !p.HasKubeconfig() {
		state, err := entity.Cluster(ctx, a.client, ref.Cluster)
		if err != nil {
			return outline, err
		}
		outline.Desired, outline.Credentials = state.Deployed.Desired, state.Deployed.Credentials
	}
	found, err := a.locate(ctx, outline.KubeRef)
	if failure.KindOf(err) == notYet {
		outline.NoKubeconfig = failure.Message(err)
		return outline, nil
	} else if err != nil {
		return outline, err
	}
	outline.RetryTimeout = found.NodeLabelTiming.Timeout
	if len(work.Wanted) == 0 {
		return outline, nil
	}
	content, err := a.blobs.Manifests(ctx, ref.Cluster, ref.Credentials, a.Key)
	outline.Objects = len(content.Objects)
	for _, release := range content.Releases {
		outline.Releases = append(outline.Releases, protocol.ReleaseSummary{Ref: release.Ref, Timeout: release.Timeout})
	}
	return outline, err
}

// shipment is one activity's work on manifests or releases.
type shipment struct {
	protocol.DeployRequest
	link     *link
	objects  *kubeclient.Objects
	releases *helm.Client
	progress protocol.DeployProgress
}

// deliveryTarget reads what the spec wants, and what the preview allows.
func (a *activities) deliveryTarget(ctx context.Context, ref protocol.DeployRequest) (helm.Target, error) {
	work, err := a.deliveryWork(ctx, ref)
	if err != nil {
		return helm.Target{}, err
	}
	target := helm.Target{Owner: ref.Owner, Work: *work}
	// With nothing wanted, the credentials have no content, or that of an earlier run.
	if len(work.Wanted) == 0 {
		return target, nil
	}
	target.Content, err = a.blobs.Manifests(ctx, ref.Cluster, ref.Credentials, a.Key)
	if err != nil {
		return target, err
	}
	target.HashKey, err = a.Key.Open(ref.HashKey)
	return target, failure.Permanent.Wrap(err)
}

// connect makes the clients, which last as long as the context.
func (s *shipment) connect(ctx context.Context, target helm.Target) (err error) {
	s.objects, err = s.link.Objects(ctx)
	if err != nil {
		return err
	}
	s.releases, err = helm.NewClient(ctx, s.link.Config(ctx), target)
	return err
}

// delivering gives an activity an open link, and has its failure carry what it got done.
func (a *activities) delivering(do func(*shipment, context.Context) error) func(context.Context, protocol.DeployRequest) (protocol.DeployProgress, error) {
	return func(ctx context.Context, ref protocol.DeployRequest) (_ protocol.DeployProgress, err error) {
		s := &shipment{DeployRequest: ref}
		target, err := a.deliveryTarget(ctx, ref)
		if err != nil {
			return s.progress, err
		}
		s.link, err = a.open(ctx, ref.KubeRef)
		if err != nil {
			return s.progress, err
		}
		defer s.link.close()
		err = s.connect(ctx, target)
		if err == nil {
			err = do(s, ctx)
		}
		kind := failure.KindOf(err)
		if kind != "" {
			err = failure.Detailed(kind, failure.Message(err), s.progress)
		}
		return s.progress, err
	}
}

// failure classifies an error about one object or release, and hides the secrets that the API or a template may have quoted.
func (s *shipment) failure(subject string, err error, secrets ...string) error {
	kind, message := failure.Permanent, err.Error()
	switch {
	case failure.KindOf(err) != "":
		kind, message = failure.KindOf(err), failure.Message(err)
	case errors.Is(err, kubeclient.ErrNotServed), errors.Is(err, helm.ErrBusy):
		kind = failure.NotReady
	case errors.Is(err, helm.ErrNoAnswer):
		kind = failure.Unreachable
	case kubeclient.Unanswered(err):
		kind, message = failure.Unreachable, s.link.Explain(err)
	}
	// Any release may have been rendered, to learn whether it wants an object.
	for _, release := range s.releases.Content.Releases {
		secrets = append(secrets, release.Auth.Password)
		for _, secret := range release.Secrets {
			secrets = append(secrets, secret.Value)
		}
	}
	return kind.Errorf("%s: %s", subject, text.Line(mask.Masks{}.Add(secrets...).Apply(message), 1200))
}

func (s *shipment) installRelease(ctx context.Context) error {
	release := s.releases.Content.Releases[s.ReleaseIndex]
	results, err := s.releases.Ensure(ctx, release)
	if err != nil {
		return s.failure(release.String(), err)
	}
	s.progress.Add(results...)
	return nil
}
