package kubernetes

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

// A fieldChange is an edit of a manifest. Its template has a verb for the name, and one for the part that changes.
type fieldChange struct {
	name, template, before, after string
}

const (
	workloadStart = `metadata: {name: %s}, spec: {selector: {matchLabels: {app: a}}, `
	deployment    = `{apiVersion: apps/v1, kind: Deployment, ` + workloadStart + `replicas: 0, `
	podStart      = `template: {metadata: {labels: {app: a}}, spec: {`
	plainPod      = podStart + `nodeSelector: {absent: node}, containers: [{name: main, image: "a:1"}]}}`

	inDeployment  = deployment + plainPod + `, %s}}`
	inStatefulSet = `{apiVersion: apps/v1, kind: StatefulSet, ` + workloadStart + `replicas: 0, ` + plainPod + `, %s}}`
	inPod         = deployment + podStart + `containers: [{name: main, image: "a:1"}], %s}}}}`
	inContainer   = deployment + podStart + `containers: [{name: main, image: "a:1", %s}]}}}}`
	inService     = `{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {%s}}`
	inSecret      = `{apiVersion: v1, kind: Secret, metadata: {name: %s}, %s}`
	inMetadata    = `{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, %s}}`
	inNote        = `{apiVersion: changes.test/v1, kind: Note, metadata: {name: %s}, spec: {%s}}`
)

func fieldChanges() []fieldChange {
	const web, dns = "ports: [{port: 80}]", "{name: tcp, port: 53}, {name: udp, port: 53, protocol: UDP}"
	const a, b, otherA = "{name: A, value: first}", "{name: B, value: other}", "{name: A, value: second}"
	return []fieldChange{
		{"recreate", inDeployment, "", "strategy: {type: Recreate}"},
		{"recreate-tuned", inDeployment, "strategy: {rollingUpdate: {maxSurge: 2}}", "strategy: {type: Recreate}"},
		{"recreate-null", inDeployment, "", "strategy: {type: Recreate, rollingUpdate: null}"},
		{"rolling", inDeployment, "strategy: {type: Recreate}", ""},
		{"on-delete", inStatefulSet, "", "updateStrategy: {type: OnDelete}"},
		{"variable-goes", inContainer, "env: [" + a + ", " + b + "]", "env: [" + b + "]"},
		{"variables-swap", inContainer, "env: [" + a + ", " + b + "]", "env: [" + b + ", " + a + "]"},
		{"value-from", inContainer, "env: [" + a + "]", "env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}]"},
		{"value", inContainer, "env: [{name: A, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]", "env: [" + a + "]"},
		{"duplicate-comes", inContainer, "env: [" + a + "]", "env: [" + a + ", " + b + ", " + otherA + "]"},
		{"duplicate-stays", inContainer, "env: [" + a + ", " + otherA + "], tty: true", "env: [" + a + ", " + otherA + "]"},
		{"duplicate-goes", inContainer, "env: [" + a + ", " + b + ", " + otherA + "]", "env: [" + a + "]"},
		{"duplicates-go", inContainer, "env: [" + a + ", " + b + ", " + otherA + "]", "env: [" + b + "]"},
		{"duplicate-port", inContainer, "", "ports: [{name: a, containerPort: 80}, {name: b, containerPort: 80}]"},
		{"probe", inContainer, "livenessProbe: {httpGet: {port: 80}}", "livenessProbe: {tcpSocket: {port: 80}}"},
		{"probe-goes", inContainer, "livenessProbe: {httpGet: {port: 80}}", ""},
		{"limits-go", inContainer, "resources: {limits: {cpu: 1}, requests: {cpu: 1}}", "resources: {requests: {cpu: 2}}"},
		{"volume", inPod, "volumes: [{name: v, configMap: {name: c}}]", "volumes: [{name: v, secret: {secretName: s}}]"},
		{"default-volume", inPod, "volumes: [{name: v}]", "volumes: [{name: v, hostPath: {path: /v}}]"},
		{"account", inPod, "serviceAccountName: a", "serviceAccountName: b"},
		{"old-account-field", inPod, "serviceAccount: a", "serviceAccountName: b"},
		{"duplicate-alias", inPod, "", "hostAliases: [{ip: 10.0.0.1, hostnames: [a]}, {ip: 10.0.0.1, hostnames: [b]}]"},
		{"cluster-ip", inService, web + ", type: NodePort", web},
		{"from-balancer", inService, web + ", type: LoadBalancer, externalTrafficPolicy: Local", web + ", type: ClusterIP"},
		{"node-port", inService, web, web + ", type: NodePort"},
		{"external-name", inService, web, "type: ExternalName, externalName: a.test"},
		{"from-external-name", inService, "type: ExternalName, externalName: a.test", web},
		{"affinity", inService, web + ", sessionAffinity: ClientIP", web},
		{"renumbered", inService, "ports: [{name: web, port: 80}]", "ports: [{name: web, port: 81}]"},
		{"udp-comes", inService, "ports: [{name: tcp, port: 53}]", "ports: [" + dns + "]"},
		{"udp-goes", inService, "ports: [" + dns + "]", "ports: [{name: tcp, port: 53}]"},
		{"string-data", inSecret, "stringData: {kept: first, stale: first}", "stringData: {kept: second}"},
		{"all-keys-go", inSecret, "stringData: {stale: first}", ""},
		{"to-data", inSecret, "stringData: {kept: first, stale: first}", "data: {kept: Zmlyc3Q=}"},
		{"metadata", inMetadata, "labels: {a: b, c: d}, annotations: {e: f}", "labels: {a: b}"},
		{"custom", inNote, "a: {b: 1, c: 2}, d: [1, 2]", "a: {b: 1}, d: [2]"},
		{"custom-emptied", inNote, "a: {b: 1}", "a: {}"},
	}
}

