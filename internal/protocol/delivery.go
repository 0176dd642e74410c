package protocol

import (
	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/base/seal"
	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/model/ownership"
)

// Activities on manifests and releases. Each can be repeated. The failure of any but the first carries a DeliveryProgress.
const (
	PrepareDeploy  MainActivity[DeployRequest, DeploySummary]    = "PrepareDelivery"
	ApplyManifests ChangeActivity[DeployRequest, DeployProgress] = "ApplyManifests"
	InstallRelease ChangeActivity[DeployRequest, DeployProgress] = "InstallRelease"
	// RemoveDropped removes what the preview says, and nothing else.
	RemoveDropped ChangeActivity[DeployRequest, DeployProgress] = "RemoveDropped"
)

// DeployRequest names the way to an API, and the preview that says what to do there.
type DeployRequest struct {
	KubeRef
	Owner     ownership.Owner `json:"owner"`
	HashKey   seal.Sealed     `json:"hash_key"`
	ChangeSet digest.Digest   `json:"preview"`
	// ReleaseIndex is the index of the one to install.
	ReleaseIndex int `json:"release,omitempty"`
	// MayDefer passes over the objects that the API cannot take yet.
	MayDefer bool `json:"defer,omitempty"`
}

// DeploySummary is what a workflow needs to know of the work.
type DeploySummary struct {
	// KubeRef is an earlier run's if this one's plan has no kubeconfig.
	KubeRef
	// NoKubeconfig says why there is none yet.
	NoKubeconfig string           `json:"no_kubeconfig,omitempty"`
	RetryTimeout text.Duration    `json:"patience"`
	Objects      int              `json:"objects,omitempty"`
	Releases     []ReleaseSummary `json:"releases,omitempty"`
	Removals     int              `json:"removals,omitempty"`
}

// ReleaseSummary is a release, and how long each of its steps may take.
type ReleaseSummary struct {
	manifests.Ref
	Timeout text.Duration `json:"timeout"`
}

// DeployProgress is what one activity has done.
type DeployProgress struct {
	manifests.Report
	Deferred int `json:"deferred,omitempty"`
}
