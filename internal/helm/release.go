package helm

import (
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
	"k8s.io/client-go/rest"

	"github.com/slipway/slipway/internal/delivery"
	"github.com/slipway/slipway/internal/ownership"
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

// Ensure installs or upgrades a release, unless its last revision is deployed and was made from inputs with this hash.
func Ensure(ctx context.Context, config *rest.Config, owner ownership.Owner, wanted delivery.Release, hash string) (delivery.Result, error) {
	result := delivery.Result{Ref: wanted.Ref}
	c, err := connect(config, wanted.Namespace)
	if err != nil {
		return result, err
	}
	h, err := readHistory(c, wanted.Name)
	if err != nil {
		return result, err
	}
	revision, after := 1, ""
	if len(h) > 0 {
		last := h[0]
		if !owner.Owns(last.Labels) {
			return result, fmt.Errorf("it exists and was not made by this cluster, so it is left alone; rename it in the spec or, to hand it over, run: kubectl -n %s label secret -l owner=helm,name=%s --overwrite %s",
				wanted.Namespace, wanted.Name, owner.Selector())
		}
		if err := owner.Check("it", last.Labels); err != nil {
			return result, err
		}
		if last.Info.Status == release.StatusDeployed && last.Labels[labelInputs] == hash && h.lastIsSlipways() {
			return result, nil
		}
		if after, err = unlock(c, h); err != nil {
			return result, err
		}
		revision = last.Version + 1
	}
	labels := owner.Labels(nil, nil, map[string]string{labelInputs: hash, labelRevision: strconv.Itoa(revision)})
	made, err := deploy(ctx, c, wanted, labels, h.isInstalled())
	if err != nil {
		return result, err
	}
	if result.Action = delivery.Installed; h.isInstalled() {
		result.Action = delivery.Upgraded
	}
	result.Detail = fmt.Sprintf("%s %s, revision %d%s", made.Chart.Name(), made.Chart.Metadata.Version, made.Version, after)
	return result, nil
}

// unlock marks a revision as failed that a lost worker has left unfinished. Only one run holds the cluster, so none is still at it.
func unlock(c *action.Configuration, h history) (note string, err error) {
	last := h[0]
	switch status := last.Info.Status; {
	case status.IsPending() && !h.lastIsSlipways():
		return "", ErrBusy
	case !status.IsPending() && status != release.StatusUninstalling:
		return "", nil
	}
	last.SetStatus(release.StatusFailed, "Interrupted")
	return fmt.Sprintf(", after revision %d was interrupted", last.Version), c.Releases.Update(last)
}

func deploy(ctx context.Context, c *action.Configuration, wanted delivery.Release, labels map[string]string, installed bool) (*release.Release, error) {
	chart, err := load(ctx, wanted)
	if err != nil {
		return nil, err
	}
	values, err := valuesOf(wanted)
	if err != nil {
		return nil, err
	}
	timeout := time.Duration(wanted.Timeout)
	if installed {
		upgrade := action.NewUpgrade(c)
		upgrade.Namespace, upgrade.Labels, upgrade.Timeout, upgrade.Wait, upgrade.WaitForJobs = wanted.Namespace, labels, timeout, wanted.Wait, wanted.Wait
		upgrade.ResetValues, upgrade.MaxHistory = true, keptRevisions
		return upgrade.RunWithContext(ctx, wanted.Name, chart, values)
	}
	install := action.NewInstall(c)
	install.Namespace, install.Labels, install.Timeout, install.Wait, install.WaitForJobs = wanted.Namespace, labels, timeout, wanted.Wait, wanted.Wait
	install.ReleaseName, install.Replace = wanted.Name, true
	if install.CreateNamespace, err = lacksNamespace(ctx, c, wanted.Namespace); err != nil {
		return nil, err
	}
	return install.RunWithContext(ctx, chart, values)
}

// Uninstall removes a release if it is there, and is the owner's.
func Uninstall(config *rest.Config, owner ownership.Owner, ref delivery.Ref) (delivery.Result, error) {
	result := delivery.Result{Ref: ref}
	c, err := connect(config, ref.Namespace)
	if err != nil {
		return result, err
	}
	h, err := readHistory(c, ref.Name)
	switch {
	case err != nil || len(h) == 0:
		return result, err
	case !owner.Owns(h[0].Labels):
		result.Action, result.Detail = delivery.Left, "it does not carry the cluster's label"
		return result, nil
	case h[0].Info.Status.IsPending() && !h.lastIsSlipways():
		return result, ErrBusy
	}
	if err := owner.Check("it", h[0].Labels); err != nil {
		return result, err
	}
	uninstall := action.NewUninstall(c)
	uninstall.Timeout, uninstall.DeletionPropagation = uninstallTimeout, "background"
	_, err = uninstall.Run(ref.Name)
	result.Action = delivery.Uninstalled
	return result, err
}
