package kubernetes

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/kube"
	releasecommon "helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/protocol/failure"
)

func TestNothingOfAFailedRevisionStays(t *testing.T) {
	controlPlane(t)
	for name, isInstalled := range map[string]bool{"an upgrade": true, "a first install": false} {
		t.Run(name, func(t *testing.T) {
			f := newDeployFixture(t)
			if isInstalled {
				f.deploy(release("a", configMap("settings", "old: x"), deploymentWith("{name: OLD, value: x}")))
			}
			require.Error(t, f.tryDeploy(t.Context(), release("a",
				configMap("settings", "failed: x"), configMap("failed", ""), deploymentWith("{name: FAILED, value: x}"), broken,
			)))
			f.editByHand("ConfigMap", "settings", `{"data": {"theirs": "x"}}`)

			f.deploy(release("a", configMap("settings", "new: x"), deploymentWith("{name: NEW, value: x}")))
			assert.Equal(t, "new: x, theirs: x", f.data("settings"))
			assert.Equal(t, "NEW=x", f.env())
			assert.Nil(t, f.find("ConfigMap", "failed"))
		})
	}
}

func TestAnUninstallAfterAFailedUpgradeDeletesTheObjectsOfBothRevisions(t *testing.T) {
	f := newDeployFixture(t)
	f.deploy(release("a", configMap("deployed", "")))
	require.Error(t, f.tryDeploy(t.Context(), release("a", configMap("failed", ""), broken)))
	f.deploy()
	assert.Nil(t, f.find("ConfigMap", "deployed"))
	assert.Nil(t, f.find("ConfigMap", "failed"))
}

func TestEntriesOfAListMayShareTheirKey(t *testing.T) {
	f := newDeployFixture(t)
	const tcp = "{name: tcp, port: 53}"
	const udp = "{name: udp, port: 53, protocol: UDP}"
	f.deploy(release("a", serviceWith(tcp), deploymentWith("{name: A, value: first}, {name: A, value: second}")))
	f.deploy(release("a", serviceWith(tcp+", "+udp), deploymentWith("{name: A, value: second}")))
	assert.Equal(t, "53/TCP 53/UDP", f.ports())
	assert.Equal(t, "A=second", f.env())

	f.deploy(release("a", serviceWith(udp), deploymentWith("{name: A, value: second}, {name: A, value: third}")))
	assert.Equal(t, "53/UDP", f.ports())
	assert.Equal(t, "A=second A=third", f.env())
}

func TestAnUpgradeUndoesChangesByHandWithoutAConflict(t *testing.T) {
	f := newDeployFixture(t)
	shop := func(objects ...string) specPart { return release("a", objects...).withFile("crds/note.yaml", crd) }
	f.deploy(shop(configMap("settings", "by: chart"), noteWith("by: chart, stale: x")))
	f.editByHand("ConfigMap", "settings", `{"data": {"by": "hand"}}`)
	f.editByHand("Note.@NS@.test", "one", `{"spec": {"by": "hand", "theirs": "x"}}`)

	f.deploy(shop(configMap("settings", "by: chart"), noteWith("by: chart")))
	assert.Equal(t, "by: chart", f.data("settings"))
	assert.JSONEq(t, `{"by": "chart", "theirs": "x"}`, f.noteSpec())

	require.Error(t, f.tryDeploy(t.Context(), shop(noteWith("failed: x"), configMap("settings", "not a key: x"))))
	f.deploy(shop(noteWith("by: chart")))
	assert.JSONEq(t, `{"by": "chart", "theirs": "x"}`, f.noteSpec())
}

func TestAnObjectWithTheKeepPolicyStaysAndIsReported(t *testing.T) {
	f := newDeployFixture(t)
	kept := func(name string) string { return configMap(name+", annotations: {helm.sh/resource-policy: keep}", "") }
	const reason = ": it has the annotation helm.sh/resource-policy: keep"
	f.deploy(release("a", kept("first"), kept("second")))
	f.deploy(release("a", kept("second")))
	assert.Contains(t, f.results(), "/first"+reason)
	f.deploy()
	assert.Contains(t, f.results(), "/second"+reason)
	f.get("ConfigMap", "second")

	uid := f.get("ConfigMap", "first").GetUID()
	f.deploy(release("a", kept("first")))
	assert.Equal(t, uid, f.get("ConfigMap", "first").GetUID())
}

func TestAReleaseOutlivesTheAPIsOfItsObjects(t *testing.T) {
	f := newDeployFixture(t)
	age := func(revision *helmrelease.Release) {
		revision.Manifest = strings.Replace(revision.Manifest, "apps/v1", "apps/v1beta2", 1) +
			"\n---\n{apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: gone}}"
	}
	f.deploy(release("a", deploymentWith("{name: OLD, value: x}")))
	f.editRevision(age)
	f.deploy(release("a", deploymentWith("{name: NEW, value: x}")))
	assert.Equal(t, "NEW=x", f.env())

	f.editRevision(age)
	f.deploy()
	assert.Nil(t, f.find("Deployment.apps", "web"))
}

