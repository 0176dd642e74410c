package cluster

import "github.com/slipway/slipway/internal/base/digest"

// Deployed points at the inventory of the manifests and releases that Slipway has put into Kubernetes.
type Deployed struct {
	// ChangeSet is that of the last run to begin on them, and has the inventory. Done is true if that run finished with them.
	ChangeSet digest.Digest `json:"preview,omitempty"`
	Done      bool          `json:"done,omitempty"`
	// Desired and Credentials are the way to the API, for when the spec no longer has one.
	Desired     digest.Digest `json:"plan,omitempty"`
	Credentials digest.Digest `json:"credentials,omitempty"`
}
