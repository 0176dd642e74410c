package syncing

import (
	"cmp"
	"context"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/desired"
	"github.com/slipway/slipway/internal/model/task/ledger"
	"github.com/slipway/slipway/internal/protocol"
	"github.com/slipway/slipway/internal/store/entity"
)

// question is whether one task on one server is ready. It keeps a zero answer if the task has no probe.
type question struct {
	server *protocol.ServerState
	entry  ledger.Entry
	task   *desired.Task
	answer ledger.ProbeResult
}

// cleared returns the announced findings that the visit has seen to be gone.
func (v *visit) cleared(announced []cluster.Finding) []cluster.Finding {
	answers := make(map[string]ledger.ProbeResult, len(v.questions))
	for _, q := range v.questions {
		answers[q.entry.Task] = q.answer
	}
	return v.Cleared(announced, answers)
}

// askKubernetes finds each question's task, and answers those that a workload decides, all at once.
func (a *activities) askKubernetes(ctx context.Context, ref protocol.KubeRef, questions []*question) error {
	var asked []*question
	var probes []protocol.WorkloadProbe
	for _, q := range questions {
		p, err := a.blobs.Desired(ctx, ref.Cluster, q.entry.Origin.Desired)
		if err != nil {
			return err
		}
		q.task = &p.Tasks[q.entry.Origin.Task]
		if q.task.Probe.Workload != (desired.Object{}) {
			asked, probes = append(asked, q), append(probes, protocol.WorkloadProbe{Workload: q.task.Probe.Workload, Nodes: p.NodeNames(q.server.Name)})
		}
	}
	if len(probes) == 0 {
		return nil
	}
	answers, err := a.workloads.Probe(ctx, ref, probes)
	for i, answer := range answers {
		asked[i].answer = answer
	}
	return err
}

// askScript answers a question that Kubernetes has not, if its task has a probe.sh.
func (a *activities) askScript(ctx context.Context, q *question, nonce string) (err error) {
	if q.answer.Readiness == "" && q.task.Probe.ScriptTimeout > 0 {
		q.answer, err = a.hosts.RunProbe(ctx, q.server, q.entry, nonce)
	}
	return err
}

func (a *activities) probeTask(ctx context.Context, query protocol.ProbeTaskRequest) (ledger.ProbeResult, error) {
	server, err := entity.Server(ctx, a.client, query.Cluster, query.Server, protocol.StatusFilter{})
	entry := server.Entry(query.Task)
	if err != nil || !entry.CanProbe(false) {
		return ledger.ProbeResult{}, err
	}
	q := &question{server: &server, entry: entry}
	err = a.askKubernetes(ctx, query.KubeRef, []*question{q})
	if err == nil {
		err = a.askScript(ctx, q, query.Nonce)
	}
	return q.answer, cmp.Or(ctx.Err(), err)
}
