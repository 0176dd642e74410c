package e2e

import (
	"testing"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/testsuite/hcloudsim"
)

func TestDestroyCleansUpAfterKubernetes(t *testing.T) {
	plane := controlPlane.Reserve(t)
	base, _, api := withCloud(t, hcloudsim.Options{})
	w := kubeWorkstation{base, plane().Namespace(t)}
	address := w.serve().Address
	w.write("kubeconfig", w.ns.Kubeconfig(w.ns.Address, w.ns.AdminToken))
	w.task("k8s", `cp "$T/../kubeconfig" "$SLIPWAY_SECRET_OUTPUTS/admin.conf"`)
	w.spec(w.expand(`
servers: {cp: {type: cx23, image: debian-12, tasks: [k8s]}}
kubernetes: {kubeconfig: {output: k8s.admin.conf}, converge: {@OWN@}}`))
	w.ok("apply", "--yes")

	w.ns.Apply(`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer, ports: [{port: 80}]}}`)
	services := w.ns.API.CoreV1().Services(w.ns.Name)
	service, err := services.Get(t.Context(), "web", metav1.GetOptions{})
	require.NoError(t, err)
	awaitAction(t, api, must(api.LoadBalancer.Create(t.Context(), hcloud.LoadBalancerCreateOpts{
		Name:             "a1b2",
		LoadBalancerType: &hcloud.LoadBalancerType{Name: "lb11"},
		Location:         &hcloud.Location{Name: "fsn1"},
		Labels:           map[string]string{"hcloud-ccm/service-uid": string(service.UID)},
	})).Action)
	volume := must(api.Volume.Create(t.Context(), hcloud.VolumeCreateOpts{
		Name:   "pvc-1",
		Size:   10,
		Server: serverNamed(t, api, "shop-cp"),
		Labels: map[string]string{"managed-by": "csi-driver"},
	}))
	for _, action := range append(volume.NextActions, volume.Action) {
		awaitAction(t, api, action)
	}

	w.ok("destroy", "--yes").prints(
		"for Service "+w.ns.Name+"/web, which is deleted first", "deleted load balancer a1b2",
		"--delete-volumes deletes it",
	)
	service, err = services.Get(t.Context(), "web", metav1.GetOptions{})
	require.NoError(t, err)
	assert.NotNil(t, service.DeletionTimestamp)
	assert.Nil(t, must(api.LoadBalancer.GetByName(t.Context(), "a1b2")))
	assert.Equal(t, []string{"volumes pvc-1"}, cloudResources(t, api))

	w.ok("destroy", "--yes", "--delete-volumes")
	assert.Empty(t, cloudResources(t, api))
	assertReplays(t, w.histories(address))
}
