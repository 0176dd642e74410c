package kubernetes

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/slipway/slipway/internal/client/kubeclient"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

const (
	// Most objects are gone at once. The activity waits a moment, and leaves any longer wait to the workflow.
	deletionPollInterval = 100 * time.Millisecond
	deletionTimeout      = 2 * time.Second

	maxImmutableReason = 300
)

// replaceObject deletes an object whose immutable field would change, and creates it again. refusal is the API's error.
//
// It can be interrupted anywhere. The next attempt then finds the old object, one that is being deleted, none, or the
// new one, and each of those is an ordinary case for applyObject.
func (d *deployer) replaceObject(
	ctx context.Context, object manifests.Object, writer *objectWriter, live *unstructured.Unstructured, refusal error,
) error {
	replacement, err := d.checkReplacement(ctx, object, writer, live, refusal)
	if err != nil {
		return d.explainRefusal(err, true)
	}
	reason := manifests.DescribeImmutable(manifests.ImmutableFields(refusal))
	if !d.target.Diff.Allows(replacement) {
		return fmt.Errorf("%s, and the plan did not list what replacing the object would destroy; "+
			"run slipway apply again to see that", reason)
	}

	if err := deleteObject(ctx, writer.resource, live); err != nil {
		return err
	}
	err = awaitDeletion(ctx, writer.resource, live)
	if err == nil {
		_, err = writer.apply(ctx, nil)
	}
	if err != nil {
		d.progress.Add(manifests.Result{Action: manifests.Deleted, Ref: object.Ref, Detail: "to create it again"})
		return d.explainRefusal(err, true)
	}
	d.progress.Add(manifests.Result{Action: manifests.Replaced, Ref: object.Ref, Detail: reason})
	return nil
}

// checkReplacement fails unless the manifest allows the live object to be replaced, and the API would accept the new
// one. It changes nothing.
func (d *deployer) checkReplacement(
	ctx context.Context, object manifests.Object, writer *objectWriter, live *unstructured.Unstructured, refusal error,
) (manifests.Replacement, error) {
	reason := manifests.DescribeImmutable(manifests.ImmutableFields(refusal))
	if !writer.IsOwn || !object.MayBeReplaced() {
		quoted := d.masks(object.SecretValues()).Line(refusal.Error(), maxImmutableReason)
		cure := manifests.ImmutableCure(object.Kind, writer.IsOwn)
		return manifests.Replacement{}, fmt.Errorf("%s; %s (Kubernetes says: %s)", reason, cure, quoted)
	}

	if err := writer.tryCreate(ctx); err != nil {
		return manifests.Replacement{}, fmt.Errorf(
			"%s, and the object is not replaced, since the new one would be refused: %w", reason, err)
	}
	encoded, err := live.MarshalJSON()
	return manifests.NewReplacement(object.Ref, encoded), err
}

func awaitDeletion(ctx context.Context, resource kubeclient.Resource, deleted *unstructured.Unstructured) error {
	remaining := deleted
	// The request uses ctx and not the poll's context, so that the timeout does not look like a failure of the API.
	isGone := func(context.Context) (bool, error) {
		live, err := resource.Find(ctx, deleted.GetName())
		if err != nil {
			return false, err
		}
		remaining = live
		return live == nil, nil
	}

	err := wait.PollUntilContextTimeout(ctx, deletionPollInterval, deletionTimeout, true, isGone)
	if wait.Interrupted(err) {
		return terminatingFailure(remaining)
	}
	return err
}
