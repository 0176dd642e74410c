package kubernetes

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/client/helm"
	"github.com/slipway/slipway/internal/client/kubeclient"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/testsuite/kubetest"
)

// world is a namespace in a real control plane, and the inventory of what has been delivered to it.
type world struct {
	t         *testing.T
	ns        *kubetest.Namespace
	link      *link
	inventory []manifests.Item
	// report is that of the last delivery.
	report manifests.Report
}

func newWorld(t *testing.T, plane *kubetest.ControlPlane) *world {
	t.Helper()
	client, err := kubeclient.New(&rest.Config{
		Host: "https://" + plane.Address, BearerToken: plane.AdminToken,
		TLSClientConfig: rest.TLSClientConfig{CAData: []byte(plane.CA)},
	}, nil)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return &world{t: t, ns: plane.Namespace(t), link: &link{Client: client}}
}

// part adds manifests or a release to a spec. In objects, @NS@ stands for the namespace.
type part func(*world, *manifests.Content)

func (w *world) join(objects []string) []byte {
	return []byte(strings.ReplaceAll(strings.Join(objects, "\n---\n"), "@NS@", w.ns.Name))
}

func manifestsOf(objects ...string) part {
	return func(w *world, content *manifests.Content) {
		var problems document.Problems
		for _, doc := range manifests.ParseDocuments("m.yaml", w.join(objects), &problems) {
			parsed, err := doc.Objects(w.ns.Name)
			require.NoError(w.t, err)
			content.Objects = append(content.Objects, parsed...)
		}
		require.NoError(w.t, problems.Err())
	}
}

func release(name string, objects ...string) part { return chartWith(name, "templates", objects...) }

func chartWith(name, folder string, objects ...string) part {
	return func(w *world, content *manifests.Content) {
		content.Releases = append(content.Releases, manifests.Release{
			Ref:     manifests.Ref{Kind: manifests.KindRelease, Namespace: w.ns.Name, Name: name},
			Timeout: text.Duration(time.Minute),
			Chart: manifests.Chart{Files: []manifests.File{
				{Name: "Chart.yaml", Data: []byte("{apiVersion: v2, name: test, version: 1.0.0}")},
				{Name: folder + "/all.yaml", Data: append([]byte("# The objects.\n"), w.join(objects)...)},
			}},
		})
	}
}

func configMap(name, data string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {%s}", name, data)
}

// try takes the steps of a run's delivery, each with clients of its own, as its activities do.
func (w *world) try(ctx context.Context, parts ...part) error {
	target := helm.Target{Owner: ownership.Owner{Cluster: "shop", UID: w.ns.Name, Epoch: 1}, HashKey: []byte("key")}
	for _, add := range parts {
		add(w, &target.Content)
	}
	target.Work = manifests.Compare(w.inventory, target.Content.Inventory(target.HashKey))
	w.inventory, w.report = target.Work.Inventory(false), manifests.Report{}
	deferred := 0
	step := func(ref protocol.DeployRequest, do func(*shipment, context.Context) error) error {
		ref.Owner = target.Owner
		s := &shipment{DeployRequest: ref, link: w.link}
		require.NoError(w.t, s.connect(ctx, target))
		err := do(s, ctx)
		w.report.Add(s.progress.Results...)
		deferred += s.progress.Deferred
		return err
	}
	err := step(protocol.DeployRequest{MayDefer: len(target.Content.Releases) > 0}, (*shipment).applyManifests)
	for i := 0; err == nil && i < len(target.Content.Releases); i++ {
		err = step(protocol.DeployRequest{ReleaseIndex: i}, (*shipment).installRelease)
	}
	if err == nil && deferred > 0 {
		err = step(protocol.DeployRequest{}, (*shipment).applyManifests)
	}
	if err == nil {
		err = step(protocol.DeployRequest{}, (*shipment).removeDropped)
	}
	if err == nil {
		w.inventory = target.Work.Inventory(true)
	}
	return err
}

func (w *world) deliver(parts ...part) {
	w.t.Helper()
	require.NoError(w.t, w.try(w.t.Context(), parts...))
}

// find returns nil for an object that is gone, or is being deleted.
func (w *world) find(kind, name string) *unstructured.Unstructured {
	w.t.Helper()
	expand := strings.NewReplacer("@NS@", w.ns.Name).Replace
	objects, err := w.link.Objects(w.t.Context())
	require.NoError(w.t, err)
	collection, err := objects.Of(w.t.Context(), schema.ParseGroupKind(expand(kind)).WithVersion(""), w.ns.Name)
	require.NoError(w.t, err)
	live, err := collection.Find(w.t.Context(), expand(name))
	require.NoError(w.t, err)
	if live != nil && live.GetDeletionTimestamp() != nil {
		return nil
	}
	return live
}

func (w *world) get(kind, name string) *unstructured.Unstructured {
	w.t.Helper()
	live := w.find(kind, name)
	require.NotNil(w.t, live, "%s %s has been deleted", kind, name)
	return live
}

// data returns a ConfigMap's, in the form that configMap takes.
func (w *world) data(name string) string {
	w.t.Helper()
	printed := fmt.Sprint(w.get("ConfigMap", name).Object["data"])
	return strings.NewReplacer("map[", "", "]", "", " ", ", ", ":", ": ").Replace(printed)
}
