package kubeclient

import (
	"context"
	"encoding/json"
	"errors"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/kubestate"
)

const fieldManager = "slipway"

// ErrChanged means that an object is no longer as it was read, and was left alone.
var ErrChanged = errors.New("the object has changed since it was read")

// BudgetError is a disruption budget's refusal, in the API's words.
type BudgetError string

func (e BudgetError) Error() string { return string(e) }

// LabelNode sets these labels, and leaves all others.
func (c *Client) LabelNode(ctx context.Context, node string, labels map[string]string) error {
	patch, err := json.Marshal(map[string]map[string]map[string]string{"metadata": {"labels": labels}})
	if err == nil {
		_, err = c.api.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	}
	return err
}

// Evict deletes a pod if its disruption budget allows, and never a later pod of the same name.
func (c *Client) Evict(ctx context.Context, pod desired.Object, uid string) error {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(uid),
	}
	// Left to itself, the client would wait for the budget.
	err := c.api.PolicyV1().RESTClient().Post().AbsPath("/api/v1").Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		MaxRetries(0).Body(eviction).Do(ctx).Error()
	cause, found := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause)
	if found {
		return BudgetError(cause.Message)
	}
	return unlessChanged(err)
}

// Scale sets a Deployment's or a StatefulSet's replicas, unless it has changed since it was read.
func (c *Client) Scale(ctx context.Context, w kubestate.Workload, replicas int) error {
	update := c.api.AppsV1().Deployments(w.Namespace).UpdateScale
	if w.Kind == desired.StatefulSet {
		update = c.api.AppsV1().StatefulSets(w.Namespace).UpdateScale
	}
	_, err := update(ctx, w.Name, &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name, UID: w.Meta.UID, ResourceVersion: w.Meta.ResourceVersion},
		Spec:       autoscalingv1.ScaleSpec{Replicas: int32(replicas)},
	}, metav1.UpdateOptions{FieldManager: fieldManager})
	return unlessChanged(err)
}

func unlessChanged(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return ErrChanged
	}
	return err
}
