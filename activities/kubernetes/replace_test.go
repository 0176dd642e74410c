package kubernetes

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/protocol/failure"
)

const (
	inJob = `{apiVersion: batch/v1, kind: Job, metadata: {name: %s},
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, %s}]}}}}`
	inClaim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s},
spec: {resources: {requests: {storage: 1Gi}}, %s}}`
	inSelector = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {replicas: 0, selector: %s,
template: {metadata: {labels: {a: b, c: d}}, spec: {containers: [{name: main, image: a}]}}}}`
	inBinding = `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %s},
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %s}}`
	inClass = `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s-@NS@}, provisioner: a.test/a, %s}`
)

func replaceable(object string) string {
	return strings.Replace(object, "metadata: {", `metadata: {annotations: {slipway/replace: "true"}, `, 1)
}

func TestAnImmutableFieldIsNamedAndItsObjectIsReplacedOnlyIfPlanned(t *testing.T) {
	controlPlane(t)
	longJob := "args: [" + strings.Repeat("an-argument, ", 200) + "], image: "
	const frozen = "immutable: true, stringData: "
	for _, c := range []struct {
		fieldChange
		field     string
		losesData bool
	}{
		{fieldChange{"job", inJob, longJob + "old", longJob + "new"}, "spec.template", false},
		{fieldChange{"selector", inSelector, "{matchLabels: {a: b}}", "{matchLabels: {c: d}}"}, "spec.selector", false},
		{fieldChange{"set", inStatefulSet, "serviceName: a", "serviceName: b"}, "spec", false},
		{fieldChange{"headless", inService, "ports: [{port: 80}]", "clusterIP: None"}, "spec.clusterIPs[0]", false},
		{fieldChange{"secret", inSecret, frozen + "{a: first}", frozen + "{a: second}"}, "data", false},
		{fieldChange{"type", inSecret, "type: a.test/a", "type: a.test/b"}, "type", false},
		{fieldChange{"binding", inBinding, "a", "b"}, "roleRef", false},
		{fieldChange{"class", inClass, "parameters: {a: b}", "parameters: {a: c}"}, "parameters", false},
		{fieldChange{"claim", inClaim, "accessModes: [ReadWriteOnce]", "accessModes: [ReadOnlyMany]"}, "spec", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newDeployFixture(t)
			f.deploy(manifestsOf(fmt.Sprintf(c.template, c.name, c.before)))
			ref := f.inventory[0].Ref
			uid := f.get(ref.Kind, ref.Name).GetUID()
			after := fmt.Sprintf(c.template, c.name, c.after)
			named := c.field + " is immutable"

			err := f.tryDeploy(t.Context(), manifestsOf(after))
			require.ErrorContains(t, err, named)
			require.ErrorContains(t, err, `slipway/replace: "true"`)
			require.ErrorContains(t, f.tryDeploy(t.Context(), manifestsOf(replaceable(after))), "the plan did not list")
			findings := f.plan(manifestsOf(after))
			require.Len(t, findings, 1)
			assert.Contains(t, findings[0].Refusal, named)

			replacement := manifests.Replacement{Ref: ref, LosesData: c.losesData}
			want := []manifests.Finding{{Replacement: replacement, Fields: []string{c.field}}}
			require.Equal(t, want, f.plan(manifestsOf(replaceable(after))))
			require.Equal(t, uid, f.get(ref.Kind, ref.Name).GetUID())

			err = f.tryDeploy(t.Context(), manifestsOf(replaceable(after)))
			if c.losesData {
				// No controller runs that would release the claim.
				require.ErrorContains(t, err, "held by the finalizer kubernetes.io/pvc-protection")
				require.Equal(t, failure.NotReady, failure.KindOf(err))
				f.ns.Kubectl("", "patch", "pvc/claim", `--patch={"metadata": {"finalizers": null}}`)
				err = f.tryDeploy(t.Context(), manifestsOf(replaceable(after)))
			}
			require.NoError(t, err)
			assert.NotEqual(t, uid, f.get(ref.Kind, ref.Name).GetUID())
			assert.Empty(t, f.plan(manifestsOf(replaceable(after))))
		})
	}
}

func TestAnObjectIsNotReplacedNeedlesslyOrByAnInvalidOne(t *testing.T) {
	f := newDeployFixture(t)
	job := func(container string) specPart { return manifestsOf(replaceable(fmt.Sprintf(inJob, "a", container))) }
	f.deploy(manifestsOf(fmt.Sprintf(inJob, "a", "image: old")))
	uid := f.get("Job.batch", "a").GetUID()

	assert.Empty(t, f.plan(job("image: old")))
	f.deploy(job("image: old"))

	invalid := job("image: new, ports: [{containerPort: 70000}]")
	assert.Contains(t, f.plan(invalid)[0].Refusal, "the new one would be refused")
	f.plan(job("image: new"))
	require.ErrorContains(t, f.tryDeploy(t.Context(), invalid), "70000")
	assert.Equal(t, uid, f.get("Job.batch", "a").GetUID())
}

func TestAnObjectThatSlipwayDidNotCreateIsNeverReplaced(t *testing.T) {
	f := newDeployFixture(t)
	f.kubectl([]string{fmt.Sprintf(inSecret, "a", "immutable: true")}, "create")
	changed := manifestsOf(replaceable(fmt.Sprintf(inSecret, "a", "stringData: {a: first}")))
	assert.Contains(t, f.plan(changed)[0].Refusal, "Slipway did not create it")
}

func TestAnAdoptedJobIsNotChanged(t *testing.T) {
	f := newDeployFixture(t)
	applied, created := fmt.Sprintf(inJob, "applied", "image: a"), fmt.Sprintf(inJob, "created", "image: a")
	f.adopt([]string{applied}, "apply")
	f.adopt([]string{created}, "create")
	assert.Empty(t, f.plan(manifestsOf(applied, created)))
	f.deploy(manifestsOf(applied, created))
	assert.EqualValues(t, 1, f.get("Job.batch", "applied").GetGeneration())
	assert.EqualValues(t, 1, f.get("Job.batch", "created").GetGeneration())
}
