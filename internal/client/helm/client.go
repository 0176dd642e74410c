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

// Target is what a run is to bring about.
type Target struct {
	Owner ownership.Owner
	// Content is all that the spec wants, and Work what the plan has listed.
	Content manifests.Content
	Work    manifests.Diff
	HashKey []byte
}

// Client works on a cluster's releases. It remembers what it has read, so it serves one step of a run.
type Client struct {
	Target
	config  *rest.Config
	dynamic *dynamic.DynamicClient
	opened  map[manifests.Ref]*storedRelease
	// templates and definitions hold the objects that each release of the spec wants.
	templates, definitions map[manifests.Ref][]manifests.Ref
	// runaways holds the errors of the charts that were stopped, since finding one out takes long.
	runaways map[manifests.Ref]error
}

// NewClient connects to nothing yet. Helm's requests carry no context, so every write is fenced by this one.
func NewClient(ctx context.Context, config *rest.Config, target Target) (*Client, error) {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return fence.Transport(ctx, next) })
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Client{
		Target: target, config: config, dynamic: client,
		opened:      map[manifests.Ref]*storedRelease{},
		templates:   map[manifests.Ref][]manifests.Ref{},
		definitions: map[manifests.Ref][]manifests.Ref{},
		runaways:    map[manifests.Ref]error{},
	}, nil
}

// storedRelease is what Kubernetes has of a release. Its history is empty if there is no such release.
type storedRelease struct {
	manifests.Ref
	actions *action.Configuration
	history history
}

func (c *Client) open(ref manifests.Ref) (*storedRelease, error) {
	if c.opened[ref] != nil {
		return c.opened[ref], nil
	}
	actions, err := connect(c.config, ref.Namespace)
	if err != nil {
		return nil, err
	}
	revisions, err := readHistory(actions, ref.Name)
	if err != nil {
		return nil, err
	}
	c.opened[ref] = &storedRelease{Ref: ref, actions: actions, history: revisions}
	return c.opened[ref], nil
}
