package changeset

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/cluster"
)

const managed = `hetzner: {location: fsn1, firewall: none}
classes: {node: {type: cx23, image: debian-12, tasks: [{name: kubeadm, uses: os}]}}
pools: {cp: {class: node, count: 2, role: control-plane}, w: {class: node, count: 1}}
kubernetes: {version: 1.34.0, api: "api.example.com:6443"}`

func TestWhatWouldBreakKubernetesIsRefused(t *testing.T) {
	only := func(indexes ...int) func(*Input) {
		return func(in *Input) {
			in.Selected, in.WholeCluster = nil, false
			for _, i := range indexes {
				in.Selected.Add(i)
			}
		}
	}
	destroying := func(indexes ...int) func(*Input) {
		return func(in *Input) { in.Operation, in.Desired = cluster.Destroy, nil; only(indexes...)(in) }
	}
	replacing := func(in *Input) { in.Replace = []string{"cp-1"} }
	for name, test := range map[string]struct {
		edits   []string
		world   func(*Input)
		refusal string
	}{
		"next minor":                 {edits: []string{"1.34.0", "1.35.1"}},
		"skipped minor":              {edits: []string{"1.34.0", "1.36.0"}, refusal: "skips a minor"},
		"worker first":               {edits: []string{"1.34.0", "1.34.3"}, world: only(2), refusal: "control planes go first"},
		"first control plane alone":  {edits: []string{"1.34.0", "1.34.3"}, world: only(0)},
		"replace":                    {world: replacing},
		"replace and upgrade":        {edits: []string{"1.34.0", "1.34.3"}, world: replacing, refusal: "cannot be made again in the apply"},
		"another address":            {edits: []string{"api.example", "k8s.example"}, refusal: "cannot change"},
		"another role":               {edits: []string{"count: 1", "count: 1, role: control-plane"}, refusal: "slipway node remove w-1"},
		"no longer a node":           {edits: []string{"count: 1", "count: 1, skip_tasks: [kubeadm]"}, refusal: "without leaving the cluster"},
		"new control planes for old": {edits: []string{"cp: {", "main: {"}},
		"remove one":                 {world: destroying(0)},
		"remove all":                 {world: destroying(0, 1), refusal: "no other control plane stays"},
		"all gone":                   {world: func(in *Input) { in.Project.Servers = in.Project.Servers[2:] }, refusal: "none to join"},
	} {
		t.Run(name, func(t *testing.T) {
			in := applying(t, managed, strings.NewReplacer(test.edits...).Replace(managed))
			for i, known := range in.Records {
				if known.ProviderID != 0 {
					in.Records[i].NodeVersion = "1.34.0"
				}
			}
			if test.world != nil {
				test.world(&in)
			}
			result := Compute(in)
			if test.refusal == "" {
				assert.NoError(t, result.Err())
			} else {
				assert.ErrorContains(t, result.Err(), test.refusal)
			}
		})
	}
}
