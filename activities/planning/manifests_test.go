package planning

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/base/digest"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
)

// putRelease stores a release of Hetzner's CSI driver, and returns the credentials that lead to it.
func (f *fixture) putRelease(version string) digest.Digest {
	f.t.Helper()
	packed, err := manifests.Content{Releases: []manifests.Release{{
		Ref:   manifests.Ref{Kind: manifests.KindRelease, Namespace: "kube-system", Name: "csi"},
		Chart: manifests.Chart{Name: "hcloud-csi", Version: version},
	}}}.Pack()
	require.NoError(f.t, err)
	stored, err := f.blobs.Put(f.t.Context(), "shop", []byte(f.seal(string(packed))))
	require.NoError(f.t, err)
	return f.put(protocol.Credentials{Manifests: stored})
}

func TestABrokenChartIsRefusedUnlessTheLastDeploymentHadIt(t *testing.T) {
	f := newFixture(t, `kubernetes:
  kubeconfig: {env: KUBE}
  helm: {csi: {chart: hcloud-csi, repo: "https://charts.invalid", version: 2.19.0}}`)
	f.dryRunManifests = func(
		context.Context, protocol.KubeRef, ownership.Owner, manifests.Content, manifests.Diff,
	) ([]manifests.Finding, error) {
		return nil, nil
	}
	f.request.Credentials = f.putRelease("2.19.0")

	for name, test := range map[string]struct {
		deployed  digest.Digest
		isRefused bool
	}{
		"no deployment":               {"", true},
		"a deployment with no charts": {f.put(protocol.Credentials{}), true},
		"a good version":              {f.putRelease("2.22.1"), true},
		"the same version":            {f.putRelease("2.19.0"), false},
	} {
		f.state.Deployed.Credentials = test.deployed
		_, stored := f.plan()

		messages := stored.Warnings
		if test.isRefused {
			messages = stored.Refusals
		}
		if assert.Len(t, messages, 1, name) {
			assert.Contains(t, messages[0], "hetzner-csi 2.19.0 can format a volume", name)
		}
	}
}
