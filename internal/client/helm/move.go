package helm

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"

	"github.com/slipway/slipway/internal/client/kubeclient"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/model/ownership"
)

// An object moves in place. Its fields are given to the new holder's field manager, which then applies the object.
// That removes whatever only the old holder had set, its labels and annotations included.

const (
	// releaseManager applies an object that moves into a release. It is not the manager of the manifests, since
	// those may add fields to a chart's object.
	releaseManager = "slipway-helm"

	annotationName      = "meta.helm.sh/release-name"
	annotationNamespace = "meta.helm.sh/release-namespace"
)

// releaseOf returns the release that Helm has marked an object with. Its name is empty if there is none.
func releaseOf(live *unstructured.Unstructured) manifests.Ref {
	marks := live.GetAnnotations()
	return manifests.Ref{Kind: manifests.KindRelease, Namespace: marks[annotationNamespace], Name: marks[annotationName]}
}

// holderOf returns the release that has an object, or nil unless that is one of this cluster's.
func (c *Client) holderOf(live *unstructured.Unstructured) (*storedRelease, error) {
	ref := releaseOf(live)
	isIt := func(item manifests.Item) bool { return item.Ref == ref }
	if !slices.ContainsFunc(c.Work.Wanted, isIt) && !slices.ContainsFunc(c.Work.Remove, isIt) {
		return nil, nil
	}
	holder, err := c.open(ref)
	if err != nil || len(holder.history) == 0 || !c.Owner.Owns(holder.history[0].Labels) {
		return nil, err
	}
	return holder, c.Owner.Check(ref.String(), holder.history[0].Labels)
}

// MoveToManifests prepares the move of an object that one of the cluster's releases has, and none wants any more.
// It reports whether the object is now the manifests' to label and apply.
func (c *Client) MoveToManifests(
	ctx context.Context, collection kubeclient.Collection, live *unstructured.Unstructured,
) (bool, error) {
	if live == nil || live.GetDeletionTimestamp() != nil {
		return false, nil
	}
	holder, err := c.holderOf(live)
	if err != nil {
		return false, err
	}
	// A move into a release may have failed between its two steps.
	halfMoved := c.Owner.Owns(live.GetLabels()) && slices.ContainsFunc(live.GetManagedFields(), isMovedIntoRelease)
	if holder == nil && !halfMoved {
		return false, nil
	}
	ref := itemOf(live).Ref
	if live.GetLabels()[ownership.LabelUID] != "" {
		if err := c.Owner.Check("it", live.GetLabels()); err != nil {
			return false, err
		}
	}
	_, wanted, err := c.releaseWanting(ctx, ref)
	if err != nil || wanted {
		return false, err
	}
	if err := holder.markOutdated(ref); err != nil {
		return false, err
	}
	return true, transferFields(ctx, collection, ref.Name, isHelms, manifests.FieldManager)
}

// markOutdated comes before an object is taken from a release, so that going back to the earlier spec upgrades
// the release and takes the object back. It does nothing for a nil release.
func (r *storedRelease) markOutdated(taken manifests.Ref) error {
	if r == nil || r.history[0].Labels[labelInputs] == "" {
		return nil
	}
	last := r.history[0]
	objects, err := refsIn(r.Namespace, last.Manifest)
	if err != nil || !anyNames(objects, taken) {
		return err
	}
	delete(last.Labels, labelInputs)
	return r.actions.Releases.Update(last)
}

func isMovedIntoRelease(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == releaseManager }

// isHelms reports whether Helm has set these fields. Its library writes under the name of the program that it is in.
func isHelms(entry metav1.ManagedFieldsEntry) bool {
	if entry.Operation != metav1.ManagedFieldsOperationUpdate {
		return isMovedIntoRelease(entry)
	}
	named := slices.Contains([]string{"helm", "slipway", filepath.Base(os.Args[0])}, entry.Manager)
	return named || entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:`+annotationName+`"`)
}

func isManifests(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == manifests.FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
}

// transferFields gives the fields of some managers to one that applies server-side. It changes no value.
func transferFields(
	ctx context.Context, collection kubeclient.Collection, name string, from func(metav1.ManagedFieldsEntry) bool, to string,
) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := collection.Find(ctx, name)
		if err != nil || live == nil {
			return err
		}
		// The library merges only managers that update, and tells them apart by name.
		entries, givers := live.GetManagedFields(), sets.New[string]()
		for i, entry := range entries {
			receives := entry.Manager == to && entry.Operation == metav1.ManagedFieldsOperationApply
			if entry.Subresource == "" && !receives && from(entry) {
				entries[i].Manager += "/" + string(entry.Operation)
				entries[i].Operation = metav1.ManagedFieldsOperationUpdate
				givers.Insert(entries[i].Manager)
			}
		}
		live.SetManagedFields(entries)
		patch, err := csaupgrade.UpgradeManagedFieldsPatch(live, givers, to)
		if err != nil || patch == nil {
			return err
		}
		_, err = collection.Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: to})
		return err
	})
}

// move is an object's way into a release.
type move struct {
	// from is nil for an object that comes from the manifests.
	from *storedRelease
}

func (m move) carryOut(ctx context.Context, wanted object) error {
	if err := m.from.markOutdated(wanted.Ref); err != nil {
		return err
	}
	givers := isHelms
	if m.from == nil {
		givers = func(entry metav1.ManagedFieldsEntry) bool { return isManifests(entry) || isHelms(entry) }
	}
	if err := transferFields(ctx, wanted.collection, wanted.Name, givers, releaseManager); err != nil {
		return err
	}
	encoded, err := json.Marshal(wanted.rendered)
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: releaseManager, Force: new(true)}
	_, err = wanted.collection.Patch(ctx, wanted.Name, types.ApplyPatchType, encoded, options)
	return err
}
