// Package provisioned finds the load balancers and volumes that a cluster's Kubernetes has made at Hetzner, through
// Hetzner's cloud controller and CSI driver.
//
// The labels of those two programs do not say which cluster a resource is for, and a project may hold several. So a
// resource counts as the cluster's only if something else ties it to the cluster. Start with Finder.
package provisioned

import (
	"slices"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/ownership"
)

// The labels that Hetzner's cloud controller and CSI driver set.
const (
	labelServiceUID = "hcloud-ccm/service-uid"
	labelManagedBy  = "managed-by"
	managedByCSI    = "csi-driver"
)

// Objects is what a Kubernetes API says of its load balancers and volumes.
type Objects struct {
	// Error says why the API could not be read. The lists are empty then.
	Error    string
	Services []Service
	Volumes  []PersistentVolume
}

// Service identifies a Kubernetes Service. Its JSON is a stored format.
type Service struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
}

// String returns NAMESPACE/NAME.
func (s Service) String() string { return s.Namespace + "/" + s.Name }

// PersistentVolume is a PersistentVolume of Hetzner's CSI driver.
type PersistentVolume struct {
	// ID is that of the volume at Hetzner.
	ID int64
	// Claim is NAMESPACE/NAME, or empty if there is none.
	Claim string
	// IsImported is true if someone has written the object by hand, for a volume that existed already.
	IsImported bool
}

// EndsWithServers reports whether deleting a cluster's Hetzner servers ends its Kubernetes. One that runs on existing
// hosts goes on, and so may one whose kubeconfig the operator has supplied. Such a one keeps all that it has made.
func EndsWithServers(applied *desired.Cluster) bool {
	hasControlPlane := false
	for _, server := range applied.Servers {
		if server.IsControlPlane() && server.Hetzner == nil {
			return false
		}
		hasControlPlane = hasControlPlane || server.IsControlPlane()
	}
	if hasControlPlane {
		return true
	}

	if !applied.HasKubeconfig() || applied.Kubernetes.Kubeconfig.Output == nil {
		return false
	}
	source := applied.FindServer(applied.Kubernetes.Kubeconfig.Output.Server)
	return source != nil && source.Hetzner != nil
}

// HasCandidates reports whether a project holds anything that some Kubernetes may have made.
// Older CSI drivers set no labels, so any volume that Slipway has not made may be one of theirs.
func HasCandidates(project *inventory.Inventory) bool {
	isForeign := func(volume inventory.Volume) bool { return !isSlipways(volume.Resource) }
	return slices.ContainsFunc(project.LoadBalancers, isFromController) || slices.ContainsFunc(project.Volumes, isForeign)
}

// isFromController leaves out Slipway's own load balancers, which get the controller's label if a Service names one.
func isFromController(balancer inventory.LoadBalancer) bool {
	return balancer.Labels[labelServiceUID] != "" && !isSlipways(balancer.Resource)
}

func isSlipways(r inventory.Resource) bool { return r.Labels[ownership.LabelCluster] != "" }

// IsAbandoned reports whether a cloud controller has made a load balancer that has no target now.
func IsAbandoned(balancer inventory.LoadBalancer) bool {
	return isFromController(balancer) && len(balancer.Servers) == 0 && !balancer.HasOtherTargets
}

// Origin says whether a cluster's Kubernetes has made a resource.
type Origin int

const (
	// Unrelated resources have nothing to do with the cluster's Kubernetes.
	Unrelated Origin = iota
	// Made resources were made by the cluster's Kubernetes.
	Made
	// Imported volumes are used by the cluster's Kubernetes, which has not made them.
	Imported
	// Unknown resources were made by some Kubernetes, and nothing says by which.
	Unknown
)

// Finder tells the origin of the resources in one project.
type Finder struct {
	Project *inventory.Inventory
	Owner   ownership.Owner
	// Objects is nil if the cluster has no Kubernetes that ends with its servers. Only what an earlier destroy has
	// labelled counts then.
	Objects *Objects
}

// Balancer returns the origin of a load balancer, and its Service if the API has one.
func (f Finder) Balancer(balancer inventory.LoadBalancer) (Origin, *Service) {
	if f.Objects == nil || !isFromController(balancer) {
		return Unrelated, nil
	}
	// A cluster that was restored from this one's backup has the same Services, so the targets count for more.
	servesCluster := slices.ContainsFunc(balancer.Servers, f.isOwnServer)
	servesOthers := slices.ContainsFunc(balancer.Servers, f.isForeignServer)
	if servesOthers && !servesCluster {
		return Unrelated, nil
	}

	uid := balancer.Labels[labelServiceUID]
	i := slices.IndexFunc(f.Objects.Services, func(service Service) bool { return service.UID == uid })
	if i >= 0 {
		return Made, &f.Objects.Services[i]
	}

	servesOthers = servesOthers || balancer.HasOtherTargets
	switch {
	case f.Owner.HasProvisioned(balancer.Labels), servesCluster && !servesOthers:
		return Made, nil
	case servesCluster, f.Objects.Error != "" && !servesOthers:
		return Unknown, nil
	default:
		return Unrelated, nil
	}
}

// Volume returns the origin of a volume, and its claim if the API has one.
func (f Finder) Volume(volume inventory.Volume) (Origin, string) {
	if isSlipways(volume.Resource) {
		return Unrelated, ""
	}

	object := f.findPersistentVolume(volume.ID)
	isFromDriver := volume.Labels[labelManagedBy] == managedByCSI
	switch {
	case f.Owner.HasProvisioned(volume.Labels), object.ID != 0 && !object.IsImported:
		return Made, object.Claim
	case object.IsImported:
		return Imported, object.Claim
	case f.Objects == nil || !isFromDriver:
		return Unrelated, ""
	case volume.Labels[ownership.LabelKubernetes] != "":
		// The destroy of another cluster has kept it.
		return Unrelated, ""
	case f.isOwnServer(volume.Server):
		return Made, ""
	case f.Objects.Error != "" && volume.Server == 0:
		return Unknown, ""
	default:
		return Unrelated, ""
	}
}

// findPersistentVolume returns the zero value if the API has none for the volume.
func (f Finder) findPersistentVolume(id int64) PersistentVolume {
	if f.Objects == nil {
		return PersistentVolume{}
	}
	for _, object := range f.Objects.Volumes {
		if object.ID == id {
			return object
		}
	}
	return PersistentVolume{}
}

func (f Finder) isOwnServer(id int64) bool {
	server := inventory.ByID(f.Project.Servers, id)
	return server != nil && f.Owner.Owns(server.Labels)
}

func (f Finder) isForeignServer(id int64) bool {
	server := inventory.ByID(f.Project.Servers, id)
	return server != nil && !f.Owner.Owns(server.Labels)
}
