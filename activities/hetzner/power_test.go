package hetzner

import (
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
)

func TestAShutdownIsPendingUntilTheNextStart(t *testing.T) {
	now := time.Unix(1e9, 0)
	action := func(command string, age time.Duration) *hcloud.Action {
		return &hcloud.Action{Command: command, Status: hcloud.ActionStatusSuccess, Started: now.Add(-age)}
	}
	shutdown, start := action("shutdown_server", time.Minute), action("start_server", time.Minute)
	failed := &hcloud.Action{Command: "shutdown_server", Status: hcloud.ActionStatusError, Started: now}
	for name, test := range map[string]struct {
		newestFirst []*hcloud.Action
		pending     bool
	}{
		"never asked":   {[]*hcloud.Action{start}, false},
		"asked":         {[]*hcloud.Action{action("change_protection", 0), shutdown, start}, true},
		"started since": {[]*hcloud.Action{start, shutdown}, false},
		"resized since": {[]*hcloud.Action{action("change_server_type", 0), shutdown}, false},
		"failed":        {[]*hcloud.Action{failed, start}, false},
		"long ignored":  {[]*hcloud.Action{action("shutdown_server", time.Hour)}, false},
	} {
		assert.Equal(t, test.pending, wasAskedToShutDown(test.newestFirst, now), name)
	}
}
