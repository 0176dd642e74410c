package kubernetes

import (
	"context"
	"errors"
	"slices"

	"github.com/slipway/slipway/internal/base/mask"
	"github.com/slipway/slipway/internal/client/helm"
	"github.com/slipway/slipway/internal/client/kubeclient"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const maxDeployMessage = 1200

// deployer does the work of one activity on manifests or releases, and records its progress.
// It has three entry points: applyManifests, installRelease and removeDropped.
type deployer struct {
	target    helm.Target
	api       *kubeclient.Client
	resources *kubeclient.Resources
	releases  *helm.Client
	// previous has the manifests of the last deployment, as far as they are known.
	previous map[manifests.Ref]manifests.Object
	progress protocol.DeployProgress
}

// newDeployer returns a deployer whose clients work until ctx ends.
func newDeployer(ctx context.Context, api *kubeclient.Client, target helm.Target) (*deployer, error) {
	resources, err := api.Resources(ctx)
	if err != nil {
		return nil, err
	}
	releases, err := helm.NewClient(ctx, api.RESTConfig(ctx), target)
	if err != nil {
		return nil, err
	}
	return &deployer{target: target, api: api, resources: resources, releases: releases}, nil
}

func (d *deployer) installRelease(ctx context.Context, index int) error {
	release := d.target.Content.Releases[index]
	results, err := d.releases.Ensure(ctx, release)
	d.progress.Add(results...)
	if err != nil {
		return d.failure(release.String(), err)
	}
	return nil
}

// failure classifies an error about one object or release, which is the subject of the message.
//
// The API or a template may have quoted a secret, so the given secrets are masked. So are those of all releases, since
// any of them may have been rendered to find out whether it wants an object, and so is all that sops has decrypted.
func (d *deployer) failure(subject string, err error, secrets ...string) error {
	kind, message := d.classify(err)
	return kind.Errorf("%s: %s", subject, d.masks(secrets).Line(message, maxDeployMessage))
}

func (d *deployer) masks(secrets []string) mask.Masks {
	content := d.target.Content
	return mask.Masks{}.Add(content.ReleaseSecrets()...).AddValues(slices.Concat(secrets, content.Decrypted)...)
}

func (d *deployer) classify(err error) (kind failure.Kind, message string) {
	switch {
	case failure.KindOf(err) != "":
		return failure.KindOf(err), failure.Message(err)
	case errors.Is(err, kubeclient.ErrNotServed), errors.Is(err, helm.ErrBusy):
		return failure.NotReady, err.Error()
	case errors.Is(err, helm.ErrUnavailable):
		return failure.Unreachable, err.Error()
	case kubeclient.IsUnavailable(err):
		return failure.Unreachable, d.api.Explain(err)
	default:
		return failure.Permanent, err.Error()
	}
}
