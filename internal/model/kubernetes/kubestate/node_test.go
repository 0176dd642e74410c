package kubestate

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

func TestWhenANodeCountsAsReady(t *testing.T) {
	const ready = `{type: Ready, status: "True"}`
	for name, c := range map[string]struct{ condition, bootID, version, want string }{
		"ready":                   {ready, "", "", ""},
		"on the wanted boot":      {ready, "second", "", ""},
		"a build's suffix":        {ready, "", "1.34.3", ""},
		"a package's suffix":      {ready, "", "1.34.3-1.1", ""},
		"from before the reboot":  {ready, "third", "", "its kubelet has not reported since the boot"},
		"from before the upgrade": {ready, "", "1.35.0", "its kubelet still reports 1.34.3+local"},
		"not ready":               {`{type: Ready, status: "False", message: no network}`, "", "", "no network"},
		"no Ready condition":      {`{type: DiskPressure, status: "True"}`, "", "", "its kubelet has not reported"},
	} {
		node := parse[corev1.Node](t, `status:
  nodeInfo: {kubeletVersion: v1.34.3+local, bootID: second}
  conditions: [%s]`, c.condition)
		assert.Equal(t, c.want, FromNode(&node).WaitReason(c.bootID, c.version), name)
	}
}

func TestOnlyACordonWithoutTheAnnotationIsPermanent(t *testing.T) {
	const annotated = `metadata: {annotations: {slipway/cordoned-for-a-change: "true"}}`
	for fields, want := range map[string]bool{
		"spec: {unschedulable: true}":               true,
		"spec: {unschedulable: true}, " + annotated: false,
		"spec: {unschedulable: false}":              false,
	} {
		node := parse[corev1.Node](t, "{%s}", fields)
		assert.Equal(t, want, FromNode(&node).HasPermanentCordon(), fields)
	}
}

func TestNothingBlocksTheDrainOfANodeThatIsDown(t *testing.T) {
	for _, attempt := range []DrainAttempt{{UnmanagedPods: "ns/bare"}, {RemainingPods: []string{"pod ns/web"}}} {
		assert.Equal(t, attempt, Node{}.DrainBlockers(attempt))
		assert.Zero(t, Node{NotReadyReason: "down"}.DrainBlockers(attempt))
	}
}
