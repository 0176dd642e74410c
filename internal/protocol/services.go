package protocol

import "github.com/slipway/slipway/internal/base/digest"

// DeleteServices deletes the Kubernetes Services that the change set of a destroy lists, and holds them as terminating,
// so that nothing creates them again. It does not wait, and can be repeated to see how far the cloud controller is.
const DeleteServices ChangeActivity[DeleteServicesRequest, DeleteServicesResult] = "DeleteServices"

// DeleteServicesRequest is the input of DeleteServices.
type DeleteServicesRequest struct {
	Cluster   string        `json:"cluster"`
	ChangeSet digest.Digest `json:"change_set"`
	// Release deletes nothing, and lets go of the Services that are held.
	Release bool `json:"release,omitempty"`
}

// DeleteServicesResult is the result of DeleteServices.
type DeleteServicesResult struct {
	// Pending names the Services whose load balancers the cloud controller has yet to delete.
	Pending []string `json:"pending,omitempty"`
	// Refusals has a message for each Service that the API has refused to change.
	Refusals []string `json:"refusals,omitempty"`
}
