package helm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/kube"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/slipway/internal/client/kubeclient"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/model/ownership"
)

// guard stands between one Helm action and the API. Helm knows only the one release, and would refuse an object
// that moves in and delete one that moves out. The guard decides about each before Helm runs a hook or writes a revision.
type guard struct {
	*kube.Client
	// ctx is kept because Helm passes none on.
	ctx     context.Context
	client  *Client
	release *storedRelease
	moves   map[manifests.Ref]move
	// spared are the objects that Helm must not delete. moved is true if the spec has any of them elsewhere.
	spared []manifests.Result
	moved  bool
	// refusal is why the review has failed, without the words that Helm puts before it.
	refusal error
}

func (c *Client) guard(ctx context.Context, r *storedRelease) (*guard, error) {
	plain, ok := r.actions.KubeClient.(*kube.Client)
	if !ok {
		return nil, errors.New("the release has been changed already in this step")
	}
	g := &guard{Client: plain, ctx: ctx, client: c, release: r, moves: map[manifests.Ref]move{}}
	r.actions.KubeClient = g
	return g, nil
}

// object is one of a release's, with the way to it.
type object struct {
	manifests.Item
	rendered   *unstructured.Unstructured
	collection kubeclient.Collection
}

// describe returns an object for each entry of the list.
func (g *guard) describe(list kube.ResourceList) (objects []object) {
	for _, info := range list {
		rendered, _ := info.Object.(*unstructured.Unstructured) // Helm builds nothing else.
		collection := g.client.dynamic.Resource(info.Mapping.Resource).Namespace(info.Namespace)
		objects = append(objects, object{
			Item: itemOf(rendered), rendered: rendered,
			collection: kubeclient.Collection{ResourceInterface: collection, Namespaced: info.Namespaced()},
		})
	}
	return objects
}

func (g *guard) build(manifest string) (kube.ResourceList, error) {
	list, err := g.Build(strings.NewReader(manifest), false)
	if err != nil {
		return nil, fmt.Errorf("the chart's objects cannot be read: %w", err)
	}
	return list, nil
}

// firstMissing returns an object of the last revision that has been deleted since, or nil.
// Jobs and pods do not count, since they are cleaned up when they have finished.
func (g *guard) firstMissing() (*object, error) {
	list, err := g.build(g.release.history[0].Manifest)
	if err != nil {
		return nil, err
	}
	for _, expected := range g.describe(list) {
		if expected.Kind == "Job" || expected.Kind == "Pod" {
			continue
		}
		live, err := expected.collection.Find(g.ctx, expected.Name)
		if err != nil {
			return nil, err
		}
		if live == nil {
			return &expected, nil
		}
	}
	return nil, nil //nolint:nilnil // Nothing is missing.
}

// Run makes the guard Helm's post-renderer. It reviews an install or an upgrade, and changes nothing in the manifest.
func (g *guard) Run(rendered *bytes.Buffer) (*bytes.Buffer, error) {
	g.refusal = g.reviewDeploy(rendered.String())
	return rendered, g.refusal
}

func (g *guard) reviewDeploy(manifest string) error {
	base, err := g.build(g.release.history.baseManifest())
	if err != nil {
		return err
	}
	target, err := g.build(manifest)
	if err != nil {
		return err
	}
	refs := []manifests.Ref{}
	for i, wanted := range g.describe(target) {
		refs = append(refs, wanted.Ref)
		if err := g.reviewWanted(wanted, base.Contains(target[i])); err != nil {
			return err
		}
	}
	g.client.templates[g.release.Ref] = refs
	listed := slices.Contains(g.client.Work.Change, g.release.Ref)
	for _, dropped := range g.describe(base.Difference(target)) {
		// The plan can name no object of a chart, so it has no approval for the loss of data.
		objection := ""
		if !listed || manifests.HoldsData(dropped.Kind) {
			objection = "the chart no longer has it, but the plan did not list its deletion; to delete it, run: " +
				deleteCommand(dropped.Ref)
		}
		if err := g.reviewDropped(dropped, objection); err != nil {
			return err
		}
	}
	return nil
}

func deleteCommand(ref manifests.Ref) string {
	if ref.Namespace == "" {
		return fmt.Sprintf("kubectl delete %s %s", ref.Kind, ref.Name)
	}
	return fmt.Sprintf("kubectl -n %s delete %s %s", ref.Namespace, ref.Kind, ref.Name)
}

