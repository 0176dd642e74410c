package helm

import (
	"context"
	"encoding/json"
	"strings"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/slipway/internal/model/kubernetes/crdchange"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// chartAnnotation names the chart that has last written a CRD. It is a stored format.
const chartAnnotation = "slipway/chart"

func chartID(loaded *chart.Chart) crdchange.Chart {
	return crdchange.Chart{Name: loaded.Metadata.Name, Version: loaded.Metadata.Version}
}

// annotateChart is given the release's own chart, since a subchart that only holds CRDs often keeps its version.
func annotateChart(object *unstructured.Unstructured, loaded *chart.Chart) {
	if itemOf(object).Kind == manifests.KindCRD {
		object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{chartAnnotation: chartID(loaded).String()}))
	}
}

// compareCRDs finds no change in an object of another kind.
func (r *storedRelease) compareCRDs(live, wanted *unstructured.Unstructured) crdchange.Change {
	liveCRD, isLiveCRD := asCRD(live)
	wantedCRD, isWantedCRD := asCRD(wanted)
	if !isLiveCRD || !isWantedCRD {
		return crdchange.Change{}
	}

	change := crdchange.Compare(
		crdchange.Definition{Spec: liveCRD.Spec, Chart: r.chartOf(liveCRD)},
		crdchange.Definition{Spec: wantedCRD.Spec, Chart: r.chartOf(wantedCRD)},
	)
	holder := annotatedRelease(live)
	if holder.Name != "" {
		change.Obstacle = "the templates of " + holder.String() + " have it"
	}
	for _, entry := range live.GetManagedFields() {
		setsVersions := entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:versions"`)
		if setsVersions && !isSetByHelm(entry) {
			change.Obstacle = "it is managed by " + entry.Manager
		}
	}
	return change
}

// chartOf returns the chart that a CRD comes from, or the zero value if that is not known. The helm command writes no
// annotation, so a CRD without one is looked for in the release's revisions. Those lack the files of subcharts.
func (r *storedRelease) chartOf(definition apiextensionsv1.CustomResourceDefinition) crdchange.Chart {
	if written, isSet := definition.Annotations[chartAnnotation]; isSet {
		return crdchange.ParseChart(written)
	}
	for _, revision := range r.history {
		for _, stored := range parseCRDs(revision.Chart.CRDObjects()) {
			if stored.Name == definition.Name && crdchange.HasAllOf(stored.Spec, definition.Spec) {
				return chartID(revision.Chart)
			}
		}
	}
	return crdchange.Chart{}
}

// updateCRD changes only the versions, and the labels and annotations, which often name the schema's release.
// Controllers write to the other fields, such as a webhook's certificate.
func updateCRD(ctx context.Context, wanted chartObject, live *unstructured.Unstructured) error {
	versions, _, err := unstructured.NestedFieldNoCopy(wanted.rendered.Object, "spec", "versions")
	if err != nil {
		return err
	}
	metadata := metav1.ObjectMeta{
		ResourceVersion: live.GetResourceVersion(),
		Labels:          wanted.rendered.GetLabels(),
		Annotations:     wanted.rendered.GetAnnotations(),
	}
	patch, err := json.Marshal(jsonObject{"metadata": metadata, "spec": jsonObject{"versions": versions}})
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: patchFieldManager}
	_, err = wanted.resource.Patch(ctx, wanted.Name, types.MergePatchType, patch, options)
	return err
}