// sampleChanges has one change for each way in which a field goes: by an apply, by a merge, from a Secret's stringData,
// from the metadata, and from a custom object.
func sampleChanges() []fieldChange {
	names := []string{"variable-goes", "recreate-tuned", "string-data", "metadata", "custom"}
	return slices.DeleteFunc(fieldChanges(), func(c fieldChange) bool { return !slices.Contains(names, c.name) })
}

// manifestsAround returns the manifests before and after the changes.
func manifestsAround(changes []fieldChange) (before, after []string) {
	for _, change := range changes {
		before = append(before, fmt.Sprintf(change.template, change.name, change.before))
		after = append(after, fmt.Sprintf(change.template, change.name, change.after))
	}
	return before, after
}

// withoutDuplicates leaves out the manifests that server-side apply refuses.
func withoutDuplicates(objects []string) []string {
	return slices.DeleteFunc(slices.Clone(objects), func(o string) bool { return strings.Contains(o, "name: duplicate") })
}

// Whatever has created an object, a changed manifest must give what kubectl gives if it creates the object from that.
// Under -short, only the objects that Slipway has created get every change.
func TestAChangedManifestGivesWhatANewObjectWouldBe(t *testing.T) {
	reference := newDeployFixture(t)
	reference.ns.DefineCRD("changes.test", "v1", "Note")
	reference.ns.Apply(fmt.Sprintf(inNote, "served", ""))
	_, all := manifestsAround(fieldChanges())
	reference.kubectl(all, "create", "--validate=false")
	want := reference.contents(all)

	for origin, create := range map[string]func(f *deployFixture, objects []string){
		"slipway":       func(f *deployFixture, objects []string) { f.deploy(manifestsOf(objects...)) },
		"kubectl apply": func(f *deployFixture, objects []string) { f.adopt(objects, "apply") },
		"kubectl apply, server-side": func(f *deployFixture, objects []string) {
			f.adopt(withoutDuplicates(objects), "apply", "--server-side")
		},
		"kubectl create": func(f *deployFixture, objects []string) {
			f.adopt(objects, "create")
			f.deploy(manifestsOf(objects...))
		},
		"kubectl apply, and a Slipway that shared its fields": func(f *deployFixture, objects []string) {
			f.adopt(objects, "apply")
			f.shareFields(withoutDuplicates(objects))
		},
	} {
		changes := fieldChanges()
		if testing.Short() && origin != "slipway" {
			changes = sampleChanges()
		}
		before, after := manifestsAround(changes)

		t.Run(origin, func(t *testing.T) {
			f := newDeployFixture(t)
			create(f, before)
			assert.Empty(t, f.plan(manifestsOf(after...)))
			f.deploy(manifestsOf(after...))
			for name, got := range f.contents(after) {
				assert.Equal(t, want[name], got, name)
			}

			f.deploy(manifestsOf(after...))
			assert.Empty(t, f.report.Results, "the next apply changes nothing")
		})
	}
}

// contents returns the live objects in YAML and by name, without what differs between two objects of one manifest.
func (f *deployFixture) contents(objects []string) map[string]string {
	f.t.Helper()
	isAdded := regexp.MustCompile(`^(slipway/|deployment.kubernetes.io/|deprecated.daemonset)`).MatchString
	allocated := regexp.MustCompile(`10\.96\.\d+\.\d+|\b3\d{4}\b`)

	contents := map[string]string{}
	for _, object := range contentOf(f.t, f.ns, []specPart{manifestsOf(objects...)}).Objects {
		live := f.get(object.Kind, object.Name)
		metadata := map[string]string{}
		maps.Copy(metadata, live.GetLabels())
		maps.Copy(metadata, live.GetAnnotations())
		maps.DeleteFunc(metadata, func(key, _ string) bool { return isAdded(key) })
		live.Object["metadata"] = metadata
		delete(live.Object, "status")
		encoded, err := yaml.Marshal(live.Object)
		require.NoError(f.t, err)
		contents[object.Name] = allocated.ReplaceAllString(string(encoded), "allocated")
	}
	return contents
}
