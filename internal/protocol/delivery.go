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
	PrepareDelivery MainActivity[DeliveryRef, DeliveryOutline]    = "PrepareDelivery"
	ApplyManifests  ChangeActivity[DeliveryRef, DeliveryProgress] = "ApplyManifests"
	InstallRelease  ChangeActivity[DeliveryRef, DeliveryProgress] = "InstallRelease"
	// RemoveDropped removes what the preview says, and nothing else.
	RemoveDropped ChangeActivity[DeliveryRef, DeliveryProgress] = "RemoveDropped"
)

// DeliveryRef names the way to an API, and the preview that says what to do there.
type DeliveryRef struct {
	KubeRef
	Owner   ownership.Owner `json:"owner"`
	HashKey seal.Sealed     `json:"hash_key"`
	Preview digest.Digest   `json:"preview"`
	// Release is the index of the one to install.
	Release int `json:"release,omitempty"`
	// Defer passes over the objects that the API cannot take yet.
	Defer bool `json:"defer,omitempty"`
}

// DeliveryOutline is what a workflow needs to know of the work.
type DeliveryOutline struct {
	// KubeRef is an earlier run's if this one's plan has no kubeconfig.
	KubeRef
	// NoKubeconfig says why there is none yet.
	NoKubeconfig string           `json:"no_kubeconfig,omitempty"`
	Patience     text.Duration    `json:"patience"`
	Objects      int              `json:"objects,omitempty"`
	Releases     []ReleaseOutline `json:"releases,omitempty"`
	Removals     int              `json:"removals,omitempty"`
}

// ReleaseOutline is a release, and how long each of its steps may take.
type ReleaseOutline struct {
	manifests.Ref
	Timeout text.Duration `json:"timeout"`
}

// DeliveryProgress is what one activity has done.
type DeliveryProgress struct {
	manifests.Report
	Deferred int `json:"deferred,omitempty"`
}
