package changeset

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/hetzner/inventory"
	"github.com/slipway/slipway/internal/model/kubernetes/provisioned"
	"github.com/slipway/slipway/internal/model/ownership"
)

const provisionedID = 77

func ingressService() provisioned.Service {
	return provisioned.Service{Namespace: "web", Name: "ingress", UID: "uid-1"}
}

// endingKubernetes makes the request a destroy, to which the API gives this answer.
func endingKubernetes(objects provisioned.Objects) option {
	return func(in *Input) {
		destroying(in)
		in.Provisioned = &objects
	}
}

func withControllersBalancer(targets ...int64) option {
	labels := map[string]string{"hcloud-ccm/service-uid": "uid-1"}
	return func(in *Input) {
		in.Project.LoadBalancers = []inventory.LoadBalancer{{
			Resource: inventory.Resource{ID: provisionedID, Name: "a1b2", Labels: labels},
			Servers:  targets,
			Price:    5 * euro,
		}}
	}
}

func withDriversVolume(server int64) option {
	labels := map[string]string{"managed-by": "csi-driver"}
	return func(in *Input) {
		resource := inventory.Resource{ID: provisionedID, Name: "pvc-1", Labels: labels}
		in.Project.Volumes = []inventory.Volume{{Resource: resource, Size: 20, Server: server}}
	}
}

func TestADestroyDeletesTheBalancersOfItsOwnKubernetes(t *testing.T) {
	hasService := endingKubernetes(provisioned.Objects{Services: []provisioned.Service{ingressService()}})
	hasNothing := endingKubernetes(provisioned.Objects{})
	isDown := endingKubernetes(provisioned.Objects{Error: "connection refused"})
	const byService = "delete load balancer a1b2: Kubernetes made it for Service web/ingress, which is deleted first"
	const directly = "delete load balancer a1b2: Kubernetes made it"
	labelAndDelete := []string{"relabel load balancer a1b2", "delete load balancer a1b2"}
	onlyServer := []string{deleted("a", 1)}
	setLabel := func(key string) option {
		return func(in *Input) { in.Project.LoadBalancers[0].Labels[key] = "shop" }
	}

	runCases(t, oneServerSpec, []testCase{
		{
			name:    "one whose Service the API has",
			given:   []option{hasService, withControllersBalancer()},
			changes: []string{deleted("a", 1), byService},
			steps:   labelAndDelete,
			check: func(t *testing.T, result Result) {
				assert.Equal(t, []provisioned.Service{ingressService()}, result.Work.DeleteServices)
				assert.True(t, result.Work.Removals[0].IsProvisioned)
				assert.Equal(t, &Cost{Currency: "EUR", Before: 10 * euro}, result.Cost)
			},
		},
		{
			name:    "one that has outlived its Service, and serves only the cluster",
			given:   []option{hasNothing, withControllersBalancer(1)},
			changes: []string{deleted("a", 1), directly},
			steps:   labelAndDelete,
		},
		{
			name:    "one that serves only the cluster, while the API is down",
			given:   []option{isDown, withControllersBalancer(1)},
			changes: []string{deleted("a", 1), directly},
			steps:   labelAndDelete,
			warning: "connection refused",
		},
		{
			name:    "one that an interrupted destroy has labelled",
			given:   []option{isDown, withControllersBalancer(), setLabel(ownership.LabelKubernetes)},
			changes: []string{deleted("a", 1), directly},
			steps:   labelAndDelete[1:],
			warning: "connection refused",
		},
		{
			name:    "not one without targets, while the API is down",
			given:   []option{isDown, withControllersBalancer()},
			changes: onlyServer,
			kept:    []string{"load balancer a1b2: " + keptBecauseUnknown},
			warning: "connection refused",
		},
		{
			name:    "not one without a Service that also serves others",
			given:   []option{hasNothing, withForeignServer, withControllersBalancer(1, foreignServerID)},
			changes: onlyServer,
			kept:    []string{"load balancer a1b2: " + keptBecauseUnknown},
		},
		{
			name:    "not another cluster's that has no targets",
			given:   []option{hasNothing, withControllersBalancer()},
			changes: onlyServer,
		},
		{
			name:    "not that of a copy of the cluster, which has the same Service",
			given:   []option{hasService, withForeignServer, withControllersBalancer(foreignServerID)},
			changes: onlyServer,
		},
		{
			name:    "not one of Slipway's that a Service has named",
			given:   []option{hasService, withControllersBalancer(1), setLabel(ownership.LabelCluster)},
			changes: onlyServer,
		},
		{
			name:    "not one of a Kubernetes that goes on",
			given:   []option{destroying, withControllersBalancer(1)},
			changes: onlyServer,
		},
		{
			name: "not a protected one",
			given: []option{hasService, withControllersBalancer(1), func(in *Input) {
				in.Project.LoadBalancers[0].Protected = true
			}},
			changes: onlyServer,
			steps:   labelAndDelete[:1],
			kept:    []string{"load balancer a1b2: it is protected"},
			check:   func(t *testing.T, result Result) { assert.Empty(t, result.Work.DeleteServices) },
		},
	})
}

