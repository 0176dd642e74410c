package manifests

import (
	"slices"
	"strings"
)

// These kinds get special treatment. KindRelease stands for a Helm release, which is not a Kubernetes kind.
const (
	KindRelease   = "release"
	KindNamespace = "Namespace"
	KindSecret    = "Secret"
	KindCRD       = "CustomResourceDefinition.apiextensions.k8s.io"
)

// Ref names an object or a release. It has no API version, so that moving a manifest to another one deletes nothing.
type Ref struct {
	// Kind is KIND.GROUP, as kubectl accepts it, or KindRelease. A kind of the core group has no suffix.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Path returns NAMESPACE/NAME, or only the name if there is no namespace.
func (r Ref) Path() string { return strings.TrimPrefix(r.Namespace+"/"+r.Name, "/") }

func (r Ref) String() string { return r.Kind + " " + r.Path() }

// Matches reports whether this wanted object is the given live one. Only the API knows which custom kinds are
// cluster-scoped, so the wanted object may have been given a namespace that the live one lacks.
func (r Ref) Matches(live Ref) bool {
	if r.Kind != live.Kind || r.Name != live.Name {
		return false
	}
	return live.Namespace == "" || r.Namespace == live.Namespace
}

// HoldsData reports whether deleting something of this kind can lose data that no spec restores.
// That includes a release, since it may contain any of the other kinds.
func HoldsData(kind string) bool {
	kinds := []string{KindRelease, KindNamespace, KindCRD, "PersistentVolumeClaim", "PersistentVolume"}
	return slices.Contains(kinds, kind)
}

// Objects are applied in these stages, in this order.
const (
	stageNamespaces = iota
	stageCRDs
	// stagePrerequisites has what workloads refer to, such as ConfigMaps, ServiceAccounts and StorageClasses.
	stagePrerequisites
	stageWorkloads
	// stageAPIExtensions is last, since a webhook that was registered before its own server would reject that server.
	stageAPIExtensions
)

func (r Ref) applyStage() int {
	switch r.Kind {
	case KindNamespace:
		return stageNamespaces
	case KindCRD:
		return stageCRDs
	}

	name, group, _ := strings.Cut(r.Kind, ".")
	switch group {
	case "":
		if name == "Pod" {
			return stageWorkloads
		}
		return stagePrerequisites
	case "rbac.authorization.k8s.io", "scheduling.k8s.io", "storage.k8s.io":
		return stagePrerequisites
	case "admissionregistration.k8s.io", "apiregistration.k8s.io":
		return stageAPIExtensions
	default:
		return stageWorkloads
	}
}

// removalRank orders removals, lowest first. Ordinary objects go first, while a chart that handles their finalizers is
// still installed. Releases follow, and then the objects that hold data. Within the first and the last group the order
// is the reverse of that of applying, so a namespace goes last of all.
func (r Ref) removalRank() int {
	const releases = stageAPIExtensions + 1
	reversedStage := stageAPIExtensions - r.applyStage()
	switch {
	case r.Kind == KindRelease:
		return releases
	case HoldsData(r.Kind):
		return releases + 1 + reversedStage
	default:
		return reversedStage
	}
}

// isClusterScoped knows only the kinds of Kubernetes itself. Any other is assumed to be namespaced until the API
// says otherwise.
func isClusterScoped(kind string) bool {
	name, group, _ := strings.Cut(kind, ".")
	if group != "" && !strings.HasSuffix(group, ".k8s.io") {
		return false
	}
	return slices.Contains([]string{
		"APIService", "CertificateSigningRequest", "ClusterRole", "ClusterRoleBinding", "CSIDriver", "CSINode",
		"CustomResourceDefinition", "DeviceClass", "FlowSchema", "GatewayClass", "IngressClass", "IPAddress",
		"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "MutatingWebhookConfiguration", "Namespace", "Node",
		"PersistentVolume", "PriorityClass", "PriorityLevelConfiguration", "RuntimeClass", "ServiceCIDR", "StorageClass",
		"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration",
		"VolumeAttachment", "VolumeAttributesClass", "VolumeSnapshotClass", "VolumeSnapshotContent",
	}, name)
}

// RunsToCompletion reports whether objects of this kind finish, after which they are commonly deleted by a TTL or by
// the garbage collector. The absence of such an object is not drift.
func RunsToCompletion(kind string) bool { return kind == "Job.batch" || kind == "Pod" }
