package labtest

import (
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/testsuite/peer"
)

// addOns enables every add-on, with parameters that a shell or Kubernetes could mistake for code.
// The lab cannot pull their images, so no readiness gate is set.
const addOns = `
pools:
  cp: {count: 1, tasks: [hetzner-ccm, hetzner-csi, ingress, flux]}
  worker: {count: 1}
kubernetes: {converge: {workloads: null}, heal: null}
tasks:
  hetzner-ccm: {params: {version: 1.35.0, token: {file: token}, network: shop-network}}
  hetzner-csi:
    params:
      version: 2.22.1
      token: {file: token}
      sidecars: {attacher: 4.11.0, provisioner: 6.2.0, resizer: 2.1.0, node_driver_registrar: 2.16.0}
  ingress: {params: {version: 3.5.3, trusted_proxies: [10.0.0.0/16], args: ["--log.filepath=$(HOME)"]}}
  flux:
    params:
      version: 2.8.3
      bundle: /opt/bundle
      url: "https://git.invalid/shop"
      path: "./it's here"
      password: {file: password}
`

func (o *operator) checkAddOns() {
	const password = `pa$$ "word" $(id)`
	o.write("token", "FirstToken")
	o.write("password", password)
	o.write("test.yaml", addOns)
	output := o.ok("apply", "--yes") + o.ok("logs", "cp-1", "hetzner-ccm") + o.ok("logs", "cp-1", "flux")
	assert.NotContains(o.t, output, "FirstToken")
	field := func(namespace, object, template string) string {
		return o.kubectl("", "--namespace", namespace, "get", object, "-o", "go-template={{"+template+"}}")
	}
	assert.Equal(o.t, password, field("flux-system", "secret/flux-system", ".data.password | base64decode"))
	assert.Equal(o.t, "./it's here", field("flux-system", "kustomization/flux-system", ".spec.path"))
	assert.Equal(o.t, "csi.hetzner.cloud", field("default", "storageclass/hcloud-volumes", ".provisioner"))
	assert.Contains(o.t, field("traefik", "daemonset/traefik", ".spec.template.spec.containers"),
		"--entrypoints.web.proxyprotocol.trustedips=10.0.0.0/16")
	assert.Contains(o.t, field("traefik", "daemonset/traefik", ".spec.template.spec.containers"),
		"--log.filepath=$$(HOME)")

	// A pod is created only if it passes admission, and its service account exists.
	names := []string{
		"hcloud-cloud-controller-manager", "hcloud-csi-controller", "hcloud-csi-node", "traefik", "source-controller",
	}
	peer.Await(o.t, "a pod of each add-on", func() bool {
		pods := o.kubectl("", "get", "pods", "--all-namespaces", "-o", "name")
		return !slices.ContainsFunc(names, func(name string) bool { return !strings.Contains(pods, "pod/"+name+"-") })
	})

	revision := func() string {
		return field("kube-system", "deployment/hcloud-csi-controller", ".spec.template.metadata.annotations")
	}
	before := revision()
	o.write("token", "SecondToken")
	o.ok("apply", "--yes")
	assert.Equal(o.t, "SecondToken", field("kube-system", "secret/hcloud-csi", ".data.token | base64decode"))
	assert.NotEqual(o.t, before, revision(), "a new token restarts the pods")
}
