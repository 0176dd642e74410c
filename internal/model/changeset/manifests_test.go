package changeset

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

func TestManifestsAndReleases(t *testing.T) {
	type items = []manifests.Item
	item := func(kind, namespace, name string) manifests.Item {
		return manifests.Item{Ref: manifests.Ref{Kind: kind, Namespace: namespace, Name: name}, Hash: "1"}
	}
	changed := func(item manifests.Item) manifests.Item {
		item.Hash = "2"
		return item
	}
	deploying := func(applied, wanted items) option {
		return func(in *Input) {
			in.Desired.Kubernetes = &desired.Kubernetes{Kubeconfig: &desired.Kubeconfig{}}
			in.Manifests = Manifests{Applied: applied, Wanted: wanted}
		}
	}
	removes := func(want ...manifests.Item) func(*testing.T, Result) {
		return func(t *testing.T, result Result) { assert.Equal(t, want, result.Work.Manifests.Remove) }
	}
	withoutKubeconfig := func(in *Input) { in.Desired.Kubernetes = nil }
	namespace := item(manifests.KindNamespace, "", "shop")
	config := item("ConfigMap", "shop", "a")
	release := item(manifests.KindRelease, "default", "base")
	definition := item(manifests.KindCRD, "", "widgets.example.com")
	definition.DefinedKind = "Widget.example.com"
	finding := func(found manifests.Finding) option {
		return func(in *Input) { in.Manifests.Findings = []manifests.Finding{found} }
	}
	replaced := func(losesData bool, field string) manifests.Finding {
		replacement := manifests.Replacement{Ref: config.Ref, LosesData: losesData}
		return manifests.Finding{Replacement: replacement, Fields: []string{field}}
	}

	runCases(t, hostsSpec, []testCase{
		{name: "no difference", given: []option{deploying(items{config}, items{config})}},
		{
			name:  "changed",
			given: []option{deploying(items{config, release}, items{changed(config), changed(release)})},
			changes: []string{
				"change " + config.String(),
				"change " + release.String() + ": delete what its chart no longer has, except what holds data",
			},
		},
		{
			name:    "an immutable field changes",
			given:   []option{deploying(items{config}, items{changed(config)}), finding(replaced(false, "data"))},
			changes: []string{"replace " + config.String() + ": data is immutable"},
			check: func(t *testing.T, result Result) {
				assert.Empty(t, result.Losses())
				assert.NotEmpty(t, result.Unapproved(&ChangeSet{}))
				assert.True(t, result.Work.Manifests.Allows(manifests.Replacement{Ref: config.Ref}))
				assert.False(t, result.Work.Manifests.Allows(manifests.Replacement{Ref: config.Ref, LosesData: true}))
			},
		},
		{
			name:    "a replacement loses data",
			given:   []option{deploying(items{config}, items{changed(config)}), finding(replaced(true, "spec"))},
			changes: []string{"replace " + config.String() + ": spec is immutable; " + DetailLoseData},
			check:   func(t *testing.T, result Result) { assert.Len(t, result.Losses(), 1) },
		},
		{
			name:    "a definition takes its objects with it",
			given:   []option{deploying(items{definition}, nil)},
			changes: []string{"delete " + definition.String() + ": and every Widget.example.com"},
			check:   func(t *testing.T, result Result) { assert.Len(t, result.Losses(), 1) },
		},
		{
			name:  "a release is uninstalled",
			given: []option{deploying(items{config, release}, items{config})},
			changes: []string{"delete " + release.String() +
				": uninstall it, with any data that its chart does not keep; objects that the spec still has stay"},
		},
		{
			name:    "a namespace that is still needed",
			given:   []option{deploying(items{namespace, config}, items{config})},
			refusal: "would delete ConfigMap shop/a",
		},
		{
			name:  "a needed namespace that a new chart may have",
			given: []option{deploying(items{namespace, config}, items{config, release})},
			changes: []string{
				"create " + release.String(),
				"forget Namespace shop: it stays in Kubernetes, since ConfigMap shop/a needs it",
			},
			check: removes(),
		},
		{
			name:  "a namespace goes after what is in it",
			given: []option{deploying(items{namespace, config}, items{release})},
			changes: []string{
				"create " + release.String(),
				"delete ConfigMap shop/a: unless a chart now has it",
				"delete Namespace shop: and all that is in it; unless a chart now has it",
			},
			check: removes(config, namespace),
		},
		{
			name:    "the kubeconfig has left the spec",
			given:   []option{deploying(items{config}, nil), withoutKubeconfig},
			changes: []string{"delete ConfigMap shop/a"},
			warning: "add --force",
		},
		{
			name:    "abandoned",
			given:   []option{deploying(items{config}, nil), func(in *Input) { in.Manifests.Abandon = true }},
			changes: []string{"forget ConfigMap shop/a: it stays in Kubernetes"},
			check:   removes(),
		},
	})
}
