// Package helm installs, upgrades and uninstalls a cluster's own releases with Helm's library.
// Start with Client.Ensure in install.go and Client.Uninstall in uninstall.go.
//
// Releases are applied client-side, and are waited for by polling, as in Helm 3. Helm 4's server-side apply refuses
// duplicate variables and any field that kubectl has changed, and its watcher hangs on a hook that deletes itself.
//
// The package adds three things to Helm.
//
// Helm knows only one release at a time, but a spec can move an object between its releases and its manifests. So every
// action is reviewed before it changes anything (review.go), and Helm's Kubernetes client is wrapped to carry out the
// result (kube_client.go and move.go).
//
// Helm ignores a chart's crds folders on an upgrade, and its patches miss what a failed revision has added. So CRDs are
// installed here (crds.go and crd_update.go), and such objects are patched here (update.go).
//
// A chart's templates can loop for ever or use all memory. So a chart is first rendered in a child process that has
// limits on both (render_check.go).
package helm

import (
	"context"
	"errors"
	"net/http"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/slipway/slipway/internal/base/fence"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/model/ownership"
)

// Target is what a run has to deploy.
type Target struct {
	Owner ownership.Owner
	// Content is everything that the spec wants.
	Content manifests.Content
	// Diff is what the plan has listed.
	Diff manifests.Diff
	// HashKey is the key for the hashes of the releases.
	HashKey []byte
}

// Client works on a cluster's releases. It caches what it has read and rendered, so it must serve only one activity.
type Client struct {
	target  Target
	config  *rest.Config
	dynamic *dynamic.DynamicClient

	// The keys of these caches are releases.
	stored map[manifests.Ref]*storedRelease
	// objects and crds have what a release will contain once it is up to date: its templates, and its crds folders.
	objects map[manifests.Ref][]manifests.Ref
	crds    map[manifests.Ref][]manifests.Ref
	// renderErrors has the failed render checks, since a check takes long to fail.
	renderErrors map[manifests.Ref]error
}

// NewClient returns a client without connecting. Helm's requests carry no context, so ctx fences all their writes.
func NewClient(ctx context.Context, config *rest.Config, target Target) (*Client, error) {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return fence.Transport(ctx, next) })
	dynamicClient, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}

	return &Client{
		target:       target,
		config:       config,
		dynamic:      dynamicClient,
		stored:       map[manifests.Ref]*storedRelease{},
		objects:      map[manifests.Ref][]manifests.Ref{},
		crds:         map[manifests.Ref][]manifests.Ref{},
		renderErrors: map[manifests.Ref]error{},
	}, nil
}

// storedRelease is a release as Kubernetes had it when it was first read. Its history is empty if it does not exist.
type storedRelease struct {
	manifests.Ref
	config *action.Configuration
	// kube is Helm's own client, which config has only until a review starts.
	kube    *kube.Client
	history history
}

func (c *Client) readRelease(ref manifests.Ref) (*storedRelease, error) {
	if stored, isCached := c.stored[ref]; isCached {
		return stored, nil
	}

	config, err := newActionConfig(c.config, ref.Namespace)
	if err != nil {
		return nil, err
	}
	kubeClient, isHelms := config.KubeClient.(*kube.Client)
	if !isHelms {
		return nil, errors.New("the Kubernetes client of Helm has an unknown type")
	}
	kubeClient.Factory = validatorFactory{kubeClient.Factory}
	revisions, err := readHistory(config, ref.Name)
	if err != nil {
		return nil, err
	}
	c.stored[ref] = &storedRelease{Ref: ref, config: config, kube: kubeClient, history: revisions}
	return c.stored[ref], nil
}
