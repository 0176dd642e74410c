package kubernetes

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/testsuite/kubetest"
	"github.com/slipway/slipway/testsuite/peer"
)

// migration is a hook that Helm deletes only when it has succeeded.
const migration = `apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-succeeded}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: fine}]}}}`

// deployWhileJobEnds gives the next Job named migrate a status, as the absent Job controller would.
func (f *deployFixture) deployWhileJobEnds(status string, parts ...specPart) error {
	f.t.Helper()
	var earlier types.UID
	left := f.find("Job.batch", "migrate")
	if left != nil {
		earlier = left.GetUID()
	}
	done := make(chan error, 1)
	go func() { done <- f.tryDeploy(f.t.Context(), parts...) }()

	peer.Await(f.t, "the hook to start", func() bool {
		job := f.find("Job.batch", "migrate")
		return len(done) > 0 || (job != nil && job.GetUID() != earlier)
	})
	if len(done) == 0 {
		patch := fmt.Appendf(nil, `{"status": {"startTime": "2030-01-01T00:00:00Z", %s}}`, status)
		jobs := f.resource("Job.batch")
		_, err := jobs.Patch(f.t.Context(), "migrate", types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		require.NoError(f.t, err)
	}
	return <-done
}

func TestAFailedHookIsNamedWithItsReasonAndRunsAgain(t *testing.T) {
	const failed = `"conditions": [{"type": "FailureTarget", "status": "True"},
{"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded", "message": "too many tries"}]`
	const complete = `"completionTime": "2030-01-01T00:00:01Z",
"conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]`
	f := newDeployFixture(t)
	f.deploy(release("a", configMap("settings", "version: old")))
	next := release("a", configMap("settings", "version: new"), migration)

	assert.ErrorContains(t, f.deployWhileJobEnds(failed, next), expand(f.ns,
		"pre-upgrade hooks failed: Job.batch @NS@/migrate: it has failed: BackoffLimitExceeded: too many tries"))
	assert.Equal(t, "version: old", f.data("settings"))

	require.NoError(t, f.deployWhileJobEnds(complete, next))
	assert.Equal(t, "version: new", f.data("settings"))
	assert.Nil(t, f.find("Job.batch", "migrate"))
}

func TestHooksRunAgainWhateverTheirDeletePolicy(t *testing.T) {
	f := newDeployFixture(t)
	const events = "post-install,post-upgrade"
	chart := func(version string) specPart {
		stays := hook("stays", events, "hook-failed") + "\nbinaryData: {version: " + version + "}"
		recreated := hook("recreated", events, "before-hook-creation")
		return release("a", stays, recreated, hook("gone", events, "hook-succeeded"))
	}
	f.deploy(chart("AAAA"))
	uid := f.get("ConfigMap", "recreated").GetUID()

	f.deploy(chart("BBBB"))
	assert.Equal(t, map[string]any{"version": "BBBB"}, f.get("ConfigMap", "stays").Object["binaryData"])
	assert.NotEqual(t, uid, f.get("ConfigMap", "recreated").GetUID())
	assert.Nil(t, f.find("ConfigMap", "gone"))
}

func TestAWaitThatTimesOutNamesTheObjectAndItsPod(t *testing.T) {
	f := newDeployFixture(t)
	chart := release("a", kubetest.Workload("Deployment", "web", kubetest.Unpullable, 1))
	f.deploy(chart)
	f.ns.Pods("web", 1)

	err := f.tryDeploy(t.Context(), chart.withFile("values.yaml", "changed: true").with(func(r *manifests.Release) {
		r.Wait = true
		r.Timeout = text.Duration(time.Second)
	}))
	assert.ErrorContains(t, err, expand(f.ns, "after the timeout of 1s, Deployment.apps @NS@/web: "))
	assert.ErrorContains(t, err, "the container main is waiting: ImagePullBackOff")
}
