package status

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/protocol"
)

func TestStatusWarnsOfTheAppliedVersionsAndOfNodesThatLagBehind(t *testing.T) {
	node := &desired.KubeadmNode{Task: "kubeadm", Version: "1.35.0"}
	applied := &desired.Cluster{
		Servers: []desired.Server{{Host: desired.Host{Node: node}, Tasks: []int{0}}},
		Tasks:   []desired.Task{{Name: "kubeadm"}},
	}
	servers := make([]protocol.ServerState, 3)
	servers[0].NodeVersion = "1.35.0"
	servers[1].NodeVersion = "1.34.3"
	servers[2].NodeVersion = "1.34.3"

	warnings := versionWarnings(applied, servers, time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC))

	if assert.Len(t, warnings, 3) {
		assert.Contains(t, warnings[0], "set kubernetes.version to 1.35.1 or later")
		assert.Contains(t, warnings[1], "Kubernetes 1.35.0 reaches its end of life on 2027-02-28")
		assert.Contains(t, warnings[2], "Kubernetes 1.34.3 reached its end of life on 2026-10-27")
	}
}
