package helm

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/kube"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

const (
	crdPollInterval = 100 * time.Millisecond
	// crdTimeout is how long Helm waits for the CRDs of an install.
	crdTimeout = time.Minute
)

// ensureCRDs creates what the cluster lacks of a chart's crds folders, updates the CRDs that the chart has added to or
// loosened, and waits until their kinds are served. It never deletes anything.
func (c *Client) ensureCRDs(
	ctx context.Context, stored *storedRelease, checked checkedChart,
) ([]manifests.Result, error) {
	var results []manifests.Result
	var written []chartObject
	for _, file := range checked.crds {
		list, err := stored.buildCRDs(file)
		if err != nil {
			return results, fmt.Errorf("%s cannot be read: %w", file.Filename, err)
		}
		for _, wanted := range c.chartObjects(list) {
			annotateChart(wanted.rendered, checked.chart)
			result, err := stored.ensureCRD(ctx, wanted, file.Filename)
			if err != nil {
				return results, fmt.Errorf("%s of %s: %w", wanted.Ref, file.Filename, err)
			}
			results = append(results, result)
			if result.Action == manifests.Created || result.Action == manifests.Changed {
				written = append(written, wanted)
			}
		}
	}

	for _, wanted := range written {
		if err := stored.awaitServed(ctx, wanted); err != nil {
			return results, err
		}
	}
	return results, nil
}

// buildCRDs accepts a removed API on an upgrade, since the release has had the file from before that was removed.
func (r *storedRelease) buildCRDs(file chart.CRD) (kube.ResourceList, error) {
	if !r.history.isInstalled() {
		return r.kube.Build(bytes.NewReader(file.File.Data), false)
	}
	list, _, err := r.buildStored(string(file.File.Data))
	return list, err
}

// ensureCRD returns a result without an action if there is nothing to do.
func (r *storedRelease) ensureCRD(ctx context.Context, wanted chartObject, file string) (manifests.Result, error) {
	result := manifests.Result{Ref: wanted.Ref}
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := wanted.findLive(ctx)
		if err != nil {
			return err
		}
		if live == nil {
			result.Action = manifests.Created
			_, err := wanted.resource.Create(ctx, wanted.rendered, metav1.CreateOptions{FieldManager: patchFieldManager})
			return err
		}

		change := r.compareCRDs(live, wanted.rendered)
		switch {
		case change.Reason == "":
			result.Action = ""
			return nil
		case change.Obstacle != "":
			result.Action = manifests.Kept
			result.Detail = fmt.Sprintf("%s, but %s; to change it, apply %s with kubectl",
				change.Reason, change.Obstacle, file)
			return nil
		default:
			result.Action = manifests.Changed
			return updateCRD(ctx, wanted, live)
		}
	})

	// Someone who may not manage CRDs can still upgrade with the helm command, which does not look at them.
	isRefusedChange := apierrors.IsInvalid(err) && result.Action == manifests.Changed
	isForbidden := apierrors.IsForbidden(err) && (r.history.isInstalled() || result.Action == manifests.Changed)
	if isRefusedChange || isForbidden {
		return manifests.Result{Action: manifests.Kept, Ref: wanted.Ref, Detail: "the API says: " + err.Error()}, nil
	}
	return result, err
}

// awaitServed waits until a CRD is established and discovery lists its kinds, which is where Helm looks them up.
func (r *storedRelease) awaitServed(ctx context.Context, wanted chartObject) error {
	definition, isCRD := asCRD(wanted.rendered)
	if !isCRD {
		return nil
	}
	discovery, err := r.config.RESTClientGetter.ToDiscoveryClient()
	if err != nil {
		return err
	}
	isUnlisted := func(kind schema.GroupVersionKind) bool {
		served, isServed, _ := r.findServed(kind) // After an error it is not served, and is asked for again.
		return !isServed || served != kind
	}

	// The requests use ctx and not the poll's context, so that the timeout does not look like a failure of the API.
	err = wait.PollUntilContextTimeout(ctx, crdPollInterval, crdTimeout, true, func(context.Context) (bool, error) {
		live, err := wanted.resource.Get(ctx, wanted.Name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		result, err := status.Compute(live)
		if err != nil {
			return false, err
		}
		if result.Status == status.FailedStatus {
			return false, fmt.Errorf("%s is not established: %s", wanted.Ref, result.Message)
		}
		discovery.Invalidate()
		return result.Status == status.CurrentStatus && !slices.ContainsFunc(servedKinds(definition), isUnlisted), nil
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return fmt.Errorf("%s is not served after a minute; look at its status", wanted.Ref)
	}
	return err
}

// asCRD returns false for another kind, and for a CRD that is malformed.
func asCRD(object *unstructured.Unstructured) (apiextensionsv1.CustomResourceDefinition, bool) {
	var definition apiextensionsv1.CustomResourceDefinition
	if itemOf(object).Kind != manifests.KindCRD {
		return definition, false
	}
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &definition)
	return definition, err == nil
}

// parseCRDs skips the files and objects that cannot be read, which ensureCRDs reports.
func parseCRDs(files []chart.CRD) []apiextensionsv1.CustomResourceDefinition {
	var definitions []apiextensionsv1.CustomResourceDefinition
	for _, file := range files {
		objects, _ := parseObjects(string(file.File.Data))
		for _, object := range objects {
			definition, isCRD := asCRD(&object)
			if isCRD {
				definitions = append(definitions, definition)
			}
		}
	}
	return definitions
}

func servedKinds(definition apiextensionsv1.CustomResourceDefinition) []schema.GroupVersionKind {
	kind := schema.GroupKind{Group: definition.Spec.Group, Kind: definition.Spec.Names.Kind}
	var kinds []schema.GroupVersionKind
	for _, version := range definition.Spec.Versions {
		if version.Served {
			kinds = append(kinds, kind.WithVersion(version.Name))
		}
	}
	return kinds
}
