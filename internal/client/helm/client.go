// Package helm installs, upgrades and uninstalls a cluster's own releases with Helm's library.
// Start with Client.Ensure in install.go and Client.Uninstall in uninstall.go.
//
// The package adds two things to Helm.
//
// Helm knows only one release at a time, but a spec can move an object between its releases and its manifests. So every
// action is reviewed before it changes anything (review.go), and Helm's Kubernetes client is wrapped to carry out the
// result (kube_client.go and move.go).
//
// A chart's templates can loop for ever or use all memory. So a chart is first rendered in a child process that has
// limits on both (render_check.go).
package helm

import (
	"context"
	"net/http"

	"helm.sh/helm/v3/pkg/action"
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
	config  *action.Configuration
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
	revisions, err := readHistory(config, ref.Name)
	if err != nil {
		return nil, err
	}
	c.stored[ref] = &storedRelease{Ref: ref, config: config, history: revisions}
	return c.stored[ref], nil
}
