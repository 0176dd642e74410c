// Package ownership decides whether a state may change a resource.
//
// It has two mechanisms. The labels on a Hetzner resource name its Owner: a cluster, the UID of that cluster's state,
// and an epoch that each recovery raises. State marks (marks.go) tell two copies of one state apart, which have the
// same UID and epoch.
package ownership

import (
	"fmt"
	"maps"
	"strconv"
)

// The labels on every resource that Slipway creates. They are a stored format.
const (
	LabelCluster = "slipway/cluster"
	LabelUID     = "slipway/uid"
	LabelEpoch   = "slipway/epoch"
)

// The labels that only some resources have. They are a stored format too.
const (
	// LabelProtect tells Slipway's delete protection from one that someone has set by hand.
	LabelProtect = "slipway/protect"
	// LabelKept is on what a destroy has left for the next cluster of the same name.
	LabelKept = "slipway/kept"
	// LabelKubernetes has a cluster's name. A destroy sets it on what the cluster's Kubernetes has made.
	LabelKubernetes = "slipway/kubernetes"
	// LabelServer names the server that a volume belongs to.
	LabelServer = "slipway/server"
	// LabelImage has the name that an image has in the spec.
	LabelImage = "slipway/image"
	// LabelBuild has the nonce of the run that built an image.
	LabelBuild = "slipway/build"
	// LabelTaskPrefix and a task's name make the label with the content digest of a task in an image.
	LabelTaskPrefix = "task.slipway/"
	// LabelInputsPrefix and a task's name make the label with the keyed hash of that task's secrets and uploads.
	LabelInputsPrefix = "inputs.slipway/"
)

// OptionalLabels returns the labels that Slipway removes from a resource unless they are wanted. Only the keys matter.
func OptionalLabels() map[string]string { return map[string]string{LabelProtect: "", LabelKept: ""} }

// ProtectionLabels returns the labels for a resource that the spec protects, or does not. The map is never nil.
func ProtectionLabels(protect bool) map[string]string {
	if protect {
		return map[string]string{LabelProtect: "true"}
	}
	return map[string]string{}
}

// IsProtectedBySlipway reports whether a resource has a delete protection that Slipway has set, and so may lift.
// A protection that someone has set by hand is never lifted.
func IsProtectedBySlipway(isProtected bool, labels map[string]string) bool {
	return isProtected && labels[LabelProtect] != ""
}

// EpochOf returns the epoch in a resource's labels. One that is missing or cannot be read counts as the lowest.
func EpochOf(labels map[string]string) int {
	epoch, _ := strconv.Atoi(labels[LabelEpoch])
	return epoch
}

// Owner identifies the state that owns a cluster's resources.
type Owner struct {
	Cluster string `json:"cluster"`
	// UID is chosen at random by the first apply. A cluster that is destroyed and applied again gets a new one.
	UID string `json:"uid"`
	// Epoch rises with each recovery. A state does not write to a resource that has a higher epoch than its own.
	Epoch int `json:"epoch"`
}

// Selector returns the label selector for the owner's resources.
func (o Owner) Selector() string { return LabelUID + "=" + o.UID }

// Owns reports whether the labels have this owner's UID, at any epoch.
func (o Owner) Owns(labels map[string]string) bool { return o.UID != "" && labels[LabelUID] == o.UID }

// Inherits reports whether the labels are those of a resource that the destroy of a cluster of this name has kept.
func (o Owner) Inherits(labels map[string]string) bool {
	return labels[LabelKept] != "" && labels[LabelCluster] == o.Cluster
}

// HasProvisioned reports whether a destroy has found that the Kubernetes of a cluster of this name made a resource.
func (o Owner) HasProvisioned(labels map[string]string) bool {
	return o.Cluster != "" && labels[LabelKubernetes] == o.Cluster
}

// Labels returns the labels that a resource should have. It starts from the present ones, so that labels which others
// have added stay. It removes the keys of formerlyWanted, and then adds the wanted labels and the owner's.
//
//workflowcheck:ignore The result does not depend on the order of iteration.
func (o Owner) Labels(present, formerlyWanted, wanted map[string]string) map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, present)
	for key := range formerlyWanted {
		delete(labels, key)
	}
	maps.Copy(labels, wanted)

	labels[LabelCluster] = o.Cluster
	labels[LabelUID] = o.UID
	labels[LabelEpoch] = strconv.Itoa(o.Epoch)
	return labels
}

// Check returns why the owner must not write to a resource with these labels, or nil if it may.
// resource is how the message names it, such as "server shop-web-1".
func (o Owner) Check(resource string, labels map[string]string) error {
	epoch := EpochOf(labels)
	labelledCluster := labels[LabelCluster]
	switch {
	case o.Owns(labels) && epoch > o.Epoch:
		return fmt.Errorf("%s has been taken over by newer state (epoch %d, ours is %d); "+
			"use that state, restore a newer backup, or run slipway state recover", resource, epoch, o.Epoch)
	case o.Owns(labels):
		return nil
	case labelledCluster == o.Cluster:
		return fmt.Errorf("%s belongs to a cluster %s with other state (UID %s); "+
			"point SLIPWAY_STATE_DIR or TEMPORAL_ADDRESS at that state or, if it is lost, run slipway state recover",
			resource, labelledCluster, labels[LabelUID])
	case labelledCluster != "":
		return fmt.Errorf("%s belongs to cluster %s; rename it in the spec", resource, labelledCluster)
	default:
		return fmt.Errorf("%s exists and is not this cluster's, so it is left alone; "+
			"rename one or the other or, if it is a server, take it over with slipway state adopt", resource)
	}
}

// CheckAdoptable is like Check, but also accepts a resource that no cluster owns, or that this one inherits.
func (o Owner) CheckAdoptable(resource string, labels map[string]string) error {
	if labels[LabelCluster] == "" || o.Inherits(labels) {
		return nil
	}
	return o.Check(resource, labels)
}