// reviewWanted lets the release have an object that is new, is its own, or that its holder in the spec has let go of.
func (g *guard) reviewWanted(wanted object, inBase bool) error {
	c := g.client
	live, err := wanted.collection.Find(g.ctx, wanted.Name)
	if err != nil || live == nil {
		return err
	}
	inManifests := c.inManifests(wanted.Ref)
	if c.Owner.Owns(live.GetLabels()) && !inManifests {
		g.moves[wanted.Ref] = move{}
		return c.Owner.Check(wanted.String(), live.GetLabels())
	}
	if releaseOf(live) == g.release.Ref {
		return nil
	}
	holder, err := c.holderOf(live)
	if err != nil {
		return err
	}
	if holder != nil {
		held, err := c.wants(g.ctx, holder.Ref, wanted.Ref)
		if err != nil {
			return err
		}
		if held {
			return fmt.Errorf("%s is also in %s; take it out of one of the two", wanted.Ref, holder.Ref)
		}
		g.moves[wanted.Ref] = move{from: holder}
		return nil
	}
	switch {
	case inBase:
		return nil
	case c.Owner.Owns(live.GetLabels()):
		return fmt.Errorf("%s is also in kubernetes.manifests; take it out of one of the two", wanted.Ref)
	}
	return fmt.Errorf("%s exists and is in none of this cluster's releases, so it is left alone; "+
		"to hand it over, annotate it with %s=%s and %s=%s",
		wanted.Ref, annotationName, g.release.Name, annotationNamespace, g.release.Namespace)
}

func (g *guard) reviewUninstall() error {
	list, err := g.build(g.release.history[0].Manifest)
	if err != nil {
		return err
	}
	for _, dropped := range g.describe(list) {
		if err := g.reviewDropped(dropped, ""); err != nil {
			return err
		}
	}
	return nil
}

// reviewDropped spares an object that the spec still needs or that has another holder, and any with an objection.
func (g *guard) reviewDropped(dropped object, objection string) error {
	live, err := dropped.collection.Find(g.ctx, dropped.Name)
	if err != nil || live == nil {
		return err
	}
	use, err := g.client.UseOf(g.ctx, dropped.Item)
	if err != nil {
		return err
	}
	g.moved = g.moved || use.Moved
	holder, reason := releaseOf(live), objection
	switch {
	case use.Reason != "":
		reason = use.Reason
	case holder.Name != "" && holder != g.release.Ref:
		reason = holder.String() + " has it now"
	case holder.Name == "" && live.GetLabels()[ownership.LabelUID] != "":
		reason = "it was last applied as a manifest"
	}
	if reason != "" {
		g.spared = append(g.spared, manifests.Result{Action: manifests.Kept, Ref: dropped.Ref, Detail: reason})
	}
	return nil
}

func (g *guard) isSpared(o object) bool {
	return slices.ContainsFunc(g.spared, func(spared manifests.Result) bool { return spared.Ref == o.Ref })
}

func (g *guard) without(list kube.ResourceList, leftOut func(object) bool) (rest kube.ResourceList) {
	for i, o := range g.describe(list) {
		if !leftOut(o) {
			rest.Append(list[i])
		}
	}
	return rest
}

// moveIn comes after the chart's first hooks, as any other change to its objects does.
func (g *guard) moveIn(target kube.ResourceList) error {
	for _, wanted := range g.describe(target) {
		move, moves := g.moves[wanted.Ref]
		if !moves {
			continue
		}
		if err := move.carryOut(g.ctx, wanted); err != nil {
			return fmt.Errorf("%s cannot be moved into the release: %w", wanted.Ref, err)
		}
	}
	return nil
}

// Update is how Helm upgrades. It deletes what only the original has.
func (g *guard) Update(original, target kube.ResourceList, force bool) (*kube.Result, error) {
	if err := g.moveIn(target); err != nil {
		return &kube.Result{}, err
	}
	return g.Client.Update(g.without(original, g.isSpared), target, force)
}

// UpdateThreeWayMerge is how Helm installs when some of the objects exist.
func (g *guard) UpdateThreeWayMerge(existing, target kube.ResourceList, force bool) (*kube.Result, error) {
	if err := g.moveIn(target); err != nil {
		return &kube.Result{}, err
	}
	return g.Client.UpdateThreeWayMerge(existing, target, force)
}

// DeleteWithPropagationPolicy is how Helm uninstalls.
func (g *guard) DeleteWithPropagationPolicy(list kube.ResourceList, policy metav1.DeletionPropagation) (*kube.Result, []error) {
	rest := g.without(list, g.isSpared)
	if len(rest) == 0 {
		return &kube.Result{}, nil
	}
	return g.Client.DeleteWithPropagationPolicy(rest, policy)
}
