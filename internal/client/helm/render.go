package helm

import (
	"context"
	"io"
	"text/template"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// wantedObjects returns the objects that a release has once it is up to date, including those that its hooks leave.
func (c *Client) wantedObjects(ctx context.Context, wanted manifests.Release) ([]manifests.Ref, error) {
	if refs, isCached := c.objects[wanted.Ref]; isCached {
		return refs, nil
	}

	revision, err := c.wantedRevision(ctx, wanted)
	if err != nil {
		return nil, err
	}
	streams := []string{revision.Manifest}
	for _, hook := range revision.Hooks {
		if leavesObjects(hook) {
			streams = append(streams, hook.Manifest)
		}
	}

	refs, err := parseRefs(wanted.Namespace, streams...)
	if err != nil {
		return nil, err
	}
	c.objects[wanted.Ref] = refs
	return refs, nil
}

// wantedRevision returns the latest revision if that is up to date, and otherwise renders the next in a dry run.
func (c *Client) wantedRevision(ctx context.Context, wanted manifests.Release) (*release.Release, error) {
	stored, err := c.readRelease(wanted.Ref)
	if err != nil {
		return nil, err
	}
	if stored.history.isUpToDate(wanted.Hash(c.target.HashKey)) {
		return stored.history.latest(), nil
	}

	const dryRunRevision = 1 // Helm gives every dry run of an install this number.
	checked, err := c.loadCheckedChart(ctx, wanted, dryRunRevision)
	if err != nil {
		return nil, err
	}
	config, err := newActionConfig(c.config, wanted.Namespace)
	if err != nil {
		return nil, err
	}
	config.KubeClient = renderOnlyKubeClient{config.KubeClient}
	// A dry run creates no CRDs, so the templates are shown the cluster as it will be with them.
	config.Capabilities = &checked.capabilities
	config.CustomTemplateFuncs = template.FuncMap{"lookup": checked.lookup}

	install := action.NewInstall(config)
	install.ReleaseName = wanted.Name
	install.Namespace = wanted.Namespace
	install.IsUpgrade = stored.history.isInstalled()
	install.DryRunStrategy = action.DryRunServer
	install.SkipCRDs = true
	install.SkipSchemaValidation = true
	return asRevision(install.RunWithContext(ctx, checked.chart, checked.values))
}

// renderOnlyKubeClient makes a dry run see no objects, so that it checks nothing once the chart is rendered.
// The chart's kinds may not be served yet, and other releases may still hold its objects.
type renderOnlyKubeClient struct{ kube.Interface }

func (renderOnlyKubeClient) Build(io.Reader, bool) (kube.ResourceList, error) { return nil, nil }

// wantedCRDs returns what is in the crds folders of a release's chart. It always loads the chart, since a stored
// revision lacks the folders of the chart's dependencies.
func (c *Client) wantedCRDs(ctx context.Context, wanted manifests.Release) ([]manifests.Ref, error) {
	if refs, isCached := c.crds[wanted.Ref]; isCached {
		return refs, nil
	}

	source, err := fetchChart(ctx, wanted)
	if err != nil {
		return nil, err
	}
	values, err := mergeValues(wanted)
	if err != nil {
		return nil, err
	}
	files, err := source.crdFiles(values)
	if err != nil {
		return nil, err
	}

	var refs []manifests.Ref
	for _, file := range files {
		inFile, err := parseRefs(wanted.Namespace, string(file.File.Data))
		if err != nil {
			return nil, err
		}
		refs = append(refs, inFile...)
	}
	c.crds[wanted.Ref] = refs
	return refs, nil
}
