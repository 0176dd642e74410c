package helm

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"helm.sh/helm/v4/pkg/action"
	release "helm.sh/helm/v4/pkg/release/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
)

// maxHistory is how many revisions of a release are kept.
const maxHistory = 10

// Ensure installs or upgrades a release, unless it is up to date and has all its objects.
// The results name the CRDs that were written, even if it fails. Then follow the objects that the chart has dropped but
// that were kept, and the release.
func (c *Client) Ensure(ctx context.Context, wanted manifests.Release) ([]manifests.Result, error) {
	stored, err := c.readRelease(wanted.Ref)
	if err != nil {
		return nil, err
	}
	note, err := c.prepareExisting(stored)
	if err != nil {
		return nil, err
	}
	review := c.startReview(ctx, stored)

	if stored.history.isUpToDate(wanted.Hash(c.target.HashKey)) {
		missing, isMissing, err := review.findMissingObject()
		if err != nil || !isMissing {
			return nil, err
		}
		note = fmt.Sprintf(", since %s was missing", missing)
	}

	return c.deploy(ctx, wanted, review, note)
}

// deploy makes the next revision. The note is a suffix for the result's detail.
func (c *Client) deploy(
	ctx context.Context, wanted manifests.Release, review *review, note string,
) ([]manifests.Result, error) {
	stored := review.release
	result := manifests.Result{Action: manifests.Installed, Ref: wanted.Ref}
	run := c.install
	renderedRevision := 1 // Helm renders every install with this number.
	if stored.history.isInstalled() {
		result.Action = manifests.Upgraded
		run = c.upgrade
		renderedRevision = stored.history.nextRevision()
	}

	checked, err := c.loadCheckedChart(ctx, wanted, renderedRevision)
	if err != nil {
		return nil, err
	}
	results, err := c.ensureCRDs(ctx, stored, checked)
	if err != nil {
		return results, err
	}
	revision, err := run(ctx, wanted, review, checked)
	if review.err != nil {
		return results, review.err
	}
	if err != nil {
		return results, err
	}

	chart := revision.Chart.Metadata
	result.Detail = fmt.Sprintf("%s %s, revision %d%s", chart.Name, chart.Version, revision.Version, note)
	return append(slices.Concat(results, review.kept), result), nil
}

// prepareExisting checks that a release, if it exists, is this cluster's, and cleans up after an interrupted action.
func (c *Client) prepareExisting(stored *storedRelease) (note string, err error) {
	if !stored.history.exists() {
		return "", nil
	}

	owner := c.target.Owner
	labels := stored.history.latest().Labels
	if !owner.Owns(labels) {
		return "", fmt.Errorf("it exists and was not installed by this cluster, so it is left alone; "+
			"rename it in the spec or, to adopt it, run: "+
			"kubectl -n %s label secret -l owner=helm,name=%s --overwrite %s",
			stored.Namespace, stored.Name, owner.Selector())
	}
	if err := owner.Check("it", labels); err != nil {
		return "", err
	}
	return stored.failInterruptedRevision()
}

func (c *Client) install(
	ctx context.Context, wanted manifests.Release, review *review, checked checkedChart,
) (*release.Release, error) {
	stored := review.release
	lacksNamespace, err := isNamespaceMissing(ctx, stored.config, wanted.Namespace)
	if err != nil {
		return nil, err
	}

	install := action.NewInstall(stored.config)
	install.ReleaseName = wanted.Name
	install.Namespace = wanted.Namespace
	install.CreateNamespace = lacksNamespace
	install.Labels = c.revisionLabels(wanted, stored)
	install.Timeout = time.Duration(wanted.Timeout)
	install.WaitStrategy = waitStrategy(wanted)
	install.WaitForJobs = true
	install.ServerSideApply = false
	install.SkipCRDs = true
	install.SkipSchemaValidation = true
	install.Replace = true       // An earlier install may have failed.
	install.TakeOwnership = true // The review checks who owns an object, because it also knows of moves.
	revision, err := asRevision(install.RunWithContext(ctx, checked.chart, checked.values))
	if err != nil {
		return nil, err
	}
	return revision, review.deleteDropped()
}

func (c *Client) upgrade(
	ctx context.Context, wanted manifests.Release, review *review, checked checkedChart,
) (*release.Release, error) {
	upgrade := action.NewUpgrade(review.release.config)
	upgrade.Namespace = wanted.Namespace
	upgrade.Labels = c.revisionLabels(wanted, review.release)
	upgrade.Timeout = time.Duration(wanted.Timeout)
	upgrade.WaitStrategy = waitStrategy(wanted)
	upgrade.WaitForJobs = true
	upgrade.ServerSideApply = "false"
	upgrade.ResetValues = true
	upgrade.SkipSchemaValidation = true
	upgrade.MaxHistory = maxHistory
	upgrade.TakeOwnership = true // The review checks who owns an object, because it also knows of moves.
	return asRevision(upgrade.RunWithContext(ctx, wanted.Name, checked.chart, checked.values))
}

func (c *Client) revisionLabels(wanted manifests.Release, stored *storedRelease) map[string]string {
	return c.target.Owner.Labels(nil, nil, map[string]string{
		labelInputs:   wanted.Hash(c.target.HashKey),
		labelRevision: strconv.Itoa(stored.history.nextRevision()),
	})
}

// isNamespaceMissing is true only if the API says so. For a user who may not create namespaces, Helm's attempt to
// create one fails even if it exists.
func isNamespaceMissing(ctx context.Context, config *action.Configuration, name string) (bool, error) {
	client, err := config.KubernetesClientSet()
	if err != nil {
		return false, err
	}

	_, err = client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return true, nil
	case apierrors.IsForbidden(err):
		return false, nil
	default:
		return false, err
	}
}
