package helm

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"helm.sh/helm/v4/pkg/action"
	anyrelease "helm.sh/helm/v4/pkg/release"
	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"helm.sh/helm/v4/pkg/storage/driver"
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
	stored, err := config.Releases.History(name)
	if errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	var revisions history
	for _, entry := range stored {
		revision, err := asRevision(entry, nil)
		if err != nil {
			return nil, err
		}
		revisions = append(revisions, revision)
	}
	releaseutil.Reverse(revisions, releaseutil.SortByRevision)
	return revisions, nil
}

// asRevision takes the results of a Helm function, whose type allows for later formats of a release.
func asRevision(result anyrelease.Releaser, err error) (*release.Release, error) {
	if err != nil {
		return nil, err
	}
	revision, isKnown := result.(*release.Release)
	if !isKnown {
		return nil, fmt.Errorf("it is stored as a %T, which this version of Slipway cannot read", result)
	}
	return revision, nil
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
	if !h.exists() || h.latest().Info.Status == common.StatusUninstalled {
		return false
	}
	return slices.ContainsFunc(h, func(revision *release.Release) bool {
		return revision.Info.Status == common.StatusDeployed || revision.Info.Status == common.StatusSuperseded
	})
}

// isUpToDate reports whether the latest revision is deployed, and Slipway has made it from inputs with this hash.
func (h history) isUpToDate(hash string) bool {
	if !h.exists() || !h.isLatestBySlipway() {
		return false
	}
	return h.latest().Info.Status == common.StatusDeployed && h.latest().Labels[labelInputs] == hash
}

// inEffect returns the revisions of which the cluster may hold objects and fields: the deployed one, and those that
// have failed since. Helm itself considers only one, and so leaves behind whatever a failed revision has added.
func (h history) inEffect() history {
	for i, revision := range h {
		status := revision.Info.Status
		if status == common.StatusDeployed {
			return h[:i+1]
		}
		if status == common.StatusUninstalled || (status == common.StatusSuperseded && i > 0) {
			return h[:i]
		}
	}
	return h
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
	if !isPending && latest.Info.Status != common.StatusUninstalling {
		return "", nil
	}

	if err := r.deleteInterruptedHooks(latest); err != nil {
		return "", err
	}
	latest.SetStatus(common.StatusFailed, "Interrupted")
	if err := r.config.Releases.Update(latest); err != nil {
		return "", err
	}
	return fmt.Sprintf(", after revision %d was interrupted", latest.Version), nil
}
