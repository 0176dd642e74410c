// Package ownership marks cloud resources as a cluster's, and tells whether they still are.
package ownership

import (
	"fmt"
	"maps"
	"strconv"
)

// The labels on everything that Slipway makes. They are a stored format.
const (
	LabelCluster = "slipway/cluster"
	LabelUID     = "slipway/uid"
	LabelEpoch   = "slipway/epoch"
)

// The labels that say what a resource is to its cluster. They are a stored format too.
const (
	// LabelProtect tells Slipway's delete protection from one that someone has set by hand.
	LabelProtect = "slipway/protect"
	// LabelKept marks what a destroy has left, for the next cluster of the same name.
	LabelKept = "slipway/kept"
	// LabelServer names a volume's server.
	LabelServer = "slipway/server"
	// An image has its name, the nonce of the run that built it, and the content of each task in it.
	LabelImage      = "slipway/image"
	LabelBuild      = "slipway/build"
	LabelTaskPrefix = "task.slipway/"
	// LabelInputsPrefix is for the keyed hash of a task's secrets and uploads.
	LabelInputsPrefix = "inputs.slipway/"
)

// OptionalLabels returns the labels that go when they are no longer wanted.
func OptionalLabels() map[string]string { return map[string]string{LabelProtect: "", LabelKept: ""} }

// ProtectionLabels returns the labels of a resource that the spec protects, or does not.
func ProtectionLabels(protect bool) map[string]string {
	if protect {
		return map[string]string{LabelProtect: "true"}
	}
	return map[string]string{}
}

// Owner is one incarnation of a cluster.
type Owner struct {
	Cluster string `json:"cluster"`
	UID     string `json:"uid"`
	Epoch   int    `json:"epoch"`
}

// Selector matches the owner's resources in a listing.
func (o Owner) Selector() string { return LabelUID + "=" + o.UID }

// Owns reports whether the labels name this owner, at any epoch.
func (o Owner) Owns(labels map[string]string) bool { return o.UID != "" && labels[LabelUID] == o.UID }

// Inherits reports whether the labels are those of something that a destroy has left to this cluster's name.
func (o Owner) Inherits(labels map[string]string) bool {
	return labels[LabelKept] != "" && labels[LabelCluster] == o.Cluster
}

// Labels returns what a resource's labels should be: those it has, without the ones that the
// spec has stopped asking for, with the wanted ones and the owner's.
//
//workflowcheck:ignore The result does not depend on the order of iteration.
func (o Owner) Labels(present, formerlyWanted, wanted map[string]string) map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, present)
	maps.DeleteFunc(labels, func(key, _ string) bool { _, ours := formerlyWanted[key]; return ours })
	maps.Copy(labels, wanted)
	labels[LabelCluster], labels[LabelUID], labels[LabelEpoch] = o.Cluster, o.UID, strconv.Itoa(o.Epoch)
	return labels
}

// Check returns why the owner must leave a resource alone, or nil.
func (o Owner) Check(resource string, labels map[string]string) error {
	epoch, _ := strconv.Atoi(labels[LabelEpoch])
	other := labels[LabelCluster]
	switch {
	case o.Owns(labels) && epoch > o.Epoch:
		return fmt.Errorf("%s has been taken over by newer state (epoch %d, ours is %d); use that state, restore a newer backup, or run slipway state recover", resource, epoch, o.Epoch)
	case o.Owns(labels):
		return nil
	case other == o.Cluster:
		return fmt.Errorf("%s belongs to a cluster %s with other state (UID %s); point SLIPWAY_STATE_DIR or TEMPORAL_ADDRESS at that state or, if it is lost, run slipway state recover",
			resource, other, labels[LabelUID])
	case other != "":
		return fmt.Errorf("%s belongs to cluster %s; rename it in the spec", resource, other)
	}
	return fmt.Errorf("%s exists and is not this cluster's, so it is left alone; rename one or the other or, if it is a server, take it over with slipway state adopt", resource)
}
