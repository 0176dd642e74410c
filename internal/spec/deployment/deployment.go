// Package deployment reads the manifests and Helm releases that a spec deploys to Kubernetes.
//
// Start with Read. The result may hold secrets, so it is not part of the desired state, which has only its digest.
// Package bundle adds the secret values and stores it sealed.
package deployment

import (
	"github.com/slipway/slipway/internal/base/document"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/spec/source"
)

const maxObjects = 5000

// Deployment is the manifests and the releases of a spec, without the values of the releases' secrets.
type Deployment struct {
	manifests.Content
	// Secrets has the secrets of each release, at the same index.
	Secrets []ReleaseSecrets
	// At is the position of the kubernetes section.
	At document.Position
}

// ReleaseSecrets says where the secrets of a release are read from.
type ReleaseSecrets struct {
	// Values has the source of each of the release's secret values, at the same index.
	Values   []source.Secret
	Password source.Secret
}

// Read reads and checks everything that kubernetes.manifests and kubernetes.helm name.
func Read(in *source.Input) Deployment {
	section := in.File.Kubernetes.V
	d := Deployment{At: in.File.Kubernetes.At()}
	d.Objects = readManifests(in, section.Manifests)

	for i, entry := range section.Helm {
		if in.Problems.IsFull() {
			break
		}
		if i == maxReleases {
			in.Problems.Add(entry.At, "helm is over the limit of %d releases; leave some to Flux", maxReleases)
		}
		release, secrets := readRelease(in, entry)
		d.Releases = append(d.Releases, release)
		d.Secrets = append(d.Secrets, secrets)
	}

	// A cluster that Slipway builds has the kubeconfig of a control plane by default.
	hasKubeconfig := section.Kubeconfig.IsSet() || section.Version.IsSet()
	switch {
	case d.IsEmpty():
	case !hasKubeconfig:
		in.Problems.Add(d.At, "manifests and helm need a way to the API; add kubeconfig")
	case len(d.Objects) > maxObjects:
		in.Problems.Add(d.At,
			"the manifests have %d objects, which is over the limit of %d; leave some to a chart, or to Flux",
			len(d.Objects), maxObjects)
	}
	return d
}
