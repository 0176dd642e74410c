package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"helm.sh/helm/v3/pkg/storage/driver"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// The labels on a revision, beside the owner's. They are a stored format.
const (
	labelInputs = "slipway/inputs"
	// labelRevision tells Slipway's revisions from later ones made by hand, to which Helm copies all labels.
	labelRevision = "slipway/revision"
)

const (
	keptRevisions    = 10
	uninstallTimeout = 5 * time.Minute
)

// ErrBusy means that someone else's helm is at work on the release, or was killed at it.
var ErrBusy = errors.New("a helm command of someone else's is at work on it; if that has died, run helm rollback")

// history is a release's revisions, the newest first.
type history []*release.Release

func readHistory(c *action.Configuration, name string) (history, error) {
	revisions, err := c.Releases.History(name)
	if errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, nil
	}
	releaseutil.Reverse(revisions, releaseutil.SortByRevision)
	return revisions, err
}

func (h history) lastIsSlipways() bool {
	return h[0].Labels[labelRevision] == strconv.Itoa(h[0].Version)
}

// isInstalled is false while no install has succeeded, whose hooks then have yet to run.
func (h history) isInstalled() bool {
	return len(h) > 0 && h[0].Info.Status != release.StatusUninstalled && slices.ContainsFunc(h, func(r *release.Release) bool {
		return r.Info.Status == release.StatusDeployed || r.Info.Status == release.StatusSuperseded
	})
}

// isCurrent reports whether the last revision is deployed, and was made from inputs with this hash.
func (h history) isCurrent(hash string) bool {
	return len(h) > 0 && h[0].Info.Status == release.StatusDeployed && h[0].Labels[labelInputs] == hash && h.lastIsSlipways()
}

// baseManifest is what Helm compares an upgrade with. An install has none.
func (h history) baseManifest() string {
	if !h.isInstalled() {
		return ""
	}
	for _, revision := range h {
		if revision.Info.Status == release.StatusDeployed {
			return revision.Manifest
		}
	}
	return h[0].Manifest
}

// Ensure installs or upgrades a release, unless it is as the spec says and has all its objects.
func (c *Client) Ensure(ctx context.Context, wanted manifests.Release) ([]manifests.Result, error) {
	r, err := c.open(wanted.Ref)
	if err != nil {
		return nil, err
	}
	hash, revision, after := wanted.Hash(c.HashKey), 1, ""
	if len(r.history) > 0 {
		last := r.history[0]
		if !c.Owner.Owns(last.Labels) {
			return nil, fmt.Errorf("it exists and was not made by this cluster, so it is left alone; rename it in the spec or, to hand it over, run: kubectl -n %s label secret -l owner=helm,name=%s --overwrite %s",
				wanted.Namespace, wanted.Name, c.Owner.Selector())
		}
		if err := c.Owner.Check("it", last.Labels); err != nil {
			return nil, err
		}
		after, err = unlock(r.actions, r.history)
		if err != nil {
			return nil, err
		}
		revision = last.Version + 1
	}
	labels := c.Owner.Labels(nil, nil, map[string]string{labelInputs: hash, labelRevision: strconv.Itoa(revision)})
	change, err := c.guard(ctx, r)
	if err != nil {
		return nil, err
	}
	if r.history.isCurrent(hash) {
		missing, err := change.firstMissing()
		if err != nil || missing == nil {
			return nil, err
		}
		after = fmt.Sprintf(", since %s was missing", missing.Ref)
	}
	made, err := deploy(ctx, change, wanted, labels)
	if err != nil {
		return nil, cmp.Or(change.refusal, err)
	}
	result := manifests.Result{Action: manifests.Installed, Ref: wanted.Ref}
	if r.history.isInstalled() {
		result.Action = manifests.Upgraded
	}
	result.Detail = fmt.Sprintf("%s %s, revision %d%s", made.Chart.Name(), made.Chart.Metadata.Version, made.Version, after)
	return append(change.spared, result), nil
}

// unlock marks a revision as failed that a lost worker has left unfinished. Only one run holds the cluster, so none is still at it.
func unlock(c *action.Configuration, h history) (note string, err error) {
	last := h[0]
	status := last.Info.Status
	switch {
	case status.IsPending() && !h.lastIsSlipways():
		return "", ErrBusy
	case !status.IsPending() && status != release.StatusUninstalling:
		return "", nil
	}
	if err := deleteInterruptedHooks(c, last); err != nil {
		return "", err
	}
	last.SetStatus(release.StatusFailed, "Interrupted")
	return fmt.Sprintf(", after revision %d was interrupted", last.Version), c.Releases.Update(last)
}

// deploy switches off Helm's check of who owns an object, since the guard makes one that also knows of moves.
func deploy(ctx context.Context, g *guard, wanted manifests.Release, labels map[string]string) (*release.Release, error) {
	revision := 1
	if g.release.history.isInstalled() {
		revision = g.release.history[0].Version + 1
	}
	chart, values, err := g.client.loadTried(ctx, wanted, revision)
	if err != nil {
		return nil, err
	}
	c, timeout := g.release.actions, time.Duration(wanted.Timeout)
	if g.release.history.isInstalled() {
		upgrade := action.NewUpgrade(c)
		upgrade.Namespace, upgrade.Labels, upgrade.Timeout, upgrade.Wait, upgrade.WaitForJobs = wanted.Namespace, labels, timeout, wanted.Wait, wanted.Wait
		upgrade.ResetValues, upgrade.MaxHistory = true, keptRevisions
		upgrade.PostRenderer, upgrade.TakeOwnership = g, true
		return upgrade.RunWithContext(ctx, wanted.Name, chart, values)
	}
	install := action.NewInstall(c)
	install.Namespace, install.Labels, install.Timeout, install.Wait, install.WaitForJobs = wanted.Namespace, labels, timeout, wanted.Wait, wanted.Wait
	install.ReleaseName, install.Replace = wanted.Name, true
	install.PostRenderer, install.TakeOwnership = g, true
	install.CreateNamespace, err = lacksNamespace(ctx, c, wanted.Namespace)
	if err != nil {
		return nil, err
	}
	return install.RunWithContext(ctx, chart, values)
}

// Uninstall removes a release if it is there, and is the owner's. Objects that the spec still wants stay.
func (c *Client) Uninstall(ctx context.Context, ref manifests.Ref) ([]manifests.Result, error) {
	r, err := c.open(ref)
	if err != nil || len(r.history) == 0 {
		return nil, err
	}
	last := r.history[0]
	if !c.Owner.Owns(last.Labels) {
		return []manifests.Result{{Action: manifests.Kept, Ref: ref, Detail: "it does not carry the cluster's label"}}, nil
	}
	if err := c.Owner.Check("it", last.Labels); err != nil {
		return nil, err
	}
	if _, err := unlock(r.actions, r.history); err != nil {
		return nil, err
	}
	change, err := c.guard(ctx, r)
	if err != nil {
		return nil, err
	}
	if err := change.reviewUninstall(); err != nil {
		return nil, err
	}
	result := manifests.Result{Action: manifests.Uninstalled, Ref: ref}
	uninstall := action.NewUninstall(r.actions)
	uninstall.Timeout, uninstall.DeletionPropagation = uninstallTimeout, "background"
	// A delete hook commonly erases the chart's data, which has moved along with its objects.
	if change.moved && len(last.Hooks) > 0 {
		uninstall.DisableHooks = true
		result.Detail = "no hook was run, since objects of it have moved"
	}
	_, err = uninstall.Run(ref.Name)
	if err != nil {
		return nil, err
	}
	return append(change.spared, result), nil
}
