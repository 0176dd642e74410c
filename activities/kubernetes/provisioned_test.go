package kubernetes

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/provisioned"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/kubetest"
)

const cleanupFinalizer = "service.kubernetes.io/load-balancer-cleanup"

// applyBalancedService applies a Service of type LoadBalancer, as Flux would, and returns the one that the API has.
func applyBalancedService(t *testing.T, ns *kubetest.Namespace, name string) provisioned.Service {
	t.Helper()
	ns.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %s},
spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: [{port: 80}]}}`, name))
	service, err := ns.API.CoreV1().Services(ns.Name).Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	return provisioned.Service{Namespace: ns.Name, Name: name, UID: string(service.UID)}
}

func deletionRequest(f *fixture, services ...provisioned.Service) protocol.DeleteServicesRequest {
	destroy := changeset.Result{Work: changeset.Work{DeleteServices: services}}
	return protocol.DeleteServicesRequest{Cluster: clusterName, ChangeSet: putJSON(f, destroy)}
}

func TestADeletedServiceCannotComeBackUntilItIsReleased(t *testing.T) {
	ns := controlPlane(t).Namespace(t)
	f := newFixture(t)
	f.commitFor(ns, desired.Kubernetes{})
	deleteServices := serviceActivities{stored: f.stored, connector: f.connector}.deleteServices
	api := ns.API.CoreV1().Services(ns.Name)
	actAsController := func(key string) error {
		patch := fmt.Appendf(nil, `{"metadata": {%q: [%q]}}`, key, cleanupFinalizer)
		_, err := api.Patch(t.Context(), "ingress", types.StrategicMergePatchType, patch, metav1.PatchOptions{})
		return err
	}

	ingress := applyBalancedService(t, ns, "ingress")
	require.NoError(t, actAsController("finalizers"))
	predecessor := applyBalancedService(t, ns, "recreated")
	predecessor.UID = "another"
	request := deletionRequest(f, ingress, predecessor, provisioned.Service{Namespace: ns.Name, Name: "gone"})

	pending := protocol.DeleteServicesResult{Pending: []string{ingress.String()}}
	assert.Equal(t, pending, runActivity(t, deleteServices, request))
	assert.Equal(t, pending, runActivity(t, deleteServices, request))
	require.NoError(t, actAsController("$deleteFromPrimitiveList/finalizers"))
	assert.Zero(t, runActivity(t, deleteServices, request))

	assert.Equal(t, ingress, applyBalancedService(t, ns, "ingress"), "applying it again makes no new one")
	// The controller makes a load balancer only after it has set its finalizer.
	require.ErrorContains(t, actAsController("finalizers"), "no new finalizers can be added")

	request.Release = true
	assert.Zero(t, runActivity(t, deleteServices, request))
	_, err := api.Get(t.Context(), "ingress", metav1.GetOptions{})
	assert.True(t, apierrors.IsNotFound(err), err)
	untouched, err := api.Get(t.Context(), "recreated", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Nil(t, untouched.DeletionTimestamp)
	assert.Empty(t, untouched.Finalizers)
}

func TestKubernetesSaysWhatItHasProvisioned(t *testing.T) {
	ns := controlPlane(t).Namespace(t)
	f := newFixture(t)
	f.commitFor(ns, desired.Kubernetes{})
	ingress := applyBalancedService(t, ns, "ingress")
	createVolume := func(driver, handle string, annotations map[string]string) {
		volume := &corev1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Name: ns.Name + handle, Annotations: annotations},
			Spec: corev1.PersistentVolumeSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Capacity:    corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("10Gi")},
				ClaimRef:    &corev1.ObjectReference{Namespace: "db", Name: "data"},
			},
		}
		volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: handle}
		_, err := ns.API.CoreV1().PersistentVolumes().Create(t.Context(), volume, metav1.CreateOptions{})
		require.NoError(t, err)
	}
	createVolume("csi.hetzner.cloud", "1", map[string]string{"pv.kubernetes.io/provisioned-by": "csi.hetzner.cloud"})
	createVolume("csi.hetzner.cloud", "2", nil)
	createVolume("driver.longhorn.io", "3", nil)

	objects, err := DryRunner{connector: f.connector}.ReadProvisioned(t.Context(), clusterName)

	require.NoError(t, err)
	assert.Contains(t, objects.Services, ingress)
	want := []provisioned.PersistentVolume{{ID: 1, Claim: "db/data"}, {ID: 2, Claim: "db/data", IsImported: true}}
	assert.Equal(t, want, objects.Volumes)
}

func TestAnAPIThatIsDownOrRefusesIsReportedToTheDestroy(t *testing.T) {
	ns := controlPlane(t).Namespace(t)
	f := newFixture(t)
	reader := DryRunner{connector: f.connector}
	services := serviceActivities{stored: f.stored, connector: f.connector}
	request := deletionRequest(f, provisioned.Service{Namespace: ns.Name, Name: "a"})

	f.commitKubeconfig(ns.Kubeconfig(closedAddress, ns.AdminToken), desired.Kubernetes{})
	objects, err := reader.ReadProvisioned(t.Context(), clusterName)
	require.NoError(t, err)
	assert.Contains(t, objects.Error, "cannot reach the Kubernetes API")
	_, err = services.deleteServices(t.Context(), request)
	assert.Equal(t, failure.Unreachable, failure.KindOf(err), err)

	f.commitKubeconfig(ns.Kubeconfig(ns.Address, ns.ReaderToken), desired.Kubernetes{})
	refusals := runActivity(t, services.deleteServices, request).Refusals
	require.Len(t, refusals, 1)
	assert.Contains(t, refusals[0], "forbidden")
}
