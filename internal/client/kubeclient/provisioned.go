package kubeclient

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/slipway/internal/model/kubernetes/provisioned"
)

const (
	hetznerCSIDriver        = "csi.hetzner.cloud"
	provisionedByAnnotation = "pv.kubernetes.io/provisioned-by"
	// cleanupFinalizer is on a Service until the cloud controller has deleted its load balancer.
	cleanupFinalizer = "service.kubernetes.io/load-balancer-cleanup"
	// holdFinalizer keeps a deleted Service in the API, so that nothing can create another of its name.
	holdFinalizer = "slipway/destroy"
)

// Provisioned returns the Services, and the PersistentVolumes of Hetzner's CSI driver.
func (c *Client) Provisioned(ctx context.Context) (provisioned.Objects, error) {
	services, err := c.Services(ctx, nil)
	if err != nil {
		return provisioned.Objects{}, err
	}
	items := func(page *corev1.PersistentVolumeList) []corev1.PersistentVolume { return page.Items }
	volumes, err := listAll(ctx, c.api.CoreV1().PersistentVolumes(), items)
	if err != nil {
		return provisioned.Objects{}, err
	}

	var objects provisioned.Objects
	objects.Services = convertAll(services, func(service *corev1.Service) provisioned.Service {
		return provisioned.Service{Namespace: service.Namespace, Name: service.Name, UID: string(service.UID)}
	})
	for _, volume := range volumes {
		source := volume.Spec.CSI
		if source == nil || source.Driver != hetznerCSIDriver {
			continue
		}
		id, err := strconv.ParseInt(source.VolumeHandle, 10, 64)
		if err != nil {
			continue // The driver cannot use such a handle either.
		}

		object := provisioned.PersistentVolume{ID: id}
		object.IsImported = volume.Annotations[provisionedByAnnotation] != hetznerCSIDriver
		claim := volume.Spec.ClaimRef
		if claim != nil {
			object.Claim = claim.Namespace + "/" + claim.Name
		}
		objects.Volumes = append(objects.Volumes, object)
	}
	return objects, nil
}

// DeleteAndHoldService deletes a Service, and keeps it terminating until ReleaseService. Otherwise Flux or an operator
// would create it again, and with it a new load balancer. It reports whether the cloud controller has yet to clean up.
func (c *Client) DeleteAndHoldService(ctx context.Context, ref provisioned.Service) (isPending bool, err error) {
	service, err := c.findService(ctx, ref)
	if err != nil || service == nil {
		return false, err
	}

	if service.DeletionTimestamp == nil {
		if err := c.patchServiceFinalizers(ctx, ref, "finalizers"); err != nil {
			return false, err
		}
		options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(ref.UID)}
		if err := c.api.CoreV1().Services(ref.Namespace).Delete(ctx, ref.Name, options); err != nil {
			return false, ignoreNotFound(err)
		}
	}
	return slices.Contains(service.Finalizers, cleanupFinalizer), nil
}

// ReleaseService lets a Service go that DeleteAndHoldService has kept.
func (c *Client) ReleaseService(ctx context.Context, ref provisioned.Service) error {
	service, err := c.findService(ctx, ref)
	if err != nil || service == nil {
		return err
	}
	return c.patchServiceFinalizers(ctx, ref, "$deleteFromPrimitiveList/finalizers")
}

// findService returns nil if the Service is gone, or another has its name.
func (c *Client) findService(ctx context.Context, ref provisioned.Service) (*corev1.Service, error) {
	service, err := c.api.CoreV1().Services(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil || string(service.UID) != ref.UID {
		return nil, ignoreNotFound(err)
	}
	return service, nil
}

// patchServiceFinalizers adds or removes holdFinalizer, as the key of a strategic merge patch says. The UID makes the
// patch fail on another Service of the same name.
func (c *Client) patchServiceFinalizers(ctx context.Context, ref provisioned.Service, key string) error {
	patch := fmt.Appendf(nil, `{"metadata": {"uid": %q, %q: [%q]}}`, ref.UID, key, holdFinalizer)
	options := metav1.PatchOptions{FieldManager: fieldManager}
	_, err := c.api.CoreV1().Services(ref.Namespace).Patch(ctx, ref.Name, types.StrategicMergePatchType, patch, options)
	return ignoreNotFound(err)
}
