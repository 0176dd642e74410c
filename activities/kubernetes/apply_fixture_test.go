package kubernetes

import (
	"strings"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

func (f *deployFixture) kubectl(objects []string, args ...string) {
	f.t.Helper()
	f.ns.Kubectl(expand(f.ns, objects...), append(args, "--filename=-")...)
}

// adopt creates objects with a command of kubectl, and hands them to Slipway.
func (f *deployFixture) adopt(objects []string, args ...string) {
	f.t.Helper()
	f.kubectl(objects, append(args, "--validate=false")...)
	f.label(objects)
}

func (f *deployFixture) label(objects []string) {
	f.t.Helper()
	labels := strings.Split(f.target(nil).Owner.Selector(), ",")
	f.kubectl(objects, append([]string{"label", "--overwrite"}, labels...)...)
}

// shareFields applies objects as Slipway, but takes no field away from another manager.
func (f *deployFixture) shareFields(objects []string) {
	f.t.Helper()
	for _, object := range contentOf(f.t, f.ns, []specPart{manifestsOf(objects...)}).Objects {
		options := metav1.PatchOptions{FieldManager: manifests.FieldManager, Force: new(true)}
		_, err := f.resource(object.Kind).Patch(f.t.Context(), object.Name, types.ApplyPatchType, object.JSON, options)
		require.NoError(f.t, err)
	}
}

// plan is the dry run of a plan. The next deployment may make the replacements that it finds.
func (f *deployFixture) plan(parts ...specPart) []manifests.Finding {
	f.t.Helper()
	target := f.target(parts)
	d, err := newDeployer(f.t.Context(), f.api, target)
	require.NoError(f.t, err)
	d.previous = f.previous
	f.findings = d.tryObjects(f.t.Context(), target.Content.Objects)
	return f.findings
}
