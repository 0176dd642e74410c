package run

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/base/text"
	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/kubernetes/manifests"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/protocol/failure"
	"github.com/slipway/slipway/workflows/internal/wf"
)

// courier takes a run's manifests and releases to Kubernetes.
type courier struct {
	*run
	job     protocol.DeployRequest
	outline protocol.DeploySummary
}

// deliver applies the manifests and the releases, and removes those that the preview said it would.
func (r *run) deliver(haltable, ctx workflow.Context) (err error) {
	if !r.PlanSummary.DeploysManifests || r.Totals.FailedServers > 0 {
		return nil
	}
	c := courier{run: r, job: protocol.DeployRequest{
		KubeRef: protocol.KubeRef{Cluster: r.request.Cluster, Desired: r.Desired, Credentials: r.request.Credentials},
		Owner:   r.Owner, HashKey: r.HashKey, ChangeSet: r.PlanSummary.ChangeSet,
	}}
	c.outline, err = wf.Execute(haltable, wf.Options("read the manifests and charts"), protocol.PrepareDeploy, c.job)
	if err != nil {
		return err
	}
	why := c.outline.NoKubeconfig
	if why != "" {
		// The server that would make the kubeconfig may be one that the run leaves out.
		if r.request.SelectsAll() {
			return failure.Permanent.Errorf("%s", why)
		}
		r.note("manifests and charts were left as they are: " + why)
		return nil
	}
	c.job.KubeRef = c.outline.KubeRef
	r.Deployment = &manifests.Report{Objects: c.outline.Objects, Releases: len(c.outline.Releases), Results: []manifests.Result{}}
	// The inventory is written first, so that nothing is ever in the cluster that it lacks.
	record := cluster.Deployed{ChangeSet: c.job.ChangeSet, Desired: c.job.Desired, Credentials: c.job.Credentials}
	if err := r.record(ctx, "note what goes into Kubernetes", cluster.Change{Deployed: new(record)}); err != nil {
		return err
	}
	if err := c.work(haltable); err != nil {
		return err
	}
	record.Done = true
	if c.outline.Objects+len(c.outline.Releases) == 0 {
		record = cluster.Deployed{}
	}
	r.Deployment.Done = true
	return r.record(ctx, "note what is in Kubernetes", cluster.Change{Deployed: &record})
}

// work gives a chart the Secrets that manifests have for it, and a manifest the kinds and namespaces that charts bring.
func (c courier) work(ctx workflow.Context) error {
	if err := c.labelNodes(ctx); err != nil {
		return err
	}
	deferred, err := c.applyManifests(ctx, c.outline.Objects, len(c.outline.Releases) > 0)
	if err != nil {
		return err
	}
	for i, release := range c.outline.Releases {
		c.job.ReleaseIndex = i
		// Helm allows the timeout to each hook and to its own wait.
		if _, err := c.step(ctx, release.String(), protocol.InstallRelease, 10*time.Duration(release.Timeout)); err != nil {
			return err
		}
	}
	_, err = c.applyManifests(ctx, deferred, false)
	if err != nil || c.outline.Removals == 0 {
		return err
	}
	_, err = c.step(ctx, "the removal of what has left the spec", protocol.RemoveDropped, 0)
	return err
}

// labelNodes comes first, as a chart may wait for pods that only a labelled node takes.
func (c courier) labelNodes(ctx workflow.Context) error {
	if len(c.outline.Releases)+c.outline.Objects == 0 {
		return nil
	}
	return c.retryPolicy("the node labels").Retry(ctx, func() error {
		if err := c.awaitUnpaused(ctx); err != nil {
			return err
		}
		compared, err := wf.Execute(ctx, wf.Options("label the nodes"), protocol.RepairNodeLabels, protocol.NodeLabelsRequest{KubeRef: c.job.KubeRef, Repair: true})
		if compared.Unknown != "" {
			return failure.Unreachable.Errorf("%s", compared.Unknown)
		}
		if compared.Repaired {
			c.note("set " + text.Count(compared.Count, "node label"))
		}
		return err
	})
}

func (c courier) applyManifests(ctx workflow.Context, count int, mayDefer bool) (deferred int, err error) {
	if count == 0 {
		return 0, nil
	}
	c.job.MayDefer = mayDefer
	return c.step(ctx, "the manifests", protocol.ApplyManifests, 0)
}

func (c courier) retryPolicy(subject string) wf.RetryPolicy {
	limit := time.Duration(c.outline.RetryTimeout)
	return wf.RetryPolicy{Subject: subject, Timeout: limit, ReadyTimeout: limit, WaitingFor: &c.WaitingFor}
}

func (c courier) step(ctx workflow.Context, subject string, name protocol.Activity[protocol.DeployRequest, protocol.DeployProgress], longer time.Duration) (deferred int, err error) {
	// Seen through when cancelled, so that the next run never meets this one's Helm at work.
	o := wf.WaitForCancelOptions(subject)
	o.StartToCloseTimeout = time.Hour + longer
	err = c.retryPolicy(subject).Retry(ctx, func() error {
		if err := c.awaitUnpaused(ctx); err != nil {
			return err
		}
		c.WaitingFor = cmp.Or(c.WaitingFor, subject)
		progress, err := wf.Execute(ctx, o, name, c.job)
		if err != nil {
			progress = failure.DetailOf[protocol.DeployProgress](err)
		}
		c.Deployment.Add(progress.Results...)
		c.Deployment.Omitted, deferred = c.Deployment.Omitted+progress.Omitted, progress.Deferred
		return err
	})
	return deferred, err
}
