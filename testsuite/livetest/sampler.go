package livetest

import (
	"context"
	"maps"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"k8s.io/apimachinery/pkg/util/wait"
)

// actionsPerRequest is how many IDs Hetzner's own client puts in one request.
const actionsPerRequest = 25

// Sample reads the running actions, and the servers and load balancers that they change, until the context ends.
// It sends nothing while no action runs, which leaves most of the rate limit to Slipway.
func (r *Recorder) Sample(ctx context.Context) {
	api := r.api(samplerClient)
	var before map[int64]schema.Action
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		running := r.runningActions()
		// The actions that have just ended count too, so that the transcript shows what they have left.
		isChanged := func(kind string) bool { return concerns(running, kind) || concerns(before, kind) }

		// The replies, and the failures, are of use only in the transcript. The actions come last, because one that is
		// still running then was running during the other readings.
		if isChanged("server") {
			_, _ = api.Server.All(ctx)
		}
		if isChanged("load_balancer") {
			_, _ = api.LoadBalancer.All(ctx)
		}
		for ids := range slices.Chunk(slices.Sorted(maps.Keys(running)), actionsPerRequest) {
			_, _, _ = api.Action.List(ctx, hcloud.ActionListOpts{ID: ids})
		}
		before = running
	}, r.config.Interval)
}

func concerns(actions map[int64]schema.Action, kind string) bool {
	for _, action := range actions {
		if resourceOf(action, kind) != 0 {
			return true
		}
	}
	return false
}

// resourceOf returns the ID of an action's resource of a kind, or zero.
func resourceOf(action schema.Action, kind string) int64 {
	for _, resource := range action.Resources {
		if resource.Type == kind {
			return resource.ID
		}
	}
	return 0
}