func TestOnlyAPendingRevisionOfSlipwaysOwnIsTakenOver(t *testing.T) {
	f := newDeployFixture(t)
	shop := release("a", configMap("settings", ""))
	f.deploy(shop)
	f.editRevision(func(r *helmrelease.Release) { r.Info.Status = releasecommon.StatusPendingInstall })
	f.deploy(shop)
	assert.Contains(t, f.results(), "revision 2, after revision 1 was interrupted")

	f.editRevision(func(r *helmrelease.Release) {
		r.Info.Status = releasecommon.StatusPendingUpgrade
		r.Labels["slipway/revision"] = "1" // The helm command copies the labels of the revision before.
	})
	err := f.tryDeploy(t.Context(), shop)
	assert.Equal(t, failure.NotReady, failure.KindOf(err))
	assert.ErrorContains(t, err, "helm rollback")
}

func TestAReleaseThatHelm4AppliedServerSideIsUpgradedOnceItIsAdopted(t *testing.T) {
	f := newDeployFixture(t)
	install := action.NewInstall(f.helmCommand())
	install.ReleaseName = "a"
	install.Namespace = f.ns.Name
	install.WaitStrategy = kube.HookOnlyStrategy
	_, err := install.Run(&chart.Chart{
		Metadata:  &chart.Metadata{APIVersion: "v2", Name: "test", Version: "1.0.0"},
		Templates: []*common.File{{Name: "templates/all.yaml", Data: []byte(configMap("settings", "by: helm, stale: x"))}},
	}, nil)
	require.NoError(t, err)

	shop := release("a", configMap("settings", "by: slipway"))
	require.ErrorContains(t, f.tryDeploy(t.Context(), shop), "to adopt it, run")
	f.editByHand("Secret", "sh.helm.release.v1.a.v1", `{"metadata": {"labels": {"slipway/uid": "`+f.ns.Name+`"}}}`)
	f.deploy(shop)
	assert.Equal(t, "by: slipway", f.data("settings"))
}

func TestAChartMayHaveTheNamespaceOfItsRelease(t *testing.T) {
	f := newDeployFixture(t)
	labelled := strings.Replace(namespace, "}", ", labels: {by: chart}}", 1)
	inIt := func(objects ...string) specPart {
		return release("a", objects...).with(func(r *manifests.Release) { r.Namespace += "-more" })
	}
	require.ErrorContains(t, f.tryDeploy(t.Context(), inIt(labelled, broken)), "70000")
	f.deploy(inIt(labelled))
	assert.Equal(t, "chart", f.get("Namespace", "@NS@-more").GetLabels()["by"])
}

func TestAnObjectKeepsItsIdentityWhenTheChartChangesItsAPIVersion(t *testing.T) {
	f := newDeployFixture(t)
	autoscaler := func(version, more string) specPart {
		return release("a", "apiVersion: autoscaling/"+version+`
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, `+more+"}")
	}
	const kind = "HorizontalPodAutoscaler.autoscaling"
	f.deploy(autoscaler("v1", "minReplicas: 2, maxReplicas: 3"))
	uid := f.get(kind, "web").GetUID()

	f.deploy(autoscaler("v2", "maxReplicas: 4"))
	live := f.get(kind, "web")
	assert.Equal(t, uid, live.GetUID())
	assert.Subset(t, live.Object["spec"], map[string]any{"minReplicas": int64(1), "maxReplicas": int64(4)})
}

func TestAChartThatTheHelmCommandRefusesDeletesNothing(t *testing.T) {
	f := newDeployFixture(t)
	f.deploy(release("a", configMap("settings", "")))
	for metadata, want := range map[string]string{
		"type: library": "test is a library chart",
		"dependencies: [{name: db, version: 1.0.0}]": "missing in charts/ directory: db",
		"kubeVersion: <1.0.0":                        "requires kubeVersion",
	} {
		assert.ErrorContains(t, f.tryDeploy(t.Context(), release("a").withFile("Chart.yaml", metadata)), want)
	}
	f.get("ConfigMap", "settings")
}

func TestAMalformedObjectOfAChartIsRefusedAndNotQuoted(t *testing.T) {
	f := newDeployFixture(t)
	for object, want := range map[string]string{
		"apiVersion: v1\nmetadata: {name: a}\nstringData: {generated: hunter22}": "kind not set",
		"kind: Secret\nmetadata: {name: a}\nstringData: {generated: hunter22}":   "apiVersion not set",
	} {
		err := f.tryDeploy(t.Context(), release("a", object))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter22")
	}
}

func TestAnImmutableFieldOfAChartsObjectIsNamedHoweverLongItsValue(t *testing.T) {
	f := newDeployFixture(t)
	job := func(version string) specPart {
		return release("a", `apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec: {template: {spec: {restartPolicy: Never, containers: [
  {name: main, image: fine, args: [`+strings.Repeat(version, 1000)+`]}]}}}`)
	}
	f.deploy(job("old"))
	err := f.tryDeploy(t.Context(), job("new"))
	assert.ErrorContains(t, err, `Job.batch "migrate" is invalid: spec.template`)
	assert.ErrorContains(t, err, "field is immutable")
}
