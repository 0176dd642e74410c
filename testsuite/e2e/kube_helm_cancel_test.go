package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/testsuite/peer"
)

func TestACancelledHelmUpgradeDeletesNothingAndIsRetried(t *testing.T) {
	w := withKubernetes(t)
	server := w.serve()
	w.chart("note")
	// No controller runs Jobs here, so this hook never ends.
	w.write("note/templates/hook.yaml", `{{ if .Values.hangs }}
apiVersion: batch/v1
kind: Job
metadata: {name: hook, annotations: {helm.sh/hook: pre-upgrade}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: c}]}}}
{{ end }}`)
	const memo = `
helm:
  memo: {chart: ./note, namespace: @NS@, values: {hangs: no}}`
	w.deploySpec(memo + "\n  old: {chart: ./note, namespace: @NS@}")
	w.ok("apply", "--yes")
	before := w.configMapValues()
	moved, err := w.ns.API.CoreV1().ConfigMaps(w.ns.Name).Get(t.Context(), "old", metav1.GetOptions{})
	require.NoError(t, err)

	w.deploySpec("\nhelm: {memo: {chart: ./note, namespace: @NS@, values: {hangs: yes}}}")
	applying := w.start("apply", "--yes", "--allow-destroy")
	peer.Await(t, "the hook", func() bool {
		_, err := w.ns.API.BatchV1().Jobs(w.ns.Name).Get(t.Context(), "hook", metav1.GetOptions{})
		return err == nil
	})
	w.ok("cancel")
	applying.exits(1)
	assert.Equal(t, before, w.configMapValues())

	w.write("old.yaml", configMap("old", "from a manifest"))
	w.deploySpec(memo + "\nmanifests: [{path: old.yaml, namespace: @NS@}]")
	assert.Contains(t, w.ok("apply", "--yes", "--allow-destroy").output(), "after revision 2 was interrupted")
	assert.Equal(t, map[string]string{"memo": "plain none 3", "old": "from a manifest"}, w.configMapValues())
	after, err := w.ns.API.CoreV1().ConfigMaps(w.ns.Name).Get(t.Context(), "old", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, moved.UID, after.UID)
	w.ok("plan", "--exit-code")
	assertReplays(t, w.histories(server.Address))
}
