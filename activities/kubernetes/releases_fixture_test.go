package kubernetes

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/testsuite/kubetest"
)

// with changes the release that a part adds.
func (p specPart) with(change func(*manifests.Release)) specPart {
	return func(t *testing.T, ns *kubetest.Namespace, content *manifests.Content) {
		p(t, ns, content)
		change(&content.Releases[len(content.Releases)-1])
	}
}

// withFile adds a file to the chart that a part adds. A second Chart.yaml adds to the first.
func (p specPart) withFile(name string, documents ...string) specPart {
	return func(t *testing.T, ns *kubetest.Namespace, content *manifests.Content) {
		p.with(func(r *manifests.Release) {
			r.Chart.Files = append(r.Chart.Files, manifests.File{Name: name, Data: []byte(expand(ns, documents...))})
		})(t, ns, content)
	}
}

func (p specPart) withValues(values string) specPart {
	return p.with(func(r *manifests.Release) { r.Values = append(r.Values, []byte(values)) })
}

func (f *deployFixture) editByHand(kind, name, patch string) {
	f.t.Helper()
	options := metav1.PatchOptions{FieldManager: "kubectl-edit"}
	_, err := f.resource(kind).Patch(f.t.Context(), expand(f.ns, name), types.MergePatchType, []byte(patch), options)
	require.NoError(f.t, err)
}

// editRevision changes the latest stored revision of the release a.
func (f *deployFixture) editRevision(change func(*helmrelease.Release)) {
	f.t.Helper()
	storage := f.helmCommand().Releases
	latest, err := storage.Last("a")
	require.NoError(f.t, err)
	revision, isV1 := latest.(*helmrelease.Release)
	require.True(f.t, isV1)
	change(revision)
	require.NoError(f.t, storage.Update(revision))
}

// env returns the variables of the Deployment that deploymentWith describes.
func (f *deployFixture) env() string {
	f.t.Helper()
	deployment, err := f.ns.API.AppsV1().Deployments(f.ns.Name).Get(f.t.Context(), "web", metav1.GetOptions{})
	require.NoError(f.t, err)
	var variables []string
	for _, variable := range deployment.Spec.Template.Spec.Containers[0].Env {
		variables = append(variables, variable.Name+"="+variable.Value)
	}
	return strings.Join(variables, " ")
}

// ports returns those of the Service that serviceWith describes.
func (f *deployFixture) ports() string {
	f.t.Helper()
	service, err := f.ns.API.CoreV1().Services(f.ns.Name).Get(f.t.Context(), "web", metav1.GetOptions{})
	require.NoError(f.t, err)
	var ports []string
	for _, port := range service.Spec.Ports {
		ports = append(ports, fmt.Sprintf("%d/%s", port.Port, port.Protocol))
	}
	return strings.Join(ports, " ")
}

func deploymentWith(env string) string {
	return `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: fine, env: [` + env + `]}]}`
}

func serviceWith(ports string) string {
	return "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {clusterIP: None, ports: [" + ports + "]}"
}
