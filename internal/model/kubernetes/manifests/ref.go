package manifests

import (
	"slices"
	"strings"
)

// Kinds that get a treatment of their own.
const (
	KindRelease   = "release"
	KindNamespace = "Namespace"
	KindSecret    = "Secret"
	KindCRD       = "CustomResourceDefinition.apiextensions.k8s.io"
)

// Ref names an object or a release. It has no API version, so that moving to another deletes nothing.
type Ref struct {
	// Kind is KIND.GROUP, as kubectl takes it, or KindRelease.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Path is NAMESPACE/NAME, or only the name.
func (r Ref) Path() string { return strings.TrimPrefix(r.Namespace+"/"+r.Name, "/") }

func (r Ref) String() string { return r.Kind + " " + r.Path() }

// Matches reports whether a wanted object is this live one. A wanted object of a kind that has no namespaces may have
// been given one, since only the API knows which kinds those are.
func (r Ref) Matches(live Ref) bool {
	return r.Kind == live.Kind && r.Name == live.Name && (live.Namespace == "" || r.Namespace == live.Namespace)
}

// HoldsData reports whether deleting one of this kind can lose what no spec brings back. A release may have any of the others in it.
func HoldsData(kind string) bool {
	return slices.Contains([]string{KindRelease, KindNamespace, KindCRD, "PersistentVolumeClaim", "PersistentVolume"}, kind)
}

func (r Ref) rank() int {
	name, group, _ := strings.Cut(r.Kind, ".")
	switch {
	case r.Kind == KindNamespace:
		return 0
	case r.Kind == KindCRD:
		return 1
	case group == "" && name != "Pod", slices.Contains([]string{"rbac.authorization.k8s.io", "scheduling.k8s.io", "storage.k8s.io"}, group):
		return 2
	// A webhook that came before its server would turn that server away.
	case group == "admissionregistration.k8s.io", group == "apiregistration.k8s.io":
		return 4
	}
	return 3
}

// removalRank lets an object go while the chart that finalises it is still there, and a namespace last.
func (r Ref) removalRank() int {
	switch {
	case r.Kind == KindRelease:
		return 5
	case HoldsData(r.Kind):
		return 10 - r.rank()
	}
	return 4 - r.rank()
}

// isClusterWide knows Kubernetes' own kinds. Any other is taken to have a namespace, until the API says otherwise.
func isClusterWide(kind string) bool {
	name, group, _ := strings.Cut(kind, ".")
	return (group == "" || strings.HasSuffix(group, ".k8s.io")) && slices.Contains([]string{
		"APIService", "CertificateSigningRequest", "ClusterRole", "ClusterRoleBinding", "CSIDriver", "CSINode", "CustomResourceDefinition",
		"DeviceClass", "FlowSchema", "GatewayClass", "IngressClass", "IPAddress", "MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding",
		"MutatingWebhookConfiguration", "Namespace", "Node", "PersistentVolume", "PriorityClass", "PriorityLevelConfiguration", "RuntimeClass",
		"ServiceCIDR", "StorageClass", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration",
		"VolumeAttachment", "VolumeAttributesClass", "VolumeSnapshotClass", "VolumeSnapshotContent",
	}, name)
}
