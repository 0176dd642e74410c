package manifests

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slipway/slipway/internal/model/ownership"
)

const (
	kindDeployment = "Deployment.apps"
	kindWebhook    = "ValidatingWebhookConfiguration.admissionregistration.k8s.io"
	kindClaim      = "PersistentVolumeClaim"
)

func kindsOf(items []Item) []string {
	var kinds []string
	for _, item := range items {
		kinds = append(kinds, item.Kind)
	}
	return kinds
}

func TestTheOrderOfApplyingAndOfRemoving(t *testing.T) {
	content := Content{Releases: []Release{{Ref: Ref{Kind: KindRelease}}}}
	for _, kind := range []string{kindWebhook, "Pod", kindDeployment, kindClaim, "ConfigMap", KindCRD, KindNamespace} {
		content.Objects = append(content.Objects, Object{Ref: Ref{Kind: kind}})
	}

	inventory := content.Inventory(nil)
	assert.Equal(t,
		[]string{KindNamespace, KindCRD, kindClaim, "ConfigMap", "Pod", kindDeployment, kindWebhook, KindRelease},
		kindsOf(inventory))
	assert.Equal(t,
		[]string{kindWebhook, kindDeployment, "Pod", "ConfigMap", KindRelease, kindClaim, KindCRD, KindNamespace},
		kindsOf(Compare(inventory, nil).Remove))
}

func TestAnInterruptedDeploymentIsRepeatedOrUndone(t *testing.T) {
	ref := func(name string) Ref { return Ref{Kind: "ConfigMap", Name: name} }
	item := func(name, hash string) Item { return Item{Ref: ref(name), Hash: hash} }
	before := []Item{item("same", "1"), item("changed", "1"), item("dropped", "1")}
	after := []Item{item("same", "1"), item("changed", "2"), item("added", "1")}

	diff := Compare(before, after)
	assert.Equal(t, []Ref{ref("added")}, diff.Create)
	assert.Equal(t, []Ref{ref("changed")}, diff.Change)
	assert.Equal(t, []Item{item("dropped", "1")}, diff.Remove)
	assert.Equal(t, Diff{Wanted: after}, Compare(diff.Inventory(true), after))

	interrupted := diff.Inventory(false)
	repeat := Compare(interrupted, after)
	assert.Equal(t, []Ref{ref("changed"), ref("added")}, repeat.Change)
	assert.Equal(t, []Item{item("dropped", "")}, repeat.Remove)
	undo := Compare(interrupted, before)
	assert.Equal(t, []Ref{ref("changed"), ref("dropped")}, undo.Change)
	assert.Equal(t, []Item{item("added", "")}, undo.Remove)
}

func TestShouldOwn(t *testing.T) {
	owner := ownership.Owner{Cluster: "shop", UID: "mine", Epoch: 2}
	labelsOf := func(uid string, epoch int) map[string]string {
		return ownership.Owner{Cluster: "shop", UID: uid, Epoch: epoch}.Labels(nil, nil, nil)
	}
	for name, c := range map[string]struct {
		live           *LiveObject
		isOwned, fails bool
	}{
		"absent":                   {live: nil, isOwned: true},
		"the cluster's own":        {live: &LiveObject{Labels: labelsOf("mine", 1)}, isOwned: true},
		"moved from a release":     {live: &LiveObject{IsMovedFromRelease: true}, isOwned: true},
		"there before Slipway":     {live: &LiveObject{}},
		"terminating":              {live: &LiveObject{Labels: labelsOf("mine", 2), IsTerminating: true}, fails: true},
		"another state's":          {live: &LiveObject{Labels: labelsOf("theirs", 2)}, fails: true},
		"written by a later epoch": {live: &LiveObject{Labels: labelsOf("mine", 3)}, fails: true},
	} {
		isOwned, err := ShouldOwn(owner, c.live)
		assert.Equal(t, c.isOwned, isOwned, name)
		assert.Equal(t, c.fails, err != nil, "%s: %v", name, err)
	}
}

func TestMustAwaitDeletion(t *testing.T) {
	assert.True(t, MustAwaitDeletion("Service", []string{"balancer"}))
	assert.False(t, MustAwaitDeletion("Service", nil))
	assert.False(t, MustAwaitDeletion(kindClaim, []string{"protection"}))
}

func TestKeepReason(t *testing.T) {
	planned := Ref{Kind: KindRelease, Namespace: "shop", Name: "planned"}
	unplanned := Ref{Kind: KindRelease, Namespace: "shop", Name: "unplanned"}
	settings := Ref{Kind: "ConfigMap", Namespace: "shop", Name: "settings"}
	claim := Ref{Kind: kindClaim, Namespace: "shop", Name: "data"}
	ownLabels := map[string]string{ownership.LabelUID: "u"}
	diff := Diff{Change: []Ref{planned}}

	for name, test := range map[string]struct {
		object DroppedObject
		want   string
	}{
		"a planned upgrade deletes": {DroppedObject{Ref: settings, Release: planned, Holder: planned}, ""},
		"an uninstall deletes data": {DroppedObject{Ref: claim, Release: unplanned, IsUninstall: true}, ""},
		"an upgrade deletes no data": {
			DroppedObject{Ref: claim, Release: planned}, "run: kubectl -n shop delete PersistentVolumeClaim data",
		},
		"an unplanned upgrade deletes nothing": {
			DroppedObject{Ref: settings, Release: unplanned}, "the plan did not list its deletion",
		},
		"another release's object stays": {
			DroppedObject{Ref: settings, Release: unplanned, Holder: planned, IsUninstall: true},
			"release shop/planned has it now",
		},
		"a manifest's object stays": {
			DroppedObject{Ref: settings, Release: planned, Labels: ownLabels}, "it was last applied as a manifest",
		},
	} {
		reason := diff.KeepReason(test.object)
		assert.Equal(t, test.want == "", reason == "", "%s: %s", name, reason)
		assert.Contains(t, reason, test.want, name)
	}
}
