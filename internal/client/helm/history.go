package helm

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"helm.sh/helm/v3/pkg/action"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/releaseutil"
	"helm.sh/helm/v3/pkg/storage/driver"
)

// A revision has these labels in addition to its owner's. They are a stored format.
const (
	// labelInputs has the hash of the chart and the values that the revision was made from.
	labelInputs = "slipway/inputs"
	// labelRevision has the revision's own number. Helm copies all labels to a revision that is made by hand, so a
	// number that does not match shows that Slipway did not make the revision.
	labelRevision = "slipway/revision"
)

// ErrBusy means that someone else's helm command is changing the release, or was killed while it did.
var ErrBusy = errors.New("another helm command is changing it; if that command has died, run helm rollback")

// history is a release's revisions, newest first.
type history []*release.Release

func readHistory(config *action.Configuration, name string) (history, error) {
	revisions, err := config.Releases.History(name)
	if errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	releaseutil.Reverse(revisions, releaseutil.SortByRevision)
	return revisions, nil
}

func (h history) exists() bool { return len(h) > 0 }

// latest must be called only if the release exists.
func (h history) latest() *release.Release { return h[0] }

func (h history) nextRevision() int {
	if !h.exists() {
		return 1
	}
	return h.latest().Version + 1
}

func (h history) isLatestBySlipway() bool {
	return h.latest().Labels[labelRevision] == strconv.Itoa(h.latest().Version)
}

// isInstalled reports whether the next change is an upgrade. It is false until an install has succeeded, so that the
// chart's install hooks still run after a first attempt has failed.
func (h history) isInstalled() bool {
	if !h.exists() || h.latest().Info.Status == release.StatusUninstalled {
		return false
	}
	return slices.ContainsFunc(h, func(revision *release.Release) bool {
		return revision.Info.Status == release.StatusDeployed || revision.Info.Status == release.StatusSuperseded
	})
}

// isUpToDate reports whether the latest revision is deployed, and Slipway has made it from inputs with this hash.
func (h history) isUpToDate(hash string) bool {
	if !h.exists() || !h.isLatestBySlipway() {
		return false
	}
	return h.latest().Info.Status == release.StatusDeployed && h.latest().Labels[labelInputs] == hash
}

// baseManifest returns the manifest that Helm compares an upgrade with. An install has none.
func (h history) baseManifest() string {
	if !h.isInstalled() {
		return ""
	}
	for _, revision := range h {
		if revision.Info.Status == release.StatusDeployed {
			return revision.Manifest
		}
	}
	return h.latest().Manifest
}

// failInterruptedRevision marks the latest revision as failed if a worker was lost in the middle of it, since Helm
// would otherwise refuse every action. Only one run holds a cluster, so no worker can still be at work on it.
// The note is a suffix for the result's detail, and is empty if there was nothing to do.
func (r *storedRelease) failInterruptedRevision() (note string, err error) {
	latest := r.history.latest()
	isPending := latest.Info.Status.IsPending()
	if isPending && !r.history.isLatestBySlipway() {
		return "", ErrBusy
	}
	if !isPending && latest.Info.Status != release.StatusUninstalling {
		return "", nil
	}

	if err := deleteInterruptedHooks(r.config.KubeClient, latest); err != nil {
		return "", err
	}
	latest.SetStatus(release.StatusFailed, "Interrupted")
	if err := r.config.Releases.Update(latest); err != nil {
		return "", err
	}
	return fmt.Sprintf(", after revision %d was interrupted", latest.Version), nil
}
