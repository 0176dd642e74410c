package hetzner

import (
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slipway/slipway/internal/model/changeset"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/kubernetes/provisioned"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/testsuite/hcloudsim"
)

// provision creates a load balancer and a volume for a server, as Hetzner's cloud controller and CSI driver do.
func (f fixture) provision(name string, serverID int64) {
	f.t.Helper()
	api := f.api()
	server := &hcloud.Server{ID: serverID}
	balancer, _, err := api.LoadBalancer.Create(f.t.Context(), hcloud.LoadBalancerCreateOpts{
		Name:             name,
		LoadBalancerType: &hcloud.LoadBalancerType{Name: "lb11"},
		Location:         &hcloud.Location{Name: "fsn1"},
		Labels:           map[string]string{"hcloud-ccm/service-uid": name},
		Targets: []hcloud.LoadBalancerCreateOptsTarget{{
			Type:   hcloud.LoadBalancerTargetTypeServer,
			Server: hcloud.LoadBalancerCreateOptsTargetServer{Server: server},
		}},
	})
	require.NoError(f.t, api.awaitAction(f.t.Context(), balancer.Action, err))

	options := hcloud.VolumeCreateOpts{
		Name: name, Size: 10, Server: server, Labels: map[string]string{"managed-by": "csi-driver"},
	}
	volume, _, err := api.Volume.Create(f.t.Context(), options)
	require.NoError(f.t, err)
	require.NoError(f.t, api.AwaitActions(f.t.Context(), append(volume.NextActions, volume.Action)...))
}

// planDestroy plans a destroy with --delete-volumes, of a cluster whose Kubernetes API does not answer.
func (f fixture) planDestroy() (changeset.Result, *inventory.Inventory) {
	f.t.Helper()
	project := f.inventory()
	var err error
	project.LoadBalancers, err = f.api().ReadLoadBalancers(f.t.Context())
	require.NoError(f.t, err)
	return changeset.Compute(changeset.Input{
		Operation:    cluster.Destroy,
		Options:      changeset.Options{DeleteVolumes: true},
		WholeCluster: true,
		State:        cluster.State{Owner: f.account.Owner, Generation: 1},
		Project:      project,
		Provisioned:  &provisioned.Objects{Error: "connection refused"},
	}), project
}

func TestADestroyThatIsRunAgainDeletesWhatItsKubernetesMadeAndNothingOfAnother(t *testing.T) {
	f := newFixture(t, hcloudsim.Options{})
	node := f.runningServer("shop-node")
	f.provision("ours", node.ID)
	f.provision("theirs", f.as(otherCluster()).runningServer("blog-node").ID)

	first, _ := f.planDestroy()
	require.Len(t, first.Work.Provisioned, 2)
	assert.Positive(t, first.Work.Provisioned[0].Monthly)
	_, err := f.tryStep(first.Work.Removals[0])
	requireFailure(t, err, failure.Permanent, "load balancer ours has lost the label")

	for _, step := range first.Work.Setup {
		f.mustStep(step)
	}
	_, err = f.deleteServer(t.Context(), node)
	require.NoError(t, err)

	second, project := f.planDestroy()
	assert.Empty(t, second.Work.Setup)
	wantLabels := map[string]string{"managed-by": "csi-driver", "slipway/kubernetes": "shop"}
	assert.Equal(t, wantLabels, project.Volumes[0].Labels)
	for _, step := range second.Work.Removals {
		if step.IsProvisioned {
			f.mustStep(step)
			f.mustStep(step)
		}
	}

	_, project = f.planDestroy()
	require.Len(t, project.LoadBalancers, 1)
	require.Len(t, project.Volumes, 1)
	assert.Equal(t, map[string]string{"hcloud-ccm/service-uid": "theirs"}, project.LoadBalancers[0].Labels)
	assert.Equal(t, "theirs", project.Volumes[0].Name)
	assert.Len(t, project.Volumes[0].Labels, 1)
}
