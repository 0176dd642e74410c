package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/digest"
	"github.com/slipway/slipway/internal/protocol"
)

// preflight checks everything that can be checked before anything is bought or run, then
// commits the plan. Checks run under haltable; what must not be left half done, under ctx.
func (r *run) preflight(haltable, ctx workflow.Context) (err error) {
	if r.Scope, err = call(haltable, bookkeeping("check the request against the cluster's state"), protocol.ScopeRun, r.request); err != nil {
		return err
	}
	if !r.Operation.Planned() {
		_, err := r.checkProject(haltable)
		return err
	}
	check := protocol.WorkerCheck{Cluster: r.request.Cluster, Plan: r.Plan, Credentials: r.request.Credentials, Selected: r.Selected}
	keys, err := call(haltable, change("check the worker's keys and files"), protocol.CheckWorker, check)
	if err != nil {
		return err
	}
	token, err := r.checkProject(haltable)
	if err != nil {
		return err
	}
	if err := workflow.Await(haltable, func() bool { return !r.Control.Paused }); err != nil {
		return err
	}
	if _, err := call(ctx, bookkeeping("record the plan"), protocol.CommitPlan, protocol.Commit{Request: r.request, Nonce: r.Nonce}); err != nil || token == "" {
		return err
	}
	upload := protocol.KeyUpload{Account: r.account(), Keys: keys}
	if r.KeyIDs, err = persist(haltable, r.cloudPatience(), purchase("put the SSH keys in the project"), protocol.EnsureSSHKeys, upload); err != nil {
		return err
	}
	project := &cluster.Project{Token: token}
	for _, key := range r.KeyIDs {
		project.SSHKeys = append(project.SSHKeys, key.ID)
	}
	return r.record(ctx, "bind the cluster to its project", cluster.Change{Project: project})
}

func (r *run) checkProject(ctx workflow.Context) (digest.Digest, error) {
	if r.Cloud.Token == "" {
		return "", nil
	}
	check := protocol.ProjectCheck{Account: r.account(), Project: r.Project, Plan: r.Plan, Selected: r.Selected}
	return persist(ctx, r.cloudPatience(), change("check the Hetzner token and project"), protocol.CheckProject, check)
}

func (r *run) account() protocol.Account { return protocol.Account{Cloud: r.Cloud, Owner: r.Owner} }

func (r *run) cloudPatience() patience {
	return patience{subject: "Hetzner's API", limit: briefTimeout, waiting: &r.WaitingFor}
}
