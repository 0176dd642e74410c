package kubeclient

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/kubestate"
)

// ErrChanged means that an object was left alone, because it has been changed or deleted since it was read.
var ErrChanged = errors.New("the object has changed since it was read")

// DisruptionBudgetError means that a PodDisruptionBudget has refused an eviction. Its text is the API's.
type DisruptionBudgetError string

func (e DisruptionBudgetError) Error() string { return string(e) }

// Evict deletes a pod if its disruption budget allows that. The UID protects a later pod of the same name.
func (c *Client) Evict(ctx context.Context, pod desired.Object, uid string) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(uid),
	}
	// The typed client would retry a refusal, and so wait for the budget.
	err := c.api.PolicyV1().RESTClient().Post().
		AbsPath("/api/v1").Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		MaxRetries(0).
		Body(eviction).
		Do(ctx).Error()

	cause, isBlocked := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause)
	if isBlocked {
		return DisruptionBudgetError(cause.Message)
	}
	return conflictAsErrChanged(err)
}

// Scale sets the replicas of a Deployment or a StatefulSet, unless that has changed since it was read.
func (c *Client) Scale(ctx context.Context, workload kubestate.Workload, replicas int) error {
	updateScale := c.api.AppsV1().Deployments(workload.Namespace).UpdateScale
	if workload.Kind == desired.StatefulSet {
		updateScale = c.api.AppsV1().StatefulSets(workload.Namespace).UpdateScale
	}

	scale := &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       workload.Namespace,
			Name:            workload.Name,
			UID:             workload.Meta.UID,
			ResourceVersion: workload.Meta.ResourceVersion,
		},
		Spec: autoscalingv1.ScaleSpec{Replicas: int32(replicas)},
	}
	_, err := updateScale(ctx, workload.Name, scale, metav1.UpdateOptions{FieldManager: fieldManager})
	return conflictAsErrChanged(err)
}

// ResetHelmRelease asks Flux to forget a HelmRelease's failures, unless that has changed since it was read.
func (c *Client) ResetHelmRelease(ctx context.Context, release kubestate.FluxObject) error {
	resources, err := c.Resources(ctx)
	if err != nil {
		return err
	}
	anyVersion := schema.GroupVersionKind{Group: helmReleaseGroup, Kind: "HelmRelease"}
	resource, err := resources.ForKind(ctx, anyVersion, release.Namespace)
	if err != nil {
		return err
	}

	token := time.Now().UTC().Format(time.RFC3339Nano)
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		ResourceVersion: release.ResourceVersion,
		Annotations:     map[string]string{kubestate.FluxResetAnnotation: token, kubestate.FluxRequestAnnotation: token},
	}})
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: fieldManager}
	_, err = resource.Patch(ctx, release.Name, types.MergePatchType, patch, options)
	return conflictAsErrChanged(err)
}

func conflictAsErrChanged(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return ErrChanged
	}
	return err
}
