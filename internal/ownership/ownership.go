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
	switch other := labels[LabelCluster]; {
	case o.Owns(labels) && epoch > o.Epoch:
		return fmt.Errorf("%s has been taken over by newer state (epoch %d, ours is %d); use that state", resource, epoch, o.Epoch)
	case o.Owns(labels):
		return nil
	case other == o.Cluster:
		return fmt.Errorf("%s belongs to a cluster %s with other state (UID %s); point SLIPWAY_STATE_DIR or TEMPORAL_ADDRESS at that state, or rename this cluster",
			resource, other, labels[LabelUID])
	case other != "":
		return fmt.Errorf("%s belongs to cluster %s; rename the server in the spec", resource, other)
	}
	return fmt.Errorf("%s exists and is not this cluster's, so it is left alone; rename it or the server in the spec", resource)
}
