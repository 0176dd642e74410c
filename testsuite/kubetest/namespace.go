package kubetest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/testsuite/peer"
)

// Namespace is one test's part of a control plane. It has a node of the same name, which runs its pods.
type Namespace struct {
	*ControlPlane
	Name string
	t    *testing.T
}

// Namespace creates a namespace with a unique name.
func (p *ControlPlane) Namespace(t *testing.T) *Namespace {
	t.Helper()
	n := &Namespace{ControlPlane: p, Name: "t" + strings.ToLower(rand.Text()[:7]), t: t}
	n.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: @NS@}}`)
	n.Node(n.Name, "")
	return n
}

// Apply applies objects written in YAML, in which @NS@ stands for the namespace. It waits for a new kind to be served.
func (n *Namespace) Apply(objects ...string) {
	n.t.Helper()
	for _, object := range objects {
		encoded, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(object, "@NS@", n.Name)))
		require.NoError(n.t, err, object)
		var head metav1.PartialObjectMetadata
		require.NoError(n.t, json.Unmarshal(encoded, &head))
		var status int
		peer.Await(n.t, head.Kind+" to be served", func() bool {
			err = n.API.RESTClient().
				Patch(types.ApplyPatchType).
				AbsPath(n.path(head)).
				Param("fieldManager", "test").
				Param("force", "true").
				Body(encoded).
				Do(n.t.Context()).
				StatusCode(&status).
				Error()
			return status != http.StatusNotFound
		})
		require.NoError(n.t, err, object)
	}
}

func (n *Namespace) path(head metav1.PartialObjectMetadata) string {
	root := "/apis/"
	resource := strings.ToLower(head.Kind) + "s"
	if head.APIVersion == "v1" {
		root = "/api/"
	}
	switch head.Kind {
	case "Namespace", "Node", "CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding":
	case "Ingress":
		resource = "namespaces/" + n.Name + "/ingresses"
	default:
		resource = "namespaces/" + n.Name + "/" + resource
	}
	return root + head.APIVersion + "/" + resource + "/" + head.Name
}

// Node creates a node. The labels are written as the inside of a YAML flow map, such as "a: b, c: d".
func (n *Namespace) Node(name, labels string) {
	n.t.Helper()
	n.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s}}}`, name, labels))
}

// DefineCRD creates a CustomResourceDefinition that accepts any fields, also in its status.
func (n *Namespace) DefineCRD(group, version, kind string) {
	n.t.Helper()
	const definition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
metadata: {name: %[4]s.%[1]s, annotations: {api-approved.kubernetes.io: unapproved}},
spec: {group: %[1]s, scope: Namespaced, names: {kind: %[3]s, plural: %[4]s},
  versions: [{name: %[2]s, served: true, storage: true, subresources: {status: {}},
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`
	n.Apply(fmt.Sprintf(definition, group, version, kind, strings.ToLower(kind)+"s"))
}

// SetStatus writes a custom object's status, as its controller would.
func (n *Namespace) SetStatus(apiVersion, kind, name, status string) {
	n.t.Helper()
	encoded, err := yaml.YAMLToJSON([]byte("status: " + status))
	require.NoError(n.t, err)
	path := n.path(metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiVersion, Kind: kind},
		ObjectMeta: metav1.ObjectMeta{Name: name},
	})
	patch := n.API.RESTClient().Patch(types.MergePatchType).AbsPath(path, "status").Body(encoded)
	require.NoError(n.t, patch.Do(n.t.Context()).Error())
}

// Workload returns the manifest of a Deployment or a StatefulSet whose pods have the label app: NAME.
// meta holds further fields of its metadata.
func Workload(kind, name, image string, replicas int, meta ...string) string {
	const manifest = `{apiVersion: apps/v1, kind: %s, metadata: {name: %s, %s},
spec: {replicas: %d, selector: {matchLabels: {app: %[2]s}},
  template: {metadata: {labels: {app: %[2]s}},
    spec: {nodeName: @NS@, terminationGracePeriodSeconds: 0, containers: [{name: main, image: %[5]s}]}}}}`
	return fmt.Sprintf(manifest, kind, name, strings.Join(meta, ", "), replicas, image)
}

// DaemonSet returns the manifest of a DaemonSet that runs on the nodes with the label test: NAMESPACE.
func DaemonSet(name string) string {
	const manifest = `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: %s},
spec: {selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}},
    spec: {nodeSelector: {test: @NS@}, terminationGracePeriodSeconds: 0, containers: [{name: main, image: fine}]}}}}`
	return fmt.Sprintf(manifest, name)
}

// Service returns the manifest of a Service that selects the pods of the workload of the same name.
func Service(name string) string {
	const manifest = `{apiVersion: v1, kind: Service, metadata: {name: %s},
spec: {selector: {app: %[1]s}, ports: [{port: 80}]}}`
	return fmt.Sprintf(manifest, name)
}

// Ingress returns the manifest of an Ingress that routes a host to a Service.
func Ingress(name, host, service string) string {
	const manifest = `{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %s},
spec: {rules: [{host: %q,
  http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: %s, port: {number: 80}}}}]}}]}}`
	return fmt.Sprintf(manifest, name, host, service)
}

// Pods waits until exactly count pods of an app have a status, and returns them.
func (n *Namespace) Pods(app string, count int) (pods []corev1.Pod) {
	n.t.Helper()
	peer.Await(n.t, fmt.Sprintf("%d pods of %s", count, app), func() bool {
		list, err := n.API.CoreV1().Pods(n.Name).List(n.t.Context(), metav1.ListOptions{LabelSelector: "app=" + app})
		require.NoError(n.t, err)
		pods = nil
		for _, pod := range list.Items {
			if len(pod.Status.ContainerStatuses) > 0 {
				pods = append(pods, pod)
			}
		}
		return len(pods) == count
	})
	return pods
}

// SetPodStatus sets a pod's status to the one that it would have with the given image.
func (n *Namespace) SetPodStatus(name, image string) {
	n.t.Helper()
	pods := n.API.CoreV1().Pods(n.Name)
	require.NoError(n.t, retry.RetryOnConflict(retry.DefaultRetry, func() error {
		pod, err := pods.Get(n.t.Context(), name, metav1.GetOptions{})
		if err == nil {
			pod.Status = podStatus(pod, image)
			_, err = pods.UpdateStatus(n.t.Context(), pod, metav1.UpdateOptions{})
		}
		return err
	}))
}

// Replicas returns a Deployment's desired and ready replicas.
func (n *Namespace) Replicas(name string) (wanted, ready int) {
	n.t.Helper()
	deployment, err := n.API.AppsV1().Deployments(n.Name).Get(n.t.Context(), name, metav1.GetOptions{})
	require.NoError(n.t, err)
	return int(*deployment.Spec.Replicas), int(deployment.Status.ReadyReplicas)
}

// AwaitReady waits until a Deployment has exactly count ready replicas.
func (n *Namespace) AwaitReady(name string, count int) {
	n.t.Helper()
	peer.Await(n.t, fmt.Sprintf("%s to have %d ready", name, count), func() bool {
		_, ready := n.Replicas(name)
		return ready == count
	})
}
