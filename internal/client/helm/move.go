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

// An object moves between two releases, or between a release and the manifests, without being deleted. That takes two
// steps. First its managed fields are transferred to the field manager of its new holder. Then that manager applies the
// object server-side, which removes whatever only the old holder had set, including labels and annotations.

const (
	// releaseFieldManager applies an object that moves into a release. It differs from the field manager of the
	// manifests, since those may add fields to a chart's object.
	releaseFieldManager = "slipway-helm"
	// patchFieldManager is the name under which Helm's library writes inside Slipway.
	patchFieldManager = "slipway"
	// helmCommand is the field manager of the helm command, which applies server-side from version 4 on.
	helmCommand = "helm"

	releaseNameAnnotation      = "meta.helm.sh/release-name"
	releaseNamespaceAnnotation = "meta.helm.sh/release-namespace"
)

// annotatedRelease returns the release that Helm's annotations on an object name. Its name is empty if there are none.
func annotatedRelease(live *unstructured.Unstructured) manifests.Ref {
	annotations := live.GetAnnotations()
	return manifests.Ref{
		Kind:      manifests.KindRelease,
		Namespace: annotations[releaseNamespaceAnnotation],
		Name:      annotations[releaseNameAnnotation],
	}
}

// ownHolder returns the release that holds an object, or nil unless that is one of this cluster's.
func (c *Client) ownHolder(live *unstructured.Unstructured) (*storedRelease, error) {
	ref := annotatedRelease(live)
	if !c.target.Diff.Lists(ref) {
		return nil, nil
	}
	holder, err := c.readRelease(ref)
	if err != nil || !holder.history.exists() {
		return nil, err
	}

	labels := holder.history.latest().Labels
	if !c.target.Owner.Owns(labels) {
		return nil, nil
	}
	return holder, c.target.Owner.Check(ref.String(), labels)
}

// MoveToManifests takes the first step of a move into the manifests, if one of the cluster's releases holds the object
// and none wants it any more. It reports whether it has, in which case the caller must label and apply the object.
// The live object is nil if it does not exist.
func (c *Client) MoveToManifests(
	ctx context.Context, resource kubeclient.Resource, live *unstructured.Unstructured,
) (bool, error) {
	if live == nil || live.GetDeletionTimestamp() != nil {
		return false, nil
	}
	holder, err := c.ownHolder(live)
	if err != nil {
		return false, err
	}
	// A move into a release may have failed between its two steps.
	labels := live.GetLabels()
	isHalfMoved := c.target.Owner.Owns(labels) && slices.ContainsFunc(live.GetManagedFields(), isSetByMove)
	if holder == nil && !isHalfMoved {
		return false, nil
	}

	if labels[ownership.LabelUID] != "" {
		if err := c.target.Owner.Check("it", labels); err != nil {
			return false, err
		}
	}
	ref := itemOf(live).Ref
	_, isWanted, err := c.findReleaseThatWants(ctx, ref)
	if err != nil || isWanted {
		return false, err
	}

	if holder != nil {
		if err := holder.markOutdated(ref); err != nil {
			return false, err
		}
	}
	return true, transferFields(ctx, resource, ref.Name, isSetByHelm, manifests.FieldManager)
}

// move is the move of an object into a release.
type move struct {
	// from is nil for an object that comes from the manifests.
	from *storedRelease
}

// apply takes both steps of the move.
func (m move) apply(ctx context.Context, wanted chartObject) error {
	isOldHolders := func(entry metav1.ManagedFieldsEntry) bool { return isSetByManifests(entry) || isSetByHelm(entry) }
	if m.from != nil {
		isOldHolders = isSetByHelm
		if err := m.from.markOutdated(wanted.Ref); err != nil {
			return err
		}
	}
	if err := transferFields(ctx, wanted.resource, wanted.Name, isOldHolders, releaseFieldManager); err != nil {
		return err
	}

	encoded, err := json.Marshal(wanted.rendered)
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: releaseFieldManager, Force: new(true)}
	_, err = wanted.resource.Patch(ctx, wanted.Name, types.ApplyPatchType, encoded, options)
	return err
}

// markOutdated must be called before an object is taken from a release. If the spec is then reverted, the release is
// upgraded although its inputs are the same, and so takes the object back.
func (r *storedRelease) markOutdated(taken manifests.Ref) error {
	latest := r.history.latest()
	if latest.Labels[labelInputs] == "" {
		return nil
	}
	objects, err := parseRefs(r.Namespace, latest.Manifest)
	if err != nil || !containsMatch(objects, taken) {
		return err
	}

	delete(latest.Labels, labelInputs)
	return r.config.Releases.Update(latest)
}

func isSetByMove(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == releaseFieldManager }

func isSetByManifests(entry metav1.ManagedFieldsEntry) bool {
	return isAppliedBy(entry, manifests.FieldManager)
}

func isAppliedBy(entry metav1.ManagedFieldsEntry, manager string) bool {
	return entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply
}

// isSetByHelm reports whether these fields were set for a release. Helm's library writes under the name of the program
// that contains it, so an entry of any name counts if it includes Helm's annotation.
func isSetByHelm(entry metav1.ManagedFieldsEntry) bool {
	if entry.Operation != metav1.ManagedFieldsOperationUpdate {
		return isSetByMove(entry) || entry.Manager == helmCommand
	}
	programs := []string{helmCommand, patchFieldManager, filepath.Base(os.Args[0])}
	if slices.Contains(programs, entry.Manager) {
		return true
	}
	return entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:`+releaseNameAnnotation+`"`)
}

// transferFields gives the fields of the selected entries to a manager that applies server-side. It changes no value.
func transferFields(
	ctx context.Context,
	resource kubeclient.Resource,
	name string,
	isSelected func(metav1.ManagedFieldsEntry) bool,
	newManager string,
) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := resource.Find(ctx, name)
		if err != nil || live == nil {
			return err
		}

		// Package csaupgrade merges only entries of the operation Update, and selects them by their manager's name.
		// So the selected entries are given that operation, and names that no other entry has.
		entries := live.GetManagedFields()
		oldManagers := sets.New[string]()
		for i, entry := range entries {
			if entry.Subresource != "" || isAppliedBy(entry, newManager) || !isSelected(entry) {
				continue
			}
			entries[i].Manager += "/" + string(entry.Operation)
			entries[i].Operation = metav1.ManagedFieldsOperationUpdate
			oldManagers.Insert(entries[i].Manager)
		}
		live.SetManagedFields(entries)

		patch, err := csaupgrade.UpgradeManagedFieldsPatch(live, oldManagers, newManager)
		if err != nil || patch == nil {
			return err
		}
		_, err = resource.Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: newManager})
		return err
	})
}
