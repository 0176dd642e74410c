package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/testsuite/peer"
)

func TestACancelledUpgradeDeletesNothingAndIsTakenUpAgain(t *testing.T) {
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
	const releases = "\nhelm: {memo: {chart: ./note, namespace: @NS@, values: {hangs: no}}, old: {chart: ./note, namespace: @NS@}}"
	w.delivers(releases)
	w.ok("apply", "--yes")
	before := w.values()
	moved, err := w.ns.API.CoreV1().ConfigMaps(w.ns.Name).Get(t.Context(), "old", metav1.GetOptions{})
	require.NoError(t, err)

	w.delivers("\nhelm: {memo: {chart: ./note, namespace: @NS@, values: {hangs: yes}}}")
	applying := w.start("apply", "--yes", "--allow-destroy")
	peer.Await(t, "the hook", func() bool {
		_, err := w.ns.API.BatchV1().Jobs(w.ns.Name).Get(t.Context(), "hook", metav1.GetOptions{})
		return err == nil
	})
	w.ok("cancel")
	applying.exits(1)
	assert.Equal(t, before, w.values())

	memo, _, _ := strings.Cut(releases, ", old:")
	w.write("old.yaml", configMap("old", "from a manifest"))
	w.delivers(memo + "}\nmanifests: [{path: old.yaml, namespace: @NS@}]")
	assert.Contains(t, w.ok("apply", "--yes", "--allow-destroy").output(), "after revision 2 was interrupted")
	assert.Equal(t, map[string]string{"memo": "plain none 3", "old": "from a manifest"}, w.values())
	after, err := w.ns.API.CoreV1().ConfigMaps(w.ns.Name).Get(t.Context(), "old", metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, moved.UID, after.UID)
	w.ok("plan", "--exit-code")
	assertReplays(t, w.histories(server.Address))
}
