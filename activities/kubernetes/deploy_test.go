package kubernetes

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/kubetest"
)

// These tests cover the activities around a deployer. Those in deployer_test.go cover what it does to a cluster.

func (f *fixture) deployRequest(
	ns *kubetest.Namespace, ref protocol.KubeRef, diff manifests.Diff,
) protocol.DeployRequest {
	return protocol.DeployRequest{
		KubeRef:   ref,
		Owner:     ownership.Owner{Cluster: clusterName, UID: ns.Name, Epoch: 1},
		HashKey:   f.seal("key"),
		ChangeSet: putJSON(f, changeset.Result{Work: changeset.Work{Manifests: &diff}}),
	}
}

// commitContent stores what an apply stores for its first deployment.
func (f *fixture) commitContent(ns *kubetest.Namespace, parts ...specPart) protocol.DeployRequest {
	content := contentOf(f.t, ns, parts)
	packed, err := content.Pack()
	require.NoError(f.t, err)
	credentials := f.credentials(ns.Kubeconfig(ns.Address, ns.AdminToken))
	credentials.Manifests = f.put([]byte(f.seal(string(packed))))

	ref := f.commit(desired.Cluster{Kubernetes: &desired.Kubernetes{Kubeconfig: &desired.Kubeconfig{}}}, credentials)
	return f.deployRequest(ns, ref, manifests.Compare(nil, content.Inventory([]byte("key"))))
}

func TestWhatWasDeployedIsRemovedAfterTheSpecHasLostItsKubeconfig(t *testing.T) {
	ns := controlPlane(t).Namespace(t)
	f := newFixture(t)
	request := f.commitContent(ns, manifestsOf(configMap("plain", "")), release("app", configMap("charted", "")))

	summary, err := f.deploys.prepareDeploy(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, 1, summary.Objects)
	require.Len(t, summary.Releases, 1)
	applied, err := f.deploys.applyManifests(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, "[created ConfigMap "+ns.Name+"/plain]", fmt.Sprint(applied.Results))
	installed, err := f.deploys.installRelease(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, "[installed release "+ns.Name+"/app: test 1.0.0, revision 1]", fmt.Sprint(installed.Results))

	deployed, err := f.deploys.readDiff(t.Context(), request)
	require.NoError(t, err)
	f.state.Deployed = cluster.Deployed{Desired: request.Desired, Credentials: request.Credentials}
	withoutKubeconfig := f.commit(desired.Cluster{}, protocol.Credentials{})
	removal := f.deployRequest(ns, withoutKubeconfig, manifests.Compare(deployed.Wanted, nil))

	summary, err = f.deploys.prepareDeploy(t.Context(), removal)
	require.NoError(t, err)
	assert.Equal(t, protocol.DeploySummary{KubeRef: request.KubeRef, Removals: 2}, summary)
	removal.KubeRef = summary.KubeRef
	removed, err := f.deploys.removeDropped(t.Context(), removal)
	require.NoError(t, err)
	want := fmt.Sprintf("[deleted ConfigMap %[1]s/plain uninstalled release %[1]s/app]", ns.Name)
	assert.Equal(t, want, fmt.Sprint(removed.Results))
}

func TestAKindThatIsNotServedIsDeferredOrFailsWithTheProgressSoFar(t *testing.T) {
	ns := controlPlane(t).Namespace(t)
	f := newFixture(t)
	const unknownKind = "{apiVersion: absent.test/v1, kind: Note, metadata: {name: one}}"
	request := f.commitContent(ns, manifestsOf(unknownKind, configMap("settings", "")))

	_, err := f.deploys.applyManifests(t.Context(), request)
	assert.Equal(t, failure.NotReady, failure.KindOf(err))
	assert.Len(t, failure.DetailOf[protocol.DeployProgress](err).Results, 1)

	request.MayDefer = true
	progress, err := f.deploys.applyManifests(t.Context(), request)
	require.NoError(t, err)
	assert.Equal(t, protocol.DeployProgress{Deferred: 1}, progress)
}

func TestAFailureQuotesNoSecretValue(t *testing.T) {
	ns := controlPlane(t).Namespace(t)
	f := newFixture(t)
	withSecret := func(_ *testing.T, _ *kubetest.Namespace, content *manifests.Content) {
		content.Releases[0].Secrets = []manifests.SecretValue{{Path: []string{"password"}, Value: "hunter2-hunter2"}}
	}
	request := f.commitContent(ns, release("app", `{{ fail (print "too weak: " .Values.password) }}`), withSecret)

	_, err := f.deploys.installRelease(t.Context(), request)

	assert.Equal(t, failure.Permanent, failure.KindOf(err))
	assert.ErrorContains(t, err, "too weak: ")
	assert.NotContains(t, err.Error(), "hunter2")
}
