package helm

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// templatesOf returns the objects that a release has once it is as the spec says, with those that its hooks leave.
func (c *Client) templatesOf(ctx context.Context, wanted manifests.Release) ([]manifests.Ref, error) {
	refs, known := c.templates[wanted.Ref]
	if known {
		return refs, nil
	}
	revision, err := c.wantedRevision(ctx, wanted)
	if err != nil {
		return nil, err
	}
	manifests := []string{revision.Manifest}
	for _, hook := range revision.Hooks {
		if !isTemporary(hook) && slices.ContainsFunc(hook.Events, isDeployEvent) {
			manifests = append(manifests, hook.Manifest)
		}
	}
	refs, err = refsIn(wanted.Namespace, manifests...)
	if err == nil {
		c.templates[wanted.Ref] = refs
	}
	return refs, err
}

func isDeployEvent(event release.HookEvent) bool {
	return slices.Contains([]release.HookEvent{
		release.HookPreInstall, release.HookPostInstall, release.HookPreUpgrade, release.HookPostUpgrade,
	}, event)
}

// wantedRevision returns the stored revision if that is current, and otherwise renders the next. It writes nothing.
func (c *Client) wantedRevision(ctx context.Context, wanted manifests.Release) (*release.Release, error) {
	stored, err := c.open(wanted.Ref)
	if err != nil {
		return nil, err
	}
	if stored.history.isCurrent(wanted.Hash(c.HashKey)) {
		return stored.history[0], nil
	}
	// A dry run is always of the first revision.
	chart, values, err := c.loadTried(ctx, wanted, 1)
	if err != nil {
		return nil, err
	}
	actions, err := connect(c.config, wanted.Namespace)
	if err != nil {
		return nil, err
	}
	actions.KubeClient = renderOnly{actions.KubeClient}
	install := action.NewInstall(actions)
	install.ReleaseName, install.Namespace = wanted.Name, wanted.Namespace
	install.DryRun, install.DryRunOption = true, "server"
	install.IsUpgrade = stored.history.isInstalled()
	return install.RunWithContext(ctx, chart, values)
}

// renderOnly ends a dry run once the chart is rendered. Its kinds may not be served yet, and others may hold its objects.
type renderOnly struct{ kube.Interface }

func (renderOnly) Build(io.Reader, bool) (kube.ResourceList, error) { return nil, nil }

// definitionsOf returns what is in a chart's crds folders. A stored revision lacks those of its dependencies.
func (c *Client) definitionsOf(ctx context.Context, wanted manifests.Release) ([]manifests.Ref, error) {
	refs, known := c.definitions[wanted.Ref]
	if known {
		return refs, nil
	}
	packed, err := fetch(ctx, wanted)
	if err != nil {
		return nil, err
	}
	chart, err := packed.load()
	if err != nil {
		return nil, err
	}
	values, err := valuesOf(wanted)
	if err != nil {
		return nil, err
	}
	if err := chartutil.ProcessDependenciesWithMerge(chart, values); err != nil {
		return nil, err
	}
	var manifests []string
	for _, definition := range chart.CRDObjects() {
		manifests = append(manifests, string(definition.File.Data))
	}
	refs, err = refsIn(wanted.Namespace, manifests...)
	if err == nil {
		c.definitions[wanted.Ref] = refs
	}
	return refs, err
}

// refsIn names the objects in YAML streams, without asking the API. One that names no namespace gets this one.
func refsIn(namespace string, manifests ...string) (refs []manifests.Ref, err error) {
	add := func(object runtime.Object) error {
		if object, ok := object.(*unstructured.Unstructured); ok {
			ref := itemOf(object).Ref
			ref.Namespace = cmp.Or(ref.Namespace, namespace)
			refs = append(refs, ref)
		}
		return nil
	}
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(strings.Join(manifests, "\n---\n")))
	for err == nil {
		var object unstructured.Unstructured
		err = decoder.Decode(&object.Object)
		switch {
		case err != nil || object.GetKind() == "":
		case object.IsList():
			err = object.EachListItem(add)
		default:
			err = add(&object)
		}
	}
	if errors.Is(err, io.EOF) {
		return refs, nil
	}
	return nil, err
}

func itemOf(object *unstructured.Unstructured) manifests.Item {
	kind := object.GroupVersionKind().GroupKind().String()
	item := manifests.Item{Ref: manifests.Ref{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}}
	if kind == manifests.KindCRD {
		group, _, _ := unstructured.NestedString(object.Object, "spec", "group")
		defined, _, _ := unstructured.NestedString(object.Object, "spec", "names", "kind")
		item.DefinedKind = defined + "." + group
	}
	return item
}