func TestABalancerOfKubernetesDoesNotBlockTheNetwork(t *testing.T) {
	in := newInput(t, fullSpec, fullSpec)
	endingKubernetes(provisioned.Objects{})(&in)
	withControllersBalancer(1)(&in)
	in.Project.Networks[0].LoadBalancers = []int64{provisionedID}

	result := Compute(in)

	assert.Empty(t, result.Blockers)
	steps := stepLines(result)
	assert.Less(t, slices.Index(steps, "delete load balancer a1b2"), slices.Index(steps, "delete "+networkName))
}

func TestTheVolumesOfKubernetesStayUnlessAskedFor(t *testing.T) {
	answering := func(volume provisioned.PersistentVolume) option {
		volume.ID = provisionedID
		return endingKubernetes(provisioned.Objects{Volumes: []provisioned.PersistentVolume{volume}})
	}
	hasImported := answering(provisioned.PersistentVolume{IsImported: true})
	hasClaim := answering(provisioned.PersistentVolume{Claim: "db/data"})
	isDown := endingKubernetes(provisioned.Objects{Error: "connection refused"})
	keptBy := func(cluster string) option {
		return func(in *Input) { in.Project.Volumes[0].Labels[ownership.LabelKubernetes] = cluster }
	}
	const deletion = "delete volume pvc-1: 20 GB, and all the data on it; Kubernetes made it"
	onlyServer := []string{deleted("a", 1)}
	shutDown := deleted("a", 1) + "; it is shut down before that, since volumes are attached to it"

	runCases(t, oneServerSpec, []testCase{
		{
			name:    "a detached one is labelled, and listed with its cost",
			given:   []option{hasClaim, withDriversVolume(0)},
			changes: onlyServer,
			steps:   []string{"relabel volume pvc-1"},
			kept:    []string{"volume pvc-1: Kubernetes made it for claim db/data; --delete-volumes deletes it"},
			check:   func(t *testing.T, result Result) { assert.Equal(t, 2*euro, result.Cost.After) },
		},
		{
			name:    "a detached one is deleted on request",
			given:   []option{hasClaim, withDriversVolume(0), deletingVolumes},
			changes: []string{deleted("a", 1), deletion + " for claim db/data"},
			steps:   []string{"relabel volume pvc-1", "delete volume pvc-1"},
		},
		{
			name:    "an attached one is known without the API, and has its server shut down",
			given:   []option{isDown, withDriversVolume(1), deletingVolumes},
			changes: []string{shutDown, deletion},
			steps:   []string{"relabel volume pvc-1", "delete volume pvc-1"},
			warning: "connection refused",
			check:   func(t *testing.T, result Result) { assert.True(t, result.Work.Servers["a"].HasForeignVolumes) },
		},
		{
			name:    "one that an earlier destroy has kept is known by its label",
			given:   []option{destroying, withDriversVolume(0), keptBy("shop"), deletingVolumes},
			changes: []string{deleted("a", 1), deletion},
			steps:   []string{"delete volume pvc-1"},
		},
		{
			name:    "an apply never deletes one",
			given:   []option{withDriversVolume(1), keptBy("shop"), deletingVolumes},
			changes: nil,
		},
		{
			name:    "a detached one is only listed while the API is down",
			given:   []option{isDown, withDriversVolume(0), deletingVolumes},
			changes: onlyServer,
			kept:    []string{"volume pvc-1: " + keptBecauseUnknown},
			warning: "connection refused",
		},
		{
			name:    "an imported one is only listed",
			given:   []option{hasImported, withDriversVolume(0), deletingVolumes},
			changes: onlyServer,
			kept:    []string{"volume pvc-1: " + keptBecauseImported},
		},
		{
			name:    "one that has moved to another cluster's server is only listed",
			given:   []option{hasClaim, withForeignServer, withDriversVolume(foreignServerID), deletingVolumes},
			changes: onlyServer,
			kept:    []string{"volume pvc-1: Kubernetes made it, but server theirs (ID 900) has it"},
		},
		{
			name: "a protected one stays",
			given: []option{hasClaim, withDriversVolume(0), deletingVolumes, func(in *Input) {
				in.Project.Volumes[0].Protected = true
			}},
			changes: onlyServer,
			steps:   []string{"relabel volume pvc-1"},
			kept:    []string{"volume pvc-1: it is protected"},
		},
		{
			name:    "another cluster's detached one is left alone",
			given:   []option{endingKubernetes(provisioned.Objects{}), withDriversVolume(0), deletingVolumes},
			changes: onlyServer,
		},
		{
			name:    "one that another cluster's destroy has kept is left alone",
			given:   []option{isDown, withDriversVolume(0), keptBy("blog"), deletingVolumes},
			changes: onlyServer,
			warning: "connection refused",
		},
	})
}

func TestLeftoversHaveTheVolumesOfKubernetesAndABalancerMadeDuringTheDestroy(t *testing.T) {
	in := newInput(t, oneServerSpec, oneServerSpec)
	endingKubernetes(provisioned.Objects{})(&in)
	withDriversVolume(1)(&in)
	destroy := Compute(in)
	in.Project.Servers = nil
	withControllersBalancer()(&in)

	const note = "Kubernetes made it; --delete-volumes deletes it"
	assert.Equal(t, []BilledResource{
		{Kind: inventory.KindLoadBalancer, Name: "a1b2", ID: provisionedID, Monthly: 5 * euro, Note: keptBecauseUnknown},
		{Kind: inventory.KindVolume, Name: "pvc-1", ID: provisionedID, Monthly: 2 * euro, Note: note},
	}, FindLeftovers(destroy, testOwner(), in.Project).Items)
}
