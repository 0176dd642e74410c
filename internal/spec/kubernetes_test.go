package spec

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/desired"
)

func TestKubernetesDefaults(t *testing.T) {
	k := mustLoad(t, "kubernetes:\n  converge:\n    ingress:\n    flux: null\n  heal:\n", nil).Kubernetes
	assert.Equal(t, &desired.IngressGate{
		Timing: desired.Timing{Timeout: text.Duration(7 * time.Minute), PollInterval: text.Duration(5 * time.Second)},
		Probe: desired.Probe{
			Statuses:       []int{200, 301, 302, 307, 308, 401, 403, 404},
			RequestTimeout: text.Duration(12 * time.Second),
		},
	}, k.Gates.Ingress)
	assert.Nil(t, k.Gates.Flux)
	assert.Nil(t, k.Gates.Workloads)
	assert.Equal(t, "1m", k.Gates.Stability.Window.String())
	assert.Equal(t, desired.HealLimits{Cooldown: text.Duration(45 * time.Second), MaxActions: 20}, k.Heal.HealLimits)
	assert.Nil(t, mustLoad(t, "kubernetes: {}", nil).Kubernetes.Heal)
	assert.Nil(t, mustLoad(t, "kubernetes: {heal: {enabled: false}}", nil).Kubernetes.Heal)
}

func TestNodesAreSortedAndKnownByBothNames(t *testing.T) {
	k := mustLoad(t, `
servers: {cp: {address: a, role: control-plane}, web: {address: b}, old: {address: c}}
kubernetes:
  ignore_nodes: [shop-old]
  required_nodes: [extra]
  node_labels: {web: {a: 1.10, b: "", c: null, "": x}, shop-cp: {a: no}, old: {a: b}}`, nil).Kubernetes
	assert.Equal(t, []desired.Node{
		{Names: []string{"extra", "shop-extra"}, Required: true},
		{Names: []string{"shop-cp", "cp"}, Labels: map[string]string{"a": "no"}, Required: true},
		{Names: []string{"web", "shop-web"}, Labels: map[string]string{"a": "1.10", "b": "", "c": ""}},
	}, k.Nodes)
}

func TestInvalidKubernetesSettingsAreRefused(t *testing.T) {
	const format = "servers: {a: {address: a, tasks: [os]}, b: {address: b, tasks: [os]}}\nkubernetes: {%s}"
	assertProblems(t, format, nil, []problemCase{
		{"kubeconfig: ./kubeconfig", "must be a reference"},
		{"kubeconfig: {output: os.config}", "say whose output you mean"},
		{"api_server: 'http://a'", "only over TLS"},
		{"through: bastion", "there is no ssh.bastion"},
		{"through: c", `there is no server "c"`},
		{"node_labels: {a: {'b c': d}}", "is not a valid label key"},
		{"node_labels: {a: {}, shop-a: {}}", "are the same node"},
		{"ignore_nodes: [a], required_nodes: [shop-a]", "is in ignore_nodes too"},
		{"heal: true", "write heal: {}"},
		{"heal: {critical: [{workload: a/ds/b}]}", "has no replicas to restore"},
		{"heal: {critical: [{workload: a/b}]}", "is not NAMESPACE/KIND/NAME"},
		{"converge: {stability: {timeout: 1m}}", "does not fit in this timeout"},
		{"converge: {flux: {poll: 1ms}}", "poll is out of range"},
		{"converge: {flux: {ignore: [a/pod/b]}}", "is not a kind that fits here"},
		{"converge: {ingress: {statuses: []}}", "no answer could pass"},
		{"converge: {ingress: {ca: c.yaml}}", "holds no certificate"},
		{"converge: {ingress: {tunnel: true}}", "there is no tunnel"},
		{"converge: {ingress: {via: 'https://a'}}", "is not an address"},
		{"converge: {endpoints: {required: [web]}}", "is not a Service's NAMESPACE/NAME"},
		{"converge: {services: {checks: [{name: a}]}}", "needs a name and a url"},
		{"converge: {services: {checks: [{url: a.b}]}}", "this is not a URL"},
		{"converge: {ingress: {ignore_hosts: [a.b/c]}}", "is not a host name"},
		{"converge: {workloads: {}, worklodas: {}}", `did you mean "workloads"`},
		{"converge: {services: {request_timeout: 1000}}", "has no unit"},
		{"converge: {services: {checks: [{name: a, url: 'https://u:p@a'}]}}", "cannot hold a login"},
		{`converge: {services: {checks: [{name: a, url: 'https://a', headers: {x: "a\nb"}}]}}`, "cannot hold line breaks"},
	})
}
