package planning

import (
	"context"
	"slices"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/model/kubernetes/versions"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
)

// ManifestDryRun asks Kubernetes which objects cannot be changed in place. An API that does not answer is no error.
type ManifestDryRun func(
	ctx context.Context, ref protocol.KubeRef, owner ownership.Owner, content manifests.Content, diff manifests.Diff,
) ([]manifests.Finding, error)

// readManifests compares with what is stored, so that a plan can be made whether or not the Kubernetes API answers.
func (r *inputReader) readManifests(ctx context.Context) (err error) {
	if r.request.Operation != cluster.Apply {
		return nil
	}
	r.input.Manifests.AppliedCredentials = r.input.State.Deployed.Credentials
	r.input.Manifests.Applied, err = r.readAppliedManifests(ctx)
	if err != nil {
		return err
	}

	// Without a kubeconfig the applied ones cannot be deleted, and --force is the way to give them up.
	if !r.input.Desired.HasKubeconfig() {
		r.input.Manifests.Abandon = r.request.Force
		return nil
	}
	if r.input.Desired.Kubernetes.ManifestsDigest == "" {
		return nil
	}
	return r.readWantedManifests(ctx)
}

// readAppliedManifests derives what is in Kubernetes from the last change set that deployed anything.
func (r *inputReader) readAppliedManifests(ctx context.Context) ([]manifests.Item, error) {
	deployed := r.input.State.Deployed
	if deployed.ChangeSet == "" {
		return nil, nil
	}
	last, err := r.blobs.ChangeSet(ctx, r.request.Cluster, deployed.ChangeSet)
	if err != nil {
		return nil, err
	}
	return last.Work.Manifests.Inventory(deployed.Done), nil
}

func (r *inputReader) readWantedManifests(ctx context.Context) error {
	content, err := r.blobs.Manifests(ctx, r.request.Cluster, r.request.Credentials, r.key)
	if err != nil {
		return err
	}
	items := &r.input.Manifests
	items.Wanted, err = r.inventory(content)
	if err != nil {
		return err
	}
	items.Charts = versions.InReleases(content.Releases...)
	items.DeployedCharts, err = r.readDeployedCharts(ctx)
	if err != nil {
		return err
	}

	ref := protocol.KubeRef{Cluster: r.request.Cluster, Desired: r.request.Desired, Credentials: r.request.Credentials}
	diff := manifests.Compare(items.Applied, items.Wanted)
	diff.Previous = items.AppliedCredentials
	items.Findings, err = r.dryRunManifests(ctx, ref, r.input.State.Owner, content, diff)
	return err
}

// readDeployedCharts opens the last deployment only if the plan must know whether a chart with a defect is new.
func (r *inputReader) readDeployedCharts(ctx context.Context) ([]versions.Pin, error) {
	items := r.input.Manifests
	hasDefect := slices.ContainsFunc(items.Charts, func(pin versions.Pin) bool {
		_, hasDefect := pin.Defect()
		return hasDefect
	})
	if !hasDefect || items.AppliedCredentials == "" {
		return nil, nil
	}

	deployed, err := r.blobs.Manifests(ctx, r.request.Cluster, items.AppliedCredentials, r.key)
	// A deployment that only removed things has no content.
	if failure.KindOf(err) == failure.Permanent {
		return nil, nil
	}
	return versions.InReleases(deployed.Releases...), err
}

func (r *inputReader) inventory(content manifests.Content) ([]manifests.Item, error) {
	// A cluster has no hash key before its first run, and no hashes to compare with either. A hash without a key would
	// let a secret be guessed.
	if r.input.State.HashKey == "" {
		items := content.Inventory(nil)
		for i := range items {
			items[i].Hash = ""
		}
		return items, nil
	}
	hashKey, err := r.key.Open(r.input.State.HashKey)
	if err != nil {
		return nil, failure.Permanent.Wrap(err)
	}
	return content.Inventory(hashKey), nil
}
